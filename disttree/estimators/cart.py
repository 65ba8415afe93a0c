"""CART: trees of two-way splits."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import clone
from sklearn.utils import Bunch

from disttree.algorithms.cost_complexity import WeakestLinks
from disttree.estimators.base import Seed, TreeClassifier, TreeRegressor
from disttree.estimators.public import public


class _CartEstimator:
    _algorithm = "cart"

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Find the values of `ccp_alpha` at which the unpruned tree loses a branch.

        It fits a copy, and leaves this estimator as it is.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The training rows: a path, glob or URL of Parquet or CSV files; a pandas, Arrow, Polars, Dask or
            Spark dataframe; or a NumPy or Dask array.
        y : str or array-like
            The target: a column's name, or values aligned with the rows.
        sample_weight : str, array-like or None, default=None
            The rows' weights, given like `y`. None weighs them equally.

        Returns
        -------
        sklearn.utils.Bunch
            The arrays `ccp_alphas`, ascending, and `impurities`: the leaves' total impurity at each.

        Examples
        --------
        >>> from disttree import DecisionTreeRegressor
        >>> path = DecisionTreeRegressor().cost_complexity_pruning_path([[1], [2]], [0.0, 4.0])
        >>> path.ccp_alphas.tolist(), path.impurities.tolist()
        ([0.0, 4.0], [0.0, 4.0])
        """
        links = WeakestLinks.of(clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).model_.tree)
        return Bunch(ccp_alphas=links.alphas, impurities=links.impurities)


@public
class DecisionTreeClassifier(_CartEstimator, TreeClassifier):
    """A CART classification tree, the same bit for bit however the data is split.

    Parameters that scikit-learn's tree has keep their names, meanings and defaults. Categories and missing
    values need no encoding.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss", "error"}, default="gini"
        The impurity that a split lowers. "entropy", also called "log_loss", is in bits, and "error" is the
        misclassification rate.
    max_depth : int or None, default=None
        The greatest depth of a leaf; the root has depth 0. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_impurity_decrease : float, default=0.0
        Split a node only if the gain, times the node's share of the weight, is at least this.
    max_leaf_nodes : int or None, default=None
        Grow best first, up to this many leaves. None sets no limit.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" weighs each class in inverse
        proportion to its frequency.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning. 0 prunes nothing.
    max_bins : int or None, default=255
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    max_nodes : int, default=10_000_000
        A tree that grows past this many nodes is an error.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        Accepted as in scikit-learn. A single tree draws nothing, so it has no effect.
    features : list of str or int, or None, default=None
        The columns to use, by name or position. None uses all but the target and the weight.
    categorical : list of str or int, or None, default=None
        Numeric or temporal columns to treat as categories, as strings and booleans always are.
    memory_limit : int, str or None, default=None
        The memory for the fit in each process: bytes, or text such as "2GB". Data that does not fit spills to
        disk. It does not change the model.
    checkpoint : str, path-like or None, default=None
        A folder or URL in which to save progress, and from which a killed fit resumes.
    n_jobs : int or None, default=None
        The threads in this process. None and -1 use every core, and -2 all but one.
    verbose : bool or int, default=False
        Print a line to standard error after each pass over the data.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, in the input's order.
    n_features_in_ : int
        The number of features.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the impurity that the splits remove.
    fingerprint_ : str
        A SHA-256 of the model's content.
    metadata_ : dict
        When, by which version and from what it was trained, and any keys that you add.
    report_ : dict
        The fit's rows, passes and warnings. A model file does not keep it.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import DecisionTreeClassifier
    >>> data = pd.DataFrame({"age": [20, 30, 50, 60], "buys": ["no", "no", "yes", "yes"]})
    >>> tree = DecisionTreeClassifier(max_depth=3).fit(data, "buys")
    >>> tree.predict(pd.DataFrame({"age": [25, 55]})).tolist()
    ['no', 'yes']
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
        random_state: Seed = None,
        features: Iterable[str | int] | None = None,
        categorical: Iterable[str | int] | None = None,
        memory_limit: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())


@public
class DecisionTreeRegressor(_CartEstimator, TreeRegressor):
    """A CART regression tree, the same bit for bit however the data is split.

    Parameters that scikit-learn's tree has keep their names, meanings and defaults. Categories and missing
    values need no encoding.

    Parameters
    ----------
    criterion : {"squared_error", "variance", "absolute_error", "mae"}, default="squared_error"
        The impurity that a split lowers. With "squared_error", also called "variance", leaves predict means;
        with "absolute_error", also called "mae", medians.
    max_depth : int or None, default=None
        The greatest depth of a leaf; the root has depth 0. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_impurity_decrease : float, default=0.0
        Split a node only if the gain, times the node's share of the weight, is at least this.
    max_leaf_nodes : int or None, default=None
        Grow best first, up to this many leaves. None sets no limit.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning. 0 prunes nothing.
    max_bins : int or None, default=255
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    max_nodes : int, default=10_000_000
        A tree that grows past this many nodes is an error.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        Accepted as in scikit-learn. A single tree draws nothing, so it has no effect.
    features : list of str or int, or None, default=None
        The columns to use, by name or position. None uses all but the target and the weight.
    categorical : list of str or int, or None, default=None
        Numeric or temporal columns to treat as categories, as strings and booleans always are.
    memory_limit : int, str or None, default=None
        The memory for the fit in each process: bytes, or text such as "2GB". Data that does not fit spills to
        disk. It does not change the model.
    checkpoint : str, path-like or None, default=None
        A folder or URL in which to save progress, and from which a killed fit resumes.
    n_jobs : int or None, default=None
        The threads in this process. None and -1 use every core, and -2 all but one.
    verbose : bool or int, default=False
        Print a line to standard error after each pass over the data.

    Attributes
    ----------
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, in the input's order.
    n_features_in_ : int
        The number of features.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the impurity that the splits remove.
    fingerprint_ : str
        A SHA-256 of the model's content.
    metadata_ : dict
        When, by which version and from what it was trained, and any keys that you add.
    report_ : dict
        The fit's rows, passes and warnings. A model file does not keep it.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import DecisionTreeRegressor
    >>> data = pd.DataFrame({"rooms": [1, 2, 4, 5], "rent": [500.0, 700.0, 1400.0, 1600.0]})
    >>> tree = DecisionTreeRegressor(max_depth=1).fit(data, "rent")
    >>> tree.predict(pd.DataFrame({"rooms": [2, 6]})).tolist()
    [600.0, 1500.0]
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
        random_state: Seed = None,
        features: Iterable[str | int] | None = None,
        categorical: Iterable[str | int] | None = None,
        memory_limit: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())
