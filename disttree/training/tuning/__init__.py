"""Cross-validate candidates on one encoding, growing as few models as their nesting allows."""
