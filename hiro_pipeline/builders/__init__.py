"""Builders propose patches. Nothing they say is trusted."""
