"""A tree as a table, with a row a node."""

from typing import Any

import numpy as np
import pandas as pd

from disttree.columns.labels import Labels
from disttree.columns.types import Kind
from disttree.export.conditions import Conditions
from disttree.jit import Array
from disttree.model.model import Model
from disttree.model.schema import Feature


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
    labels = model.target.class_column.take(model.node_class[nodes]).to_pandas()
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
    """Floats stay as they are. Any other threshold becomes the last value of its column's type below it."""
    if feature.kind is Kind.NUMBER and all(isinstance(number, float) for number in numbers):
        return numbers
    column = Labels(feature.type).column(numbers.tolist())
    if feature.kind is Kind.TIME and column.type.unit == "ns":
        column = column.cast("time64[us]", safe=False)  # Python's times have no nanoseconds
    return np.asarray(column.to_pandas().astype(object))
