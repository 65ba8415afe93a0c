"""What is summed over rows: class counts, or moments of a numeric target.

Sums are exact integers. They become floats only after the last addition.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Bools, Floats, Int64s
from disttree._native.intrinsics import LANES
from disttree._native.tuning import tuning
from disttree.dataset import EncodedData, Positions, Span
from disttree.dataset.positions import ONCE_EACH, DistinctPositions
from disttree.dataset.shard import Shard, Targets
from disttree.histograms import fixed_point, plain_moments
from disttree.histograms.accumulate import Tile, add_by_node, add_counts, add_terms, widen_ranges
from disttree.histograms.fixed_point import FixedPoint
from disttree.histograms.grouping import Grouped
from disttree.histograms.sums import Packing, floats_of

_FRACTION = FixedPoint(-55, 2)
_TERM_ROWS = 1 << 14  # terms are made in chunks that stay in cache


class GroupedShard(NamedTuple):
    """A shard whose rows are routed and grouped."""

    shard: Shard
    positions: Positions
    grouped: Grouped
    rows: Array  # of the grouped entries
    tiles: list[Tile]
    copies: Array = ONCE_EACH  # of the grouped entries, in a bootstrap sample


class Spreads(NamedTuple):
    """How a numeric target varies in some nodes, which histograms do not tell."""

    low: Floats
    high: Floats
    squares: Int64s  # (nodes, digits), if the noise is wanted

    def merge(self, other: "Spreads") -> "Spreads":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Spreads(low=low, high=high, squares=self.squares + other.squares)

    def take(self, nodes: Int64s | slice) -> "Spreads":
        return Spreads._make(each[nodes] for each in self)


def chunks(length: int) -> Iterator[Array]:
    return (np.arange(first, min(first + _TERM_ROWS, length)) for first in range(0, length, _TERM_ROWS))


class Statistic(ABC):
    """A sum holds a row count, then the digits of a weight unless all are equal, then any of its own.

    Totals have the shape (nodes, groups, width).
    """

    dtype: type[np.signedinteger] = np.int64  # of histograms
    divides_rows = False
    is_plain = False  # two classes, or a numeric target, that the quickest kernels can take
    keeps_targets = False  # sums are not enough: a run must list each row's target, in order
    impurity_exponent = 0  # a cost is in units of 2 to this power
    _noise_width = 0

    def __init__(self, weight: FixedPoint | None, own_digits: int, class_weights: Array) -> None:
        self._weight = weight
        n_digits = (0 if weight is None else weight.n_digits) + _FRACTION.n_digits * self.divides_rows
        self.weight_places = slice(1, 1 + n_digits) if n_digits else slice(0, 1)
        self._own_places = slice(1 + n_digits, 1 + n_digits + (own_digits and own_digits + n_digits))
        used = self._own_places.stop
        self.width = 1 if used == 1 else LANES * math.ceil(used / LANES)
        self.n_groups = len(class_weights)
        self.packing = Packing(
            width=self.width,
            weight_at=self.weight_places.start,
            weight_stop=self.weight_places.stop,
            target_at=1 + n_digits,
            target_stop=used,
            class_weights=class_weights,
        )

    def terms(self, outcomes: Targets) -> Array:
        """What each row adds to a sum."""
        terms = np.zeros((len(outcomes.target), self.width), np.int64)
        terms[:, 0] = 1
        factors = [
            # A weight too small to register still must not leave its node weighing nothing.
            fixed_point.digits(np.maximum(point.units(values), 1.0), point.n_digits)
            for point, values in ((self._weight, outcomes.weight), (_FRACTION, outcomes.fraction))
            if point is not None and values is not None
        ]
        if factors:
            terms[:, self.weight_places] = factors[0] if len(factors) == 1 else fixed_point.products(*factors)
        return terms

    def add(self, ready: GroupedShard, bounds: Array, out: Array) -> None:
        """Add the grouped entries within these bounds to their cells' histograms: (cells, bins, width)."""
        if self.width == 1:
            for tile in ready.tiles:
                add_counts(tile, ready.rows, ready.copies, bounds, out)
            return
        for first in range(bounds[0], bounds[-1], _TERM_ROWS):
            chunk = slice(first, min(first + _TERM_ROWS, bounds[-1]))
            terms = self.terms(ready.shard.outcomes(ready.positions, ready.grouped.entries[chunk]))
            if len(ready.copies):
                terms *= ready.copies[chunk, None]
            for tile in ready.tiles:
                add_terms(tile, ready.rows[chunk], np.clip(bounds - first, 0, len(terms)), terms, out)

    @staticmethod
    def rows(totals: Array) -> Array:
        return np.asarray(totals[:, :, 0].sum(axis=1))

    def may_be_mixed(self, totals: Array) -> Array:
        """False where the totals alone show that a node's rows all have one outcome."""
        return self.rows(totals) > 1

    def no_spreads(self, n_nodes: int) -> Spreads:
        squares = np.zeros((n_nodes, self._noise_width), np.int64)
        return Spreads(low=np.full(n_nodes, np.inf), high=np.full(n_nodes, -np.inf), squares=squares)

    def add_spreads(  # noqa: B027
        self, shard: Shard, positions: Positions, out: Spreads, copies: Array = ONCE_EACH
    ) -> None:
        """Add a numeric target of the rows to their nodes. Classes have none."""

    def extents(self, totals: Array, spreads: Spreads) -> tuple[Floats, Floats, Bools]:
        """Each node's `spread`, `reach` and `is_mixed`, as `OpenNodes` has them."""
        return np.zeros(len(totals)), np.zeros(len(totals)), self.may_be_mixed(totals)

    @property
    def counts_at(self) -> tuple[int, float]:
        """Where a sum tells how many rows it stands for, and in what unit. Whole weights are counts."""
        point = self._weight
        return (1, 2.0**point.exponent) if point and point.exponent >= 0 and point.n_digits == 1 else (0, 1.0)

    def measure_noise(self) -> None:  # noqa: B027
        """From now on, have `noise` answer. For classes, the totals tell it."""

    def noise(self, totals: Array, spreads: Spreads) -> Floats:
        """The weighted square that chance adds to the spread of a node's categories for each one of them."""
        return np.zeros(len(totals))

    def origins(self, totals: Array) -> Floats:
        """The number that `centres` spells."""
        return np.zeros(len(totals))

    def levels(self, totals: Array) -> Floats:
        """Each node's mean target in the sums' units, or its share of the last class."""
        return np.asarray(self.origins(totals) + self.floats(totals)[:, -1] / self.weights(totals))

    def target_digits(self, target: Array) -> Int64s:
        """(rows, digits) in fixed point. Classes have none."""
        return np.empty((len(target), 0), np.int64)

    def groups(self, target: Array) -> Array:
        """Each row's group: its class, or else 0."""
        return np.zeros(len(target), np.int32)

    def outcome_codes(self, target: Array) -> Array:
        """An int64 for each row; a scan need not tell apart rows that share one."""
        return self.groups(target).astype(np.int64)

    def centres(self, totals: Array) -> Array:
        """For each node, the digits of the number about which to sum its targets. Classes have none."""
        return np.empty((len(totals), 0), np.int64)

    def floats(self, totals: Array) -> Array:
        """The columns that the impurity formulas take."""
        return floats_of(totals, self.packing, self.centres(totals))

    @abstractmethod
    def weights(self, totals: Array) -> Array:
        """Each node's weight, in the units of `floats`."""

    def means(self, totals: Array) -> Floats:
        """(nodes, outputs): the shares of the classes, or the mean target."""
        return self.floats(totals) / self.weights(totals)[:, None]


