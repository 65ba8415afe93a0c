"""Rebuild a tree from scikit-learn's own parts, so that it loads and predicts without disttree."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED
from sklearn.tree._tree import Tree as SklearnTree
from sklearn.utils import check_array, get_tags

from disttree._native import Array, Bools, Floats, Int64s
from disttree.columns import Kind, describe_type
from disttree.errors import InputError
from disttree.model import NONE, Feature, Model, Tree, missing_children, tested_features
from disttree.model.float_routing import WHOLE_FLOATS, float_floors
from disttree.sources.base import positional_names

_WHOLE_FLOAT32S = 2**24
_INSTEAD = "Use `to_onnx` or `to_sql`"
_REGRESSION_CRITERIA: dict[Any, str] = {
    "absolute_error": "absolute_error",
    "mae": "absolute_error",
    "poisson": "poisson",
}


def to_sklearn(model: Model) -> Any:
    """A fitted tree, or a Pipeline that ends in one where rounding the input to float32 would matter."""
    require_expressible(model, _INSTEAD)
    tree, names = model.tree, model.feature_names
    tested = tested_features(model)
    nodes_of = {number: np.flatnonzero(tree.branching.feature == number) for number in tested}
    thresholds = float_thresholds(tree)
    are_safe = [_survives_float32(tested[number], thresholds[nodes]) for number, nodes in nodes_of.items()]
    columns = np.zeros(len(model.features), np.int64)
    is_named = list(model.columns) != positional_names(len(model.columns))
    if all(are_safe) and all(each.kind in (Kind.NUMBER, Kind.BOOLEAN) for each in model.features):
        columns[list(tested)] = [names.index(feature.name) for feature in tested.values()]
        estimator = _estimator(model, columns, thresholds, len(names))
        if is_named:
            estimator.feature_names_in_ = np.array(names, object)
        return estimator

    steps = []
    for column, (number, nodes) in enumerate(nodes_of.items()):
        step, thresholds[nodes] = _snapping(tested[number], thresholds[nodes])
        steps.append((f"x{column}", step, [names.index(tested[number].name)]))
        columns[number] = column
    if not steps:  # a lone leaf still needs a column to count the rows by
        steps.append(("x0", FunctionTransformer(np.zeros_like, kw_args={"dtype": np.float32}), [0]))
    example = pd.DataFrame(np.zeros((1, len(names))), columns=names)
    snap = ColumnTransformer(steps).fit(example if is_named else example.to_numpy())
    return Pipeline([("snap", snap), ("tree", _estimator(model, columns, thresholds, len(steps)))])


def float_thresholds(tree: Tree) -> Floats:
    thresholds = np.full(len(tree), 0.5)  # which parts false from true
    thresholds[tree.tests_threshold] = float_floors(tree.threshold[tree.tests_threshold])
    return thresholds


def require_expressible(model: Model, instead: str) -> None:
    if model.divides_rows:
        raise InputError(
            "C4.5 sends a row that lacks a value down every branch, which a scikit-learn tree cannot do. "
            f"{instead}."
        )
    for feature in tested_features(model).values():
        is_number = pa.types.is_floating(feature.type) or pa.types.is_integer(feature.type)
        if feature.kind is not Kind.BOOLEAN and (feature.is_categorical or not is_number):
            held = "categories" if feature.is_categorical else describe_type(feature.type)
            raise InputError(
                f"The tree tests column {feature.name!r}, which holds {held}, and a scikit-learn tree only "
                f"compares floats. {instead}, or turn the column into numbers and train again."
            )


def _are_below(thresholds: Array, limit: int) -> bool:
    return bool(np.all((np.abs(thresholds) < limit) | np.isinf(thresholds)))


def _survives_float32(feature: Feature, thresholds: Array) -> bool:
    """Whether every value of the column's type stays on its side of these thresholds when it is rounded."""
    if pa.types.is_floating(feature.type):
        return bool(feature.type.bit_width <= 32)
    return _are_below(thresholds, _WHOLE_FLOAT32S)


def _snapping(feature: Feature, thresholds: Array) -> tuple[Pipeline, Array]:
    """A step that gives all the values between two thresholds one float32, and the thresholds for those."""
    if pa.types.is_integer(feature.type) and not _are_below(thresholds, WHOLE_FLOATS):
        raise InputError(
            f"The tree cuts column {feature.name!r} between integers past 2^53, which scikit-learn's floats "
            f"cannot tell apart. {_INSTEAD}."
        )
    edges = np.unique(np.append(thresholds, np.inf))  # NaN alone sorts after the last
    with np.errstate(over="ignore"):
        stand_ins = edges.astype(np.float32)
        stand_ins[-1] = np.nextafter(stand_ins[-2], np.float32(np.inf)) if len(edges) > 1 else 0
    # Values near the thresholds keep the tree readable. Where float32 has too few of them, ranks serve.
    if not (np.abs(stand_ins).max() < 1e30 and np.all(np.diff(stand_ins) > 0)):
        stand_ins = np.arange(len(edges), dtype=np.float32)
    step = make_pipeline(
        FunctionTransformer(check_array, kw_args={"dtype": np.float64, "ensure_all_finite": False}),
        FunctionTransformer(partial(np.searchsorted, edges)),
        FunctionTransformer(partial(np.take, np.append(stand_ins, np.float32(np.nan)))),
    )
    return step, np.where(thresholds == np.inf, np.inf, stand_ins[np.searchsorted(edges, thresholds)])


