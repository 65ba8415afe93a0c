"""CART: trees of two-way splits."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import pandas as pd
from sklearn.base import clone
from sklearn.utils import Bunch

from disttree._io.storage import StorageOptions
from disttree.algorithms.cost_complexity import WeakestLinks
from disttree.errors import InputError
from disttree.estimators.base import Seed, TreeClassifier, TreeEstimator, TreeRegressor
from disttree.estimators.holding_out import training_and_validation
from disttree.estimators.public import public
from disttree.estimators.refusals import absent
from disttree.export.sklearn_tree import admit_to_exports, sklearn_tree_of


class _CartEstimator(TreeEstimator):
    _algorithm = "cart"

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        validate_where: str | None = None,
        scoring: str | None = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """Grow the tree, and prune it.

        A Spark dataframe trains on its executors. Anything else trains on the active `distributed.Client` if
        there is one, and otherwise on threads. `disttree.use_engine` chooses another engine.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The training rows: a path, glob or URL of Parquet or CSV files; a Delta or Iceberg table; a
            pandas, Arrow, Polars, DuckDB, Dask or Spark dataframe; an Arrow dataset or stream; or a NumPy,
            Dask or sparse array. Or a `Dataset`, which has them encoded.
        y : str, array-like or None, default=None
            The target: a column's name, or values aligned with the rows. None only for a `Dataset`.
        sample_weight : str, array-like or None, default=None
            The rows' weights, given like `y`. None weighs them equally.
        check_input : bool, default=True
            Accepted as in scikit-learn. The input is always checked.
        X_val : path, list of paths, Files, dataframe, array or None, default=None
            Other rows. Of the tree's cost-complexity subtrees, the one that does best on them is kept.
        y_val : str, array-like or None, default=None
            Their target. None is the column that `y` names.
        sample_weight_val : str, array-like or None, default=None
            Their weights. None weighs them equally.
        validate_where : str or None, default=None
            In place of `X_val`, a filter such as "month = 12". The rows of `X` that match it are held out,
            with their target and weights, and all the others are trained on.
        scoring : str or None, default=None
            The metric to judge by on `X_val`. None is accuracy, or the error that the criterion lowers. With
            a rare class, choose "auc" or "brier".
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        Self
            This estimator, fitted.

        Examples
        --------
        >>> from disttree import DecisionTreeRegressor
        >>> X = [[1], [2], [3]]
        >>> DecisionTreeRegressor().fit(X, [0, 9, 11], X_val=X, y_val=[0, 10, 10]).get_n_leaves()
        2
        """
        given, other = (X, y, sample_weight), (X_val, y_val, sample_weight_val)
        training, validation = training_and_validation(
            given, other, validate_where, self.n_jobs, storage_options
        )
        if scoring is not None and validation is None:
            raise InputError("`scoring` judges the tree on `X_val`, which is None. Give it too.")
        return self._fit(training, validation, storage_options, scoring=scoring)

    @property
    def tree_(self) -> Any:
        """The tree as scikit-learn's arrays, read-only. Absent if it tests categories or times."""
        try:
            return sklearn_tree_of(self._model)
        except InputError as error:
            raise absent(self, "tree_", str(error)) from None

    @property
    def max_features_(self) -> int:
        """The number of features that each node drew."""
        return self._n_drawn()

    @property
    def ccp_alpha_(self) -> float:
        """The price of a leaf at which the tree was pruned: as given, or as folds or `X_val` chose it."""
        model = self._model
        table = model.pruning
        return float(
            model.parameters.get("ccp_alpha", 0.0) if table is None else table.ccp_alpha[table.chosen]
        )

    @property
    def pruning_table_(self) -> pd.DataFrame:
        """Each subtree that `ccp_alpha="cv"` chose among: its size, and its training and held-out errors."""
        if (table := self._model.pruning) is None:
            raise AttributeError("There is no `pruning_table_`. Fit with `ccp_alpha='cv'` or 'cv-1se'.")
        return pd.DataFrame(table.columns()).assign(chosen=lambda rows: rows.index == table.chosen)

    def cost_complexity_pruning_path(self, X: Any, y: Any = None, sample_weight: Any = None) -> Bunch:
        """Find the values of `ccp_alpha` at which the unpruned tree loses a branch.

        It fits a copy, and leaves this estimator as it is.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The training rows: a path, glob or URL of Parquet or CSV files; a pandas, Arrow, Polars, Dask or
            Spark dataframe; or a NumPy or Dask array. Or a `Dataset`, which has them encoded.
        y : str, array-like or None, default=None
            The target: a column's name, or values aligned with the rows. None only for a `Dataset`.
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
class DecisionTreeClassifier(TreeClassifier, _CartEstimator):
    """A CART classification tree, the same bit for bit however the data is split.

    Parameters that scikit-learn's tree has keep their names, meanings and defaults. Categories and missing
    values need no encoding.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss", "error"}, default="gini"
        The impurity that a split lowers. "entropy", also called "log_loss", is in bits, and "error" is the
        misclassification rate.
    splitter : "best", default="best"
        Accepted as in scikit-learn, whose "random" is refused.
    max_depth : int or None, default=None
        The greatest depth of a leaf; the root has depth 0. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_impurity_decrease : float, default=0.0
        Split a node only if the gain, times the node's share of the weight, is at least this. At 0, an
        impure node splits even for no gain.
    max_leaf_nodes : int or None, default=None
        Grow best first, up to this many leaves. None sets no limit.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" weighs each class in inverse
        proportion to its frequency.
    ccp_alpha : float, "cv" or "cv-1se", default=0.0
        The price of a leaf in cost-complexity pruning. 0 prunes nothing. "cv" keeps the subtree with the
        least cross-validated error, and "cv-1se" the smallest within one standard error of that.
    ccp_folds : int or str, default=10
        The folds for those two: their number, or a column that holds each row's fold and is no feature.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        The features that each node draws: a count, a fraction, or that function of their number. None takes
        all. If none of them can split the node, it draws more.
    min_weight_fraction_leaf : float, default=0.0
        The least share of all the weight in a leaf.
    monotonic_cst : dict, list of int or None, default=None
        1 for a feature with which the prediction may only rise, -1 for only fall, and 0 for either: by name,
        or for each feature in order. With two classes, the prediction is the second one's probability.
    category_penalty : float or "auto", default="auto"
        Where a node holds many or thinly spread categories of a feature that has over 32, its gain falls by
        this many times what chance would give it. "auto" is 1 with bins, and 0 without. A loaded model
        that was saved before this parameter existed has 0.
    max_bins : int or None, default=255
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    max_nodes : int, default=10_000_000
        A tree that grows past this many nodes is an error.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        The seed for `max_features`, or a generator to draw it from. None means 0.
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
    n_classes_ : int
        Their number.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, in the input's order. With a separate `y` and no `features`, these are all the
        columns of `X`, and one that was left out has an importance of 0.
    n_features_in_ : int
        The number of features.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the impurity that the splits remove.
    n_outputs_ : int
        The number of targets: 1.
    max_features_ : int
        The number of features that each node drew.
    tree_ : sklearn.tree._tree.Tree
        The tree as scikit-learn's arrays, read-only. Absent if it tests categories or times.
    ccp_alpha_ : float
        The price of a leaf at which the tree was pruned.
    pruning_table_ : pandas.DataFrame
        After pruning by folds, each subtree's `ccp_alpha`, `leaves`, `error`, `cv_error` and `cv_std`.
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
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        ccp_alpha: float | str = 0.0,
        ccp_folds: int | str = 10,
        max_features: float | str | None = None,
        min_weight_fraction_leaf: float = 0.0,
        monotonic_cst: Mapping[str, int] | Iterable[int] | None = None,
        category_penalty: float | str = "auto",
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
class DecisionTreeRegressor(TreeRegressor, _CartEstimator):
    """A CART regression tree, the same bit for bit however the data is split.

    Parameters that scikit-learn's tree has keep their names, meanings and defaults. Categories and missing
    values need no encoding.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The impurity that a split lowers. With "squared_error", also called "variance" and "friedman_mse",
        leaves predict means; with "absolute_error", also called "mae", medians. "poisson" is the deviance of
        counts, which must not be negative.
    splitter : "best", default="best"
        Accepted as in scikit-learn, whose "random" is refused.
    max_depth : int or None, default=None
        The greatest depth of a leaf; the root has depth 0. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    min_impurity_decrease : float, default=0.0
        Split a node only if the gain, times the node's share of the weight, is at least this. At 0, an
        impure node splits even for no gain.
    max_leaf_nodes : int or None, default=None
        Grow best first, up to this many leaves. None sets no limit.
    ccp_alpha : float, "cv" or "cv-1se", default=0.0
        The price of a leaf in cost-complexity pruning. 0 prunes nothing. "cv" keeps the subtree with the
        least cross-validated error, and "cv-1se" the smallest within one standard error of that.
    ccp_folds : int or str, default=10
        The folds for those two: their number, or a column that holds each row's fold and is no feature.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        The features that each node draws: a count, a fraction, or that function of their number. None takes
        all. If none of them can split the node, it draws more.
    min_weight_fraction_leaf : float, default=0.0
        The least share of all the weight in a leaf.
    monotonic_cst : dict, list of int or None, default=None
        1 for a feature with which the prediction may only rise, -1 for only fall, and 0 for either: by name,
        or for each feature in order.
    category_penalty : float or "auto", default="auto"
        Where a node holds many or thinly spread categories of a feature that has over 32, its gain falls by
        this many times what chance would give it. "auto" is 1 with bins, and 0 without. A loaded model
        that was saved before this parameter existed has 0.
    max_bins : int or None, default=255
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    max_nodes : int, default=10_000_000
        A tree that grows past this many nodes is an error.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        The seed for `max_features`, or a generator to draw it from. None means 0.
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
        The features' names, in the input's order. With a separate `y` and no `features`, these are all the
        columns of `X`, and one that was left out has an importance of 0.
    n_features_in_ : int
        The number of features.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the impurity that the splits remove.
    n_outputs_ : int
        The number of targets: 1.
    max_features_ : int
        The number of features that each node drew.
    tree_ : sklearn.tree._tree.Tree
        The tree as scikit-learn's arrays, read-only. Absent if it tests categories or times.
    ccp_alpha_ : float
        The price of a leaf at which the tree was pruned.
    pruning_table_ : pandas.DataFrame
        After pruning by folds, each subtree's `ccp_alpha`, `leaves`, `error`, `cv_error` and `cv_std`.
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
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        ccp_alpha: float | str = 0.0,
        ccp_folds: int | str = 10,
        max_features: float | str | None = None,
        min_weight_fraction_leaf: float = 0.0,
        monotonic_cst: Mapping[str, int] | Iterable[int] | None = None,
        category_penalty: float | str = "auto",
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


admit_to_exports(DecisionTreeClassifier, DecisionTreeRegressor)
