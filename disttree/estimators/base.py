"""What every estimator does, whether it grows one tree or many."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.exceptions
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor

from disttree._io.journal import reporting
from disttree._io.progress import PlainLines, Timed, silent
from disttree._io.storage import StorageOptions, using
from disttree._native import Array
from disttree.algorithms.parameters import Parameters, as_recorded, parameters_of, unknown_parameter
from disttree.errors import DisttreeError, InputError, InputTypeError
from disttree.estimators.evaluating import EvaluatingMixin
from disttree.estimators.exporting import ExportingMixin
from disttree.estimators.public import ESTIMATORS
from disttree.estimators.reading import ReadingMixin
from disttree.estimators.refusals import refuse_several_targets, refuse_unsupported
from disttree.inference.prediction import Answer, classes_array, predict
from disttree.inspection.evaluation import evaluate
from disttree.model.ensemble import Fitted
from disttree.model.file import model_from_json, model_to_json, save_model
from disttree.model.model import Model
from disttree.sources import is_spark
from disttree.training.dataset import Dataset
from disttree.training.fit import Labelled, train

Seed = int | np.random.RandomState | np.random.Generator | None
PICKLE_VERSION = 1  # those of 0.2.0 have none, and hold the model as objects


class NotFittedError(DisttreeError, sklearn.exceptions.NotFittedError):
    """The estimator has no tree yet."""


class Estimator(EvaluatingMixin, ExportingMixin, BaseEstimator):
    n_jobs: int | None
    verbose: bool | int
    model_: Fitted
    _algorithm: str
    _renamed: ClassVar[Mapping[str, str]] = {}  # declared parameters that the constructor calls otherwise

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @property
    def _task(self) -> str:
        return "regression" if is_regressor(self) else "classification"

    def _declared_names(self) -> list[str]:
        return parameters_of(self._algorithm, self._task)

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name.

        Parameters
        ----------
        **params : dict
            New values for the constructor's parameters. They take effect at the next `fit`.

        Returns
        -------
        Self
            This estimator.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> DecisionTreeClassifier().set_params(max_depth=3)
        DecisionTreeClassifier(max_depth=3)
        """
        known = self.get_params(deep=False)
        if unknown := [name for name in params if name.partition("__")[0] not in known]:
            raise InputError(unknown_parameter(unknown[0], known, self._renamed))
        super().set_params(**params)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model as its versioned JSON, so that our classes are free to change."""
        return _with_document(self.__dict__) | {"_pickle_version": PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable_pickle(state := _with_document(state))
        if "_model_json" in state:
            state["model_"] = model_from_json(state.pop("_model_json"), "The pickled model")
        if state.pop("_is_score", False):
            state["model_"] = replace(state["model_"], is_score=True)
        # Parameters that are newer than the pickle take their defaults, or what its model was grown with.
        kinds = (kind for kind in type(self).__mro__ if kind in ESTIMATORS.values())
        defaults: dict[str, Any] = next((vars(kind()) for kind in kinds), {})
        defaults |= as_recorded(self._algorithm, {}) if "model_" in state else {}
        self.__dict__.update(defaults | state)

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, storage_options: StorageOptions = None
    ) -> Self:
        """Grow the tree, or the trees.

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
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        Self
            This estimator, fitted.

        Examples
        --------
        >>> import pandas as pd
        >>> from disttree import DecisionTreeClassifier
        >>> data = pd.DataFrame({"age": [20, 30, 50, 60], "buys": ["no", "no", "yes", "yes"]})
        >>> data.to_parquet("customers.parquet")
        >>> DecisionTreeClassifier().fit("customers.parquet", "buys")
        DecisionTreeClassifier()
        """
        return self._fit((X, y, sample_weight), None, storage_options)

    def _settings(self) -> dict[str, Any]:
        """By declared name, since a subclass may add parameters of its own, or fix some of ours."""
        return {name: getattr(self, self._renamed.get(name, name)) for name in self._declared_names()}

    @classmethod
    def _arguments_for(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The constructor's arguments that give these `_settings`."""
        return {cls._renamed.get(name, name): value for name, value in settings.items()}

    def _parameters(self) -> Parameters:
        refuse_unsupported(self, self._algorithm)
        with self._in_own_names():
            return Parameters(self._algorithm, is_regressor(self), **self._settings())

    @contextmanager
    def _in_own_names(self) -> Iterator[None]:
        """Errors name parameters as they are declared, but the user knows the constructor's names."""
        try:
            yield
        except InputError as error:
            for declared, own in self._renamed.items():
                error.args = (str(error).replace(f"`{declared}`", f"`{own}`"),)
            raise

    def _n_drawn(self) -> int:
        """The features that each node drew, as the model recorded it."""
        model = self._model
        recorded = {"max_features": model.parameters.get("max_features")}
        return Parameters(self._algorithm, is_regressor(self), **recorded).n_drawn(len(model.features))

    def _fit(
        self,
        training: Labelled,
        validation: Labelled | None,
        storage_options: StorageOptions,
        **options: Any,
    ) -> Self:
        refuse_several_targets(training[1])
        parameters, progress = self._parameters(), Timed(PlainLines() if self.verbose else silent)
        with using(storage_options), reporting() as report, self._in_own_names():
            fit = train(*training, parameters, progress, validation, **options)
        self.model_ = fit.model
        report |= {} if fit.choice is None else {"validation": asdict(fit.choice)}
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

    def predict(self, X: Any, check_input: bool = True, *, storage_options: StorageOptions = None) -> Any:
        """Predict each row's class or number.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe, array, dict or list of dicts
            The rows, in any form that `fit` takes, or as dicts that each have every feature.
        check_input : bool, default=True
            Accepted as in scikit-learn. The input is always checked.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions, in the input's row order. Dask or Spark input gives a lazy result instead.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.predict([[25], [60]]).tolist()
        ['no', 'yes']
        """
        return self._answer(X, "prediction", storage_options)

    def apply(self, X: Any, check_input: bool = True, *, storage_options: StorageOptions = None) -> Any:
        """Find the leaf that each row reaches.

        In ID3 and C4.5, a row stops at a split that has no one branch for it.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes.
        check_input : bool, default=True
            Accepted as in scikit-learn. The input is always checked.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_trees) for an ensemble
            Nodes, numbered as in `to_frame`. Dask or Spark input gives a lazy result instead.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.apply([[25], [60]]).tolist()
        [1, 2]
        """
        return self._answer(X, "leaf", storage_options)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, storage_options: StorageOptions = None
    ) -> float:
        """Score the predictions, without gathering them in one process.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes.
        y : str or array-like
            The target: a column's name, or values aligned with the rows.
        sample_weight : str, array-like or None, default=None
            The rows' weights, given like `y`. None weighs them equally.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        float
            Accuracy for a classifier and R² for a regressor, over the rows that have a target.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.score([[25], [60]], ["no", "no"])
        0.5
        """
        with using(storage_options):
            result = evaluate(
                self._model, X, y, sample_weight, self.n_jobs, silent, type(self).__name__, False
            )
        return result.metrics["r2" if is_regressor(self) else "accuracy"] or 0.0

    @property
    def feature_names_in_(self) -> Array:
        """The features' names, in the input's order.

        With a separate `y` and no `features`, these are all the columns of `X`.
        """
        return np.array(list(self._model.importances), object)

    @property
    def n_features_in_(self) -> int:
        """The number of features in `feature_names_in_`."""
        return len(self._model.importances)

    @property
    def n_outputs_(self) -> int:
        """The number of targets, which is always 1."""
        return len([self._model.target])

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the gain of all splits, in the order of `feature_names_in_`.

        A forest averages its trees' shares.
        """
        return np.array(list(self._model.importances.values()))

    @property
    def fingerprint_(self) -> str:
        """A SHA-256 of the model's content. The same rows and parameters always give the same one."""
        return self._model.fingerprint

    @property
    def metadata_(self) -> dict[str, Any]:
        """When, by which version and from what the model was trained. Keys that you add are saved with it."""
        return self._model.metadata

    @metadata_.setter
    def metadata_(self, metadata: Mapping[str, Any]) -> None:
        self.model_ = replace(self._model, metadata=dict(metadata))

    def get_depth(self) -> int:
        """Return the depth of the deepest leaf.

        Returns
        -------
        int
            The depth; 0 for a tree that is only a root. For an ensemble, that of its deepest tree.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.get_depth()
        1
        """
        return self._model.depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves.

        Returns
        -------
        int
            The count; for an ensemble, over all its trees.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.get_n_leaves()
        2
        """
        return self._model.n_leaves

    def save(self, path: str | os.PathLike[str], *, storage_options: StorageOptions = None) -> None:
        """Write the model as JSON, atomically. `disttree.load` reads it back.

        Parameters
        ----------
        path : str or path-like
            The file or URL to write. One that exists is replaced.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.save("model.json")
        """
        with using(storage_options):
            save_model(self._model, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def require_readable_pickle(state: dict[str, Any]) -> None:
    """Takes the version out of the state."""
    if (version := state.pop("_pickle_version", 0)) > PICKLE_VERSION:
        raise InputError(
            f"This pickle has format version {version}, and this disttree reads up to version "
            f"{PICKLE_VERSION}. Upgrade disttree."
        )


def validation_of(X: object, y: object, X_val: object, y_val: object, weight_val: object) -> Labelled | None:
    """Without `y_val`, its target is the column that the training data's is."""
    if X_val is None:
        if y_val is not None or weight_val is not None:
            raise InputError("`y_val` and `sample_weight_val` belong to `X_val`, which is None. Give it too.")
        return None
    y = X._target if isinstance(X, Dataset) else y
    return X_val, y if y_val is None and isinstance(y, str) else y_val, weight_val


