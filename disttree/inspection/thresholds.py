"""Choose the probability from which to flag a class."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from disttree._native import Floats
from disttree.errors import InputError, listed
from disttree.inspection.curves import RocCurve

THRESHOLD_METRICS = ("f1", "accuracy", "balanced_accuracy")
OUTCOMES = ("false_positive", "false_negative", "true_positive", "true_negative")


@dataclass(frozen=True)
class ThresholdGoal:
    """A metric to raise, or a cost to lower."""

    name: str
    costs: tuple[float, ...] = ()  # of each of OUTCOMES

    @staticmethod
    def of(metric: str | None, costs: Any) -> "ThresholdGoal":
        if costs is None:
            if metric not in (None, *THRESHOLD_METRICS):
                raise InputError(
                    f"A threshold cannot be chosen for {metric!r}. Choose from {listed(THRESHOLD_METRICS)}, "
                    "or give costs."
                )
            return ThresholdGoal(metric or "f1")
        if metric is not None:
            raise InputError("A threshold is chosen for a metric or for costs. Give only one of them.")
        is_pair = isinstance(costs, list | tuple) and len(costs) == 2
        named = dict(zip(OUTCOMES, costs, strict=False)) if is_pair else costs
        is_named = isinstance(named, Mapping) and set(OUTCOMES[:2]) <= set(named) <= set(OUTCOMES)
        if not is_named or not all(isinstance(each, Real) and math.isfinite(each) for each in named.values()):
            raise InputError(
                f"The costs are {costs!r}. Give two finite numbers, for a false positive and a false "
                f"negative, or a dict that has the first two or more of {listed(OUTCOMES)}."
            )
        return ThresholdGoal("cost", tuple(float(named.get(name, 0)) for name in OUTCOMES))

    def best(self, curve: RocCurve) -> dict[str, float]:
        """The best threshold, and how it does. Of those that tie, the highest wins."""
        false, true = curve.flagged
        values = self._values(false, true)
        at = int(values.argmin() if self.costs else values.argmax())
        flagged = false[at] + true[at]
        found = {
            "threshold": curve.thresholds[at],
            self.name: values[at],
            "precision": true[at] / (flagged or 1.0),
            "recall": true[at] / (true[-1] or 1.0),
            "flagged": flagged / (false[-1] + true[-1]),
        }
        return {name: float(value) for name, value in found.items()}

    def _values(self, false: Floats, true: Floats) -> Floats:
        """Each has one division, and that last, so that equally good thresholds do tie."""
        unit = math.frexp(false[-1] + true[-1])[1]
        false, true = np.ldexp(false, -unit), np.ldexp(true, -unit)
        negatives, positives = false[-1], true[-1]
        if self.costs:
            outcomes = (false, positives - true, true, negatives - false)
            total = sum(cost * weight for cost, weight in zip(self.costs, outcomes, strict=True))
            return np.asarray(total / (negatives + positives))
        if self.name == "f1":
            return np.asarray(2 * true / (true + false + positives) if positives else true)
        if self.name == "balanced_accuracy" and negatives and positives:
            return np.asarray(
                (true * negatives + (negatives - false) * positives) / (2 * negatives * positives)
            )
        return np.asarray((true + (negatives - false)) / (negatives + positives))
