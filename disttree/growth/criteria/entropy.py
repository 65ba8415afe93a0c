"""Entropy, in bits."""

from disttree._native import Floats, inlined, inner
from disttree._native.elementary import log2_from_tanh, split_exponent
from disttree.growth.criteria.error import majority_and_rest
from disttree.model.tree import J48_ZERO


@inner
def entropy(table: Floats, n_rows: int, n_columns: int, out: Floats) -> None:
    """The sum of each class's weight times the log of the total over that weight."""
    _fill_entropies(table, n_rows, n_columns, 0.0, out)


@inner
def j48_entropy(table: Floats, n_rows: int, n_columns: int, out: Floats) -> None:
    """The same, but x log x counts as 0 for a tiny x, as it does in J48."""
    _fill_entropies(table, n_rows, n_columns, J48_ZERO, out)


@inner
def _fill_entropies(table: Floats, n_rows: int, n_columns: int, floor: float, out: Floats) -> None:
    """A weight below `floor` has a logarithm of 0."""
    if n_columns == 2:
        for row in range(n_rows):
            first, second = table[2 * row], table[2 * row + 1]
            bits = _bits(first, second, floor) + _bits(second, first, floor)
            out[row] = bits if min(first, second) > 0.0 else 0.0
        return
    for row in range(n_rows):
        weights, bits = table[row * n_columns : (row + 1) * n_columns], 0.0
        largest, rest = majority_and_rest(weights)
        for weight in weights:
            if weight > 0.0 and rest > 0.0:
                bits += _bits(weight, rest if weight == largest else largest + rest - weight, floor)
        out[row] = bits


@inlined
def _bits(weight: float, others: float, floor: float) -> float:
    """A class's part of the weighted entropy. It selects and never branches, so that loops vectorise."""
    total = weight + others
    exponent, reduced = split_exponent(total / (weight if weight >= floor else 1.0))
    is_most = (weight > 0.75 * total) & (weight >= floor)
    top, bottom = (others, total + weight) if is_most else (reduced - 1.0, reduced + 1.0)
    bits = weight * ((0.0 if is_most else exponent) + log2_from_tanh(top / bottom))
    return bits if total >= floor else 0.0
