"""A builder that needs no model: it searches small general edits of the lines that an incident runs."""
