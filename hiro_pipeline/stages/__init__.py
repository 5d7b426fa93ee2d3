"""One module for each step: read the ledger, do the work, append."""
