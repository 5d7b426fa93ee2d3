"""The bundled example: a library's help-desk assistant, its bug reports and its held-out cases."""
