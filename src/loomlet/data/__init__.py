"""Readers, tokenizers, the token cache and batching."""
