"""Code for the target's interpreter: Python 3.9 upward, the standard library and pytest 7 only."""
