"""CART by the mean absolute deviation about the median."""
