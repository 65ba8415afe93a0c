"""Permutation importances and partial dependence as tables and plots."""
