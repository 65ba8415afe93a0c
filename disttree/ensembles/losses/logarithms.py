"""The logarithms of an array, and the longest move that a loss of exponentials can safely make."""

import numpy as np

from disttree._native import Floats, inner
from disttree._native.elementary import LN2, SMALLEST_NORMAL, log2


def logs_of(values: Floats) -> Floats:
    out = np.empty(values.size)
    _fill_logs(np.maximum(values.ravel(), SMALLEST_NORMAL), out)
    return out.reshape(values.shape)


def safe_lengths(steps: Floats) -> Floats:
    """If along a move m the Hessian grows by at most exp(m), a Newton step s is safe up to log(1 + s)."""
    return logs_of(1.0 + abs(steps))


@inner
def _fill_logs(values: Floats, out: Floats) -> None:
    """Both are flat, and the values are positive."""
    for index in range(len(out)):
        out[index] = LN2 * log2(values[index])
