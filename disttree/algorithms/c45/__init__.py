"""C4.5, with the conventions that give J48's trees. docs/algorithms.md states them."""
