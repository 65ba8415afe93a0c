"""Precision, recall and F1, from three sums for each class."""

import math
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats
from disttree.inspection.exact_sums import GroupSums

RATES = ("precision", "recall", "f1")


class ClassTotals(NamedTuple):
    """Each class's weight among the true labels, the predictions, and the right predictions.

    Labels that the model lacks count as one more class, the last.
    """

    wrong_and_right: GroupSums  # two for each true class
    predicted: GroupSums

    @staticmethod
    def of(truth: Array, predicted: Array, n_classes: int, weight: Array) -> "ClassTotals":
        cell = 2 * (truth.astype(np.int64) % (n_classes + 1)) + (truth == predicted)
        return ClassTotals(
            wrong_and_right=GroupSums.of(cell, 2 * (n_classes + 1), weight),
            predicted=GroupSums.of(predicted, n_classes + 1, weight),
        )

    def merge(self, other: "ClassTotals") -> "ClassTotals":
        return ClassTotals(*map(GroupSums.merge, self, other))

    def support(self, unit: int = 0) -> Floats:
        return np.asarray(self.wrong_and_right.floats(unit).reshape(-1, 2).sum(axis=1))

    @property
    def shares(self) -> Floats:
        support = self.support(self.predicted.safe_unit)
        return support / math.fsum(support)

    def rates(self) -> dict[str, Floats]:
        """NaN for a class that is neither met nor predicted. Otherwise 0 / 0 is 0, as in scikit-learn."""
        unit = self.predicted.safe_unit
        right, predicted = self.wrong_and_right.floats(unit)[1::2], self.predicted.floats(unit)
        actual = self.support(unit)
        wholes = {"precision": predicted, "recall": actual, "f1": (predicted + actual) / 2}
        undefined = np.where(wholes["f1"] > 0, 0.0, np.nan)
        return {
            name: np.divide(right, each, undefined.copy(), where=each > 0) for name, each in wholes.items()
        }

    def metrics(self, positive: int) -> dict[str, float]:
        """A plain name is that of the positive class if there are two, and otherwise the macro average."""
        rates, shares = self.rates(), self.shares
        is_met, is_binary = shares > 0, len(shares) == 3
        found = {"balanced_accuracy": _mean(rates["recall"][is_met])}
        for name, rate in rates.items():
            found[f"{name}_macro"] = macro = _mean(rate[~np.isnan(rate)])
            found[f"{name}_weighted"] = min(1.0, math.fsum((rate * shares)[is_met]))
            found[name] = float(np.nan_to_num(rate[positive])) if is_binary else macro
        return found


def _mean(values: Floats) -> float:
    return math.fsum(values) / len(values)
