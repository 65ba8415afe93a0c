"""Check a loaded model for everything that the kernels, which check no bounds, take on trust."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from disttree.columns import Labels
from disttree.columns.nested import flat_name
from disttree.model.distributions import Distribution, Distributions
from disttree.model.ensemble import Ensemble, Fitted
from disttree.model.links import LINKS
from disttree.model.model import Model
from disttree.model.schema import Feature
from disttree.model.tree import NONE, Tree, breadth_first_children

_MOST_RANGES = 1 << 15


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def validate(model: Fitted) -> None:
    """Raise ValueError with the first fault found."""
    _validate_schema(model)
    if model.distributions is not None:
        _validate_distributions(model.distributions, model.features)
        is_forest = model.algorithm == "forest"
        require(is_forest or not model.distributions.out_of_bag, "only a forest has `out_of_bag`")
    if isinstance(model, Ensemble):
        _validate_ensemble(model)
    for member in model.members if isinstance(model, Ensemble) else [model]:
        _validate_shape(member.tree)
        _validate_tests(member)
        _validate_statistics(member)


def _validate_ensemble(model: Ensemble) -> None:
    n_classes = len(model.target.classes or [0])
    n_outputs = 1 if model.is_boosted and n_classes == 2 else n_classes
    require(len(model.prior) == n_outputs, "`prior` has the wrong length")
    require(model.trees, "it has no trees")
    require(not model.is_boosted or len(model.trees) % n_outputs == 0, "its last round lacks trees")
    require(model.link in LINKS, f"its `link` is {model.link[:40]!r}, which this disttree does not know")
    require(model.link == "identity" or not model.is_classifier, "a classifier has a `link`")
    require(model.offset is None or n_outputs == 1, "it has an `offset`, and more than one score")
    require(model.offset not in model.feature_names, "its `offset` is also a feature")
    curves = [model.history.get(name, []) for name in ("train_loss", "validation_loss")]
    require(all(isinstance(curve, list) for curve in curves), "a loss curve is not a list")
    figures = [model.history.get("oob_score"), *curves[0], *curves[1]]
    require(all(isinstance(each, int | float | None) for each in figures), "`history` is not of numbers")


def _validate_distributions(kept: Distributions, features: Sequence[Feature]) -> None:
    require(len(kept.features) == len(features), "`distributions` does not have one for each feature")
    for own, feature in zip(kept.features, features, strict=True):
        require(_suits(own, feature), f"the distribution of {feature.name!r} does not suit it")
    for own in filter(None, (kept.predictions, kept.out_of_bag)):
        require(_has_ranges(own), "the distribution of the predictions has no bins in order")


def _suits(own: Distribution, feature: Feature) -> bool:
    if not feature.is_categorical and len(own.counts) > 1:
        return _has_ranges(own)
    if own.edges or not own.n_singletons <= sum(own.counts) > 0:
        return False
    if own.bin_of_code:
        return len(own.bin_of_code) == feature.unseen_code and max(own.bin_of_code) <= len(own.counts)
    return len(own.counts) in (1, feature.unseen_code)


def _has_ranges(own: Distribution) -> bool:
    is_in_order = all(before <= after for before, after in pairwise(own.edges))
    return 1 < len(own.edges) == len(own.counts) <= _MOST_RANGES and any(own.counts) and is_in_order


def _is_increasing(values: Sequence[Any]) -> bool:
    return all(before < after for before, after in pairwise(values))


def _is_well_nested(feature: Feature) -> bool:
    if feature.nesting is None:
        return True
    path, length = feature.nesting.path, feature.nesting.list_length
    if (
        len(path) < 2
        or flat_name(path) != feature.name
        or not all(isinstance(step, str) for step in path[:-1])
    ):
        return False
    return length is None or (isinstance(path[-1], int) and path[-1] < length)


def _validate_schema(model: Fitted) -> None:
    names = [feature.name for feature in model.features]
    require(names and _is_increasing(names), "the features are not distinct and sorted by name")
    require(len(set(model.columns)) == len(model.columns), "`columns` repeats a name")
    require(set(names) <= set(model.columns), "`columns` lacks a feature")
    everything = model.all_columns or model.columns
    require(len(set(everything)) == len(everything), "`all_columns` repeats a name")
    require(set(model.columns) <= set(everything), "`all_columns` lacks a column")
    for feature in model.features:
        require(feature.is_categorical or feature.kind.is_ordered, f"{feature.name!r} lacks categories")
        require(_is_well_nested(feature), f"the `nesting` of {feature.name!r} does not suit its name")
        categories = feature.categories or ()
        require(_is_increasing(categories), f"the categories of {feature.name!r} are not sorted")
    target, classes = model.target, model.target.classes
    if classes is not None:
        require(classes and _is_increasing(classes), "the classes are not distinct and sorted")
        require(not Labels(target.type).of(classes).null_count, "a class does not fit the target's type")
    if model.target.pandas_type is not None:
        require(len(set(target.labels)) == len(classes or [0]), "`pandas_type` does not suit the classes")


def _validate_shape(tree: Tree) -> None:
    n_children, first_child = tree.branching.n_children, tree.branching.first_child
    per_node = (*tree.branching[:-2], tree.threshold, tree.share, tree.impurity)
    require(len(tree) and all(len(array) == len(tree) for array in per_node), "node lists differ in length")
    require(np.all(tree.is_leaf | (n_children >= 2)), "a split has fewer than two children")
    require(np.all(tree.is_leaf | (first_child > np.arange(len(tree)))), "a child leads back to form a cycle")
    require(np.all(first_child + n_children <= len(tree)), "a child's index is out of range")
    in_order = np.array_equal(first_child, breadth_first_children(n_children))
    require(in_order and n_children.sum() == len(tree) - 1, "the nodes are not one tree, breadth first")


def _validate_tests(model: Model) -> None:
    tree, branching = model.tree, model.tree.branching
    splits = ~tree.is_leaf
    feature, n_children = branching.feature, branching.n_children
    in_range = np.where(splits, (feature >= 0) & (feature < len(model.features)), feature == NONE)
    require(in_range.all(), "a feature's index is out of range")
    branches_fit = (branching.missing_branch < n_children) & (branching.default_branch < n_children)
    is_cart = model.algorithm not in ("id3", "c45") and (len(tree) == 1 or branching.default_branch[0] >= 0)
    defaults_fit = (splits & is_cart) == (branching.default_branch >= 0)
    require(np.all(branches_fit & defaults_fit), "a branch is out of range")
    require(is_cart or model.is_classifier, "only CART has regression trees")

    n_categories = branching.category_stop - branching.category_start
    is_categorical = splits & np.array([each.is_categorical for each in model.features])[feature]
    require(np.array_equal(np.sign(n_categories), is_categorical), "a test does not suit its feature")
    has_threshold = np.not_equal(tree.threshold, np.array(None))
    require(np.array_equal(has_threshold, tree.tests_threshold), "a threshold is absent or out of place")
    n_sides = (n_children - (branching.missing_branch == 2))[tree.tests_threshold]
    require(np.all(n_sides == 2), "a threshold does not have two branches")

    code, branch = branching.category_code, branching.category_branch
    require(len(code) == len(branch) == n_categories.sum(), "the category lists have the wrong length")
    owner = np.repeat(np.arange(len(tree)), n_categories)
    limit = np.array([each.unseen_code for each in model.features])[feature[owner]]
    require(np.all((code > 0) & (code < limit)), "a category's code is out of range")
    require(np.all((np.diff(code) > 0) | (np.diff(owner) > 0)), "a node's categories are not sorted")
    require(np.all((branch >= 0) & (branch < n_children[owner])), "a category's branch is out of range")


def _validate_statistics(model: Model) -> None:
    tree = model.tree
    below = np.bincount(tree.parent[1:], tree.rows[1:], len(tree))
    adds_up = tree.rows >= 0 if model.divides_rows else tree.is_leaf | (below == tree.rows)
    require(adds_up.all(), "children's rows do not add up to their parent's")
    passed_down = np.bincount(tree.parent[1:], tree.share[1:], len(tree))
    has_weight = tree.is_leaf | ((tree.share > 0) & (passed_down > 0))
    require(np.all(has_weight & (tree.share >= 0) & (tree.share <= 1)), "a node's share is out of range")
    require(np.all(tree.impurity >= 0), "an impurity is negative")
