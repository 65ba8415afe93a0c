"""Set a model against an older one on the same rows, with an interval for each difference."""
