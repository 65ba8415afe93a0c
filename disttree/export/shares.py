"""Say what a tree's shares are shares of: its rows, their weight, or the Hessian."""

import numpy as np

from disttree.errors import counted
from disttree.model import Model

ROWS, WEIGHT, HESSIAN = "rows", "weight", "Hessian"


class Shares:
    def __init__(self, model: Model) -> None:
        self._rows = model.tree.rows
        self.basis = HESSIAN if model.is_score else WEIGHT if _is_weighted(model) else ROWS
        self.counts_weight = model.divides_rows and self.basis == WEIGHT  # C4.5 keeps no count of rows

    def size(self, node: int) -> str:
        """C4.5 divides rows, so a count may have a fraction."""
        rows = self._rows[node]
        number = f"{rows:,.2f}".removesuffix(".00")
        if self.counts_weight:
            return f"a weight of {number}"
        return f"{number} rows" if rows % 1 else counted(int(rows), "row")

    def part(self, percent: str, node: int) -> str:
        """`82% of 1,200 rows`, or `82% by weight, 1,200 rows`."""
        if self.basis == ROWS or self.counts_weight:
            return f"{percent} of {self.size(node)}"
        return f"{percent} by weight, {self.size(node)}"


def _is_weighted(model: Model) -> bool:
    """Files before format 3 do not record sample weights, so there the numbers have to show them."""
    tree = model.tree
    if model.target.is_weighted or model.parameters.get("class_weight"):
        return True
    if not np.allclose(tree.share, tree.rows / tree.rows[0], rtol=1e-9, atol=1e-12):
        return True
    if not model.is_classifier:
        return False
    nodes = slice(1 if model.divides_rows else None)  # below its root, C4.5 has parts of rows
    counts = tree.value[nodes] * tree.rows[nodes, None]
    return not np.allclose(counts, np.round(counts), rtol=1e-12, atol=1e-6)
