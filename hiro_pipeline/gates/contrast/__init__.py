"""The `contrast` gate: which tests are to show a fix, and which of their failures count."""
