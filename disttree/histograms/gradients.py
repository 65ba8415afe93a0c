"""What boosting sums over rows: gradients and Hessians, in fixed point."""

import math

import numpy as np

from disttree.histograms.fixed_point import DIGIT_BITS, DIGIT_MASK, FixedPoint
from disttree.histograms.shard import Outcomes
from disttree.histograms.statistics import Statistic
from disttree.jit import Array, inlined, inner

_HESSIAN_BITS = DIGIT_BITS - 1  # so that twice the sum over the most rows fits too
_GRADIENT_BITS = 2 * DIGIT_BITS


class Gradients(Statistic):
    """A shard's target is the gradient, and its weight the Hessian. Both include the row's own weight.

    A sum holds the rows, the Hessian, and the gradient's low and high digits.
    """

    def __init__(self, largest_gradient: float, largest_hessian: float) -> None:
        self.hessian_exponent = math.frexp(largest_hessian)[1] - _HESSIAN_BITS
        self.gradient_exponent = max(math.frexp(largest_gradient)[1], -900) - _GRADIENT_BITS
        super().__init__(FixedPoint(self.hessian_exponent, 1), 1, np.ones(1))

    def terms(self, outcomes: Outcomes) -> Array:
        assert outcomes.weight is not None
        terms = np.empty((len(outcomes.target), self.width), np.int64)
        _fill_terms(
            outcomes.target, outcomes.weight, 2.0**-self.gradient_exponent, 2.0**-self.hessian_exponent, terms
        )
        return terms

    def groups(self, target: Array) -> Array:
        return np.zeros(len(target), np.int32)

    def centres(self, totals: Array) -> Array:
        return np.empty((len(totals), 0), np.int64)

    def floats(self, totals: Array) -> Array:
        """The Hessian and the gradient, each in its own units."""
        return np.stack([self.weights(totals), totals[:, 0, 3] * 2.0**DIGIT_BITS + totals[:, 0, 2]], axis=1)

    def weights(self, totals: Array) -> Array:
        return totals[:, 0, 1].astype(np.float64)


@inlined
def gradient_of(low: int, high: int) -> float:
    return float(high) * (1 << DIGIT_BITS) + float(low)


@inner
def _fill_terms(gradient: Array, hessian: Array, per_gradient: float, per_hessian: float, out: Array) -> None:
    """A Hessian too small to register still must not leave its node weighing nothing."""
    most = float(1 << _GRADIENT_BITS)
    for row in range(len(out)):
        units = np.int64(min(max(gradient[row] * per_gradient, -most), most))
        out[row, 0], out[row, 1] = 1, max(np.int64(hessian[row] * per_hessian + 0.5), 1)
        out[row, 2], out[row, 3] = units & DIGIT_MASK, units >> DIGIT_BITS
