"""A whole fit: from the user's input to a model, with checkpoints."""
