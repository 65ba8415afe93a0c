"""Train what MLlib's parameters ask for, with our own estimators."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pyspark.sql import functions
from pyspark.sql.types import BooleanType

from disttree.algorithms.parameters import DECLARED, MOST_CATEGORIES
from disttree.columns.types import Kind
from disttree.errors import InputError, InputTypeError
from disttree.estimators.public import ESTIMATORS
from disttree.model.distributions import Distributions
from disttree.model.ensemble import Ensemble, Fitted
from disttree.model.tree import Tree, sum_upward
from disttree.spark.features import (
    column_of,
    describe_features,
    nominal_count,
    unused_name,
    with_a_label,
    with_features,
)
from disttree.spark.scoring import TrainedModel

Settings = Mapping[str, Any]  # by MLlib's names

_LOSSES = {"logistic": "log_loss", "squared": "squared_error", "absolute": "absolute_error"}
_MOST_UNDECLARED_CLASSES = 100  # as in MLlib
_SMALL_LOSS = 0.01  # below this, MLlib's `validationTol` is no longer relative


def train(frame: Any, settings: Settings, algorithm: str, is_classifier: bool) -> TrainedModel:
    if frame.isStreaming:
        raise InputTypeError("A streaming dataframe has no end. Fit on a table, and transform the stream.")
    _refuse_what_is_not_honoured(settings, algorithm)
    features = describe_features(frame, settings)
    names, n_features = features.names, len(features.names)
    label, label_field = column_of(frame, settings["labelCol"], "labelCol")
    outcome = {(target := unused_name(settings["labelCol"], names)): label}
    if weight := settings["weightCol"] and unused_name(settings["weightCol"], [*names, target]):
        outcome[weight] = column_of(frame, settings["weightCol"], "weightCol")[0]
    weight = weight or None

    def table(rows: Any) -> Any:
        rows, copies = with_features(rows, settings, n_features, range(n_features))
        return rows.select(*copies, *outcome.values()).toDF(*names, *outcome)

    training, held = _parted(frame, settings.get("validationIndicatorCol"))
    labelled = with_a_label(training, settings)
    parameters = _tree_parameters(settings, labelled) | {
        "features": names,
        "categorical": features.categorical or None,
    }
    if algorithm == "boosting":
        parameters |= _boosting_parameters(settings, n_features, is_classifier)
    elif algorithm == "forest":
        parameters |= _forest_parameters(settings, n_features, is_classifier)
    if algorithm != "boosting" and is_classifier:
        parameters["criterion"] = settings["impurity"].lower()
    validation = {} if held is None else {"X_val": table(held), "sample_weight_val": weight}
    estimator = ESTIMATORS[algorithm, is_classifier](**parameters)
    model = _cut_back(estimator.fit(table(training), target, weight, **validation).model_, settings)
    total_weight = None
    if weight and is_classifier and algorithm == "cart":
        # Rounded, since Spark's sum depends on the order of the rows.
        total_weight = float(f"{labelled.agg(functions.sum(outcome[weight].cast('double'))).first()[0]:.10g}")
    return TrainedModel(model, tuple(names), _n_indices(model, nominal_count(label_field)), total_weight)


def _refuse_what_is_not_honoured(settings: Settings, algorithm: str) -> None:
    if algorithm == "boosting" and settings["minWeightFractionPerNode"] and settings["weightCol"]:
        raise InputError(
            "`minWeightFractionPerNode` cannot be used with `weightCol` in boosting: a boosted tree "
            "weighs its rows by their Hessians. Use `minInstancesPerNode`."
        )
    if algorithm == "boosting" and settings["minInfoGain"]:
        raise InputError(
            "`minInfoGain` cannot be used in boosting: disttree's boosted trees measure gain in other units "
            "than MLlib's. Limit them with `maxDepth` or `minInstancesPerNode`."
        )
    if algorithm == "forest" and settings["subsamplingRate"] < 1 and not settings["bootstrap"]:
        raise InputError(
            "`subsamplingRate` cannot be below 1 without `bootstrap`: disttree's forests draw rows only with "
            "replacement. Change either."
        )


def _parted(frame: Any, indicator: str | None) -> tuple[Any, Any]:
    """The training rows, and the validation rows or None."""
    if not indicator:
        return frame, None
    column, field = column_of(frame, indicator, "validationIndicatorCol")
    if not isinstance(field.dataType, BooleanType):
        raise InputTypeError(
            f"Column {indicator!r} is {field.dataType.simpleString()}, but `validationIndicatorCol` must be "
            "boolean. Cast it."
        )
    if (held := frame.where(column)).isEmpty():
        raise InputError(f"Column {indicator!r} marks no row for validation. Mark some, or leave it out.")
    return frame.where(~column.eqNullSafe(True)), held


def _tree_parameters(settings: Settings, labelled: Any) -> dict[str, Any]:
    share, fewest_rows, by_weight = settings["minWeightFractionPerNode"], settings["minInstancesPerNode"], {}
    if share and settings["weightCol"]:
        # MLlib's share is of all the rows' weight, and ours of the weight that a tree draws.
        by_weight["min_weight_fraction_leaf"] = min(share / settings.get("subsamplingRate", 1.0), 0.5)
    elif share:
        fewest_rows = max(fewest_rows, math.ceil(share * labelled.count()))
    return by_weight | {
        "max_depth": max(1, settings["maxDepth"]),
        "min_samples_split": 2 if settings["maxDepth"] else 2**53,  # which no root has
        "min_samples_leaf": fewest_rows,
        "max_bins": settings["maxBins"],
        # MLlib keeps as many categories apart as it has bins.
        "max_categories": min(max(DECLARED["max_categories"].default, settings["maxBins"]), MOST_CATEGORIES),
        "random_state": settings["seed"] % 2**63,
    }


def _forest_parameters(settings: Settings, n_features: int, is_classifier: bool) -> dict[str, Any]:
    automatic = "all" if settings["numTrees"] == 1 else "sqrt" if is_classifier else "onethird"
    return {
        "n_estimators": settings["numTrees"],
        "max_features": n_drawn(settings["featureSubsetStrategy"], automatic, n_features),
        "bootstrap": settings["bootstrap"],
        "max_samples": settings["subsamplingRate"] if settings["subsamplingRate"] < 1 else None,
    }


def _boosting_parameters(settings: Settings, n_features: int, is_classifier: bool) -> dict[str, Any]:
    parameters = {
        "n_estimators": settings["maxIter"],
        "loss": _LOSSES[settings["lossType"].lower()],
        # MLlib steps along a gradient that is twice the Newton step: always for the squared loss, and at even
        # odds for the logistic. A rate above 1 would only overshoot.
        "learning_rate": min(2 * settings["stepSize"], 1.0),
        "subsample": settings["subsamplingRate"],
        "max_features": n_drawn(settings["featureSubsetStrategy"], "all", n_features),
    }
    if settings["validationIndicatorCol"]:
        # Our rule must not stop before MLlib's, which `_rounds_to_keep` then applies.
        tolerance = settings["validationTol"]
        parameters["tol"] = tolerance * _SMALL_LOSS / 2 if is_classifier else tolerance / (1 + tolerance)
        parameters["n_iter_no_change"] = 1
    return parameters


def n_drawn(strategy: str, automatic: str, n_features: int) -> int:
    """`featureSubsetStrategy` as a number. MLlib rounds up, where scikit-learn rounds down."""
    strategy = automatic if strategy.lower() == "auto" else strategy.lower()
    named = {"all": n_features, "onethird": n_features / 3, "sqrt": n_features**0.5}
    named["log2"] = math.log2(n_features)
    count = named.get(strategy)
    if count is None:
        count = int(strategy) if strategy.isdigit() else float(strategy) * n_features
    return min(max(1, math.ceil(count)), n_features)


def _cut_back(model: Fitted, settings: Settings) -> Fitted:
    """Apply those of MLlib's rules that only take away from what has been grown."""
    if isinstance(model, Ensemble) and model.is_boosted:
        if not (losses := model.history.get("validation_loss")):
            return model
        as_in_mllib = [2 * each if model.is_classifier else each for each in losses]
        n_rounds = _rounds_to_keep(as_in_mllib, settings["validationTol"])
        return _with_trees(model, model.trees[: n_rounds * len(model.prior)])
    trees = tuple(_pruned(tree, settings["minInfoGain"], settings.get("pruneTree")) for tree in model.trees)
    return _with_trees(model, trees) if isinstance(model, Ensemble) else replace(model, tree=trees[0])


