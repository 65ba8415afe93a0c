"""Classification error: the chance that a draw is not of the majority class."""

from disttree._native import Floats, inlined, inner


@inlined
def majority_and_rest(weights: Floats) -> tuple[float, float]:
    """The largest class weight, and the sum of the others."""
    largest = rest = 0.0
    for weight in weights:
        largest, rest = max(weight, largest), rest + min(weight, largest)
    return largest, rest


@inner
def error(table: Floats, n_rows: int, n_columns: int, out: Floats) -> None:
    """The weight outside the majority class."""
    if n_columns == 2:
        for row in range(n_rows):
            out[row] = min(table[2 * row], table[2 * row + 1])
        return
    for row in range(n_rows):
        out[row] = majority_and_rest(table[row * n_columns : (row + 1) * n_columns])[1]
