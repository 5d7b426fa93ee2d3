"""Setting a repository up, and finding what keeps it from working."""
