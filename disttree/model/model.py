"""A fitted model: everything that prediction and export need, and nothing about the run."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from disttree.columns.labels import Value
from disttree.columns.ordering import decimal_text
from disttree.impurity import J48_ZERO
from disttree.jit import Array
from disttree.model.schema import Feature, Target
from disttree.model.tree import Tree


class Schema:
    """What a single tree and an ensemble share."""

    features: tuple[Feature, ...]
    target: Target
    columns: tuple[str, ...]
    algorithm: str

    @property
    def is_classifier(self) -> bool:
        return self.target.classes is not None

    def shares_by_name(self, totals: Array) -> dict[str, float]:
        """From a figure for each feature, its share of them all, in the input's order."""
        shares = (totals / (totals.sum() or 1.0)).tolist()
        by_name = {feature.name: share for feature, share in zip(self.features, shares, strict=True)}
        return {name: by_name[name] for name in self.columns if name in by_name}

    def digest(self, trees: Sequence[Tree], prior: Array | None = None) -> str:
        """A SHA-256 of the content, which docs/model-file.md defines byte for byte."""
        thresholds = [tree.threshold[tree.tests_threshold] for tree in trees]
        nearest = [each.astype(np.float64) for each in thresholds]
        inexact = (own[own != floats.astype(object)] for own, floats in zip(thresholds, nearest, strict=True))
        words = [
            self.algorithm,
            [self.target.kind, _spelled(self.target.classes)] if self.is_classifier else None,
            [
                [each.name, each.kind, _spelled(each.categories), _spelled(each.rare), each.unlisted_are_rare]
                for each in self.features
            ],
            _spelled(tuple(np.concatenate(list(inexact)))),
        ]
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
    is_score: bool = False  # a boosted tree, whose impurity is no spread

    @property
    def trees(self) -> tuple[Tree, ...]:
        return (self.tree,)

    @property
    def majority_class(self) -> int:
        return int(self.node_class[0])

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


def clear_maximum(table: Array, tolerance: float) -> Array:
    """Go along each row from a best of 0, taking each column that passes the best by over `tolerance`."""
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
