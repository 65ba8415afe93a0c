"""Gradient boosting."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from disttree._io.storage import StorageOptions
from disttree._native import Array
from disttree.estimators.base import Classifier, Regressor, Seed, TreeEstimator
from disttree.estimators.ensembles.base import EnsembleEstimator
from disttree.estimators.ensembles.fitting import BoostingFitMixin
from disttree.estimators.ensembles.staged import StagedClassifierMixin, StagedMixin
from disttree.estimators.public import public
from disttree.estimators.refusals import absent

_NO_OUT_OF_BAG = (
    "The rows that `subsample` leaves out of a round are not scored. Set `n_iter_no_change` or give `X_val`, "
    "and read `validation_score_`."
)


class TreesByRound(list[TreeEstimator]):
    """A list that can also be read as scikit-learn's array of (rounds, trees in a round)."""

    def __init__(self, trees: list[TreeEstimator], n_in_round: int) -> None:
        super().__init__(trees)
        self.shape = (len(trees) // n_in_round, n_in_round)

    def __getitem__(self, index: Any) -> Any:
        return (
            self.ravel().reshape(self.shape)[index]
            if isinstance(index, tuple)
            else super().__getitem__(index)
        )

    def ravel(self) -> Array:
        return np.fromiter(self, object)

    flatten = ravel


class BoostingEstimator(BoostingFitMixin, StagedMixin, EnsembleEstimator):
    """The one booster, under either set of names and defaults."""

    @property
    def estimators_(self) -> list[TreeEstimator]:
        """Each tree as a fitted regressor of its part of a score, `learning_rate` included.

        With k > 2 classes, tree i serves class i % k. The list also takes ``[round, class]``.
        """
        return TreesByRound(super().estimators_, self.n_trees_per_iteration_)

    @property
    def n_trees_per_iteration_(self) -> int:
        """The trees in a round: one or, with more than two classes, one for each."""
        return len(self._model.prior)


class BoostingClassifier(Classifier, BoostingEstimator, StagedClassifierMixin):
    """A boosted classifier."""

    def decision_function(self, X: Any, *, storage_options: StorageOptions = None) -> Any:
        """Compute the raw scores, from which the probabilities follow.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_classes) for more than two classes
            The log odds of the second of two classes, or else each class's score before the softmax. Dask or
            Spark input gives a lazy result instead.

        Examples
        --------
        >>> from disttree import GradientBoostingClassifier
        >>> model = GradientBoostingClassifier(1).fit([[20], [50]], ["no", "yes"])
        >>> model.decision_function([[25], [60]]).round(2).tolist()
        [-0.2, 0.2]
        """
        return self._answer(X, "scores", storage_options)


class _Boosting(BoostingEstimator):
    _algorithm = "boosting"

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that were kept."""
        return len(self._model.trees) // len(self._model.prior)

    @property
    def max_features_(self) -> int:
        """The number of features that each node drew."""
        return self._n_drawn()

    @property
    def init_(self) -> Any:
        """What the model predicts before its first tree, as a fitted dummy of scikit-learn's; or "zero"."""
        from sklearn.dummy import DummyClassifier, DummyRegressor

        model = self._model
        if model.parameters.get("init") == "zero":
            return "zero"
        if not model.is_classifier:
            return DummyRegressor().fit([[0]], model.predictions(model.prior[None]))
        classes = model.target.labels
        shares = model.probabilities(model.prior[None])[0, : len(classes)]
        return DummyClassifier().fit(np.zeros((len(classes), 1)), classes, shares)

    if not TYPE_CHECKING:  # or any name would pass for an attribute

        def __getattr__(self, name: str) -> Any:
            if name in ("oob_improvement_", "oob_scores_", "oob_score_"):
                raise absent(self, name, _NO_OUT_OF_BAG)
            return self.__getattribute__(name)  # which raises its own error

    @property
    def train_score_(self) -> Array:
        """The loss on the training rows after each round, including any that early stopping dropped."""
        return np.array(self._model.history.get("train_loss", []), np.float64)

    @property
    def validation_score_(self) -> Array:
        """The loss on the validation rows, for each round; empty if there were none."""
        return np.array(self._model.history.get("validation_loss", []), np.float64)


@public
class GradientBoostingClassifier(BoostingClassifier, _Boosting):
    """Gradient boosting of CART trees for classification.

    Each tree takes a Newton step, as in LightGBM and XGBoost. The model is the same however the data is
    split.

    Parameters
    ----------
    n_estimators : int, default=100
        The most rounds. A round adds one tree or, with more than two classes, one for each.
    loss : {"log_loss"}, default="log_loss"
        The loss to lower.
    learning_rate : float, default=0.1
        The factor that shrinks each tree's values.
    max_depth : int or None, default=3
        The greatest depth of a leaf; the root has depth 0. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    max_leaf_nodes : int or None, default=None
        Grow best first, up to this many leaves. None sets no limit.
    l2_regularization : float, default=0.0
        Added to each leaf's Hessian, which draws its value towards 0.
    min_child_weight : float, default=1e-3
        The least sum of Hessians in a leaf. If all weights are below 1, it is in units of the largest.
    max_delta_step : float, "auto" or None, default="auto"
        The largest step of a leaf before `learning_rate`, as in XGBoost. "auto" sets no cap, but damps the
        steps once a round overshoots, as a number does too. None or 0 turns both off.
    subsample : float, default=1.0
        The fraction of the rows that each round uses.
    gradient_subsample : float, default=1.0
        The fraction of those that each tree uses, at most. Rows with large gradients are the likeliest to be
        drawn, and the others count for more. It speeds up fits on many rows; try 0.2.
    gradient_bits : int or None, default=None
        Round each gradient up or down at random, to a number of 2 to 8 bits, which is quicker to sum.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        The features that each node draws: a count, a fraction, or that function of their number. None takes
        all. If none of them can split the node, it draws more.
    validation_fraction : float, default=0.1
        The fraction of the rows to hold out if `n_iter_no_change` is set and `fit` gets no `X_val`.
    n_iter_no_change : int or None, default=None
        Stop after this many rounds in which the validation loss does not fall by `tol`, and keep the rounds
        up to the best. None never stops early.
    tol : float, default=1e-4
        The least fall in the validation loss that counts.
    min_impurity_decrease : float, default=0.0
        Split a node only if its gain, for each unit of the root's Hessian, is at least this.
    monotonic_cst : dict, list of int or None, default=None
        1 for a feature with which the prediction may only rise, -1 for only fall, and 0 for either: by name,
        or for each feature in order. With two classes, the prediction is the second one's probability.
    interaction_cst : list of lists, {"pairwise", "no_interactions"} or None, default=None
        The groups of features, by name or position, that may share a branch of a tree. Those in no group form
        one more. None lets all interact.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" weighs each class in inverse
        proportion to its frequency.
    init : "zero" or None, default=None
        Start the scores at zero. None starts them at the best constant.
    warm_start : bool, default=False
        Keep the trees of the last fit, or of the file that was loaded, and add more up to `n_estimators`.
    criterion : {"squared_error", "friedman_mse"}, default="squared_error"
        Accepted as in scikit-learn. It has no effect: a split's gain is that of the Newton step.
    ccp_alpha : float, default=0.0
        Accepted as in scikit-learn, but only as 0. Use `min_impurity_decrease`.
    min_weight_fraction_leaf : float, default=0.0
        Accepted as in scikit-learn, but only as 0. Use `min_child_weight`.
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
        Print a line to standard error after each pass over the data. It gives the rounds that are done,
        the loss and the time left.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    n_classes_ : int
        Their number.
    estimators_ : list of DecisionTreeRegressor
        Each tree as a fitted regressor of its part of a score, `learning_rate` included, round by round.
        The list also takes ``[round, class]``.
    n_estimators_ : int
        The number of rounds that were kept.
    n_trees_per_iteration_ : int
        The trees in each round.
    max_features_ : int
        The number of features that each node drew.
    init_ : sklearn.dummy.DummyClassifier, sklearn.dummy.DummyRegressor or "zero"
        What the model predicts before its first tree.
    train_score_ : ndarray of shape (n_rounds,)
        The training loss after each round, including any that early stopping dropped.
    validation_score_ : ndarray of shape (n_rounds,)
        The validation loss after each round; empty without validation rows.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, in the input's order. With a separate `y` and no `features`, these are all the
        columns of `X`, and one that was left out has an importance of 0.
    n_features_in_ : int
        The number of features.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the gain of all splits.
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
    >>> from disttree import GradientBoostingClassifier
    >>> data = pd.DataFrame({"age": [20, 30, 50, 60], "buys": ["no", "no", "yes", "yes"]})
    >>> model = GradientBoostingClassifier(20).fit(data, "buys")
    >>> model.predict_proba(pd.DataFrame({"age": [55]})).round(2).tolist()
    [[0.07, 0.93]]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        max_depth: int | None = 3,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_leaf_nodes: int | None = None,
        l2_regularization: float = 0.0,
        min_child_weight: float = 1e-3,
        max_delta_step: float | str | None = "auto",
        subsample: float = 1.0,
        gradient_subsample: float = 1.0,
        gradient_bits: int | None = None,
        max_features: float | str | None = None,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Mapping[str, int] | Iterable[int] | None = None,
        interaction_cst: Iterable[Iterable[str | int]] | str | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        init: str | None = None,
        warm_start: bool = False,
        criterion: str = "squared_error",
        ccp_alpha: float = 0.0,
        min_weight_fraction_leaf: float = 0.0,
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


@public
class GradientBoostingRegressor(Regressor, _Boosting):
    """Gradient boosting of CART trees for regression.

    Each tree takes a Newton step, as in LightGBM and XGBoost. The model is the same however the data is
    split.

    Parameters
    ----------
    n_estimators : int, default=100
        The most rounds, each of which adds one tree.
    loss : str, default="squared_error"
        The loss to lower. "squared_error" predicts the mean, "absolute_error" the median, and "quantile" the
        quantile `alpha`. "huber" is squared near 0 and linear beyond. "poisson" (counts), "gamma" (amounts
        above 0) and "tweedie" (amounts with zeros) predict the mean as the exponential of the score.
    learning_rate : float, default=0.1
        The factor that shrinks each tree's values.
    max_depth : int or None, default=3
        The greatest depth of a leaf; the root has depth 0. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a fraction of all rows.
    max_leaf_nodes : int or None, default=None
        Grow best first, up to this many leaves. None sets no limit.
    l2_regularization : float, default=0.0
        Added to each leaf's Hessian, which draws its value towards 0.
    min_child_weight : float, default=1e-3
        The least sum of Hessians in a leaf. If all weights are below 1, it is in units of the largest.
    max_delta_step : float, "auto" or None, default="auto"
        The largest step of a leaf before `learning_rate`, as in XGBoost. "auto" sets no cap, but damps the
        steps once a round overshoots, as a number does too. None or 0 turns both off.
    subsample : float, default=1.0
        The fraction of the rows that each round uses.
    gradient_subsample : float, default=1.0
        The fraction of those that each tree uses, at most. Rows with large gradients are the likeliest to be
        drawn, and the others count for more. It speeds up fits on many rows; try 0.2.
    gradient_bits : int or None, default=None
        Round each gradient up or down at random, to a number of 2 to 8 bits, which is quicker to sum.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        The features that each node draws: a count, a fraction, or that function of their number. None takes
        all. If none of them can split the node, it draws more.
    validation_fraction : float, default=0.1
        The fraction of the rows to hold out if `n_iter_no_change` is set and `fit` gets no `X_val`.
    n_iter_no_change : int or None, default=None
        Stop after this many rounds in which the validation loss does not fall by `tol`, and keep the rounds
        up to the best. None never stops early.
    tol : float, default=1e-4
        The least fall in the validation loss that counts, as a fraction of the best loss so far.
    alpha : float, default=0.9
        The quantile that "quantile" predicts. For "huber", the quantile of the absolute residuals past which
        the loss is linear.
    tweedie_power : float, default=1.5
        For "tweedie", from 1, which is "poisson", to 2, which is "gamma".
    min_impurity_decrease : float, default=0.0
        Split a node only if its gain, for each unit of the root's Hessian, is at least this.
    monotonic_cst : dict, list of int or None, default=None
        1 for a feature with which the prediction may only rise, -1 for only fall, and 0 for either: by name,
        or for each feature in order.
    interaction_cst : list of lists, {"pairwise", "no_interactions"} or None, default=None
        The groups of features, by name or position, that may share a branch of a tree. Those in no group form
        one more. None lets all interact.
    init : "zero" or None, default=None
        Start the scores at zero. None starts them at the best constant.
    warm_start : bool, default=False
        Keep the trees of the last fit, or of the file that was loaded, and add more up to `n_estimators`.
    criterion : {"squared_error", "friedman_mse"}, default="squared_error"
        Accepted as in scikit-learn. It has no effect: a split's gain is that of the Newton step.
    ccp_alpha : float, default=0.0
        Accepted as in scikit-learn, but only as 0. Use `min_impurity_decrease`.
    min_weight_fraction_leaf : float, default=0.0
        Accepted as in scikit-learn, but only as 0. Use `min_child_weight`.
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
        Print a line to standard error after each pass over the data. It gives the rounds that are done,
        the loss and the time left.

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
        Each tree as a fitted regressor of its part of a score, `learning_rate` included, round by round.
        The list also takes ``[round, class]``.
    n_estimators_ : int
        The number of rounds that were kept.
    n_trees_per_iteration_ : int
        The trees in each round.
    max_features_ : int
        The number of features that each node drew.
    init_ : sklearn.dummy.DummyClassifier, sklearn.dummy.DummyRegressor or "zero"
        What the model predicts before its first tree.
    train_score_ : ndarray of shape (n_rounds,)
        The training loss after each round, including any that early stopping dropped.
    validation_score_ : ndarray of shape (n_rounds,)
        The validation loss after each round; empty without validation rows.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The features' names, in the input's order. With a separate `y` and no `features`, these are all the
        columns of `X`, and one that was left out has an importance of 0.
    n_features_in_ : int
        The number of features.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each feature's share of the gain of all splits.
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
    >>> from disttree import GradientBoostingRegressor
    >>> data = pd.DataFrame({"rooms": [1, 2, 4, 5], "rent": [500.0, 700.0, 1400.0, 1600.0]})
    >>> model = GradientBoostingRegressor(20, learning_rate=0.5).fit(data, "rent")
    >>> model.predict(pd.DataFrame({"rooms": [2, 5]})).round().tolist()
    [700.0, 1600.0]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: str = "squared_error",
        learning_rate: float = 0.1,
        max_depth: int | None = 3,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_leaf_nodes: int | None = None,
        l2_regularization: float = 0.0,
        min_child_weight: float = 1e-3,
        max_delta_step: float | str | None = "auto",
        subsample: float = 1.0,
        gradient_subsample: float = 1.0,
        gradient_bits: int | None = None,
        max_features: float | str | None = None,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        alpha: float = 0.9,
        tweedie_power: float = 1.5,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Mapping[str, int] | Iterable[int] | None = None,
        interaction_cst: Iterable[Iterable[str | int]] | str | None = None,
        init: str | None = None,
        warm_start: bool = False,
        criterion: str = "squared_error",
        ccp_alpha: float = 0.0,
        min_weight_fraction_leaf: float = 0.0,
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
