"""Tables made from the sums of an evaluation."""

from typing import Any

import numpy as np
import pandas as pd

from disttree._native import Array
from disttree.export.evaluation.subject import OTHER
from disttree.inspection.class_totals import ClassTotals
from disttree.inspection.curves import CALIBRATION_EDGES, CalibrationBins, RocCurve
from disttree.inspection.deciles import PredictionCurve

_DECILES = 10


def confusion_table(confusion: Array, labels: Array) -> pd.DataFrame:
    counts = confusion if confusion[-1].any() else confusion[:-1]
    index = _class_index(labels, len(counts), "true")
    return pd.DataFrame(_whole(counts), index, pd.Index(labels, name="predicted"))


def class_table(totals: ClassTotals, curves: dict[int, RocCurve], labels: Array) -> pd.DataFrame:
    """`curves` are by class."""
    support = totals.support()
    columns = {**totals.rates(), "support": _whole(support)}
    if len(curves) == len(labels):
        for name, attribute in (("auc", "area"), ("average_precision", "average_precision")):
            columns[name] = np.array([*(getattr(each, attribute) for each in curves.values()), None], float)
    n_rows = len(labels) + bool(support[-1])
    return pd.DataFrame(columns)[:n_rows].set_axis(_class_index(labels, n_rows, "class"))


def roc_table(curve: RocCurve) -> pd.DataFrame:
    false, true = curve.flagged
    rates = {"false_positive_rate": _ratio(false, false[-1]), "true_positive_rate": _ratio(true, true[-1])}
    return pd.DataFrame({"threshold": curve.thresholds, **rates})


def precision_recall_table(curve: RocCurve) -> pd.DataFrame:
    false, true = curve.flagged
    precision = np.append(1.0, _ratio(true, false + true)[1:])  # of no rows, as in scikit-learn
    return pd.DataFrame(
        {"threshold": curve.thresholds, "precision": precision, "recall": _ratio(true, true[-1])}
    )


def calibration_table(bins: CalibrationBins) -> pd.DataFrame:
    weight, predicted, observed = bins.totals
    edges = CALIBRATION_EDGES.round(1)
    columns = {"low": edges[:-1], "high": edges[1:], "share": weight / weight.sum()}
    columns |= {"predicted": _ratio(predicted, weight), "observed": _ratio(observed, weight)}
    return pd.DataFrame(columns)[weight > 0].reset_index(drop=True)


def lift_table(curve: RocCurve) -> pd.DataFrame:
    """Rows that tie across a decile's edge are shared in proportion, so that their order cannot matter."""
    false, true = curve.flagged
    total, deciles = false[-1] + true[-1], np.arange(1, _DECILES + 1)
    reached, edges = (false + true) / total, deciles / _DECILES
    caught = np.interp(edges, reached, true / total)
    rate, base_rate = np.minimum(np.diff(caught, prepend=0.0) * _DECILES, 1.0), true[-1] / total
    columns = {
        "decile": deciles,
        "threshold": curve.thresholds[np.searchsorted(reached, edges)],
        "rate": rate,
    }
    columns |= {"lift": _ratio(rate, base_rate), "cumulative_lift": _ratio(caught / edges, base_rate)}
    return pd.DataFrame(columns | {"gain": _ratio(caught, base_rate)})


def decile_table(curve: PredictionCurve) -> pd.DataFrame:
    """A regressor's lift and calibration. Lift is undefined unless the mean target is positive."""
    (predicted, observed), deciles = curve.means(_DECILES), np.arange(1, _DECILES + 1)
    lift = _ratio(observed, observed.mean())
    columns = {"decile": deciles, "predicted": predicted, "observed": observed, "lift": lift}
    return pd.DataFrame(
        columns | {"cumulative_lift": lift.cumsum() / deciles, "gain": lift.cumsum() / _DECILES}
    )


def _ratio(part: Array, whole: Any) -> Array:
    """NaN unless the whole is positive."""
    return np.asarray(np.divide(part, whole, np.full(len(part), np.nan), where=whole > 0))


def _whole(weights: Array) -> Array:
    """As integers, if that loses nothing."""
    return weights.astype(np.int64) if weights.max() < 2**53 and (weights % 1 == 0).all() else weights


def _class_index(labels: Array, n_rows: int, name: str) -> pd.Index:
    index = pd.Index(labels, name=name)
    return index if n_rows == len(labels) else pd.Index([*index, OTHER], object, name=name)
