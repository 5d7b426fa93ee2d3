"""The `generality` gate, which reads the patch and runs nothing."""
