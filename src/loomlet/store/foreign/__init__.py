"""Importing Hugging Face checkpoints. Their names and quirks stop here."""