def _with_document(attributes: dict[str, Any]) -> dict[str, Any]:
    state = dict(attributes)
    if (model := state.pop("model_", None)) is not None:
        state |= {"_model_json": model_to_json(model), "_is_score": getattr(model, "is_score", False)}
    return state


class Classifier(ClassifierMixin, Estimator):
    """An estimator of classes."""

    score = Estimator.score  # not the mixin's, which would gather every prediction

    @property
    def classes_(self) -> Array:
        """The classes, sorted."""
        return classes_array(self._model)

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self._model.target.classes or ())

    def predict_proba(
        self, X: Any, check_input: bool = True, *, storage_options: StorageOptions = None
    ) -> Any:
        """Predict each class's probability: for one tree, its share of the leaf's weight.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe, array, dict or list of dicts
            The rows, in any form that `predict` takes.
        check_input : bool, default=True
            Accepted as in scikit-learn. The input is always checked.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Columns are in the order of `classes_`. Dask or Spark input gives a lazy result instead.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.predict_proba([[25], [60]]).tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        return self._answer(X, "probabilities", storage_options)

    def predict_log_proba(self, X: Any, *, storage_options: StorageOptions = None) -> Any:
        """Predict the natural logarithm of each class's probability.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes but a Spark dataframe.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Columns are in the order of `classes_`, with -inf for a probability of 0. Dask input gives a lazy
            result instead.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
        >>> tree.predict_log_proba([[25]]).tolist()
        [[0.0, -inf]]
        """
        if is_spark(X):
            raise InputTypeError(
                "`predict_log_proba` takes no Spark dataframe, whose answers are added to its columns. Call "
                "`predict_proba`, and then `pyspark.sql.functions.log` on those that it adds."
            )
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, storage_options=storage_options))


class Regressor(RegressorMixin, Estimator):
    """An estimator of numbers."""

    score = Estimator.score


class TreeEstimator(ReadingMixin, Estimator):
    """An estimator of one tree, which can be drawn and read."""

    model_: Model


class TreeClassifier(Classifier, TreeEstimator):
    """A classifier of one tree."""


class TreeRegressor(Regressor, TreeEstimator):
    """A regressor of one tree."""
