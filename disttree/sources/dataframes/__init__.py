"""Input that is an object and not a path: dataframes, arrays, sparse matrices and streams."""
