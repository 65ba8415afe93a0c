"""What boosting sums over rows: gradients and Hessians, in fixed point."""

import math

import numpy as np

from disttree._native import Array, Floats, Int64s, UInt32s, inlined, inner, scratch
from disttree.dataset.shard import Targets
from disttree.histograms.fixed_point import DIGIT_BITS, DIGIT_MASK, FixedPoint
from disttree.histograms.packed import COUNT_BITS, ONE_LANE_SHIFT, add_packed
from disttree.histograms.statistics import GroupedShard, Statistic

_HESSIAN_BITS = DIGIT_BITS - 1  # so that twice the sum over the most rows fits too
_GRADIENT_BITS = 48  # so that the sum of `PACKED_ROWS` fits one int64
_QUANTIZED_HESSIAN_BITS = 11
_TOTAL_BITS = 60  # of a digit's sum over all the rows


class Gradients(Statistic):
    """A shard's target is the gradient, and its weight the Hessian. Both include the row's own weight.

    A sum holds the rows, the Hessian, and the gradient's low and high digits.
    """

    _bits = (_GRADIENT_BITS, _HESSIAN_BITS)
    n_lanes = 2  # of a row's packed term

    def __init__(self, largest_gradient: float, largest_hessian: float) -> None:
        self.gradient_exponent = max(math.frexp(largest_gradient)[1], -900) - self._bits[0]
        self.hessian_exponent = max(math.frexp(largest_hessian)[1], -900) - self._bits[1]
        self.step_exponent = self.gradient_exponent - self.hessian_exponent
        self.impurity_exponent = 2 * self.step_exponent  # of a gain for each unit of Hessian
        self._per_unit = (2.0**-self.gradient_exponent, 2.0**-self.hessian_exponent)
        super().__init__(FixedPoint(self.hessian_exponent, 1), 1, np.ones(1))

    def terms(self, outcomes: Targets) -> Array:
        assert outcomes.weight is not None
        terms = np.empty((len(outcomes.target), self.width), np.int64)
        _fill_terms(outcomes.target, outcomes.weight, self._per_unit, terms)
        return terms

    def packed_terms(self, gradient: Floats, hessian: Floats, rows: UInt32s | None = None) -> Int64s:
        """(rows, lanes), of these rows or of all."""
        terms = scratch((len(gradient if rows is None else rows), self.n_lanes), np.int64)
        _fill_packed_terms(gradient, hessian, rows, self._per_unit, terms)
        return terms

    def add(self, ready: GroupedShard, bounds: Array, out: Array) -> None:
        assert ready.shard.weight is not None
        rows = ready.rows[bounds[0] : bounds[-1]]
        terms = self.packed_terms(ready.shard.target, ready.shard.weight, rows)
        add_packed(ready.tiles, rows, bounds - bounds[0], terms, out)

    def sum_bits(self, n_rows: int) -> tuple[int, int]:
        """The most that the gradient, without its sign, and the Hessian can take in a sum of so many rows."""
        return self._bits[0] + n_rows.bit_length(), self._bits[1] + n_rows.bit_length()

    def floats(self, totals: Array) -> Array:
        """The Hessian and the gradient, each in its own units."""
        low, high = totals[:, 0, 2], totals[:, 0, 3]
        gradient = (high + (low >> DIGIT_BITS)) * 2.0**DIGIT_BITS + (low & DIGIT_MASK)
        return np.stack([self.weights(totals), gradient], axis=1)

    def weights(self, totals: Array) -> Array:
        return totals[:, 0, 1].astype(np.float64)


class WideGradients(Gradients):
    """For derivatives that span many orders of magnitude. Its sums are laid out, and read, alike.

    It is made from the totals of all the rows' absolute gradients and Hessians, which no sum can pass. So one
    row may use the bits that `Gradients` keeps spare for 2**34 of them, but rows cannot be packed.
    """

    _bits = (_TOTAL_BITS + DIGIT_BITS, _TOTAL_BITS)
    n_lanes = 4

    def terms(self, outcomes: Targets) -> Array:
        assert outcomes.weight is not None
        terms = np.empty((len(outcomes.target), self.width), np.int64)
        _fill_wide_terms(outcomes.target, outcomes.weight, self._per_unit, terms)
        return terms

    def packed_terms(self, gradient: Floats, hessian: Floats, rows: UInt32s | None = None) -> Int64s:
        outcomes = Targets(target=gradient, weight=hessian, fraction=None)
        return self.terms(outcomes if rows is None else outcomes.take(rows))

    def sum_bits(self, n_rows: int) -> tuple[int, int]:
        return self._bits[0] + 1, self._bits[1] + 1


class QuantizedGradients(Gradients):
    """For derivatives that a view has rounded to whole units, so few that a row's term fits one lane."""

    n_lanes = 1

    def __init__(self, largest_gradient: float, largest_hessian: float, bits: int) -> None:
        """`bits`, at most 8, counts the gradient's sign too."""
        self._bits = (bits - 1, _QUANTIZED_HESSIAN_BITS)
        super().__init__(largest_gradient, largest_hessian)


@inlined
def gradient_of(low: int, high: int) -> float:
    """It depends on the sum alone, not on how its digits were carried."""
    return float(high + (low >> DIGIT_BITS)) * (1 << DIGIT_BITS) + float(low & DIGIT_MASK)


@inlined
def _in_units(gradient: float, hessian: float, per_unit: tuple[float, float]) -> tuple[int, int]:
    """A Hessian too small to register still must not leave its node weighing nothing."""
    most = float(1 << _GRADIENT_BITS)
    return int(min(max(gradient * per_unit[0], -most), most)), max(int(hessian * per_unit[1] + 0.5), 1)


@inner
def _fill_terms(gradient: Floats, hessian: Floats, per_unit: tuple[float, float], out: Int64s) -> None:
    """Shapes: gradient and hessian (rows,), out (rows, 4): a count, the Hessian and the gradient's digits."""
    for row in range(len(out)):
        own_gradient, own_hessian = _in_units(gradient[row], hessian[row], per_unit)
        out[row, 0], out[row, 1] = 1, own_hessian
        out[row, 2], out[row, 3] = own_gradient & DIGIT_MASK, own_gradient >> DIGIT_BITS


@inner
def _fill_wide_terms(gradient: Floats, hessian: Floats, per_unit: tuple[float, float], out: Int64s) -> None:
    """Like `_fill_terms`. Assumes that the Hessian and the high digit fit. Both digits carry the sign."""
    base = float(1 << DIGIT_BITS)
    for row in range(len(out)):
        units = gradient[row] * per_unit[0]
        high = int(units / base)
        out[row, 0], out[row, 1] = 1, max(int(hessian[row] * per_unit[1] + 0.5), 1)
        out[row, 2], out[row, 3] = int(units - high * base), high


@inner
def _fill_packed_terms(
    gradient: Floats, hessian: Floats, rows: UInt32s | None, per_unit: tuple[float, float], out: Int64s
) -> None:
    """`out` is (len(rows), 1 or 2), where None stands for all the rows. Assumes that the terms fit."""
    for index in range(len(out)):
        row = index if rows is None else rows[index]
        own_gradient, own_hessian = _in_units(gradient[row], hessian[row], per_unit)
        if out.shape[1] == 1:
            out[index, 0] = own_gradient << ONE_LANE_SHIFT | own_hessian << COUNT_BITS | 1
        else:
            out[index, 0], out[index, 1] = own_hessian << COUNT_BITS | 1, own_gradient
