"""The builder that runs a coding agent."""
