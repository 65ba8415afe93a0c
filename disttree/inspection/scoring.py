"""What `scoring` takes: our metrics' names, and scikit-learn's.

To sum only what some scorers need, pass `wanted=wanted_by(scorers)` to `MetricSums.of_classes` or
`of_numbers`. To agree with `evaluate`, also pass `positive=positive_class(classes)` to the first, and
`quantile=own_quantile(model)` and `power=own_power(model)` to the second.
"""

import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from disttree.errors import InputError, InputTypeError, listed, warn
from disttree.inspection.metrics import (
    CLASS_METRICS,
    CURVE_METRICS,
    LOSSES,
    MOST_RANKED_CLASSES,
    NUMBER_METRICS,
    MetricSums,
)

_SCIKIT_LEARN = {
    **dict.fromkeys(["roc_auc", "roc_auc_ovr"], "auc"),
    **dict.fromkeys(["precision_micro", "recall_micro", "f1_micro"], "accuracy"),
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "neg_mean_poisson_deviance": "poisson_deviance",
    "neg_mean_gamma_deviance": "gamma_deviance",
    "neg_mean_tweedie_deviance": "tweedie_deviance",
}
_METRIC_OF = {name: name for name in (*CLASS_METRICS, *NUMBER_METRICS)} | _SCIKIT_LEARN


@dataclass(frozen=True)
class Scorer:
    """A metric under the name that the user gave. A loss is positive, unless that name starts with `neg_`."""

    name: str
    metric: str
    greater_is_better: bool

    def __call__(self, sums: MetricSums) -> float:
        """NaN if the rows leave the metric undefined."""
        if (value := sums.metric(self.metric)) is None:
            sums.warn_if_undefined(self.metric)
            return math.nan
        return -value if self.greater_is_better and self.metric in LOSSES else value


def scorers_for(scoring: object, is_classifier: bool) -> dict[str, Scorer]:
    """By label. None, which means accuracy or R², and a single name get the label `score`."""
    if scoring is None:
        scoring = "accuracy" if is_classifier else "r2"
    if not isinstance(scoring, Mapping | list | tuple | set | frozenset):
        return {"score": _scorer(scoring, is_classifier)}
    if not scoring:
        raise InputError("`scoring` is empty. Name a metric, or leave it out.")
    if isinstance(scoring, Mapping):
        return {str(label): _scorer(name, is_classifier) for label, name in scoring.items()}
    names = scoring if isinstance(scoring, list | tuple) else sorted(scoring, key=str)
    return {each.name: each for each in (_scorer(name, is_classifier) for name in names)}


def wanted_by(scorers: Mapping[str, Scorer]) -> frozenset[str]:
    return frozenset(each.metric for each in scorers.values())


def check_classes(scorers: Iterable[Scorer], n_classes: int) -> None:
    """Refuse to judge by nothing but curves, for more classes than have them."""
    names = {each.name: each.metric in CURVE_METRICS for each in scorers}
    if n_classes > MOST_RANKED_CLASSES and any(names.values()):
        curves = listed([name for name, is_curve in names.items() if is_curve])
        message = f"There is no {curves} for {n_classes:,} classes: the limit is {MOST_RANKED_CLASSES}."
        if all(names.values()):
            raise InputError(f"{message} Set `scoring` to another metric, such as log_loss.")
        warn(message)


def _scorer(name: object, is_classifier: bool) -> Scorer:
    metrics = CLASS_METRICS if is_classifier else NUMBER_METRICS
    choices = f"Choose from {listed(metrics, len(metrics))}."
    if not isinstance(name, str):
        what = (
            "a function, which would need every prediction in one process" if callable(name) else repr(name)
        )
        raise InputTypeError(f"`scoring` takes names of metrics, not {what}. {choices}")
    if name not in _METRIC_OF:
        known = [each for each, metric in _METRIC_OF.items() if metric in metrics]
        nearest = difflib.get_close_matches(name.lower(), known, n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        raise InputError(f"`scoring` names {name!r}, which is not a metric of disttree. {hint}{choices}")
    if (metric := _METRIC_OF[name]) not in metrics:
        theirs, ours = ("regression", "classifier") if is_classifier else ("classification", "regressor")
        raise InputError(f"`scoring` names {name!r}, a metric for {theirs}, but this is a {ours}. {choices}")
    return Scorer(name, metric, metric not in LOSSES or name.startswith("neg_"))
