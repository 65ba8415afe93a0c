"""Grow a tree level by level, from histograms. Nothing here knows which engine fills them."""
