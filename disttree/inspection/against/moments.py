"""The variance of the difference in a metric that is a mean of the rows' losses, or a function of means."""

from collections.abc import Iterable, Mapping
from decimal import Context
from fractions import Fraction
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from disttree._native import Array
from disttree.inspection.deviances import DEVIANCES, RowDeviances, power_of
from disttree.inspection.exact_sums import sum_of_products
from disttree.inspection.metrics import HUBER, MetricSums, class_losses, number_losses

Term = tuple[str, ...]  # the product of the columns of these names; () is 1
_NEW, _OLD, _TRUTH = ("new miss",) * 2, ("old miss",) * 2, ("truth",)
_OF_SQUARES: dict[str, list[Term]] = {
    "mse": [_NEW, _OLD],
    "rmse": [_NEW, _OLD],
    "r2": [_NEW, _OLD, _TRUTH, 2 * _TRUTH],
}
_LARGEST = float(np.finfo(np.float64).max)


class PairedMoments(NamedTuple):
    """Exact sums of the squared weight times each product of two terms that a metric's variance needs."""

    sums: dict[Term, Fraction]

    @staticmethod
    def of_classes(
        truth: Array, weight: Array, new: Array, old: Array, majorities: tuple[int, int]
    ) -> "PairedMoments":
        """`new` and `old` are the models' probabilities."""
        ours, theirs = map(_class_losses, (truth, truth), (new, old), majorities)
        return PairedMoments._of({name: ours[name] - theirs[name] for name in ours}, ours, weight)

    @staticmethod
    def of_numbers(truth: Array, weight: Array, new: Array, old: Array, like: MetricSums) -> "PairedMoments":
        """For the metrics and the options of `like`."""
        ours, theirs = (_number_losses(truth, each, weight, like) for each in (new, old))
        columns = {name: ours[name] - theirs[name] for name in ours}
        columns |= {_NEW[0]: truth - new, _OLD[0]: truth - old, _TRUTH[0]: truth}
        return PairedMoments._of(columns, like.names, weight)

    @staticmethod
    def _of(columns: Mapping[str, Array], metrics: Iterable[str], weight: Array) -> "PairedMoments":
        terms = [[(), *_OF_SQUARES.get(name, [(name,)])] for name in metrics]
        needed = {_times(a, b) for own in terms for a, b in combinations_with_replacement(own, 2)}
        weights = [] if (weight == 1).all() else [weight] * 2  # which only saves time
        factors = {term: [*weights, *(columns[name] for name in term)] or [weight] for term in needed}
        return PairedMoments({term: sum_of_products(*each) for term, each in factors.items()})

    def merge(self, other: "PairedMoments") -> "PairedMoments":
        return PairedMoments({term: total + other.sums[term] for term, total in self.sums.items()})

    def covers(self, metric: str) -> bool:
        return metric in _OF_SQUARES or (metric,) in self.sums

    def standard_error(self, metric: str, new: MetricSums, old: MetricSums) -> float | None:
        """Of a metric that is defined for both models."""
        if (influence := _influence(metric, new, old)) is None:
            return None
        pairs = product(influence.items(), repeat=2)
        squares = sum((a * b * self.sums[_times(one, other)] for (one, a), (other, b) in pairs), Fraction())
        variance, wide = squares / new.sums["weight"] ** 2, Context()  # a float may hold only its root
        return float(wide.sqrt(wide.divide(variance.numerator, variance.denominator)))


def _times(one: Term, other: Term) -> Term:
    return tuple(sorted(one + other))


def _influence(metric: str, new: MetricSums, old: MetricSums) -> dict[Term, Fraction] | None:
    """How fast the difference moves with a row's share of the weight, as a multiple of each term."""
    if metric == "r2":
        means = {name: total / new.sums["weight"] for name, total in new.sums.items()}
        if not (variance := means["square"] - means["truth"] ** 2):
            return None
        slope = (means["squared"] - old.sums["squared"] / old.sums["weight"]) / variance**2
        of_truth = {2 * _TRUTH: slope, _TRUTH: -2 * slope * means["truth"], (): slope * means["truth"] ** 2}
        return {_NEW: -1 / variance, _OLD: 1 / variance, **of_truth}
    ours, theirs = (Fraction(each.metric(metric) or 0) for each in (new, old))
    if metric == "rmse":
        of_new, of_old = (1 / (2 * each) if each else each for each in (ours, theirs))
        return {_NEW: of_new, _OLD: -of_old, (): (theirs - ours) / 2}
    if metric == "mse":
        return {_NEW: Fraction(1), _OLD: Fraction(-1), (): theirs - ours}
    return {(metric,): Fraction(1), (): theirs - ours}


def _class_losses(truth: Array, shares: Array, majority: int) -> dict[str, Array]:
    losses = {name: each for name, (each,) in class_losses(truth, shares, {"log_loss", "brier"}).items()}
    return losses | {"majority_baseline": 1.0 * (truth == majority)}


def _number_losses(truth: Array, predicted: Array, weight: Array, like: MetricSums) -> dict[str, Array]:
    options = {"mae": 0.0, "pinball_loss": float(like.quantile), HUBER: like.delta}
    with np.errstate(over="ignore"):
        losses = {
            name: np.minimum(number_losses(name, truth, predicted, option), _LARGEST)
            for name, option in options.items()
            if name in like.names
        }
    for name in set(DEVIANCES).intersection(like.names):
        losses[name] = RowDeviances.of(truth, predicted, weight, power_of(name, like.power)).values
    return losses
