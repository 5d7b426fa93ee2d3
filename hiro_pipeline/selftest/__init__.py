"""Proof that the pipeline works, on this revision, before it may promote."""