class _TwoWay(NamedTuple):
    """A tree of two-way splits. The first nodes keep their numbers."""

    origin: Int64s  # the node whose test and statistics each one has
    left: Int64s
    right: Int64s
    missing_goes_left: Bools
    parts_missing: Bools  # whether its test is only that for a missing value
    weight: Floats  # the part of its origin's rows that it holds


def _two_way(model: Model) -> _TwoWay:
    """Where missing values go neither left nor right, they are first parted from the rest."""
    tree, nodes = model.tree, np.arange(len(model.tree))
    left, right = _sides(model)
    missing = missing_children(tree.branching)
    parted = np.flatnonzero(~tree.is_leaf & (missing != left) & (missing != right))
    ending = parted[missing[parted] == NONE]
    added = len(tree) + np.arange(len(parted) + len(ending))
    missing[ending] = added[len(parted) :]
    no_children = np.full(len(ending), NONE)
    origin = np.concatenate([nodes, parted, ending])
    kept = (tree.share[left[parted]] + tree.share[right[parted]]) / tree.share[parted]
    left = np.concatenate([left, left[parted], no_children])
    right = np.concatenate([right, right[parted], no_children])
    left[parted], right[parted] = added[: len(parted)], missing[parted]
    weight = np.concatenate([np.ones(len(tree)), kept, np.zeros(len(ending))])
    tests = {"missing_goes_left": missing[origin] == left, "parts_missing": np.isin(range(len(left)), parted)}
    return _TwoWay(origin=origin, left=left, right=right, weight=weight, **tests)


def _sides(model: Model) -> tuple[Array, Array]:
    """The children of low and of high values, or of false and of true."""
    tree, branching = model.tree, model.tree.branching
    left, right = branching.first_child.copy(), branching.first_child + ~tree.is_leaf
    for node in np.flatnonzero(~tree.is_leaf & ~tree.tests_threshold).tolist():
        feature = model.features[branching.feature[node]]
        branch_of = dict(zip(*branching.categories_at(node), strict=True))
        codes = feature.category_coder(pa.bool_())(pa.array([False, True]))
        false, true = (branch_of.get(code, branching.default_branch[node]) for code in codes)
        if false == true or NONE in (false, true):
            raise InputError(
                f"The tree tests column {feature.name!r} for something other than false against true, "
                f"which a scikit-learn tree cannot follow. {_INSTEAD}, or make the column integers."
            )
        left[node], right[node] = left[node] + false, left[node] + true
    return left, right


def _estimator(model: Model, columns: Array, thresholds: Array, n_columns: int) -> Any:
    criterion = "entropy" if model.algorithm == "id3" else model.parameters.get("criterion")
    if model.is_classifier:
        is_entropy = criterion in ("entropy", "log_loss")
        estimator = DecisionTreeClassifier(criterion="entropy" if is_entropy else "gini")
        estimator.classes_ = model.target.labels.copy()
        estimator.n_classes_ = len(estimator.classes_)
    else:
        estimator = DecisionTreeRegressor(criterion=_REGRESSION_CRITERIA.get(criterion, "squared_error"))
        if not get_tags(estimator).input_tags.allow_nan:  # older versions, with absolute error
            estimator.criterion = "squared_error"  # it has no part in a prediction
    estimator.n_outputs_, estimator.n_features_in_, estimator.max_features_ = 1, n_columns, n_columns
    estimator.tree_ = fill_tree(SklearnTree, model, columns, thresholds, n_columns)
    return estimator


def fill_tree(kind: type[Any], model: Model, columns: Array, thresholds: Array, n_columns: int) -> Any:
    """`columns` has the place of each of the model's features, and `thresholds` an entry a node."""
    tree, shape = model.tree, _two_way(model)
    filled = kind(n_columns, np.array([tree.value.shape[1]], np.intp), 1)
    nodes = _nodes(tree, shape, columns, thresholds)
    state = {"max_depth": _depth(shape), "node_count": len(shape.origin)}
    values = np.ascontiguousarray(tree.value[shape.origin, None, :])
    filled.__setstate__({**state, "nodes": nodes, "values": values})
    return filled


def _depth(shape: _TwoWay) -> int:
    depth, level = -1, np.zeros(1, np.int64)
    while len(level):
        splits = level[shape.left[level] != NONE]
        depth, level = depth + 1, np.append(shape.left[splits], shape.right[splits])
    return depth


def _nodes(tree: Tree, shape: _TwoWay, columns: Array, thresholds: Array) -> Array:
    origin, is_split = shape.origin, shape.left != NONE
    nodes = np.zeros(len(origin), NODE_DTYPE)
    nodes["left_child"] = np.where(is_split, shape.left, TREE_LEAF)
    nodes["right_child"] = np.where(is_split, shape.right, TREE_LEAF)
    nodes["feature"] = np.where(is_split, columns[tree.branching.feature[origin]], TREE_UNDEFINED)
    cuts = np.where(shape.parts_missing, np.inf, thresholds[origin])
    nodes["threshold"] = np.where(is_split, cuts, TREE_UNDEFINED)
    nodes["missing_go_to_left"] = is_split & shape.missing_goes_left
    nodes["impurity"] = tree.impurity[origin]
    nodes["n_node_samples"] = np.rint(tree.rows[origin] * shape.weight)
    nodes["weighted_n_node_samples"] = tree.share[origin] * shape.weight * tree.rows[0]
    return nodes
