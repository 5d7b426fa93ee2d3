"""Reading what people hand in: policies, cases, ideas and patches."""
