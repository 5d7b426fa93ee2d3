"""The append-only record: events in DuckDB, packets on disk."""
