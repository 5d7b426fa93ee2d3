"""Pure decisions about what happens next."""
