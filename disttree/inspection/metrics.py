"""Summaries of predictions against the truth. They are exact, and do not grow with the rows."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from disttree._native import Array, Floats, Int64s, kernel
from disttree._native.elementary import LN2, log2
from disttree.errors import counted, warn
from disttree.inspection.class_totals import RATES, ClassTotals
from disttree.inspection.curves import CalibrationBins, RocCurve
from disttree.inspection.deciles import PredictionCurve
from disttree.inspection.deviances import DEVIANCES, USUAL_POWER, RowDeviances, power_of
from disttree.inspection.exact_sums import GroupSums, sum_of_products
from disttree.model import Fitted

CURVE_METRICS = {"auc": "area", "average_precision": "average_precision", "ks": "ks"}  # RocCurve's names
PROBABILITY_METRICS = frozenset({"log_loss", "brier", "calibration_error", *CURVE_METRICS})
_AVERAGES = tuple(f"{rate}_{average}" for average in ("macro", "weighted") for rate in RATES)
_OF_TOTALS = ("balanced_accuracy", *RATES, *_AVERAGES)
CLASS_METRICS = (
    *("accuracy", "majority_baseline", "log_loss"),
    *(*CURVE_METRICS, "brier", "calibration_error", *_OF_TOTALS),
)
USUAL_NUMBER_METRICS = ("rmse", "mae", "r2", "mse", "pinball_loss")  # any target and prediction has these
NUMBER_METRICS = (*USUAL_NUMBER_METRICS, *DEVIANCES)
HUBER = "huber_loss"  # it has no default for its delta, and so only `evaluate` offers it
LOSSES = frozenset({"log_loss", "brier", "calibration_error", *NUMBER_METRICS, HUBER} - {"r2"})
CONFUSION, DECILES = "confusion_matrix", "deciles"  # no metrics, but they can be wanted like one
MOST_RANKED_CLASSES, MOST_TABULATED_CLASSES = 100, 1000
_SCORES = 1 << 17  # distinct probabilities that are told apart, over all classes
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn


def positive_class(classes: Sequence[object] | None) -> int:
    """The index of the positive one of two classes: the label 1, as in scikit-learn, or else the second."""
    return 0 if classes and classes[0] == 1 else 1


def own_quantile(model: Fitted) -> float:
    """The quantile that the model predicts, or else the median."""
    return float(model.parameters["alpha"]) if model.parameters.get("loss") == "quantile" else 0.5


def ranked_classes(n_classes: int, positive: int) -> Sequence[int]:
    """The classes that get curves."""
    return [positive] if n_classes == 2 else range(n_classes if n_classes <= MOST_RANKED_CLASSES else 0)


@dataclass(frozen=True)
class MetricSums:
    """What the metrics are computed from. Sums that are merged must come from the same options."""

    sums: dict[str, Fraction] = field(default_factory=dict)  # weighted; exact, so that order cannot matter
    cells: GroupSums | None = None  # of the confusion matrix
    totals: ClassTotals | None = None
    curves: tuple[RocCurve, ...] = ()  # for each of `ranked_classes`
    calibration: tuple[CalibrationBins, ...] = ()  # likewise
    by_prediction: tuple[PredictionCurve, ...] = ()  # a regressor's one, if DECILES is wanted by name
    names: tuple[str, ...] = ()  # of the metrics that were wanted
    positive: int = 1
    quantile: float = 0.5
    power: float = USUAL_POWER  # of the Tweedie deviance
    delta: float = 1.0  # of the Huber loss
    faults: Counter[tuple[str, str]] = field(default_factory=Counter)  # rows outside a domain: metric, why

    def merge(self, other: "MetricSums") -> "MetricSums":
        if not self.sums or not other.sums:
            return self if self.sums else other
        return replace(
            self,
            sums={name: total + other.sums[name] for name, total in self.sums.items()},
            cells=None if self.cells is None or other.cells is None else self.cells.merge(other.cells),
            totals=None if self.totals is None or other.totals is None else self.totals.merge(other.totals),
            curves=tuple(map(RocCurve.merge, self.curves, other.curves)),
            calibration=tuple(map(CalibrationBins.merge, self.calibration, other.calibration)),
            by_prediction=tuple(map(PredictionCurve.merge, self.by_prediction, other.by_prediction)),
            faults=self.faults + other.faults,
        )

    def limited(self, limit: int) -> "MetricSums":
        """With at most `limit` distinct scores in each curve."""
        curves = tuple(each.limited(limit) for each in self.curves)
        return replace(
            self, curves=curves, by_prediction=tuple(each.limited(limit) for each in self.by_prediction)
        )

    @staticmethod
    def of_numbers(
        truth: Array,
        predicted: Array,
        weight: Array,
        *,
        wanted: Collection[str] | None = None,
        quantile: float = 0.5,
        power: float = USUAL_POWER,
        delta: float = 1.0,
    ) -> "MetricSums":
        """Sum what the `wanted` metrics need; None wants the usual ones.

        `quantile` is that of the pinball loss, `power` of the Tweedie deviance and `delta` of the Huber loss.
        """
        if not weight.any():
            return MetricSums()
        wanted = USUAL_NUMBER_METRICS if wanted is None else wanted
        names = tuple(name for name in (*NUMBER_METRICS, HUBER) if name in wanted)
        misses, factors = np.abs(truth - predicted), {}
        if {"rmse", "mse", "r2"}.intersection(names):
            factors["squared"] = [misses] * 2
        if {"mae", "pinball_loss"}.intersection(names):
            factors["absolute"] = [misses]
        if "pinball_loss" in names:
            factors["short"] = [misses * (truth > predicted)]
        if "r2" in names:
            factors |= {"truth": [truth], "square": [truth] * 2}
        if HUBER in names:
            factors[HUBER] = _huber_factors(misses, delta)
        faults = Counter[tuple[str, str]]()
        for name in set(DEVIANCES).intersection(names):
            deviances = RowDeviances.of(truth, predicted, weight, power_of(name, power))
            factors[name] = [deviances.values]
            faults += Counter({(name, words): n_rows for words, n_rows in deviances.faults.items()})
        curves = (PredictionCurve.of(truth, predicted, weight),) if DECILES in wanted else ()
        options: dict[str, Any] = {"quantile": quantile, "power": power, "delta": delta}
        return MetricSums(_sums(weight, factors), by_prediction=curves, names=names, faults=faults, **options)

    @staticmethod
    def of_classes(
        truth: Array,
        predicted: Array,
        majority: int,
        shares: Array | None,
        weight: Array,
        *,
        wanted: Collection[str] | None = None,
        positive: int = 1,
        n_classes: int = 0,
    ) -> "MetricSums":
        """Sum what the `wanted` metrics need; None wants all. `truth` is -1 for a class that the model lacks.

        Without `shares` only accuracy is summed, unless `n_classes` is given: then so are precision, recall
        and the confusion matrix. `positive` comes from `positive_class`, and matters only for two classes.
        """
        if not weight.any():
            return MetricSums()
        if not (is_used := weight > 0).all():  # a row without weight would still make a point on the curves
            truth, predicted, weight = truth[is_used], predicted[is_used], weight[is_used]
            shares = None if shares is None else shares[is_used]
        wanted = {*CLASS_METRICS, CONFUSION} if wanted is None else set(wanted)
        hits = {"accuracy": predicted, "majority_baseline": majority}
        factors = {name: [truth == guess] for name, guess in hits.items() if name in wanted}
        parts: dict[str, Any] = {}
        if shares is not None:
            n_classes = shares.shape[1]
            factors |= class_losses(truth, shares, wanted)
            parts |= _by_probability(truth, shares, weight, wanted, positive)
        if n_classes and wanted.intersection(_OF_TOTALS):
            parts["totals"] = ClassTotals.of(truth, predicted, n_classes, weight)
        if CONFUSION in wanted and 0 < n_classes <= MOST_TABULATED_CLASSES:
            cell = truth.astype(np.int64) % (n_classes + 1) * n_classes + predicted
            parts["cells"] = GroupSums.of(cell, (n_classes + 1) * n_classes, weight)
        names = tuple(name for name in CLASS_METRICS if name in wanted)
        return MetricSums(_sums(weight, factors), names=names, positive=positive, **parts)

    @property
    def confusion(self) -> Array | None:
        """True by predicted, with a last row for classes that the model lacks."""
        if self.cells is None:
            return None
        weights = self.cells.floats()
        return weights.reshape(-1, math.isqrt(len(weights)))

    def metrics(self) -> dict[str, float | None]:
        """The wanted metrics. None where the data leaves one undefined."""
        of_totals = {} if self.totals is None else self.totals.metrics(self.positive)
        return {name: of_totals[name] if name in of_totals else self.metric(name) for name in self.names}

    def metric(self, name: str) -> float | None:
        """None if it is undefined, or was not wanted."""
        if name not in self.names or self.why_undefined(name):
            return None
        if name in _OF_TOTALS:
            return None if self.totals is None else self.totals.metrics(self.positive)[name]
        if name in CURVE_METRICS:
            return _mean([getattr(each, CURVE_METRICS[name]) for each in self.curves])
        if name == "calibration_error":
            return _mean([each.error for each in self.calibration])
        means = {key: total / self.sums["weight"] for key, total in self.sums.items()}
        try:
            if name in USUAL_NUMBER_METRICS:
                return _number_metric(name, means, Fraction(self.quantile))
            return float(means[name]) if name in means else None
        except OverflowError:  # a log link can predict 1e300
            return None

    def why_undefined(self, name: str) -> str | None:
        """For a deviance, the rows that lie outside its domain, if there are any."""
        faults = sorted((words, n_rows) for (metric, words), n_rows in self.faults.items() if metric == name)
        return " and ".join(f"{words} in {counted(n_rows, 'row')}" for words, n_rows in faults) or None

    def warn_if_undefined(self, name: str) -> None:
        if why := self.why_undefined(name):
            warn(f"{name} is undefined: there is {why}. Leave such rows out, or judge by another metric.")


def _number_metric(name: str, means: dict[str, Fraction], quantile: Fraction) -> float:
    if name == "mae":
        return float(means["absolute"])
    if name == "pinball_loss":
        return float(quantile * means["short"] + (1 - quantile) * (means["absolute"] - means["short"]))
    error = means["squared"]
    if name != "r2":
        return math.sqrt(error) if name == "rmse" else float(error)
    variance = means["square"] - means["truth"] ** 2
    # scikit-learn's convention for a constant target: 1 if it is matched, else 0.
    return float(max(1 - error / variance, Fraction(-1e308))) if variance else float(error == 0)


def _mean(values: Sequence[float | None]) -> float | None:
    defined = [each for each in values if each is not None]
    return math.fsum(defined) / len(defined) if defined else None


def number_losses(name: str, truth: Array, predicted: Array, option: float = 0.0) -> Floats:
    """Each row's part in `mse`, `mae`, or the pinball or Huber loss, whose quantile or delta is `option`."""
    misses: Floats = np.abs(truth - predicted)
    if name == "pinball_loss":
        return misses * np.where(truth > predicted, option, 1 - option)
    if name == HUBER:
        within, rest = _huber_factors(misses, option)
        return np.asarray(within * rest)
    return misses * misses if name == "mse" else misses


