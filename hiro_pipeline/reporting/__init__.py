"""The ledger, told for people and programs."""
