"""A fitted tree: its arrays, its features, routing, prediction and the file format."""
