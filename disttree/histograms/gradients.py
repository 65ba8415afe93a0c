"""What boosting sums over rows: gradients and Hessians, in fixed point."""

import math

import numpy as np

from disttree._native import Array, Floats, Int64s, UInt32s, filled, inlined, inner
from disttree._native.intrinsics import add_vector, prefetch
from disttree.dataset.shard import Targets
from disttree.histograms.accumulate import Tile, fetch_ahead
from disttree.histograms.fixed_point import DIGIT_BITS, DIGIT_MASK, FixedPoint
from disttree.histograms.statistics import GroupedShard, Statistic

_HESSIAN_BITS = DIGIT_BITS - 1  # so that twice the sum over the most rows fits too
_GRADIENT_BITS, _PACKED_ROWS = 48, 1 << 14  # the sum of that many fits one int64
_COUNT_BITS = 16
_UNROLLED = 4
_TOTAL_BITS = 60  # of a digit's sum over all the rows


class Gradients(Statistic):
    """A shard's target is the gradient, and its weight the Hessian. Both include the row's own weight.

    A sum holds the rows, the Hessian, and the gradient's low and high digits.
    """

    _bits = (_GRADIENT_BITS, _HESSIAN_BITS)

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

    def add(self, ready: GroupedShard, bounds: Array, out: Array) -> None:
        assert ready.shard.weight is not None
        derivatives = (ready.shard.target, ready.shard.weight)
        for codes, first, starts in ready.tiles:
            n_bins = min(int(starts[-1]) + np.iinfo(codes.dtype).max + 1, out.shape[1]) - int(starts[0])
            tile = Tile(codes=codes, first=first, starts=starts - starts[0])
            packed = filled((n_bins, 2), 0, np.int64)
            _add_packed(tile, ready.rows, bounds, derivatives, self._per_unit, packed, out, int(starts[0]))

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

    def terms(self, outcomes: Targets) -> Array:
        assert outcomes.weight is not None
        terms = np.empty((len(outcomes.target), self.width), np.int64)
        _fill_wide_terms(outcomes.target, outcomes.weight, self._per_unit, terms)
        return terms

    add = Statistic.add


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
def _add_packed(
    tile: Tile,
    rows: UInt32s,
    bounds: Int64s,
    derivatives: tuple[Floats, Floats],
    per_unit: tuple[float, float],
    packed: Int64s,
    out: Int64s,
    first_bin: int,
) -> None:
    """Like `add_terms`, but a chunk of a cell's rows is first summed in half the room, which stays in cache.

    `packed` is all zero before and after, and stands for the bins of `out` from `first_bin` on.
    """
    (gradient, hessian), places = derivatives, tile.starts
    for cell in range(len(out)):
        for first in range(bounds[cell], bounds[cell + 1], _PACKED_ROWS):
            for index in range(first, min(first + _PACKED_ROWS, bounds[cell + 1])):
                ahead = fetch_ahead(tile, rows, index)
                prefetch(gradient, ahead)
                prefetch(hessian, ahead)
                row = rows[np.uint64(index)]
                own_gradient, own_hessian = _in_units(gradient[row], hessian[row], per_unit)
                terms = (own_hessian << _COUNT_BITS | 1, own_gradient)
                own_codes = tile.codes[row, tile.first :]
                for group in range(len(places) // _UNROLLED):
                    for step in range(_UNROLLED):
                        feature = np.uint64(group * _UNROLLED + step)
                        add_vector(packed, np.uint64(2) * (places[feature] + own_codes[feature]), terms)
                for last in range(len(places) // _UNROLLED * _UNROLLED, len(places)):
                    add_vector(packed, np.uint64(2) * (places[last] + own_codes[last]), terms)
            _unpack(packed, out[cell, first_bin:])


@inner
def _unpack(packed: Int64s, out: Int64s) -> None:
    """Add `packed` (bins, 2) to the first bins of `out` (bins, 4), and clear it."""
    for each in range(len(packed)):
        counted, gradient = packed[each, 0], packed[each, 1]
        out[each, 0] += counted & ((1 << _COUNT_BITS) - 1)
        out[each, 1] += counted >> _COUNT_BITS
        out[each, 2] += gradient & DIGIT_MASK
        out[each, 3] += gradient >> DIGIT_BITS
        packed[each, 0] = packed[each, 1] = 0
