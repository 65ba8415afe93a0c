"""Predict, explain and write, for any input."""
