"""What a column's values mean, apart from how they are stored."""
