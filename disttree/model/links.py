"""Turn boosted scores into probabilities, with an exponential of our own, since libm's differs by machine."""

import math

import numpy as np

from disttree.jit import Array, inlined, inner

_LOG2_E = 1.4426950408889634
_LN2_HIGH, _LN2_LOW = (
    0.6931471803691238,
    1.9082149292705877e-10,
)  # the first has 32 bits, so multiples are exact
_N_TERMS = 14
_TAYLOR = np.array([1 / math.factorial(power) for power in reversed(range(_N_TERMS))])


@inlined
def exp_of_negative(x: float) -> float:
    """For x <= 0, to within a rounding or two, and never below about 1e-304. It has no branch."""
    x = max(x, -700.0)
    halvings = np.floor(x * _LOG2_E + 0.5)
    rest = (x - halvings * _LN2_HIGH) - halvings * _LN2_LOW
    series = 0.0
    for index in range(_N_TERMS):
        series = series * rest + _TAYLOR[index]
    return float(series * np.int64((np.int64(np.int32(halvings)) + 1023) << 52).view(np.float64))


def probabilities_of(scores: Array) -> Array:
    """From (rows, outputs): the softmax, or for one output the logistic function, as (rows, classes)."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    out = np.empty(scores.shape)
    _fill_softmax(np.ascontiguousarray(scores), out)
    return out


@inner
def _fill_softmax(scores: Array, out: Array) -> None:
    for row in range(len(scores)):
        largest, total = -np.inf, 0.0
        for score in scores[row]:
            largest = max(largest, score)
        for label in range(scores.shape[1]):
            out[row, label] = exp_of_negative(scores[row, label] - largest)
            total += out[row, label]
        for label in range(scores.shape[1]):
            out[row, label] /= total
