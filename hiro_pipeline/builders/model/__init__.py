"""The builder that asks an OpenAI-compatible server."""
