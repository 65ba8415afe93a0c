"""Random forests."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from disttree._io.storage import StorageOptions
from disttree._native import Array
from disttree.errors import InputError
from disttree.estimators.base import Classifier, Regressor, Seed, TreeEstimator
from disttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from disttree.estimators.ensembles.bagged_rows import OutOfBagRows, drawn_rows, is_in_memory, rows_out_of_bag
from disttree.estimators.ensembles.base import EnsembleEstimator
from disttree.estimators.public import public
from disttree.estimators.reading import paths_of
from disttree.estimators.refusals import absent
from disttree.inspection.out_of_bag import keeping_bags
from disttree.training.dataset import Dataset
from disttree.training.fit import Labelled

_ONLY_IN_MEMORY = (
    "a table or an array in this process's memory: other rows stay where they are, and are only summed"
)


class _Forest(EnsembleEstimator):
    _algorithm = "forest"
    oob_score: bool | Callable[[Array, Array], float]
    _out_of_bag: OutOfBagRows | None = None
    _own_oob_score: float | None = None  # by a callable `oob_score`

    def __getstate__(self) -> dict[str, Any]:
        rows = self._out_of_bag
        return super().__getstate__() | ({} if rows is None else {"_out_of_bag": rows.to_bytes()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_out_of_bag" in state:
            self._out_of_bag = OutOfBagRows.from_bytes(state["_out_of_bag"])

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | ({"oob_score": True} if callable(self.oob_score) else {})

    def _fit(
        self, training: Labelled, validation: Labelled | None, storage_options: StorageOptions, **options: Any
    ) -> Self:
        has_order = not isinstance(training[0], Dataset) and is_in_memory(training[0])
        if callable(self.oob_score) and not has_order:
            raise InputError(
                f"A callable `oob_score` needs every row's prediction, and so {_ONLY_IN_MEMORY}. Use True, "
                "or `disttree.cross_validate` with its `scoring`."
            )
        with keeping_bags() as bags:
            super()._fit(training, validation, storage_options, **options)
        self.__dict__.pop("_out_of_bag", None)
        self.__dict__.pop("_own_oob_score", None)
        if bags and has_order:
            self._out_of_bag = rows = rows_out_of_bag(self._model, bags[-1], *training, self._parameters())
            if callable(self.oob_score):
                self._own_oob_score = self._scored_by(self.oob_score, rows)
        return self

    def _scored_by(self, metric: Callable[[Array, Array], float], rows: OutOfBagRows) -> float:
        """As in scikit-learn, classes are given as their places in `classes_`."""
        means = rows.means[rows.positions]
        if not (is_scored := ~np.isnan(means[:, 0])).any():
            return np.nan
        predicted = means.argmax(axis=1) if is_classifier(self) else means[:, 0]
        return float(metric(rows.target[is_scored], predicted[is_scored]))

    def _rows_for(self, name: str) -> OutOfBagRows:
        if "oob_score" not in self._model.history:
            raise absent(self, name, "Fit it with `oob_score=True`.")
        if self._out_of_bag is None:
            raise absent(
                self,
                name,
                f"A model file does not keep it, and it needs `fit` on {_ONLY_IN_MEMORY}. Use `oob_score_`, "
                "or `predict` on held-out rows.",
            )
        return self._out_of_bag

    @property
    def oob_score_(self) -> float:
        """Accuracy or R² of the training rows, each predicted by the trees that did not draw it."""
        if "oob_score" not in self._model.history:
            raise absent(self, "oob_score_", "Fit it with `oob_score=True`.")
        if self._own_oob_score is not None:
            return self._own_oob_score
        if callable(self.oob_score):
            raise absent(
                self, "oob_score_", "Only this estimator's own `fit` calls `oob_score`. Fit it again."
            )
        return np.nan if (score := self._model.history["oob_score"]) is None else float(score)

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that each tree drew, by position, with repeats. Needs `oob_score` and data in memory."""
        rows = self._rows_for("estimators_samples_")
        if len(rows.keys) < len(self._model.trees):
            raise absent(self, "estimators_samples_", "Its earlier trees drew other data. Fit it afresh.")
        return drawn_rows(rows)

    @property
    def estimator_(self) -> TreeEstimator:
        """An unfitted tree with the parameters of the forest's."""
        tree = DecisionTreeClassifier() if self._model.is_classifier else DecisionTreeRegressor()
        own = self._settings()
        shared = {name: own[name] for name in tree._declared_names() if name in own}
        if shared.get("class_weight") == "balanced_subsample":
            shared["class_weight"] = "balanced"
        return tree.set_params(**shared | {"checkpoint": None})

    def decision_path(self, X: Any) -> tuple[Any, Array]:
        """Mark the nodes that each row passes, in every tree.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes but a Dask or Spark collection.

        Returns
        -------
        indicator : scipy.sparse.csr_matrix of shape (n_rows, n_nodes)
            It has a 1 at each node that a row passes.
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            The column at which each tree's nodes start.

        Examples
        --------
        >>> from disttree import RandomForestRegressor
        >>> forest = RandomForestRegressor(2, bootstrap=False).fit([[1], [2]], [10.0, 30.0])
        >>> indicator, starts = forest.decision_path([[2]])
        >>> indicator.toarray().tolist(), starts.tolist()
        ([[1, 0, 1, 1, 0, 1]], [0, 3, 6])
        """
        from scipy.sparse import hstack

        paths = paths_of(self._model, X, self.n_jobs, type(self).__name__)
        return hstack(paths, "csr"), np.cumsum([0, *(each.shape[1] for each in paths)])


