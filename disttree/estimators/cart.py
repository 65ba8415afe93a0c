"""CART: trees of two-way splits."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import clone
from sklearn.utils import Bunch

from disttree.estimators.base import TreeClassifier, TreeRegressor
from disttree.growth.cost_complexity import WeakestLinks


class _Cart:
    _algorithm = "cart"

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the unpruned tree loses a branch, and the `impurities` that are left."""
        links = WeakestLinks.of(clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).model_.tree)
        return Bunch(ccp_alphas=links.alphas, impurities=links.impurities)


class DecisionTreeClassifier(_Cart, TreeClassifier):
    """A CART classification tree, the same bit for bit however the data is split.

    Parameters that scikit-learn's tree has keep their names, meanings and defaults.

    Parameters
    ----------
    criterion : "gini", "entropy" (in bits) or "error"
    max_depth : The deepest a leaf may be. None has no limit.
    min_samples_split, min_samples_leaf : The fewest rows in a node that is split, and in a leaf.
        A float is a fraction of all rows.
    min_impurity_decrease : The least gain, times the node's share of the weight, that earns a split.
    max_leaf_nodes : Grow best first, up to this many leaves.
    class_weight : "balanced", or a dict from class to weight.
    ccp_alpha : Prune to the subtree with the least impurity plus this price for each leaf.
    max_bins : A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    max_categories : A feature's rarer categories, past this many, are treated as one.
    max_nodes : A tree that passes this many nodes is an error.
    features : The columns to use. By default, all but the target and the weight.
    categorical : Numeric or temporal columns to treat as categories.
    memory_limit : Memory for the fit in each process, in bytes or as text such as "2GB".
    checkpoint : A folder or URL in which to save each level, and from which a killed fit resumes.
    n_jobs : Threads in this process. None uses every core.
    verbose : Print a line to standard error after each pass.
    """

    def __init__(
        self,
        criterion: str = "gini",
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        ccp_alpha: float = 0.0,
        max_bins: int | None = 255,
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


class DecisionTreeRegressor(_Cart, TreeRegressor):
    """A CART regression tree, the same bit for bit however the data is split.

    `criterion` is "squared_error", also called "variance", or "absolute_error", also called "mae", whose
    leaves predict medians. The other parameters are those of `DecisionTreeClassifier`, without
    `class_weight`.
    """

    def __init__(
        self,
        criterion: str = "squared_error",
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        ccp_alpha: float = 0.0,
        max_bins: int | None = 255,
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
