"""The life of an idea, as pure decisions: its events, its states, and what is due next."""
