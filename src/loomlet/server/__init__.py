"""`loomlet serve`: loaded models behind the routes of OpenAI and LibreTranslate, and a page to try them on."""
