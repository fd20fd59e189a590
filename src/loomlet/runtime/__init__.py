"""Readying a machine to run a model."""
