"""What each feature does in a model, measured by changing its values where the data is."""
