"""Gini impurity: the chance that two draws differ."""

from disttree._native import Floats, inner
from disttree._native.elementary import SMALLEST_NORMAL


@inner
def gini(table: Floats, n_rows: int, n_columns: int, out: Floats) -> None:
    """Twice the sum of the products of each pair of class weights, over their total."""
    if n_columns == 2:  # at a fixed stride, the loop compiles to vector instructions
        for row in range(n_rows):
            first, second = table[2 * row], table[2 * row + 1]
            out[row] = 2.0 * (first * second) / max(first + second, SMALLEST_NORMAL)
        return
    for row in range(n_rows):
        largest = rest = pairs = 0.0
        for weight in table[row * n_columns : (row + 1) * n_columns]:
            pairs += weight * (largest + rest)
            largest, rest = max(weight, largest), rest + min(weight, largest)
        out[row] = 2.0 * pairs / (largest + rest) if rest else 0.0
