"""What every estimator does, whether it grows one tree or many."""

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sklearn.exceptions
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor

from disttree.errors import DisttreeError
from disttree.estimators.exporting import ExportingMixin
from disttree.estimators.reading import ReadingMixin
from disttree.jit import Array
from disttree.jobs.evaluation import evaluate
from disttree.jobs.parameters import Parameters, Resources
from disttree.jobs.prediction import Answer, classes_array, predict
from disttree.jobs.training import Labelled, train
from disttree.journal import reporting
from disttree.model.ensemble import Fitted
from disttree.model.file import save_model
from disttree.model.model import Model
from disttree.progress import PlainLines, Timed, silent
from disttree.storage import StorageOptions, using


class NotFittedError(DisttreeError, sklearn.exceptions.NotFittedError):
    """The estimator has no tree yet."""


class Estimator(ExportingMixin, BaseEstimator):
    n_jobs: int | None
    verbose: bool | int
    model_: Fitted
    _algorithm: str
    _score_metric: str

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, storage_options: StorageOptions = None
    ) -> Self:
        """Grow the tree, or the trees.

        `X` is a path, glob or URL of Parquet or CSV files, a list of them, or `Files`; a pandas, Arrow,
        Polars, Dask or Spark dataframe; or a NumPy or Dask array. `y` and `sample_weight` are column names,
        or arrays aligned with the rows. A Spark dataframe trains on its executors; anything else on the
        active `distributed.Client` if there is one, and otherwise on threads.
        """
        return self._fit((X, y, sample_weight), None, storage_options)

    def _fit(self, training: Labelled, validation: Labelled | None, storage_options: StorageOptions) -> Self:
        settings = self.get_params(deep=False)
        resources = Resources(
            settings.pop("n_jobs"), settings.pop("memory_limit"), settings.pop("checkpoint")
        )
        progress = PlainLines() if settings.pop("verbose") else silent
        parameters = Parameters(self._algorithm, is_regressor(self), **settings)
        with using(storage_options), reporting() as report:
            self.model_ = train(*training, parameters, resources, Timed(progress), validation).model
        self.report_ = report
        return self

    @property
    def _model(self) -> Fitted:
        if "model_" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call `fit`, or `disttree.load`."
            )
        return self.model_

    def _answer(self, X: Any, answer: Answer, storage_options: StorageOptions) -> Any:
        with using(storage_options):
            return predict(self._model, X, answer, self.n_jobs, type(self).__name__)

    def predict(self, X: Any, *, storage_options: StorageOptions = None) -> Any:
        """A NumPy array in the input's row order, or a lazy result for Dask or Spark input."""
        return self._answer(X, "prediction", storage_options)

    def apply(self, X: Any, *, storage_options: StorageOptions = None) -> Any:
        """Each row's leaf in `to_frame`; in ID3 and C4.5, maybe a split with no branch for it.

        An ensemble gives a column for each tree.
        """
        return self._answer(X, "leaf", storage_options)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, storage_options: StorageOptions = None
    ) -> float:
        """Accuracy for a classifier and R² for a regressor, over the rows that have a target."""
        with using(storage_options):
            result = evaluate(
                self._model, X, y, sample_weight, self.n_jobs, silent, type(self).__name__, False
            )
        return result.metrics[self._score_metric] or 0.0

    @property
    def feature_names_in_(self) -> Array:
        """The features, in the input's order, without the columns that were left out."""
        return np.array(list(self._model.importances), object)

    @property
    def n_features_in_(self) -> int:
        return len(self._model.features)

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the impurity that the tree removes, in the order of `feature_names_in_`."""
        return np.array(list(self._model.importances.values()))

    @property
    def fingerprint_(self) -> str:
        """A SHA-256 of the model's content. The same rows and parameters always give the same one."""
        return self._model.fingerprint

    def get_depth(self) -> int:
        return self._model.depth

    def get_n_leaves(self) -> int:
        return self._model.n_leaves

    def save(self, path: str | os.PathLike[str], *, storage_options: StorageOptions = None) -> None:
        """Write the model as JSON, atomically. `disttree.load` reads it back."""
        with using(storage_options):
            save_model(self._model, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    _score_metric = "accuracy"
    score = Estimator.score  # not the mixin's, which would gather every prediction

    @property
    def classes_(self) -> Array:
        """The classes, sorted."""
        return classes_array(self._model)

    def predict_proba(self, X: Any, *, storage_options: StorageOptions = None) -> Any:
        """Each class's probability, in the order of `classes_`: for one tree, its share of the leaf."""
        return self._answer(X, "probabilities", storage_options)


class Regressor(RegressorMixin, Estimator):
    _score_metric = "r2"
    score = Estimator.score


class TreeEstimator(Estimator, ReadingMixin):
    """An estimator of one tree, which can be drawn and read."""

    model_: Model

    if TYPE_CHECKING:

        @property
        def _model(self) -> Model: ...


class TreeClassifier(Classifier, TreeEstimator):
    pass


class TreeRegressor(Regressor, TreeEstimator):
    pass
