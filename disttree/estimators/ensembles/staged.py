"""Boosting's answers after each round."""

from collections.abc import Iterator
from typing import Any

from disttree._io.storage import StorageOptions, using
from disttree.estimators.base import Estimator
from disttree.inference.prediction import Answer
from disttree.inference.stages import staged
from disttree.model import Ensemble


class StagedMixin(Estimator):
    """What boosted regressors and classifiers share."""

    def _staged(self, X: Any, answer: Answer, storage_options: StorageOptions) -> Iterator[Any]:
        model = self._model
        assert isinstance(model, Ensemble)
        with using(storage_options):
            return staged(model, X, answer, self.n_jobs, type(self).__name__)

    def staged_predict(self, X: Any, *, storage_options: StorageOptions = None) -> Iterator[Any]:
        """Predict after each round.

        Rows in memory or in files are read once and held here as codes, about a byte a value, so all the
        rounds cost about one `predict`. Dask or Spark input gives lazy results, each computed from the start.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        generator of ndarray
            For each round, what `predict` would give had training stopped there.

        Examples
        --------
        >>> from disttree import GradientBoostingRegressor
        >>> model = GradientBoostingRegressor(3, learning_rate=0.5).fit([[1], [2]], [0.0, 8.0])
        >>> [each.round(2).tolist() for each in model.staged_predict([[2]])]
        [[6.0], [7.0], [7.5]]
        """
        return self._staged(X, "prediction", storage_options)


class StagedClassifierMixin(StagedMixin):
    """What only classifiers have."""

    def staged_predict_proba(self, X: Any, *, storage_options: StorageOptions = None) -> Iterator[Any]:
        """Predict each class's probability after each round, at the cost of `staged_predict`.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        generator of ndarray
            For each round, what `predict_proba` would give had training stopped there.

        Examples
        --------
        >>> from disttree import GradientBoostingClassifier
        >>> model = GradientBoostingClassifier(3, learning_rate=0.5).fit([[1], [2]], ["no", "yes"])
        >>> [round(float(each[0, 1]), 2) for each in model.staged_predict_proba([[2]])]
        [0.73, 0.84, 0.91]
        """
        return self._staged(X, "probabilities", storage_options)

    def staged_decision_function(self, X: Any, *, storage_options: StorageOptions = None) -> Iterator[Any]:
        """Compute the raw scores after each round, at the cost of `staged_predict`.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows, in any form that `fit` takes.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        generator of ndarray
            For each round, what `decision_function` would give had training stopped there.

        Examples
        --------
        >>> from disttree import GradientBoostingClassifier
        >>> model = GradientBoostingClassifier(3, learning_rate=0.5).fit([[1], [2]], ["no", "yes"])
        >>> [each.round(2).tolist() for each in model.staged_decision_function([[2]])]
        [[1.0], [1.68], [2.28]]
        """
        return self._staged(X, "scores", storage_options)
