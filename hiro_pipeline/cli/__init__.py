"""The hiro command."""
