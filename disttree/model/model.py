"""A fitted model: everything that prediction and export need."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from disttree._native import Array, Floats, Int64s
from disttree.columns import Value, decimal_text
from disttree.model.distributions import Distributions
from disttree.model.document import PruningTable
from disttree.model.lineage import COMMONEST_CLASS
from disttree.model.schema import Feature, Target, required_lengths
from disttree.model.tree import J48_ZERO, Tree


class Schema:
    """The features, target and columns, which a single tree and an ensemble both have."""

    features: tuple[Feature, ...]
    target: Target
    columns: tuple[str, ...]
    all_columns: tuple[str, ...]
    algorithm: str
    offset: str | None = None  # only boosting may have one
    metadata: Mapping[str, Any] = MappingProxyType(
        {}
    )  # of a model in a pickle of 0.2.0, which has no such field

    @cached_property
    def prepared(self) -> dict[Any, Any]:
        """What prediction keeps from one call to the next. It is never pickled.

        Its values must hold a copy of the model: with a cycle, dropping the model would free no memory.
        """
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).copy().items() if name != "prepared"}

    @property
    def is_classifier(self) -> bool:
        return self.target.classes is not None

    @property
    def feature_names(self) -> list[str]:
        """In the input's order, without the columns that were left out."""
        names = {feature.name for feature in self.features}
        return [name for name in self.columns if name in names]

    @property
    def list_lengths(self) -> dict[str, int]:
        """That new data's lists must have, by their flat names."""
        return required_lengths(feature.nesting for feature in self.features)

    def commonest_class_or(self, likeliest: int) -> int:
        """The index that training recorded, if class weights or an offset hide it from the root."""
        recorded = self.metadata.get(COMMONEST_CLASS, likeliest)
        return int(recorded) if recorded in range(len(self.target.classes or ())) else likeliest

    def shares_by_name(self, totals: Floats) -> dict[str, float]:
        """Normalise a total for each feature to shares, by name and in the input's order.

        Those of `all_columns` that were left out get 0, so that the shares line up with the columns of X.
        """
        shares = (totals / (totals.sum() or 1.0)).tolist()
        by_name = {feature.name: share for feature, share in zip(self.features, shares, strict=True)}
        return {name: by_name.get(name, 0.0) for name in self.all_columns or self.feature_names}

    def digest(self, trees: Sequence[Tree], prior: Array | None = None, more: Sequence[object] = ()) -> str:
        """A SHA-256 of the content, which docs/model-file.md defines byte for byte."""
        thresholds = [tree.threshold[tree.tests_threshold] for tree in trees]
        nearest = [each.astype(np.float64) for each in thresholds]
        inexact = (own[own != floats.astype(object)] for own, floats in zip(thresholds, nearest, strict=True))
        features = [
            [each.name, each.kind, _spelled(each.categories), _spelled(each.rare), each.unlisted_are_rare]
            for each in self.features
        ]
        target = [self.target.kind, _spelled(self.target.classes)] if self.is_classifier else None
        words = [self.algorithm, target, features, _spelled(tuple(np.concatenate(list(inexact)))), *more]
        digest = hashlib.sha256(json.dumps(words, separators=(",", ":")).encode())
        for tree, its_thresholds in zip(trees, nearest, strict=True):
            for integers in tree.branching:
                digest.update(np.append(len(integers), integers).astype("<i8").tobytes())
            for floats in (its_thresholds, tree.share, tree.impurity, tree.value):
                digest.update((floats + 0.0).astype("<f8").tobytes())
        digest.update(b"" if prior is None else (prior + 0.0).astype("<f8").tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Model(Schema):
    features: tuple[Feature, ...]  # sorted by name; the tree's feature numbers index this
    target: Target
    tree: Tree
    columns: tuple[str, ...]  # the input's columns in its own order, for arrays, which have no names
    algorithm: str
    parameters: dict[str, Any]  # as JSON holds them
    is_score: bool = False  # a boosted tree: its values add to a score, and its impurity is no variance
    all_columns: tuple[str, ...] = ()  # of X, if it was given as in scikit-learn and some were left out
    metadata: dict[str, Any] = field(default_factory=dict)  # outside the fingerprint
    pruning: PruningTable | None = None  # and so are these two
    distributions: Distributions | None = None

    @property
    def trees(self) -> tuple[Tree, ...]:
        return (self.tree,)

    @property
    def majority_class(self) -> int:
        return self.commonest_class_or(int(self.node_class[0]))

    @property
    def n_leaves(self) -> int:
        return int(self.tree.is_leaf.sum())

    @property
    def depth(self) -> int:
        return int(self.tree.depth[-1])

    @cached_property
    def node_class(self) -> Array:
        """The class that each node predicts; the first of those that tie."""
        return self.likeliest(self.tree.value)

    @property
    def divides_rows(self) -> bool:
        """Whether a row that has no branch at a split goes down them all."""
        return self.algorithm == "c45"

    def likeliest(self, shares: Array) -> Array:
        return clear_maximum(shares, J48_ZERO) if self.divides_rows else np.asarray(shares.argmax(axis=1))

    @cached_property
    def importances(self) -> dict[str, float]:
        """Each feature's share of the impurity that the tree removes, in the input's order."""
        return self.shares_by_name(self.tree.removed_by_feature(len(self.features)))

    @cached_property
    def fingerprint(self) -> str:
        return self.digest(self.trees)


def clear_maximum(table: Floats, tolerance: float) -> Int64s:
    """J48's argmax of each row: from a best of 0, a column wins only if it leads by over `tolerance`."""
    best, winner = np.zeros(len(table)), np.zeros(len(table), np.int64)
    for index, column in enumerate(table.T):
        is_better = column - best > tolerance
        best, winner = np.where(is_better, column, best), np.where(is_better, index, winner)
    return winner


def _spelled(values: tuple[Value, ...] | None) -> list[str | bool] | None:
    return None if values is None else [_spelling(value) for value in values]


def _spelling(value: Value) -> str | bool:
    if isinstance(value, str | bool):
        return value
    return str(value) if abs(value) == np.inf else decimal_text(Fraction(value))
