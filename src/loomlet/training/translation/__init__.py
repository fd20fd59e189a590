"""Training a translator: its pairs, its first model and its settings."""
