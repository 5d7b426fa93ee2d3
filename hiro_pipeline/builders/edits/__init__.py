"""Applying a model's edits to files: all of them or none, and to no byte that they do not name."""
