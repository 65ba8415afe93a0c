"""Shards of encoded rows (pass 2), and the integer statistics that each level sums over them."""
