"""What a histogram sums: class counts, or moments of a numeric target.

Sums are exact integers. They become floats only on the driver, after the last addition.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from disttree.binning.summaries import Span
from disttree.histograms import fixed_point
from disttree.histograms.accumulate import LANES
from disttree.histograms.fixed_point import CARRY_DIGITS, FixedPoint, carry_digits, to_float
from disttree.histograms.shard import Shard
from disttree.jit import Array, kernel
from disttree.tuning import tuning


class Statistic(ABC):
    """A bin holds a row count, then the digits of a weight unless all are equal, then any of its own."""

    n_groups: int
    dtype: type[np.signedinteger] = np.int64

    def __init__(self, weight: Span | None, own_digits: int) -> None:
        self._weight = None if weight is None else FixedPoint.holding(weight)
        n_digits = 0 if self._weight is None else self._weight.n_digits
        self._weight_places = slice(1, 1 + n_digits) if n_digits else slice(0, 1)
        self._own_places = slice(1 + n_digits, 1 + n_digits + (own_digits and own_digits + n_digits))
        used = self._own_places.stop
        self.width = 1 if used == 1 else LANES * math.ceil(used / LANES)

    def terms(self, shard: Shard, rows: Array) -> Array:
        """What each of these rows adds to its bins."""
        terms = np.zeros((len(rows), self.width), np.int64)
        terms[:, 0] = 1
        if self._weight is not None and shard.weight is not None:
            # A weight too small to register still must not leave its node weighing nothing.
            units = np.maximum(self._weight.units(shard.weight[rows]), 1.0)
            fixed_point.fill_digits(units, terms[:, self._weight_places])
        return terms

    @staticmethod
    def rows(totals: Array) -> Array:
        """Totals have the shape (nodes, groups, width): a histogram summed over one feature's bins."""
        return np.asarray(totals[:, :, 0].sum(axis=1))

    @abstractmethod
    def weights(self, totals: Array) -> Array:
        """Each node's weight, in the units of `floats`."""

    @abstractmethod
    def floats(self, histograms: Array, totals: Array) -> Array:
        """(nodes, bins, columns): a row count, then the columns that the impurity formulas take."""

    def total_floats(self, totals: Array) -> Array:
        return np.ascontiguousarray(self.floats(np.ascontiguousarray(totals[:, :, None]), totals)[:, 0])


class ClassCounts(Statistic):
    def __init__(self, class_weights: Array, weight: Span | None, n_rows: int) -> None:
        super().__init__(weight, 0)
        if weight is None and n_rows <= tuning().narrow_count_rows:
            self.dtype = np.int32
        self.n_groups = len(class_weights)
        self._class_weights = np.ldexp(class_weights, -math.frexp(class_weights.max())[1])

    def weights(self, totals: Array) -> Array:
        return np.asarray(self.total_floats(totals)[:, 1:].cumsum(axis=1)[:, -1])  # adds in a fixed order

    def floats(self, histograms: Array, totals: Array) -> Array:
        out = np.empty((len(histograms), histograms.shape[2], 1 + self.n_groups))
        places = self._weight_places
        _fill_class_weights(histograms, places.start, places.stop, self._class_weights, out)
        return out


@kernel
def _fill_class_weights(histograms: Array, first: int, stop: int, class_weights: Array, out: Array) -> None:
    for node in range(histograms.shape[0]):
        for label in range(histograms.shape[1]):
            sums, floats, scale = histograms[node, label], out[node], class_weights[label]
            for code in range(len(sums)):
                weight = rows = float(sums[code, 0])
                if first:
                    weight = 0.0
                    for place in range(stop - 1, first - 1, -1):
                        weight = weight * (1 << fixed_point.DIGIT_BITS) + sums[code, place]
                floats[code, 0] = floats[code, 0] + rows if label else rows
                floats[code, 1 + label] = weight * scale


