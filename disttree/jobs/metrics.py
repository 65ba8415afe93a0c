"""Summaries of predictions against the truth. They merge in any order, and do not grow with the rows."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from disttree.jit import Array

CLASS_METRICS = ("accuracy", "majority_baseline", "log_loss", "auc")
NUMBER_METRICS = ("rmse", "mae", "r2")
MOST_RANKED_CLASSES, MOST_TABULATED_CLASSES = 100, 1000
_SCORES = 1 << 17  # distinct probabilities that are told apart, over all classes
_HALF = np.float64(0.5).view(np.int64)
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn


class Ranking(NamedTuple):
    """The weight of one class, and of the others, at each probability. Too many lose their last bits."""

    keys: Array
    weights: Array  # (2, keys): the others, then the class
    lost_bits: int
    limit: int

    @staticmethod
    def of(probability: Array, is_class: Array, weight: Array, limit: int) -> "Ranking":
        # Mirrored about a half, so that probabilities near 1 keep as many digits as those near 0.
        nearer_end = np.maximum(np.minimum(probability, 1 - probability), 0.0).view(np.int64)
        keys = np.where(probability > 0.5, 2 * _HALF - nearer_end, nearer_end)
        return Ranking(keys, np.stack([weight * ~is_class, weight * is_class]), 0, limit)._summed()

    def _summed(self) -> "Ranking":
        keys, place = np.unique(self.keys, return_inverse=True)
        n_bits = 0
        if len(keys) > self.limit:  # neighbours merge once the last bit in which they differ is lost
            n_bits = int(np.sort(keys[1:] ^ keys[:-1])[-self.limit]).bit_length()
            keys, coarse = np.unique(keys >> n_bits, return_inverse=True)
            place = coarse[place]
        weights = np.stack([np.bincount(place, each, len(keys)) for each in self.weights])
        return Ranking(keys, weights, self.lost_bits + n_bits, self.limit)

    def merge(self, other: "Ranking") -> "Ranking":
        lost_bits = max(self.lost_bits, other.lost_bits)
        keys = np.concatenate([each.keys >> (lost_bits - each.lost_bits) for each in (self, other)])
        return Ranking(keys, np.hstack([self.weights, other.weights]), lost_bits, self.limit)._summed()

    @property
    def area(self) -> float | None:
        if not self.weights.sum(axis=1).all():
            return None
        others, own = self.weights / self.weights.sum(axis=1, keepdims=True)
        return min(1.0, math.fsum(own * (np.cumsum(others) - others / 2)))


@dataclass(frozen=True)
class Tally:
    sums: dict[str, Fraction] = field(default_factory=dict)  # weighted; exact, so that order cannot matter
    confusion: Array | None = None  # true by predicted, with a last row for classes that the model lacks
    rankings: tuple[Ranking, ...] = ()

    def merge(self, other: "Tally") -> "Tally":
        if not self.sums or not other.sums:
            return self if self.sums else other
        return Tally(
            {name: total + other.sums[name] for name, total in self.sums.items()},
            None if self.confusion is None else self.confusion + other.confusion,
            tuple(map(Ranking.merge, self.rankings, other.rankings)),
        )

    @staticmethod
    def of_numbers(truth: Array, predicted: Array, weight: Array) -> "Tally":
        mean = float(
            truth[0] + np.average(truth - truth[0], weights=weight / weight.max())
        )  # exact if constant
        misses = truth - predicted
        sums = _sums(weight, squared=misses**2, absolute=np.abs(misses), square=(truth - mean) ** 2)
        sums["truth"] = sums["weight"] * Fraction(mean)
        sums["square"] += sums["truth"] * Fraction(mean)
        return Tally(sums)

    @staticmethod
    def of_classes(
        truth: Array, predicted: Array, majority: int, shares: Array | None, weight: Array
    ) -> "Tally":
        """`truth` is -1 for a class that the model lacks. Without `shares`, only accuracy is tallied."""
        sums = _sums(weight, accuracy=truth == predicted, majority_baseline=truth == majority)
        if shares is None:
            return Tally(sums)
        n_classes, of_truth = shares.shape[1], shares[np.arange(len(truth)), truth] * (truth >= 0)
        sums |= _sums(weight, log_loss=-np.log(np.clip(of_truth, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)))
        confusion = None
        if n_classes <= MOST_TABULATED_CLASSES:
            cells = truth.astype(np.int64) % (n_classes + 1) * n_classes + predicted
            confusion = np.bincount(cells, weight, (n_classes + 1) * n_classes).reshape(-1, n_classes)
        ranked = range(int(n_classes == 2), n_classes if n_classes <= MOST_RANKED_CLASSES else 0)
        limit = max(1 << 14, _SCORES // max(1, len(ranked)))
        return Tally(
            sums, confusion, tuple(Ranking.of(shares[:, c], truth == c, weight, limit) for c in ranked)
        )

    def metrics(self) -> dict[str, float | None]:
        means = {name: total / self.sums["weight"] for name, total in self.sums.items()}
        if "accuracy" in means:
            areas = [area for each in self.rankings if (area := each.area) is not None]
            found = {name: float(means[name]) for name in CLASS_METRICS if name in means}
            return {**found, "auc": math.fsum(areas) / len(areas) if areas else None}
        error, variance = means["squared"], means["square"] - means["truth"] ** 2
        # scikit-learn's convention for a constant target: 1 if it is matched, else 0.
        r2 = float(max(1 - error / variance, Fraction(-1e308))) if variance else float(error == 0)
        return {"rmse": math.sqrt(error), "mae": float(means["absolute"]), "r2": r2}


def _sums(weight: Array, **values: Array) -> dict[str, Fraction]:
    exponent = math.frexp(weight.max())[1]  # taken out, so that no product overflows
    unit, scaled = Fraction(2) ** exponent, np.ldexp(weight, -exponent)
    return {name: Fraction((scaled * each).sum()) * unit for name, each in (values | {"weight": 1.0}).items()}
