"""Whether a patch breaks anything: decisions on what the base and the candidate did under the same trial."""