@public
class RandomForestClassifier(Classifier, _Forest):
    """A random forest of CART trees that averages their class shares.

    The model is the same however the data is split. On large data, limit the trees with `max_depth` or
    `min_samples_leaf`.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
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
        Split a node only if the gain, times the node's share of the weight, is at least this. At 0, an
        impure node splits even for no gain.
    max_leaf_nodes : int or None, default=None
        Grow best first, up to this many leaves. None sets no limit.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        The features that each node draws: a count, a fraction, or that function of their number. None takes
        all. If none of them can split the node, it draws more.
    bootstrap : bool, default=True
        Whether each tree draws its own sample of the rows, each row a Poisson number of times.
    max_samples : int, float or None, default=None
        The expected size of that sample: a count, or a fraction of the rows. None is as many as the data has.
        Needs `bootstrap`.
    oob_score : bool or callable, default=False
        Whether to compute `oob_score_`. Needs `bootstrap`. For data in memory, it may be the metric to
        compute: a function of the true and the predicted values.
    class_weight : dict, {"balanced", "balanced_subsample"} or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" weighs each class in inverse
        proportion to its frequency, and "balanced_subsample" to its frequency in each tree's own sample.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning. 0 prunes nothing.
    min_weight_fraction_leaf : float, default=0.0
        The least share of all the weight in a leaf.
    monotonic_cst : dict, list of int or None, default=None
        1 for a feature with which the prediction may only rise, -1 for only fall, and 0 for either: by name,
        or for each feature in order. With two classes, the prediction is the second one's probability.
    category_penalty : float or "auto", default="auto"
        Where a node holds many or thinly spread categories of a feature that has over 32, its gain falls by
        this many times what chance would give it. "auto" is 1 with bins, and 0 without. A loaded model
        that was saved before this parameter existed has 0.
    warm_start : bool, default=False
        Keep the trees of the last fit, or of the file that was loaded, and add more up to `n_estimators`.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        The seed for drawing rows and features, or a generator to draw it from. None means 0.
    max_bins : int or None, default=255
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    max_nodes : int, default=10_000_000
        A tree that grows past this many nodes is an error.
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
        Print a line to standard error after each pass over the data. It gives the trees that are done and
        the time left.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    n_classes_ : int
        Their number.
    estimators_ : list of DecisionTreeClassifier
        Each tree as a fitted estimator.
    oob_score_ : float
        The out-of-bag accuracy, or what a callable `oob_score` gives. Present only with `oob_score`.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        Each training row's out-of-bag probabilities, in the input's order. Present only with `oob_score`,
        for data in memory, where it costs one more pass.
    estimators_samples_ : list of ndarray
        Under the same conditions, the positions of the rows that each tree drew.
    estimator_ : DecisionTreeClassifier
        An unfitted tree with the parameters of the forest's.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, in the input's order. With a separate `y` and no `features`, these are all the
        columns of `X`, and one that was left out has an importance of 0.
    n_features_in_ : int
        The number of features.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the impurity that a tree removes, averaged over the trees.
    n_outputs_ : int
        The number of targets: 1.
    fingerprint_ : str
        A SHA-256 of the model's content.
    metadata_ : dict
        When, by which version and from what it was trained, and any keys that you add.
    report_ : dict
        The fit's rows, passes and warnings. A model file does not keep it.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import RandomForestClassifier
    >>> data = pd.DataFrame({"age": range(20, 60), "buys": ["no"] * 20 + ["yes"] * 20})
    >>> forest = RandomForestClassifier(10).fit(data, "buys")
    >>> forest.predict(pd.DataFrame({"age": [25, 55]})).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: float | str | None = "sqrt",
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Array, Array], float] = False,
        class_weight: Mapping[Any, float] | str | None = None,
        ccp_alpha: float = 0.0,
        min_weight_fraction_leaf: float = 0.0,
        monotonic_cst: Mapping[str, int] | Iterable[int] | None = None,
        category_penalty: float | str = "auto",
        warm_start: bool = False,
        random_state: Seed = None,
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

    @property
    def oob_decision_function_(self) -> Array:
        """Each training row's probabilities by the trees that did not draw it; NaN if they all did."""
        return self._rows_for("oob_decision_function_").means