class ClassCounts(Statistic):
    """Weights are in any unit that keeps them in range, since no gain depends on it."""

    def __init__(self, class_weights: Array, weight: Span | None, n_rows: int) -> None:
        scaled = np.ldexp(class_weights, -math.frexp(class_weights.max())[1])
        super().__init__(FixedPoint.holding(weight) if weight else None, 0, scaled)
        if self.width == 1 and n_rows <= tuning().narrow_count_rows:
            self.dtype = np.int32
        self.is_plain = self.width == 1 and self.n_groups == 2

    def groups(self, target: Array) -> Array:
        return target.astype(np.int32)

    def may_be_mixed(self, totals: Array) -> Array:
        return np.asarray(np.count_nonzero(totals[:, :, 0], axis=1) > 1)

    def weights(self, totals: Array) -> Array:
        return np.asarray(self.floats(totals).cumsum(axis=1)[:, -1])  # adds in a fixed order


class FractionalCounts(ClassCounts):
    """For rows that may arrive in part. Weights keep their own unit, since C4.5 reads them as rows."""

    divides_rows = True

    def __init__(self, class_weights: Array, weight: Span | None) -> None:
        point = FixedPoint.holding(weight) if weight else None
        exponent = _FRACTION.exponent + (point.exponent if point else 0)
        Statistic.__init__(self, point, 0, np.ldexp(class_weights, exponent))


