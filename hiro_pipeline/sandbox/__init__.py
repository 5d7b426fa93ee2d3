"""Running untrusted code. Nothing here knows of the ledger."""
