"""The gates: each collects its evidence by running the target, and judges it in a pure function."""