class Moments(Statistic):
    """The weight and the weighted sum of the target. Squares are needed only at the leaves, at the end."""

    n_groups = 1

    def __init__(self, target: Span, weight: Span | None) -> None:
        self.target = FixedPoint.holding(target)
        super().__init__(weight, self.target.n_digits)

    def terms(self, shard: Shard, rows: Array) -> Array:
        terms = super().terms(shard, rows)
        units = self.target.units(shard.target[rows])
        if self._weight is None:
            fixed_point.fill_digits(units, terms[:, self._own_places])
        else:
            target = fixed_point.digits(units, self.target.n_digits)
            fixed_point.fill_products(terms[:, self._weight_places], target, terms[:, self._own_places])
        return terms

    @property
    def square_width(self) -> int:
        return self._own_places.stop - self._own_places.start + self.target.n_digits

    def squares(self, shard: Shard, rows: Array) -> Array:
        """Each row's weight times its squared target."""
        target = fixed_point.digits(self.target.units(shard.target[rows]), self.target.n_digits)
        return fixed_point.products(self.terms(shard, rows)[:, self._own_places], target)

    def weights(self, totals: Array) -> Array:
        return np.asarray(self._centred(totals[:, :, None], np.zeros(len(totals)))[:, 0, 1])

    def floats(self, histograms: Array, totals: Array) -> Array:
        """Sums are taken exactly about each node's own mean, so no offset or outlier costs precision."""
        plain = self._centred(totals[:, :, None], np.zeros(len(totals)))[:, 0]
        return self._centred(histograms, np.trunc(plain[:, 2] / plain[:, 1]))

    def _centred(self, histograms: Array, centres: Array) -> Array:
        out = np.zeros((len(histograms), histograms.shape[2], 3))
        weight, own = self._weight_places, self._own_places
        centre_digits = fixed_point.digits(centres, self.target.n_digits)
        histograms = np.ascontiguousarray(histograms)
        _fill_centred(histograms, weight.start, weight.stop, own.start, own.stop, centre_digits, out)
        return out

    def mean_and_variance(self, totals: Array, squares: Array) -> tuple[Array, Array]:
        """Both correctly rounded: a constant target gives itself and exactly 0."""
        weight = fixed_point.to_integers(totals[:, 0, self._weight_places])
        first, second = (
            fixed_point.to_integers(totals[:, 0, self._own_places]),
            fixed_point.to_integers(squares),
        )
        mean = (first / weight).astype(np.float64)
        variance = ((weight * second - first * first) / (weight * weight)).astype(np.float64)
        return np.ldexp(mean, self.target.exponent), np.ldexp(variance, 2 * self.target.exponent)


@kernel
def _fill_centred(
    histograms: Array,
    weight_at: int,
    weight_stop: int,
    sum_at: int,
    sum_stop: int,
    centres: Array,
    out: Array,
) -> None:
    """Set each bin to its rows, its weight, and its sum less the node's centre times its weight."""
    weight = np.empty(weight_stop - weight_at + CARRY_DIGITS, np.int64)
    residual = np.empty(len(weight) + centres.shape[1], np.int64)
    for node in range(histograms.shape[0]):
        for code in range(histograms.shape[2]):
            if histograms[node, 0, code, 0] == 0:
                continue
            for place in range(len(weight)):
                weight[place] = (
                    histograms[node, 0, code, weight_at + place] if weight_at + place < weight_stop else 0
                )
            for place in range(len(residual)):
                residual[place] = (
                    histograms[node, 0, code, sum_at + place] if sum_at + place < sum_stop else 0
                )
            carry_digits(weight)
            for place in range(len(weight)):
                if weight[place]:
                    for other in range(centres.shape[1]):
                        residual[place + other] -= weight[place] * centres[node, other]
            carry_digits(residual)
            out[node, code, 0] = histograms[node, 0, code, 0]
            out[node, code, 1] = to_float(weight)
            out[node, code, 2] = to_float(residual)
