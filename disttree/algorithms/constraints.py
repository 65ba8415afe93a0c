"""Turn `monotonic_cst` and `interaction_cst`, which speak of the user's columns, into arrays by feature."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData
from disttree.errors import InputError, counted, listed
from disttree.growth.constraints import Interactions

_MOST_FEATURES = {"no_interactions": 1, "pairwise": 2}


def directions_of(dataset: EncodedData, parameters: Parameters) -> NDArray[np.int8]:
    if not parameters.monotonic_cst:
        return np.zeros(dataset.layout.n_features, np.int8)
    given, columns = parameters.monotonic_cst, _columns(dataset)
    if isinstance(given, list):
        if len(given) != len(columns):
            raise InputError(
                f"`monotonic_cst` has {counted(len(given), 'value')}, but there are "
                f"{counted(len(columns), 'feature')}: {listed(columns)}. Give one each, or a dict by name."
            )
        given = dict(zip(columns, given, strict=True))
    _require_features(given, dataset, "monotonic_cst")
    if dataset.offset is not None and given.get(dataset.offset):
        raise InputError(
            f"`monotonic_cst` constrains the offset {dataset.offset!r}, which is no feature. Give it 0."
        )
    features = [bins.feature for bins in dataset.plan.bins]
    if unordered := [each.name for each in features if each.is_categorical and given.get(each.name)]:
        raise InputError(
            f"`monotonic_cst` constrains {listed(unordered)}, but categories and booleans have no order. "
            "Give the column as numbers, or leave it unconstrained."
        )
    directions = np.array([given.get(each.name, 0) for each in features], np.int8)
    if directions.any() and (n_classes := len(dataset.plan.target.classes or ())) > 2:
        raise InputError(
            f"`monotonic_cst` needs a numeric target or two classes, but there are {n_classes}. "
            "Fit a model for each class against the rest, or leave the constraints out."
        )
    return directions


def interactions_of(dataset: EncodedData, parameters: Parameters) -> Interactions | None:
    """As in scikit-learn, the features that are in no group form one more."""
    given, names = parameters.interaction_cst, [bins.feature.name for bins in dataset.plan.bins]
    if not given:
        return None
    if isinstance(given, str):
        return Interactions(np.zeros((0, len(names)), bool), _MOST_FEATURES[given])
    by_position = dict(enumerate(_columns(dataset)))
    groups = [
        {by_position.get(each, str(each)) if isinstance(each, int) else each for each in group}
        for group in given
    ]
    _require_features(set().union(*groups), dataset, "interaction_cst")
    is_in = np.array([[name in group for name in names] for group in groups])
    return Interactions(np.vstack([is_in, ~is_in.any(axis=0)]))


def _columns(dataset: EncodedData) -> list[str]:
    """As `feature_names_in_` will list them."""
    used = {bins.feature.name for bins in dataset.plan.bins}
    return list(dataset.all_columns) or [name for name in dataset.columns if name in used]


def _require_features(names: Iterable[str], dataset: EncodedData, parameter: str) -> None:
    """A column that the fit left out meets any constraint."""
    if unknown := sorted(set(names) - {*dataset.columns, *dataset.all_columns}):
        raise InputError(
            f"`{parameter}` names {listed(unknown)}, but the features are {listed(_columns(dataset))}. "
            "Correct the name, or leave it out."
        )
