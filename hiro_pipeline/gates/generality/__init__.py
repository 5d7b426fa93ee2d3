"""The `generality` gate, which runs the inputs around an example to find special cases."""
