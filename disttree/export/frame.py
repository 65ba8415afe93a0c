"""A tree as a table, with a row a node."""

from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from disttree._native import Array
from disttree.columns import DAY, TICK_NANOSECONDS, Kind, Labels, decimal_text
from disttree.export.conditions import Conditions
from disttree.model import Feature, Model


def to_frame(model: Model) -> pd.DataFrame:
    tree, conditions = model.tree, Conditions(model)
    names = np.array([*(feature.name for feature in model.features), None], object)
    columns = {
        "node": np.arange(len(tree)),
        "parent": tree.parent,
        "depth": tree.depth,
        "condition": pd.Series([None, *(conditions[node] for node in range(1, len(tree)))], dtype=object),
        "feature": pd.Series(names[tree.branching.feature], dtype=object),
        "threshold": pd.Series(_thresholds(model), dtype=object),
        "rows": tree.rows,
        "share": tree.share,
        "impurity": tree.impurity,
        "gain": tree.gain,
    }
    if model.is_score:
        columns["impurity"] = np.full(len(tree), np.nan)
    return pd.DataFrame(columns | predictions(model, columns["node"]))


def predictions(model: Model, nodes: Array) -> dict[str, Any]:
    """The columns that say what these nodes predict."""
    values = model.tree.value[nodes]
    if not model.is_classifier:
        return {"prediction": values[:, 0]}
    target, classes = model.target, model.node_class[nodes]
    labels = target.labels[classes] if target.pandas_type else target.class_column.take(classes).to_pandas()
    return {"prediction": labels} | dict(zip(model.target.probability_names, values.T, strict=True))


def _thresholds(model: Model) -> Array:
    tree = model.tree
    thresholds = tree.threshold.copy()
    is_finite = tree.tests_threshold & (tree.threshold != np.inf)
    for number in np.unique(tree.branching.feature[is_finite]):
        nodes = np.flatnonzero(is_finite & (tree.branching.feature == number))
        thresholds[nodes] = _as_values(tree.threshold[nodes], model.features[number])
    return thresholds


def _as_values(numbers: Array, feature: Feature) -> Array:
    """A threshold may lie between two values of its column's type, and then needs a finer one."""
    if feature.kind is Kind.NUMBER:
        if all(isinstance(number, float) for number in numbers):
            return numbers
        return np.array([Decimal(decimal_text(Fraction(number))) for number in numbers], object)
    column = Labels(_time_type(numbers, feature)).column(numbers.tolist())
    return np.asarray(column.to_pandas().astype(object))


def _time_type(nanoseconds: Array, feature: Feature) -> pa.DataType:
    if feature.kind is Kind.TIME:
        return pa.time64("us")  # Python's times have no nanoseconds
    if feature.kind is Kind.DATE and not any(nanoseconds % DAY):
        return feature.type
    units = [unit for unit, tick in TICK_NANOSECONDS.items() if max(abs(nanoseconds)) < tick << 63] or ["s"]
    unit = next((unit for unit in units if not any(nanoseconds % TICK_NANOSECONDS[unit])), units[-1])
    if feature.kind is Kind.DURATION:
        return pa.duration(unit)
    return pa.timestamp(unit, getattr(feature.type, "tz", None))
