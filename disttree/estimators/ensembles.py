"""Random forests and gradient boosting."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from disttree.errors import InputError
from disttree.estimators.base import Classifier, Estimator, Regressor, TreeEstimator
from disttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from disttree.export.report import to_html
from disttree.jit import Array
from disttree.model.ensemble import Ensemble
from disttree.model.model import Model
from disttree.storage import StorageOptions


class EnsembleEstimator(Estimator):
    model_: Ensemble

    if TYPE_CHECKING:

        @property
        def _model(self) -> Ensemble: ...

    @property
    def estimators_(self) -> list[TreeEstimator]:
        """Each tree as a fitted estimator, to print, draw or turn into rules.

        A boosted tree is a regressor of its part of a score. With k > 2 classes, tree i serves class i % k.
        """
        return [self._estimator_of(member) for member in self._model.members]

    def _estimator_of(self, member: Model) -> TreeEstimator:
        kind = DecisionTreeClassifier if member.is_classifier else DecisionTreeRegressor
        estimator = kind(**member.parameters, n_jobs=self.n_jobs)
        estimator.model_ = member
        return estimator

    def to_html(
        self, *, max_depth: int | None = None, max_nodes: int | None = None, max_categories: int | None = 100
    ) -> str:
        """A report in one page that needs no network: the trees, importances, parameters and loss curve.

        It holds up to `max_nodes` nodes of each tree: by default, an equal part of 20,000.
        """
        return to_html(self._model, max_depth, max_categories, max_nodes)

    def _recorded(self, key: str, attribute: str, fix: str) -> Any:
        if key not in self._model.history:
            raise AttributeError(f"This {type(self).__name__} has no `{attribute}`. {fix}.")
        return self._model.history[key]


class _Forest(EnsembleEstimator):
    _algorithm = "forest"

    @property
    def oob_score_(self) -> float:
        """Accuracy or R² of the training rows, each predicted by the trees that did not draw it."""
        score = self._recorded("oob_score", "oob_score_", "Fit it with `oob_score=True`")
        return np.nan if score is None else float(score)


class _Boosting(EnsembleEstimator):
    _algorithm = "boosting"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """As for a tree. `X_val` is scored after each round, in place of a `validation_fraction` of `X`.

        `y_val` is by default the column that `y` names.
        """
        if X_val is None and (y_val is not None or sample_weight_val is not None):
            raise InputError("`y_val` and `sample_weight_val` belong to `X_val`, which is None. Give it too.")
        its_target = y if y_val is None and isinstance(y, str) else y_val
        validation = None if X_val is None else (X_val, its_target, sample_weight_val)
        return self._fit((X, y, sample_weight), validation, storage_options)

    @property
    def n_estimators_(self) -> int:
        """The rounds that were kept."""
        return len(self._model.trees) // len(self._model.prior)

    @property
    def train_score_(self) -> Array:
        """The loss on the training rows, for each round."""
        return np.array(self._model.history.get("train_loss", []), np.float64)

    @property
    def validation_score_(self) -> Array:
        """The loss on the validation rows, for each round; empty if there were none."""
        return np.array(self._model.history.get("validation_loss", []), np.float64)


class RandomForestClassifier(Classifier, _Forest):
    """A forest of CART trees that averages their class shares, the same however the data is split.

    Parameters
    ----------
    n_estimators : The number of trees.
    max_features : The features tried at each split: a count, a fraction, "sqrt", "log2", or None for all.
    bootstrap : Whether each tree draws its own sample of the rows.
    max_samples : That sample's expected size, as a count or a fraction. None is the size of the data.
    oob_score : Whether to compute `oob_score_`.
    random_state : The seed. None is 0.

    The other parameters mean what they do in `DecisionTreeClassifier`.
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
        oob_score: bool = False,
        class_weight: Mapping[Any, float] | str | None = None,
        ccp_alpha: float = 0.0,
        random_state: int | None = None,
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


class RandomForestRegressor(Regressor, _Forest):
    """A forest of CART trees that averages their predictions, the same however the data is split.

    `criterion` is as in `DecisionTreeRegressor`. The other parameters are those of
    `RandomForestClassifier`, without `class_weight`.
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
        oob_score: bool = False,
        ccp_alpha: float = 0.0,
        random_state: int | None = None,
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


class GradientBoostingClassifier(Classifier, _Boosting):
    """Second-order gradient boosting of CART trees, the same however the data is split.

    Parameters
    ----------
    n_estimators : The most rounds. A round adds one tree, or with over two classes one for each.
    loss : "log_loss"
    learning_rate : What each tree's values are multiplied by.
    l2_regularization : Added to a leaf's Hessian, which draws its value toward 0.
    subsample : The fraction of the rows that each round sees.
    max_features : The features tried at each split: a count, a fraction, "sqrt", "log2", or None for all.
    n_iter_no_change, tol : Stop once this many rounds have not cut the validation loss by `tol`.
    validation_fraction : The fraction of the rows that is held out for that.
    random_state : The seed. None is 0.

    The other parameters mean what they do in `DecisionTreeClassifier`.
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
        subsample: float = 1.0,
        max_features: float | str | None = None,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        random_state: int | None = None,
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

    def decision_function(self, X: Any, *, storage_options: StorageOptions = None) -> Any:
        """The raw scores: the log odds of the second of two classes, or else a column for each class."""
        return self._answer(X, "scores", storage_options)


class GradientBoostingRegressor(Regressor, _Boosting):
    """Gradient boosting of CART trees for numbers, the same however the data is split.

    `loss` is "squared_error", "absolute_error", or "quantile", which predicts the quantile `alpha`. The
    other parameters are those of `GradientBoostingClassifier`.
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
        subsample: float = 1.0,
        max_features: float | str | None = None,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        alpha: float = 0.9,
        random_state: int | None = None,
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
