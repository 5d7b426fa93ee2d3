"""The gates that measure suites of cases."""
