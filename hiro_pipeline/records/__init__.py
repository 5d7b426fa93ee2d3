"""The frozen records that every part shares, and the policy."""
