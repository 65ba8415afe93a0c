"""Choose among a CART tree's cost-complexity subtrees, by rows that it was not grown on."""
