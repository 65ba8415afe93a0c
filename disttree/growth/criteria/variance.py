"""Variance: the mean squared distance from the mean."""

from disttree._native import Floats, inner
from disttree._native.elementary import SMALLEST_NORMAL


@inner
def variance(table: Floats, n_rows: int, n_columns: int, out: Floats) -> None:
    """Without the sum of squares, which cancels in every gain. The table has two columns."""
    for row in range(n_rows):
        out[row] = -table[2 * row + 1] * table[2 * row + 1] / max(table[2 * row], SMALLEST_NORMAL)
