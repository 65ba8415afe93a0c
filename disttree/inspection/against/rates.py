"""Metrics that count predictions, such as recall: how far a row can move them, and their intervals.

Two models that nearly agree differ on a handful of a rare class's rows, or on none, and a variance that is
estimated from those alone is far too small. Bonett and Price (2012) mend that for paired proportions by
adding two rows on which the models differ, one in favour of each.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats
from disttree.inspection.class_totals import ClassTotals


class RateAverage(NamedTuple):
    """One model's metric, as an average of the classes' rates. The arrays are by class.

    A rate is a class's right predictions over its `base`: a blend of its actual and its predicted weight.
    """

    part: Floats  # in the average
    rate: Floats
    base: Floats
    of_actual: float  # in the blend
    by_support: Floats  # how fast the average moves as a row adds to its class's part

    def influence(self, truth: Array, predicted: Array) -> Floats:
        """How fast the metric moves with the weight of rows of these classes."""
        slope = np.divide(self.part, self.base, np.zeros(len(self.base)), where=self.base > 0)
        of_truth = slope[truth] * ((truth == predicted) - self.of_actual * self.rate[truth])
        of_predicted = slope[predicted] * (1 - self.of_actual) * self.rate[predicted]
        return np.asarray(of_truth - of_predicted + self.by_support[truth])

    def step(self, row_weight: Floats) -> float:
        """The most that the metric loses if one right prediction turns wrong. `row_weight` is by class."""
        slope = self.part / np.maximum(self.base, row_weight.min())
        if_predicted = slope * (1 - self.of_actual) * self.rate
        second, first = np.sort(if_predicted)[-2:]
        of_worst_other = np.where(if_predicted == first, second, first)
        steps = row_weight * (slope - if_predicted + of_worst_other)
        return min(1.0, float(steps[:-1].max()))  # a label that the models lack is never predicted


def rate_averages(totals: ClassTotals, positive: int, unit: int) -> Iterator[tuple[str, RateAverage]]:
    """Accuracy, and each of `ClassTotals.metrics`. Weights count units of 2 ** `unit`."""
    actual, guessed = totals.support(unit), totals.predicted.floats(unit)
    rates, metrics, whole = totals.rates(), totals.metrics(positive), math.fsum(actual)
    for name, of_actual in (("precision", 0.0), ("recall", 1.0), ("f1", 0.5)):
        base = of_actual * actual + (1 - of_actual) * guessed
        is_met, rate = ~np.isnan(rates[name]), np.nan_to_num(rates[name])
        macro = RateAverage(
            part=is_met / is_met.sum(), rate=rate, base=base, of_actual=of_actual, by_support=0 * rate
        )
        weighted = macro._replace(
            part=actual / whole, by_support=(rate - metrics[f"{name}_weighted"]) / whole
        )
        yield name, macro._replace(part=1.0 * (np.arange(3) == positive)) if len(actual) == 3 else macro
        yield f"{name}_macro", macro
        yield f"{name}_weighted", weighted
        if name == "recall":
            yield "accuracy", weighted
            yield "balanced_accuracy", macro._replace(part=(actual > 0) / np.count_nonzero(actual))


def adjusted_interval(
    difference: float, variance: float, step: float, critical: float
) -> tuple[float, float]:
    """Bonett and Price's, from the unadjusted difference and variance. For a share of n rows, step is 1 / n.

    It always holds the difference itself.
    """
    growth = 1 + 2 * step
    reach = critical * math.sqrt(variance + 2 * step * step * (1 + difference * difference / growth))
    return max((difference - reach) / growth, -1.0), min((difference + reach) / growth, 1.0)
