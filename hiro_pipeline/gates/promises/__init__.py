"""The `promises` gate, and the reading of tests that it rests on."""