class Moments(Statistic):
    """The weight and the weighted sum of the target. Squares are needed only at the leaves, at the end."""

    power = 2  # of the target's unit in an impurity

    def __init__(self, target: Span, weight: Span | None) -> None:
        self.target = FixedPoint.holding(target)
        super().__init__(FixedPoint.holding(weight) if weight else None, self.target.n_digits, np.ones(1))
        self.impurity_exponent = self.power * self.target.exponent
        is_scalable = abs(self.target.exponent) < 1000
        self.per_unit = 2.0**-self.target.exponent if is_scalable else 0.0
        self.is_plain = weight is None and self.target.n_digits <= plain_moments.PLAIN_DIGITS and is_scalable

    def add(self, ready: GroupedShard, bounds: Array, out: Array) -> None:
        if not self.is_plain:
            super().add(ready, bounds, out)
            return
        rows, copies, target = ready.rows, ready.copies, ready.shard.target
        for tile in ready.tiles:
            plain_moments.add_moments(tile, rows, copies, bounds, target, self.per_unit, out)

    def add_spreads(
        self, shard: Shard, positions: Positions, out: Spreads, copies: Array = ONCE_EACH
    ) -> None:
        widen_ranges(positions.nodes, shard.targets_of(positions), out.low, out.high)
        if self._noise_width:
            add = self.add_squares if self._counts_rows else self._add_squared_terms
            add(shard, DistinctPositions(positions, copies).repeated(), out.squares)

    def extents(self, totals: Array, spreads: Spreads) -> tuple[Floats, Floats, Bools]:
        (low, high, _), units, centre = spreads, self.target.units, self.origins(totals)
        return units(high - low), np.maximum(units(high) - centre, centre - units(low)), low < high

    @property
    def _counts_rows(self) -> bool:
        return self._weight is None or self.counts_at[0] > 0

    def measure_noise(self) -> None:
        self._noise_width = self.square_width if self._counts_rows else 3 * (self._own_places.stop - 1)

    def _add_squared_terms(self, shard: Shard, positions: Positions, out: Array) -> None:
        """With w the weight and t the weighted target: w², then wt, then t²."""
        for entries in chunks(len(positions.nodes)):
            terms = self.terms(shard.outcomes(positions, entries))
            w, t = (terms[:, each].copy() for each in (self.weight_places, self._own_places))
            squares = np.hstack([fixed_point.products(*pair) for pair in ((w, w), (w, t), (t, t))])
            add_by_node(positions.nodes[entries].astype(np.int64), squares, out)

    def noise(self, totals: Array, spreads: Spreads) -> Floats:
        """The variance; or with weights that are no counts, the sandwich of the weighted residuals."""
        out = np.zeros(len(totals))
        if not self._noise_width or not len(nodes := np.flatnonzero(spreads.low < spreads.high)):
            return out
        (weight, first), squares = self.exact_sums(totals[nodes]), spreads.squares[nodes]
        if self._counts_rows:
            n_rows = weight * int(self.counts_at[1])
            out[nodes] = (weight * fixed_point.to_integers(squares) - first * first) / (weight * (n_rows - 1))
            return out
        n_digits = self.weight_places.stop - 1
        parts = np.split(squares, [2 * n_digits, 2 * n_digits + self._own_places.stop - 1], axis=1)
        ww, wt, tt = map(fixed_point.to_integers, parts)
        residuals = weight * weight * tt - 2 * weight * first * wt + first * first * ww
        out[nodes] = residuals / (weight * (weight * weight - ww))
        return out

    def target_digits(self, target: Array) -> Array:
        return fixed_point.digits(self.target.units(target), self.target.n_digits)

    def terms(self, outcomes: Targets) -> Array:
        terms, target = super().terms(outcomes), self.target_digits(outcomes.target)
        if self._weight is not None:
            target = fixed_point.products(np.ascontiguousarray(terms[:, self.weight_places]), target)
        terms[:, self._own_places] = target
        return terms

    @property
    def square_width(self) -> int:
        if self.is_plain:
            return 2 * plain_moments.PLAIN_DIGITS
        return int(self._own_places.stop - self._own_places.start + self.target.n_digits)

    def add_squares(self, shard: Shard, positions: Positions, out: Array) -> None:
        """Add each row's weight times its squared target to its node."""
        if self.is_plain:
            plain_moments.add_squares(positions.nodes, shard.targets_of(positions), self.per_unit, out)
            return
        for entries in chunks(len(positions.nodes)):
            outcomes = shard.outcomes(positions, entries)
            weighted = np.ascontiguousarray(self.terms(outcomes)[:, self._own_places])
            squares = fixed_point.products(weighted, self.target_digits(outcomes.target))
            add_by_node(positions.nodes[entries].astype(np.int64), squares, out)

    def _about_zero(self, totals: Array) -> Array:
        return floats_of(totals, self.packing, np.zeros((len(totals), self.target.n_digits), np.int64))

    def origins(self, totals: Array) -> Floats:
        """Each node's own mean, near enough, so that no offset or outlier costs precision."""
        weight, total = self._about_zero(totals).T
        return np.asarray(np.trunc(total / np.maximum(weight, 1.0)))

    def centres(self, totals: Array) -> Array:
        return fixed_point.digits(self.origins(totals), self.target.n_digits)

    def weights(self, totals: Array) -> Array:
        return np.asarray(self._about_zero(totals)[:, 0])

    def exact_sums(self, totals: Array) -> tuple[Array, Array]:
        """Weights and weighted targets as Python integers."""
        places = (self.weight_places, self._own_places)
        weight, total = (fixed_point.to_integers(totals[:, 0, each]) for each in places)
        return weight, total

    def means(self, totals: Array) -> Array:
        weight, total = self.exact_sums(totals)
        return np.asarray(np.ldexp((total / weight).astype(np.float64), self.target.exponent))[:, None]

    def mean_and_variance(self, totals: Array, squares: Array) -> tuple[Array, Array]:
        """Both correctly rounded: a constant target gives itself and exactly 0."""
        (weight, first), second = self.exact_sums(totals), fixed_point.to_integers(squares)
        variance = ((weight * second - first * first) / (weight * weight)).astype(np.float64)
        return self.means(totals)[:, 0], np.ldexp(variance, 2 * self.target.exponent)


class Medians(Moments):
    """The same sums, but the deviation about a median also needs the targets in order."""

    power = 1
    keeps_targets = True

    def measure_noise(self) -> None:
        """The runs hold the targets themselves."""

    def outcome_codes(self, target: Array) -> Array:
        return (target + 0.0).view(np.int64)


def statistic_of(dataset: EncodedData) -> Statistic:
    """Class counts, or the moments of a numeric target."""
    plan = dataset.plan
    if plan.target_span is None:
        return ClassCounts(dataset.class_weights, plan.varied_weights, plan.n_rows)
    return Moments(plan.target_span, plan.varied_weights)
