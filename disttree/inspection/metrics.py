"""Summaries of predictions against the truth. They are exact, and do not grow with the rows."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int64s, kernel
from disttree._native.elementary import LN2, log2
from disttree.inspection.exact_sums import GroupSums, sum_of_products

CLASS_METRICS = ("accuracy", "majority_baseline", "log_loss", "auc")
NUMBER_METRICS = ("rmse", "mae", "r2")
MOST_RANKED_CLASSES, MOST_TABULATED_CLASSES = 100, 1000
_SCORES = 1 << 17  # distinct probabilities that are told apart, over all classes
_HALF = np.float64(0.5).view(np.int64)
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn


class RocCurve(NamedTuple):
    """The weight of one class, and of the others, at each predicted probability: what ROC AUC needs.

    Past `limit` distinct probabilities, they lose their last bits until few enough are left.
    """

    keys: Int64s
    weights: GroupSums  # two for each key: the others, then the class
    lost_bits: int
    limit: int

    @staticmethod
    def of(probability: Array, is_class: Array, weight: Array, limit: int) -> "RocCurve":
        # Mirrored about a half, so that probabilities near 1 keep as many digits as those near 0.
        nearer_end = np.maximum(np.minimum(probability, 1 - probability), 0.0).view(np.int64)
        keys = np.where(probability > 0.5, 2 * _HALF - nearer_end, nearer_end)
        keys, place, n_bits = _distinct(keys, limit)
        return RocCurve(keys, GroupSums.of(2 * place + is_class, 2 * len(keys), weight), n_bits, limit)

    def merge(self, other: "RocCurve") -> "RocCurve":
        lost_bits = max(self.lost_bits, other.lost_bits)
        keys = np.concatenate([each.keys >> (lost_bits - each.lost_bits) for each in (self, other)])
        keys, place, n_bits = _distinct(keys, self.limit)
        group = (2 * place[:, None] + (0, 1)).reshape(-1)
        weights = self.weights.followed_by(other.weights).regrouped(group, 2 * len(keys))
        return RocCurve(keys, weights, lost_bits + n_bits, self.limit)

    @property
    def area(self) -> float | None:
        weights = self.weights.floats(self.weights.safe_unit).reshape(-1, 2).T
        if not weights.any(axis=1).all():
            return None
        others, own = (each / math.fsum(each) for each in weights)
        return min(1.0, math.fsum(own * (np.cumsum(others) - others / 2)))


def _distinct(keys: Array, limit: int) -> tuple[Array, Array, int]:
    """At most `limit` sorted keys, the place of each given one, and the fewest bits lost to that end."""
    keys, place = np.unique(keys, return_inverse=True)
    if len(keys) <= limit:
        return keys, place, 0
    # Neighbours merge once the last bit in which they differ is lost.
    n_bits = int(np.sort(keys[1:] ^ keys[:-1])[-limit]).bit_length()
    keys, coarse = np.unique(keys >> n_bits, return_inverse=True)
    return keys, coarse[place], n_bits


@dataclass(frozen=True)
class MetricSums:
    sums: dict[str, Fraction] = field(default_factory=dict)  # weighted; exact, so that order cannot matter
    cells: GroupSums | None = None  # of the confusion matrix
    curves: tuple[RocCurve, ...] = ()

    def merge(self, other: "MetricSums") -> "MetricSums":
        if not self.sums or not other.sums:
            return self if self.sums else other
        return MetricSums(
            {name: total + other.sums[name] for name, total in self.sums.items()},
            None if self.cells is None or other.cells is None else self.cells.merge(other.cells),
            tuple(map(RocCurve.merge, self.curves, other.curves)),
        )

    @staticmethod
    def of_numbers(truth: Array, predicted: Array, weight: Array) -> "MetricSums":
        misses = np.abs(truth - predicted)
        sums = _sums(weight, squared=[misses] * 2, absolute=[misses], truth=[truth], square=[truth] * 2)
        return MetricSums(sums)

    @staticmethod
    def of_classes(
        truth: Array, predicted: Array, majority: int, shares: Array | None, weight: Array
    ) -> "MetricSums":
        """`truth` is -1 for a class that the model lacks. Without `shares`, only accuracy is summed."""
        sums = _sums(weight, accuracy=[truth == predicted], majority_baseline=[truth == majority])
        if shares is None:
            return MetricSums(sums)
        n_classes, of_truth = shares.shape[1], shares[np.arange(len(truth)), truth] * (truth >= 0)
        losses = _negative_logs(np.clip(of_truth, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
        sums |= _sums(weight, log_loss=[losses])
        cells = None
        if n_classes <= MOST_TABULATED_CLASSES:
            cell = truth.astype(np.int64) % (n_classes + 1) * n_classes + predicted
            cells = GroupSums.of(cell, (n_classes + 1) * n_classes, weight)
        ranked = range(int(n_classes == 2), n_classes if n_classes <= MOST_RANKED_CLASSES else 0)
        limit = max(1 << 14, _SCORES // max(1, len(ranked)))
        return MetricSums(
            sums, cells, tuple(RocCurve.of(shares[:, c], truth == c, weight, limit) for c in ranked)
        )

    @property
    def confusion(self) -> Array | None:
        """True by predicted, with a last row for classes that the model lacks."""
        if self.cells is None:
            return None
        weights = self.cells.floats()
        return weights.reshape(-1, math.isqrt(len(weights)))

    def metrics(self) -> dict[str, float | None]:
        means = {name: total / self.sums["weight"] for name, total in self.sums.items()}
        if "accuracy" in means:
            areas = [area for each in self.curves if (area := each.area) is not None]
            found = {name: float(means[name]) for name in CLASS_METRICS if name in means}
            return {**found, "auc": math.fsum(areas) / len(areas) if areas else None}
        error, variance = means["squared"], means["square"] - means["truth"] ** 2
        # scikit-learn's convention for a constant target: 1 if it is matched, else 0.
        r2 = float(max(1 - error / variance, Fraction(-1e308))) if variance else float(error == 0)
        return {"rmse": math.sqrt(error), "mae": float(means["absolute"]), "r2": r2}


@kernel
def _negative_logs(values: Floats) -> Floats:
    """-ln of values (n_rows,), assumed positive and normal. NumPy's last bit depends on the processor."""
    out = np.empty(len(values))
    for row in range(len(values)):
        out[row] = -log2(values[row]) * LN2
    return out


def _sums(weight: Array, **factors: list[Array]) -> dict[str, Fraction]:
    weights = [] if (weight == 1).all() else [weight]  # which only saves time
    sums = {name: sum_of_products(*weights, *each) for name, each in factors.items()}
    return sums | {"weight": sum_of_products(weight)}
