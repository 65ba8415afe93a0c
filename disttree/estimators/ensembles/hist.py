"""Gradient boosting under the names and defaults of scikit-learn's `HistGradientBoosting*`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from disttree._io.storage import StorageOptions
from disttree._native import Array
from disttree.algorithms.parameters import DECLARED, HIST, refusal
from disttree.errors import InputError
from disttree.estimators.base import Regressor, Seed
from disttree.estimators.ensembles.boosting import BoostingClassifier, BoostingEstimator
from disttree.estimators.public import public
from disttree.training.fit import Labelled

_FROM_TYPES = "from_dtype"


class _HistBoosting(BoostingEstimator):
    _algorithm = HIST
    _renamed: ClassVar[Mapping[str, str]] = {
        "n_estimators": "max_iter",
        "categorical": "categorical_features",
    }
    categorical_features: Any

    def _settings(self) -> dict[str, Any]:
        settings, given = super()._settings(), self.categorical_features
        if isinstance(given, str):
            if given != _FROM_TYPES:
                raise refusal("categorical", given, "'from_dtype', None, a list of columns, or a mask")
            settings["categorical"] = None
        elif _is_mask(given):
            settings["categorical"] = np.flatnonzero(given).tolist()
        return settings

    @classmethod
    def _arguments_for(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        return super()._arguments_for({**settings, "categorical": settings.get("categorical") or _FROM_TYPES})

    def _fit(
        self, training: Labelled, validation: Labelled | None, storage_options: StorageOptions, **options: Any
    ) -> Self:
        columns: tuple[int, ...] = getattr(training[0], "shape", ())[1:]
        mask = self.categorical_features
        if _is_mask(mask) and not columns:
            raise InputError(
                "`categorical_features` is a mask, which only an array or a dataframe can take. Give names."
            )
        if _is_mask(mask) and len(mask) != columns[0]:
            raise InputError(
                f"`categorical_features` is a mask of length {len(mask)}, but X has {columns[0]} columns. "
                "Give an entry for each, or the columns' names."
            )
        return super()._fit(training, validation, storage_options, **options)

    @property
    def n_iter_(self) -> int:
        """The number of rounds that were kept."""
        return len(self._model.trees) // self.n_trees_per_iteration_

    @property
    def do_early_stopping_(self) -> bool:
        """Whether the fit could stop early."""
        history = self._model.history
        return bool(history.get("stops_early", "validation_loss" in history))

    @property
    def is_categorical_(self) -> Array | None:
        """For each of `feature_names_in_`, whether it is categorical. None if none is."""
        names = {feature.name for feature in self._model.features if feature.is_categorical}
        return np.array([name in names for name in self.feature_names_in_]) if names else None

    @property
    def train_score_(self) -> Array:
        """The negated training loss at the start and after each kept round; empty without validation rows."""
        return self._scores("train_loss")

    @property
    def validation_score_(self) -> Array:
        """The same on the validation rows."""
        return self._scores("validation_loss")

    def _scores(self, curve: str) -> Array:
        history = self._model.history
        if "validation_loss" not in history:
            return np.empty(0)
        losses = np.array([history.get(f"initial_{curve}"), *history[curve][: self.n_iter_]], np.float64)
        # scikit-learn's squared error is half of ours.
        return -losses / (2 if self._model.parameters.get("loss") == "squared_error" else 1)


def _is_mask(given: Any) -> bool:
    is_listed = isinstance(given, Iterable) and hasattr(given, "__len__") and not isinstance(given, str)
    return is_listed and len(given) > 0 and all(isinstance(each, bool | np.bool_) for each in given)


@public
class HistGradientBoostingClassifier(BoostingClassifier, _HistBoosting):
    """Gradient boosting for classification, with the defaults that suit most data.

    It is the booster of `GradientBoostingClassifier` with trees of 31 leaves, as in LightGBM, and with early
    stopping on large data. The model is the same however the data is split.

    Parameters
    ----------
    loss : {"log_loss"}, default="log_loss"
        The loss to lower.
    learning_rate : float, default=0.1
        The factor that shrinks each tree's values.
    max_iter : int, default=100
        The most rounds. A round adds one tree or, with more than two classes, one for each.
    max_leaf_nodes : int or None, default=31
        Grow best first, up to this many leaves. None sets no limit.
    max_depth : int or None, default=None
        The greatest depth of a leaf; the root has depth 0. None sets no limit.
    min_samples_leaf : int or float, default=20
        The fewest rows in a leaf. A float is a fraction of all rows.
    l2_regularization : float, default=0.0
        Added to each leaf's Hessian, which draws its value towards 0.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        The features that each node draws: a count, a fraction (rounded up), or that function of their number.
        None takes all. If none of them can split the node, it draws more.
    max_bins : int or None, default=255
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    categorical_features : list of str, int or bool, "from_dtype" or None, default="from_dtype"
        Numeric or temporal columns to treat as categories: by name, by position or as a mask. Strings,
        booleans and categoricals always are, so "from_dtype" and None are the same.
    monotonic_cst : dict, list of int or None, default=None
        1 for a feature with which the prediction may only rise, -1 for only fall, and 0 for either: by name,
        or for each feature in order. With two classes, the prediction is the second one's probability.
    interaction_cst : list of lists, {"pairwise", "no_interactions"} or None, default=None
        The groups of features, by name or position, that may share a branch of a tree. Those in no group form
        one more. None lets all interact.
    warm_start : bool, default=False
        Keep the trees of the last fit, or of the file that was loaded, and add more up to `max_iter`.
    early_stopping : bool or "auto", default="auto"
        Whether to stop once the validation loss no longer falls. "auto" does so past 10,000 rows or, with
        more than two classes, past as many for each.
    scoring : "loss", default="loss"
        What early stopping goes by. scikit-learn's other scorers are refused.
    validation_fraction : float, default=0.1
        The fraction of the rows to hold out for early stopping, if `fit` gets no `X_val`.
    n_iter_no_change : int or None, default=10
        Stop after this many rounds in which the validation loss does not fall by `tol`, and keep the rounds
        up to the best. None never stops early.
    tol : float, default=1e-7
        The least fall in the validation loss that counts.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        The seed for drawing rows and features, or a generator to draw it from. None means 0.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies `sample_weight`. "balanced" weighs each class in inverse
        proportion to its frequency.
    subsample : float, default=1.0
        The fraction of the rows that each round uses.
    gradient_subsample : float, default=1.0
        The fraction of those that each tree uses, at most. Rows with large gradients are the likeliest to be
        drawn, and the others count for more. It speeds up fits on many rows; try 0.2.
    gradient_bits : int or None, default=None
        Round each gradient up or down at random, to a number of 2 to 8 bits, which is quicker to sum.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    min_child_weight : float, default=1e-3
        The least sum of Hessians in a leaf. If all weights are below 1, it is in units of the largest.
    min_impurity_decrease : float, default=0.0
        Split a node only if its gain, for each unit of the root's Hessian, is at least this.
    max_delta_step : float, "auto" or None, default="auto"
        The largest step of a leaf before `learning_rate`, as in XGBoost. "auto" sets no cap, but damps the
        steps once a round overshoots, as a number does too. None or 0 turns both off.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    max_nodes : int, default=10_000_000
        A tree that grows past this many nodes is an error.
    features : list of str or int, or None, default=None
        The columns to use, by name or position. None uses all but the target and the weight.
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
    n_iter_ : int
        The number of rounds that were kept.
    do_early_stopping_ : bool
        Whether the fit could stop early.
    is_categorical_ : ndarray of shape (n_features_in_,) or None
        Whether each feature is categorical. None if none is.
    n_trees_per_iteration_ : int
        The trees in each round.
    train_score_ : ndarray of shape (n_iter_ + 1,)
        The negated training loss at the start and after each round; empty without validation rows.
    validation_score_ : ndarray of shape (n_iter_ + 1,)
        The same on the validation rows.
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
    >>> from disttree import HistGradientBoostingClassifier
    >>> data = pd.DataFrame({"age": range(20, 60), "buys": ["no"] * 20 + ["yes"] * 20})
    >>> model = HistGradientBoostingClassifier(max_iter=20).fit(data, "buys")
    >>> model.predict_proba(pd.DataFrame({"age": [55]})).round(2).tolist()
    [[0.07, 0.93]]
    """

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: float = 20,
        l2_regularization: float = 0.0,
        max_features: float | str | None = 1.0,
        max_bins: int | None = 255,
        categorical_features: Iterable[str | int | bool] | str | None = "from_dtype",
        monotonic_cst: Mapping[str, int] | Iterable[int] | None = None,
        interaction_cst: Iterable[Iterable[str | int]] | str | None = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: str = "loss",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = 10,
        tol: float = 1e-7,
        random_state: Seed = None,
        class_weight: Mapping[Any, float] | str | None = None,
        subsample: float = 1.0,
        gradient_subsample: float = 1.0,
        gradient_bits: int | None = None,
        min_samples_split: float = 2,
        min_child_weight: float = 1e-3,
        min_impurity_decrease: float = 0.0,
        max_delta_step: float | str | None = "auto",
        max_categories: int = 1024,
        max_nodes: int = 10_000_000,
        features: Iterable[str | int] | None = None,
        memory_limit: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())


@public
class HistGradientBoostingRegressor(Regressor, _HistBoosting):
    """Gradient boosting for regression, with the defaults that suit most data.

    It is the booster of `GradientBoostingRegressor` with trees of 31 leaves, as in LightGBM, and with early
    stopping on large data. The model is the same however the data is split.

    Parameters
    ----------
    loss : str, default="squared_error"
        The loss to lower. "squared_error" predicts the mean, "absolute_error" the median, and "quantile" the
        `quantile`. "huber" is squared near 0 and linear beyond. "poisson" (counts), "gamma" (amounts
        above 0) and "tweedie" (amounts with zeros) predict the mean as the exponential of the score.
    quantile : float or None, default=None
        The quantile that the loss "quantile" predicts, which needs it. For "huber", the quantile of the
        absolute residuals past which the loss is linear; None is 0.9.
    learning_rate : float, default=0.1
        The factor that shrinks each tree's values.
    max_iter : int, default=100
        The most rounds, each of which adds one tree.
    max_leaf_nodes : int or None, default=31
        Grow best first, up to this many leaves. None sets no limit.
    max_depth : int or None, default=None
        The greatest depth of a leaf; the root has depth 0. None sets no limit.
    min_samples_leaf : int or float, default=20
        The fewest rows in a leaf. A float is a fraction of all rows.
    l2_regularization : float, default=0.0
        Added to each leaf's Hessian, which draws its value towards 0.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        The features that each node draws: a count, a fraction (rounded up), or that function of their number.
        None takes all. If none of them can split the node, it draws more.
    max_bins : int or None, default=255
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    categorical_features : list of str, int or bool, "from_dtype" or None, default="from_dtype"
        Numeric or temporal columns to treat as categories: by name, by position or as a mask. Strings,
        booleans and categoricals always are, so "from_dtype" and None are the same.
    monotonic_cst : dict, list of int or None, default=None
        1 for a feature with which the prediction may only rise, -1 for only fall, and 0 for either: by name,
        or for each feature in order.
    interaction_cst : list of lists, {"pairwise", "no_interactions"} or None, default=None
        The groups of features, by name or position, that may share a branch of a tree. Those in no group form
        one more. None lets all interact.
    warm_start : bool, default=False
        Keep the trees of the last fit, or of the file that was loaded, and add more up to `max_iter`.
    early_stopping : bool or "auto", default="auto"
        Whether to stop once the validation loss no longer falls. "auto" does so past 10,000 rows.
    scoring : "loss", default="loss"
        What early stopping goes by. scikit-learn's other scorers are refused.
    validation_fraction : float, default=0.1
        The fraction of the rows to hold out for early stopping, if `fit` gets no `X_val`.
    n_iter_no_change : int or None, default=10
        Stop after this many rounds in which the validation loss does not fall by `tol`, and keep the rounds
        up to the best. None never stops early.
    tol : float, default=1e-7
        The least fall in the validation loss that counts, as a fraction of the best loss so far.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        The seed for drawing rows and features, or a generator to draw it from. None means 0.
    tweedie_power : float, default=1.5
        For "tweedie", from 1, which is "poisson", to 2, which is "gamma".
    subsample : float, default=1.0
        The fraction of the rows that each round uses.
    gradient_subsample : float, default=1.0
        The fraction of those that each tree uses, at most. Rows with large gradients are the likeliest to be
        drawn, and the others count for more. It speeds up fits on many rows; try 0.2.
    gradient_bits : int or None, default=None
        Round each gradient up or down at random, to a number of 2 to 8 bits, which is quicker to sum.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a fraction of all rows.
    min_child_weight : float, default=1e-3
        The least sum of Hessians in a leaf. If all weights are below 1, it is in units of the largest.
    min_impurity_decrease : float, default=0.0
        Split a node only if its gain, for each unit of the root's Hessian, is at least this.
    max_delta_step : float, "auto" or None, default="auto"
        The largest step of a leaf before `learning_rate`, as in XGBoost. "auto" sets no cap, but damps the
        steps once a round overshoots, as a number does too. None or 0 turns both off.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    max_nodes : int, default=10_000_000
        A tree that grows past this many nodes is an error.
    features : list of str or int, or None, default=None
        The columns to use, by name or position. None uses all but the target and the weight.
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
    n_iter_ : int
        The number of rounds that were kept.
    do_early_stopping_ : bool
        Whether the fit could stop early.
    is_categorical_ : ndarray of shape (n_features_in_,) or None
        Whether each feature is categorical. None if none is.
    n_trees_per_iteration_ : int
        The trees in each round.
    train_score_ : ndarray of shape (n_iter_ + 1,)
        The negated training loss at the start and after each round; empty without validation rows.
    validation_score_ : ndarray of shape (n_iter_ + 1,)
        The same on the validation rows.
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
    >>> from disttree import HistGradientBoostingRegressor
    >>> data = pd.DataFrame({"rooms": [1, 2, 4, 5] * 20, "rent": [500.0, 700.0, 1400.0, 1600.0] * 20})
    >>> model = HistGradientBoostingRegressor(max_iter=20, learning_rate=0.5).fit(data, "rent")
    >>> model.predict(pd.DataFrame({"rooms": [2, 5]})).round().tolist()
    [700.0, 1600.0]
    """

    _renamed: ClassVar[Mapping[str, str]] = {**_HistBoosting._renamed, "alpha": "quantile"}

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: float = 20,
        l2_regularization: float = 0.0,
        max_features: float | str | None = 1.0,
        max_bins: int | None = 255,
        categorical_features: Iterable[str | int | bool] | str | None = "from_dtype",
        monotonic_cst: Mapping[str, int] | Iterable[int] | None = None,
        interaction_cst: Iterable[Iterable[str | int]] | str | None = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: str = "loss",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = 10,
        tol: float = 1e-7,
        random_state: Seed = None,
        tweedie_power: float = 1.5,
        subsample: float = 1.0,
        gradient_subsample: float = 1.0,
        gradient_bits: int | None = None,
        min_samples_split: float = 2,
        min_child_weight: float = 1e-3,
        min_impurity_decrease: float = 0.0,
        max_delta_step: float | str | None = "auto",
        max_categories: int = 1024,
        max_nodes: int = 10_000_000,
        features: Iterable[str | int] | None = None,
        memory_limit: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        if settings["alpha"] is None:
            if settings["loss"] == "quantile":
                raise refusal("alpha", None, "between 0 and 1 for the loss 'quantile'")
            settings["alpha"] = DECLARED["alpha"].default
        return settings

    @classmethod
    def _arguments_for(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        is_unset = settings.get("loss") != "quantile" and settings.get("alpha") == DECLARED["alpha"].default
        return super()._arguments_for({**settings, "alpha": None} if is_unset else settings)
