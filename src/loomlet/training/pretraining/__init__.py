"""Learning from raw text."""
