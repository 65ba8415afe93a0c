"""Parquet files: their footers, and the columns and row groups that a job needs."""
