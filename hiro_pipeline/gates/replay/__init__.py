"""An incident's cases: on the base, with a patch, and as the regression test that stays behind."""

REPEATS = 3
"""How often each case is called in one process, so that an answer cannot hang on being asked first."""
