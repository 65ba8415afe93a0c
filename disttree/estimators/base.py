"""What every tree estimator does, whichever algorithm grows it."""

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sklearn.exceptions
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor

from disttree.errors import DisttreeError
from disttree.estimators.exporting import ExportingMixin
from disttree.estimators.reading import ReadingMixin
from disttree.export.text import text_lines
from disttree.jit import Array
from disttree.jobs.evaluation import evaluate
from disttree.jobs.parameters import Parameters, Resources
from disttree.jobs.prediction import Answer, classes_array, predict
from disttree.jobs.training import train
from disttree.journal import reporting
from disttree.model.file import save_model
from disttree.model.model import Model
from disttree.progress import PlainLines, Timed, silent
from disttree.storage import StorageOptions, using

if TYPE_CHECKING:
    import pandas as pd


class NotFittedError(DisttreeError, sklearn.exceptions.NotFittedError):
    """The estimator has no tree yet."""


class TreeEstimator(ExportingMixin, ReadingMixin, BaseEstimator):
    n_jobs: int | None
    verbose: bool | int
    model_: Model
    _algorithm: str
    _score_metric: str

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, storage_options: StorageOptions = None
    ) -> Self:
        """Grow the tree.

        `X` is a path, glob or URL of Parquet or CSV files, a list of them, or `Files`; a pandas, Arrow,
        Polars, Dask or Spark dataframe; or a NumPy or Dask array. `y` and `sample_weight` are column names,
        or arrays aligned with the rows. A Spark dataframe trains on its executors; anything else on the
        active `distributed.Client` if there is one, and otherwise on threads.
        """
        settings = self.get_params(deep=False)
        resources = Resources(
            settings.pop("n_jobs"), settings.pop("memory_limit"), settings.pop("checkpoint")
        )
        progress = PlainLines() if settings.pop("verbose") else silent
        parameters = Parameters(self._algorithm, is_regressor(self), **settings)
        with using(storage_options), reporting() as report:
            self.model_ = train(X, y, sample_weight, parameters, resources, Timed(progress)).model
        self.report_ = report
        return self

    @property
    def _model(self) -> Model:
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
        """Each row's leaf in `to_frame`; in ID3 and C4.5, maybe a split with no branch for it."""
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

    def to_text(self, *, max_depth: int | None = None, max_categories: int | None = 20) -> str:
        """The tree as indented lines, down to `max_depth`, naming up to `max_categories` in each test."""
        return "\n".join(text_lines(self._model, max_depth, max_categories))

    def to_frame(self) -> "pd.DataFrame":
        """A table with a row a node, root first."""
        from disttree.export.frame import to_frame

        return to_frame(self._model)

    def save(self, path: str | os.PathLike[str], *, storage_options: StorageOptions = None) -> None:
        """Write the model as JSON, atomically. `disttree.load` reads it back."""
        with using(storage_options):
            save_model(self._model, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class TreeClassifier(ClassifierMixin, TreeEstimator):
    _score_metric = "accuracy"
    score = TreeEstimator.score  # not the mixin's, which would gather every prediction

    @property
    def classes_(self) -> Array:
        """The classes, sorted."""
        return classes_array(self._model)

    def predict_proba(self, X: Any, *, storage_options: StorageOptions = None) -> Any:
        """The weighted share of each class in each row's leaf, in the order of `classes_`."""
        return self._answer(X, "probabilities", storage_options)


class TreeRegressor(RegressorMixin, TreeEstimator):
    _score_metric = "r2"
    score = TreeEstimator.score