def _with_trees(model: Ensemble, trees: tuple[Tree, ...]) -> Ensemble:
    """What the model recorded of its predictions does not hold for smaller trees, or fewer."""
    kept = model.distributions
    if kept is not None and list(map(len, trees)) != list(map(len, model.trees)):
        kept = Distributions(kept.features)
    return replace(model, trees=trees, distributions=kept)


def _rounds_to_keep(losses: list[float], tolerance: float) -> int:
    for index in range(1, len(losses)):
        if losses[index - 1] - losses[index] < tolerance * max(losses[index], _SMALL_LOSS):
            return index
    return len(losses)


def _pruned(tree: Tree, least_gain: float, merges_leaves: bool | None) -> Tree:
    """MLlib's gain is a node's own, where `min_impurity_decrease` weighs it by the node's share."""
    if least_gain:
        tree = tree.pruned(tree.gain >= least_gain)
    if merges_leaves:
        predicts = tree.is_leaf[:, None] & (tree.value.argmax(axis=1)[:, None] == range(tree.value.shape[1]))
        classes_below = sum_upward(predicts.astype(np.float64), tree.parent) > 0
        tree = tree.pruned(classes_below.sum(axis=1) > 1)
    return tree


def _n_indices(model: Fitted, declared: int | None) -> int | None:
    """MLlib's `numClasses`, if the labels are its class indices: 0, 1, 2 and so on, with or without gaps."""
    classes: Any = model.target.classes
    if classes is None or model.target.kind is not Kind.NUMBER:
        return None
    limit = declared or max(_MOST_UNDECLARED_CLASSES, len(classes))
    if not all(0 <= each < limit and each == int(each) for each in classes):
        return None
    return declared or int(classes[-1]) + 1
