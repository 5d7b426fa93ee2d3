"""Frozen records, the policy and the table of state moves."""
