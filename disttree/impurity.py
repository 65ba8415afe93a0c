"""The impurity formulas, written once.

They use IEEE operations only, with a logarithm of our own because libm's differs between machines.
None subtracts nearly equal numbers, so one row of a rare class among billions still registers.
"""

import numpy as np

from disttree.jit import Array, kernel

GINI, ENTROPY, ERROR, VARIANCE = range(4)

_SQRT2 = 1.4142135623730951
_TWO_OVER_LN2 = 2.8853900817779268
_MANTISSA = (1 << 52) - 1
_TINY = 5e-324


@kernel
def _log2_from_tanh(t: float) -> float:
    """log2((1 + t) / (1 - t)) by the series of atanh, to full precision for |t| < 0.172."""
    square = t * t
    series = 0.0
    for odd in range(21, 0, -2):
        series = series * square + 1.0 / odd
    return _TWO_OVER_LN2 * t * series


@kernel
def log2(x: float) -> float:
    """The base-2 logarithm of a positive, normal number."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits >> 52) - 1023
    mantissa = np.int64((bits & _MANTISSA) | (1023 << 52)).view(np.float64)
    if mantissa > _SQRT2:
        mantissa *= 0.5
        exponent += 1
    return float(exponent + _log2_from_tanh(float((mantissa - 1.0) / (mantissa + 1.0))))


@kernel
def weighted_impurities(criterion: int, table: Array, n_rows: int, out: Array) -> None:
    """Set `out[i]` to the impurity of `table[i]` times its weight, for i below `n_rows`.

    A row of the table holds class weights, or for VARIANCE a weight and a weighted sum of targets. The
    variance lacks its sum of squares, which cancels in every gain.
    """
    if criterion == VARIANCE or (criterion == GINI and table.shape[1] == 2):
        flat = table.reshape(-1)  # at a fixed stride, the loop compiles to vector instructions
        for row in range(n_rows):
            first, second = flat[2 * row], flat[2 * row + 1]
            if criterion == VARIANCE:
                out[row] = -second * second / first
            else:
                out[row] = 2.0 * (first * second) / max(first + second, _TINY)
        return
    for row in range(n_rows):
        largest = rest = pairs = 0.0
        for label in range(table.shape[1]):
            weight = table[row, label]
            pairs += weight * (largest + rest)
            rest += min(weight, largest)
            largest = max(weight, largest)
        total = largest + rest
        if criterion == ERROR or rest == 0.0:
            out[row] = rest
        elif criterion == GINI:
            out[row] = 2.0 * pairs / total
        else:
            bits = 0.0
            for label in range(table.shape[1]):
                weight = table[row, label]
                if weight > 0.75 * total:
                    bits += weight * _log2_from_tanh(rest / (total + weight))
                elif weight > 0.0:
                    bits += weight * log2(total / weight)
            out[row] = bits
