"""Routing support messages to teams."""
