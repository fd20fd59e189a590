"""Turning a model into outputs, a step at a time."""
