"""ID3 and C4.5: trees that split by information, with a branch for each category."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from disttree.estimators.base import TreeClassifier


class ID3Classifier(TreeClassifier):
    """Quinlan's ID3: split on the largest information gain until a node is pure or nothing gains.

    A categorical feature gets a branch for each value, and a numeric one a threshold. Missing is a value of
    its own. An empty branch, or a value that a node never saw, predicts the node's own distribution. The
    parameters mean what they do in `DecisionTreeClassifier`, but thresholds are exact by default.
    """

    _algorithm = "id3"

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        class_weight: Mapping[Any, float] | str | None = None,
        max_bins: int | None = None,
        max_categories: int = 1024,
        max_nodes: int = 10_000_000,
        features: Iterable[str | int] | None = None,
        categorical: Iterable[str | int] | None = None,
        memory_limit: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())


class C45Classifier(TreeClassifier):
    """Quinlan's C4.5, giving the tree that Weka's J48 gives with the columns in name order.

    A row that lacks a tested value goes down every branch with a fraction of its weight.

    Parameters
    ----------
    confidence : Above 0 and at most 0.5; lower prunes more. J48's `-C`.
    min_samples_leaf : The least weight in at least two branches of a split. J48's `-M`.
    prune : False is J48's `-U`.
    subtree_raising : Whether pruning may put a node's largest branch in its place. False is J48's `-S`.
    min_gap : No threshold falls between numbers closer than this.

    The other parameters mean what they do in `DecisionTreeClassifier`, but thresholds are exact by default.
    """

    _algorithm = "c45"

    def __init__(
        self,
        confidence: float = 0.25,
        min_samples_leaf: float = 2,
        prune: bool = True,
        subtree_raising: bool = True,
        min_gap: float = 1e-5,
        *,
        max_depth: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        max_bins: int | None = None,
        max_categories: int = 1024,
        max_nodes: int = 10_000_000,
        features: Iterable[str | int] | None = None,
        categorical: Iterable[str | int] | None = None,
        memory_limit: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())
