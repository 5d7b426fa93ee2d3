"""Gathering evidence: run the target in the lab, and hand what was seen to the gates."""
