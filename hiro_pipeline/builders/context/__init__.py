"""Choosing the little of a repository that fits in a prompt."""
