"""Whole jobs (train, predict, evaluate), shared by the estimators and the command line."""