def _huber_factors(misses: Array, delta: float) -> list[Array]:
    """Their product can overflow, which an exact sum of it cannot."""
    return [within := np.minimum(misses, delta), misses - within / 2]


def class_losses(truth: Array, shares: Array, wanted: set[str]) -> dict[str, list[Array]]:
    losses = {}
    if "log_loss" in wanted:
        of_truth = shares[np.arange(len(truth)), truth] * (truth >= 0)
        losses["log_loss"] = [_negative_logs(np.clip(of_truth, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))]
    if "brier" in wanted:
        squares = _squared_misses(np.ascontiguousarray(shares), truth.astype(np.int64))
        losses["brier"] = [squares / 2 if shares.shape[1] == 2 else squares]  # as in scikit-learn
    return losses


def _by_probability(
    truth: Array, shares: Array, weight: Array, wanted: set[str], positive: int
) -> dict[str, Any]:
    ranked = ranked_classes(shares.shape[1], positive)
    parts: dict[str, Any] = {}
    if wanted.intersection(CURVE_METRICS):
        limit = max(1 << 14, _SCORES // max(1, len(ranked)))
        parts["curves"] = tuple(RocCurve.of(shares[:, c], truth == c, weight, limit) for c in ranked)
    if "calibration_error" in wanted:
        parts["calibration"] = tuple(CalibrationBins.of(shares[:, c], truth == c, weight) for c in ranked)
    return parts


@kernel
def _negative_logs(values: Floats) -> Floats:
    """-ln of values (n_rows,), assumed positive and normal. NumPy's last bit depends on the processor."""
    out = np.empty(len(values))
    for row in range(len(values)):
        out[row] = -log2(values[row]) * LN2
    return out


@kernel
def _squared_misses(shares: Floats, truth: Int64s) -> Floats:
    """Each row's squared distance from its true class, added in a fixed order.

    Shapes: shares (n_rows, n_classes), truth (n_rows,). A truth of -1 is a class that was given no share.
    """
    out = np.empty(len(truth))
    for row in range(len(truth)):
        total = 1.0 if truth[row] < 0 else 0.0
        for label in range(shares.shape[1]):
            miss = shares[row, label] - (1.0 if label == truth[row] else 0.0)
            total += miss * miss
        out[row] = total
    return out


def _sums(weight: Array, factors: dict[str, list[Array]]) -> dict[str, Fraction]:
    weights = [] if (weight == 1).all() else [weight]  # which only saves time
    sums = {name: sum_of_products(*weights, *each) for name, each in factors.items()}
    return sums | {"weight": sum_of_products(weight)}
