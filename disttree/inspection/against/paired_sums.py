"""What two models' metrics, and the intervals of their differences, are computed from.

The intervals come from sums, with no resampling. A bootstrap that drew by a hash of the row would draw all
the copies of a row together, and be far too wide on data that has few distinct rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats
from disttree.inspection.against.distinct_rows import DistinctRows
from disttree.inspection.against.influence import ScoreInfluence
from disttree.inspection.against.joint_scores import JointCells, JointScores
from disttree.inspection.against.moments import PairedMoments
from disttree.inspection.against.pair import ModelPair
from disttree.inspection.against.rates import adjusted_interval, rate_averages
from disttree.inspection.exact_sums import GroupSums, sum_of_products
from disttree.inspection.metrics import CURVE_METRICS, MetricSums, ranked_classes

CONFIDENCE = 0.95
_NORMAL_CRITICAL = round(NormalDist().inv_cdf((1 + CONFIDENCE) / 2), 6)
_CELLS, _LEAST_CELLS = 1 << 16, 1 << 13  # of the grids: over all classes, and for each
_OUTCOMES, _SAMPLE = 1 << 17, 1 << 12


class MetricDifference(NamedTuple):
    value: float | None
    against: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True)
class PairedSums(MetricSums):
    """The new model's sums, with the old one's and those that pair them. They are never empty."""

    old: MetricSums
    moved: dict[str, Fraction]  # the weighted sum of each of `CHANGES`
    moments: PairedMoments
    grids: tuple[JointScores, ...] = ()  # for each of `ranked_classes`
    outcomes: DistinctRows | None = None  # the true class, and both predictions
    squares: GroupSums | None = None  # of the weights, by true class as in `ClassTotals`
    sample: DistinctRows | None = None  # among several curves: the true class, and both models' probabilities

    @staticmethod
    def of(
        pair: ModelPair,
        sums: Sequence[MetricSums],
        truth: Array,
        weight: Array,
        answers: Sequence[list[Array]],
    ) -> "PairedSums":
        """`sums` and `answers` are the new model's, then the old one's. Every weight is positive."""
        (ours, theirs), (new, old) = sums, answers
        moved = {name: sum_of_products(weight, each) for name, each in pair.changes(new, old).items()}
        if pair.target.classes is None:
            moments = PairedMoments.of_numbers(truth, weight, new[0], old[0], ours)
            return PairedSums(**vars(ours), old=theirs, moved=moved, moments=moments)
        majorities = (pair.new.majority_class, pair.old.majority_class)
        n_classes = len(pair.target.classes)
        ranked = ranked_classes(n_classes, ours.positive)
        limit, sample = max(_LEAST_CELLS, _CELLS // max(1, len(ranked))), None
        if len(ranked) > 1:
            sample = DistinctRows.of(np.column_stack([truth, new[1], old[1]]), weight, _SAMPLE)
        return PairedSums(
            **vars(ours),
            old=theirs,
            moved=moved,
            moments=PairedMoments.of_classes(truth, weight, new[1], old[1], majorities),
            grids=tuple(
                JointScores.of(new[1][:, c], old[1][:, c], truth == c, weight, limit) for c in ranked
            ),
            outcomes=DistinctRows.of(1.0 * np.column_stack([truth, new[0], old[0]]), weight, _OUTCOMES),
            squares=GroupSums.of(truth.astype(np.int64) % (n_classes + 1), n_classes + 1, weight, weight),
            sample=sample,
        )

    def merge(self, other: MetricSums) -> MetricSums:
        if not isinstance(other, PairedSums):  # it has no rows
            return self
        merged = super().merge(other)
        assert isinstance(merged, PairedSums)
        return replace(
            merged,
            old=self.old.merge(other.old),
            moved={name: total + other.moved[name] for name, total in self.moved.items()},
            moments=self.moments.merge(other.moments),
            grids=tuple(map(JointScores.merge, self.grids, other.grids)),
            outcomes=self.outcomes and other.outcomes and self.outcomes.merge(other.outcomes),
            squares=self.squares and other.squares and self.squares.merge(other.squares),
            sample=self.sample and other.sample and self.sample.merge(other.sample),
        )

    def limited(self, limit: int) -> MetricSums:
        limited = super().limited(limit)
        assert isinstance(limited, PairedSums)
        return replace(
            limited,
            old=self.old.limited(limit),
            grids=tuple(each.limited(limit) for each in self.grids),
            outcomes=self.outcomes and self.outcomes.limited(limit * max(1, len(self.grids))),
            sample=self.sample and self.sample.limited(limit),
        )

    @property
    def changes(self) -> dict[str, float]:
        return {name: float(total / self.sums["weight"]) for name, total in self.moved.items()}

    @cached_property
    def differences(self) -> dict[str, MetricDifference]:
        """The new model's metrics less the old one's. None stands for what the data leaves undefined."""
        with np.errstate(all="ignore"):  # weights can lie too far apart for floats, and give no interval
            of_rates, errors = self._rate_spreads(), self._score_errors()
        found, theirs = {}, self.old.metrics()
        for name, value in self.metrics().items():
            if value is None or (against := theirs[name]) is None:
                found[name] = MetricDifference(value, theirs[name])
                continue
            difference, n_rows = value - against, self._effective_rows(name)
            if n_rows < 2:
                ends = (math.nan, math.nan)
            elif name in of_rates:
                ends = adjusted_interval(difference, *of_rates[name], _NORMAL_CRITICAL)
            else:
                is_mean = self.moments.covers(name)
                error = self.moments.standard_error(name, self, self.old) if is_mean else errors.get(name)
                ends = _student_interval(difference, math.nan if error is None else error, n_rows)
            is_defined = all(map(math.isfinite, ends))
            found[name] = MetricDifference(value, against, difference, *(ends if is_defined else ()))
        return found

    @cached_property
    def _unit(self) -> int:
        """The total weight is about 2 to this power."""
        weight = self.sums["weight"]
        return weight.numerator.bit_length() - weight.denominator.bit_length()

    @cached_property
    def _cells(self) -> list[JointCells]:
        return [each.cells(self._unit) for each in self.grids]

    def _effective_rows(self, metric: str) -> float:
        """Kish's: fewer than the rows if weights differ. A curve of two classes rests on the rarer."""
        if metric not in CURVE_METRICS or len(self._cells) != 1:
            return float(self.sums["weight"] ** 2 / self.moments.sums[()])
        cells = self._cells[0]
        totals = zip(map(math.fsum, cells.weights.T), map(math.fsum, cells.squares.T), strict=True)
        return min(weight * weight / square if square else 0.0 for weight, square in totals)

    def _rate_spreads(self) -> dict[str, tuple[float, float]]:
        """The variance of each difference, and the most that one changed prediction moves it."""
        if self.outcomes is None or self.squares is None or self.totals is None or self.old.totals is None:
            return {}
        rows, squares = self.outcomes.weighted(self._unit)
        truth, new, old = rows.astype(np.int64).T
        # Kish's typical weight, by class, since a rare class is often given heavier rows.
        support, by_class = self.totals.support(self._unit), self.squares.floats(2 * self._unit)
        row_weight = np.where(support > 0, by_class / support, math.fsum(by_class) / math.fsum(support))
        theirs = dict(rate_averages(self.old.totals, self.positive, self._unit))
        return {
            name: (
                _variance(ours.influence(truth, new) - theirs[name].influence(truth, old), squares),
                max(ours.step(row_weight), theirs[name].step(row_weight)),
            )
            for name, ours in rate_averages(self.totals, self.positive, self._unit)
        }

    def _score_errors(self) -> dict[str, float]:
        """Among several classes, these metrics are means over the classes that define them."""
        influences = [
            (ScoreInfluence.of(cells.new, cells, ours), ScoreInfluence.of(cells.old, cells, theirs))
            for cells, ours, theirs in zip(self._cells, self.calibration, self.old.calibration, strict=True)
        ]
        errors = {}
        for name in (*CURVE_METRICS, "calibration_error"):
            defined = {at: each for at, each in enumerate(influences) if name in each[0].by_metric}
            variances = [
                _variance(new.at_steps(name, cells.new) - old.at_steps(name, cells.old), cells.squares)
                for at, (new, old) in defined.items()
                for cells in [self._cells[at]]
            ]
            if variances:
                errors[name] = math.sqrt(math.fsum(variances) * self._inflation(name, defined)) / len(defined)
        return errors

    def _inflation(self, metric: str, defined: dict[int, tuple[ScoreInfluence, ScoreInfluence]]) -> float:
        """The variance of the classes' sum over the sum of their variances, which no one grid can tell."""
        if self.sample is None:
            return 1.0
        rows, squares = self.sample.weighted(self._unit)
        truth, (ours, theirs) = rows[:, 0], np.split(rows[:, 1:].T, 2)
        parts = [
            new.of_rows(metric, ours[c], truth == c) - old.of_rows(metric, theirs[c], truth == c)
            for c, (new, old) in defined.items()
        ]
        apart = math.fsum(_variance(each, squares) for each in parts)
        # The ratio is never more than the number of classes.
        return _variance(sum(parts[1:], parts[0]), squares) / apart if apart else len(parts)


def _variance(influence: Floats, squares: Floats) -> float:
    return float(np.cumsum(squares * influence * influence)[-1])  # in order, on every processor


def _student_interval(difference: float, error: float, n_rows: float) -> tuple[float, float]:
    """For a mean without weights, it is that of the paired t-test."""
    from scipy.special import stdtrit

    critical = round(float(stdtrit(n_rows - 1, (1 + CONFIDENCE) / 2)), 6)  # SciPy's last digits vary
    reach = critical * error * math.sqrt(n_rows / (n_rows - 1))
    return difference - reach, difference + reach
