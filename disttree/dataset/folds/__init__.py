"""Folds of the encoded rows: each row has a key, and a fold is a range of keys."""
