"""The help-desk assistant of a small public library."""
