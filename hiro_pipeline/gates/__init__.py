"""Pure judgements: values in, a verdict out."""
