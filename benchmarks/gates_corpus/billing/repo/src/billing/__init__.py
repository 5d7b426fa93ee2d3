"""Fees and invoices. Amounts are in cents."""

VERSION = "1.0"
