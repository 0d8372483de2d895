"""A solution in, metrics, tables and explanations out."""
