"""Show a model in its user's own column names and values."""
