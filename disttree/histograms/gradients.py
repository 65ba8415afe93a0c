"""What boosting sums over rows: gradients and Hessians, in fixed point."""

import math

import numpy as np

from disttree.buffers import filled
from disttree.histograms.accumulate import LOOK_AHEAD, add_pair, prefetch
from disttree.histograms.fixed_point import DIGIT_BITS, DIGIT_MASK, FixedPoint
from disttree.histograms.shard import Outcomes, Shard
from disttree.histograms.statistics import Statistic
from disttree.jit import Array, inlined, inner

_HESSIAN_BITS = DIGIT_BITS - 1  # so that twice the sum over the most rows fits too
_GRADIENT_BITS, _PACKED_ROWS = 48, 1 << 14  # the sum of that many fits one int64
_COUNT_BITS = 16
_UNROLLED = 4


class Gradients(Statistic):
    """A shard's target is the gradient, and its weight the Hessian. Both include the row's own weight.

    A sum holds the rows, the Hessian, and the gradient's low and high digits.
    """

    def __init__(self, largest_gradient: float, largest_hessian: float) -> None:
        self.hessian_exponent = math.frexp(largest_hessian)[1] - _HESSIAN_BITS
        self.gradient_exponent = max(math.frexp(largest_gradient)[1], -900) - _GRADIENT_BITS
        self._per_unit = (2.0**-self.gradient_exponent, 2.0**-self.hessian_exponent)
        super().__init__(FixedPoint(self.hessian_exponent, 1), 1, np.ones(1))

    def terms(self, outcomes: Outcomes) -> Array:
        assert outcomes.weight is not None
        terms = np.empty((len(outcomes.target), self.width), np.int64)
        _fill_terms(outcomes.target, outcomes.weight, self._per_unit, terms)
        return terms

    def add(
        self, codes: Array, first: int, starts: Array, rows: Array, cells: Array, shard: Shard, out: Array
    ) -> None:
        """Add the rows to their cells' histograms, for the features whose bins begin at `starts`."""
        assert shard.weight is not None
        n_bins = min(int(starts[-1]) + np.iinfo(codes.dtype).max + 1, out.shape[1]) - int(starts[0])
        packed = filled((n_bins, 2), 0, np.int64)
        derivatives, own = (shard.target, shard.weight), out[:, starts[0] :]
        _add_packed(codes, first, starts - starts[0], rows, cells, derivatives, self._per_unit, packed, own)

    def groups(self, target: Array) -> Array:
        return np.zeros(len(target), np.int32)

    def centres(self, totals: Array) -> Array:
        return np.empty((len(totals), 0), np.int64)

    def floats(self, totals: Array) -> Array:
        """The Hessian and the gradient, each in its own units."""
        low, high = totals[:, 0, 2], totals[:, 0, 3]
        gradient = (high + (low >> DIGIT_BITS)) * 2.0**DIGIT_BITS + (low & DIGIT_MASK)
        return np.stack([self.weights(totals), gradient], axis=1)

    def weights(self, totals: Array) -> Array:
        return totals[:, 0, 1].astype(np.float64)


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
def _fill_terms(gradient: Array, hessian: Array, per_unit: tuple[float, float], out: Array) -> None:
    for row in range(len(out)):
        own_gradient, own_hessian = _in_units(gradient[row], hessian[row], per_unit)
        out[row, 0], out[row, 1] = 1, own_hessian
        out[row, 2], out[row, 3] = own_gradient & DIGIT_MASK, own_gradient >> DIGIT_BITS


@inner
def _add_packed(
    codes: Array,
    first: int,
    places: Array,
    rows: Array,
    cells: Array,
    derivatives: tuple[Array, Array],
    per_unit: tuple[float, float],
    packed: Array,
    out: Array,
) -> None:
    """Like `add_terms`, but a run of one cell's rows is first summed in half the room, which stays in cache.

    `packed` is all zero before and after. `places` are where each feature's bins begin in it and in `out`.
    """
    (gradient, hessian), n_features, column = derivatives, len(places), np.uint64(first)
    n_waiting = 0
    for index in range(len(rows)):
        ahead = np.uint64(rows[min(index + LOOK_AHEAD, len(rows) - 1)])
        prefetch(codes, ahead * np.uint64(codes.shape[1]) + column)
        prefetch(codes, ahead * np.uint64(codes.shape[1]) + column + np.uint64(n_features - 1))
        prefetch(gradient, ahead)
        prefetch(hessian, ahead)
        row = rows[index]
        own_gradient, own_hessian = _in_units(gradient[row], hessian[row], per_unit)
        counted = own_hessian << _COUNT_BITS | 1
        own_codes = codes[row, first:]
        for group in range(n_features // _UNROLLED):
            for step in range(_UNROLLED):
                feature = np.uint64(group * _UNROLLED + step)
                add_pair(packed, np.uint64(2) * (places[feature] + own_codes[feature]), counted, own_gradient)
        for last in range(n_features // _UNROLLED * _UNROLLED, n_features):
            add_pair(packed, np.uint64(2) * (places[last] + own_codes[last]), counted, own_gradient)
        n_waiting += 1
        if n_waiting == _PACKED_ROWS or index + 1 == len(rows) or cells[index + 1] != cells[index]:
            _unpack(packed, out[cells[index]])
            n_waiting = 0


@inner
def _unpack(packed: Array, out: Array) -> None:
    for each in range(len(packed)):
        counted, gradient = packed[each, 0], packed[each, 1]
        out[each, 0] += counted & ((1 << _COUNT_BITS) - 1)
        out[each, 1] += counted >> _COUNT_BITS
        out[each, 2] += gradient & DIGIT_MASK
        out[each, 3] += gradient >> DIGIT_BITS
        packed[each, 0] = packed[each, 1] = 0
