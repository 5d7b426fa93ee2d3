"""Doing what is due: read the ledger, do the work, append."""
