"""Inspect models and data: evaluate, check, compare and rank."""