@public
class RandomForestRegressor(Regressor, _Forest):
    """A random forest of CART trees that averages their predictions.

    The model is the same however the data is split. On large data, limit the trees with `max_depth` or
    `min_samples_leaf`.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The impurity that a split lowers. With "squared_error", also called "variance" and "friedman_mse",
        leaves predict means; with "absolute_error", also called "mae", medians. "poisson" is the deviance of
        counts, which must not be negative.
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
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        The features that each node draws: a count, a fraction, or that function of their number. None takes
        all. If none of them can split the node, it draws more.
    bootstrap : bool, default=True
        Whether each tree draws its own sample of the rows, each row a Poisson number of times.
    max_samples : int, float or None, default=None
        The expected size of that sample: a count, or a fraction of the rows. None is as many as the data has.
        Needs `bootstrap`.
    oob_score : bool or callable, default=False
        Whether to compute `oob_score_`. Needs `bootstrap`. For data in memory, it may be the metric to
        compute: a function of the true and the predicted values.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning. 0 prunes nothing.
    min_weight_fraction_leaf : float, default=0.0
        The least share of all the weight in a leaf.
    monotonic_cst : dict, list of int or None, default=None
        1 for a feature with which the prediction may only rise, -1 for only fall, and 0 for either: by name,
        or for each feature in order.
    category_penalty : float or "auto", default="auto"
        Where a node holds many or thinly spread categories of a feature that has over 32, its gain falls by
        this many times what chance would give it. "auto" is 1 with bins, and 0 without. A loaded model
        that was saved before this parameter existed has 0.
    warm_start : bool, default=False
        Keep the trees of the last fit, or of the file that was loaded, and add more up to `n_estimators`.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        The seed for drawing rows and features, or a generator to draw it from. None means 0.
    max_bins : int or None, default=255
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    max_nodes : int, default=10_000_000
        A tree that grows past this many nodes is an error.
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
        Print a line to standard error after each pass over the data. It gives the trees that are done and
        the time left.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        Each tree as a fitted estimator.
    oob_score_ : float
        The out-of-bag R², or what a callable `oob_score` gives. Present only with `oob_score`.
    oob_prediction_ : ndarray of shape (n_rows,)
        Each training row's out-of-bag prediction, in the input's order. Present only with `oob_score`,
        for data in memory, where it costs one more pass.
    estimators_samples_ : list of ndarray
        Under the same conditions, the positions of the rows that each tree drew.
    estimator_ : DecisionTreeRegressor
        An unfitted tree with the parameters of the forest's.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, in the input's order. With a separate `y` and no `features`, these are all the
        columns of `X`, and one that was left out has an importance of 0.
    n_features_in_ : int
        The number of features.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the impurity that a tree removes, averaged over the trees.
    n_outputs_ : int
        The number of targets: 1.
    fingerprint_ : str
        A SHA-256 of the model's content.
    metadata_ : dict
        When, by which version and from what it was trained, and any keys that you add.
    report_ : dict
        The fit's rows, passes and warnings. A model file does not keep it.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import RandomForestRegressor
    >>> data = pd.DataFrame({"area": range(20, 60), "rent": range(400, 1200, 20)})
    >>> forest = RandomForestRegressor(20, oob_score=True).fit(data, "rent")
    >>> round(forest.oob_score_, 2)
    1.0
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        max_features: float | str | None = 1.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Array, Array], float] = False,
        ccp_alpha: float = 0.0,
        min_weight_fraction_leaf: float = 0.0,
        monotonic_cst: Mapping[str, int] | Iterable[int] | None = None,
        category_penalty: float | str = "auto",
        warm_start: bool = False,
        random_state: Seed = None,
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

    @property
    def oob_prediction_(self) -> Array:
        """Each training row's prediction by the trees that did not draw it; NaN if they all did."""
        return self._rows_for("oob_prediction_").means[:, 0]
