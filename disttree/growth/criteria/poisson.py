"""Half the Poisson deviance about the mean."""

from disttree._native import Floats, inner
from disttree._native.elementary import LN2, SMALLEST_NORMAL, log2


@inner
def poisson(table: Floats, n_rows: int, n_columns: int, out: Floats) -> None:
    """Without the sum of y log y, which cancels in every gain. The targets must not be centred."""
    for row in range(n_rows):
        total = table[2 * row + 1]
        mean = max(total / max(table[2 * row], SMALLEST_NORMAL), SMALLEST_NORMAL)
        out[row] = -LN2 * total * log2(mean)
