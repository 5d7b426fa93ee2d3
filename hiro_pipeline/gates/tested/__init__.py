"""The `tested` gate."""
