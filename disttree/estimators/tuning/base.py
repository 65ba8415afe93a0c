"""What the two searches share: all but the choice of candidates."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from disttree._io.journal import reporting
from disttree._io.progress import PlainLines, Timed, silent
from disttree._io.storage import StorageOptions, using
from disttree._native import Array
from disttree.dataset.folds.cutting import FoldScheme
from disttree.errors import InputError, listed
from disttree.estimators.base import PICKLE_VERSION, NotFittedError, require_readable_pickle
from disttree.estimators.tuning.validation import fitted_as, own_estimator
from disttree.inspection.deviances import DEVIANCES, TWEEDIE, own_power, power_of
from disttree.inspection.metrics import LOSSES
from disttree.inspection.scoring import Scorer, scorers_for
from disttree.training.dataset import kept_data
from disttree.training.tuning.search import CrossValidation, Ranking

_FOR_THE_ESTIMATOR = ("memory_limit", "checkpoint", "n_jobs")


class SearchEstimator(MetaEstimatorMixin, BaseEstimator):
    estimator: Any
    cv: int | str
    scoring: Any
    groups: str | None
    order_by: str | None
    refit: bool | str
    verbose: bool | int

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _candidates(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: str | None = None,
        storage_options: StorageOptions = None,
    ) -> Self:
        """Score every candidate on every fold, and fit the best on all the rows.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe, array or Dataset
            The rows, in any form that an estimator's `fit` takes.
        y : str, array-like or None, default=None
            The target: a column's name, or values aligned with the rows. None only for a `Dataset`.
        sample_weight : str, array-like or None, default=None
            The rows' weights, for fitting and for scoring.
        groups : str, array-like or None, default=None
            In place of the constructor's, as scikit-learn takes them.
        offset : str or None, default=None
            For boosting, a column that is added to each row's score, and is no feature.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        Self
            This search, fitted.

        Examples
        --------
        >>> from disttree import DecisionTreeRegressor, GridSearchCV
        >>> search = GridSearchCV(DecisionTreeRegressor(), {"max_depth": [1, 3]})
        >>> search.fit([[x] for x in range(50)], list(range(50))).best_params_
        {'max_depth': 3}
        """
        given = {name: value for name in _FOR_THE_ESTIMATOR if (value := getattr(self, name)) is not None}
        base = clone(own_estimator(self.estimator)).set_params(**given)
        scheme = FoldScheme.of(self.cv, self.groups if groups is None else groups, self.order_by)
        (label, _), candidates = self._deciding_scorer(), self._candidates()
        parameters = [clone(base).set_params(**each)._parameters() for each in candidates]
        progress = Timed(PlainLines() if self.verbose or base.verbose else silent)
        with using(storage_options), reporting() as report, kept_data(X, y, sample_weight, offset) as data:
            folds = CrossValidation(data, parameters, scheme, self._scorers(), progress)
            rankings = folds.run()
            best = folds.best(rankings[label])
            fit, settled = folds.refit(best) if self.refit else (None, {})
        self.__dict__.pop("best_estimator_", None)
        if fit is not None:
            settled = {base._renamed.get(name, name): value for name, value in settled.items()}
            self.best_estimator_ = fitted_as(base, fit.model, **(candidates[best] | settled))
            self.best_estimator_.report_ = report
        self.cv_results_ = _results(candidates, rankings, folds.stopped_rounds)
        self.best_index_, self.best_params_ = best, candidates[best]
        self.best_score_, self.n_splits_, self.report_ = (
            float(rankings[label].mean[best]),
            len(folds.parts),
            report,
        )
        return self

    def _scorers(self) -> dict[str, Scorer]:
        return scorers_for(self.scoring, is_classifier(self.estimator))

    def _deciding_scorer(self) -> tuple[str, Scorer]:
        scorers = self._scorers()
        labels = {each.name: label for label, each in scorers.items()} | {label: label for label in scorers}
        if isinstance(self.refit, bool | np.bool_):
            return next(iter(scorers.items()))
        if not isinstance(self.refit, str) or self.refit not in labels:
            raise InputError(
                f"`refit` is {self.refit!r}, but must be True, False or one of {listed(scorers)}."
            )
        return labels[self.refit], scorers[labels[self.refit]]

    @property
    def _best(self) -> Any:
        if "best_estimator_" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} has no model yet. Call `fit`, with `refit=True`."
            )
        return self.best_estimator_

    def predict(self, X: Any, *, storage_options: StorageOptions = None) -> Any:
        """Predict with the best estimator.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions, in the input's row order. Dask or Spark input gives a lazy result instead.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier, GridSearchCV
        >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2]}, cv=2)
        >>> search.fit([[x] for x in range(40)], [0] * 20 + [1] * 20).predict([[35]]).tolist()
        [1]
        """
        return self._best.predict(X, storage_options=storage_options)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, *, storage_options: StorageOptions = None) -> Any:
        """Predict each class's probability with the best estimator.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Columns are in the order of `classes_`. Dask or Spark input gives a lazy result instead.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier, GridSearchCV
        >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2]}, cv=2)
        >>> search.fit([[x] for x in range(40)], [0] * 20 + [1] * 20).predict_proba([[35]]).tolist()
        [[0.0, 1.0]]
        """
        return self._best.predict_proba(X, storage_options=storage_options)

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, storage_options: StorageOptions = None
    ) -> float:
        """Score the best estimator by the metric that chose it.

        Parameters
        ----------
        X : path, list of paths, Files, dataframe or array
            The rows.
        y : str, array-like or None, default=None
            The target. None is the column that the search was fitted on.
        sample_weight : str, array-like or None, default=None
            The rows' weights, given like `y`. None weighs them equally.
        storage_options : dict or None, default=None
            Options for the fsspec file system of a URL, such as credentials.

        Returns
        -------
        float
            The score. A loss is negated, since scikit-learn's tools take more for better.

        Examples
        --------
        >>> from disttree import DecisionTreeClassifier, GridSearchCV
        >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2]}, cv=2, scoring="auc")
        >>> search.fit([[x] for x in range(40)], [0] * 20 + [1] * 20).score([[3], [35]], [0, 1])
        1.0
        """
        _, scorer = self._deciding_scorer()
        name, options = scorer.metric, {}
        if name in DEVIANCES:  # an evaluation has only the model's own, unless it is given a power
            name, options = TWEEDIE, {"tweedie_power": power_of(name, own_power(self._best.model_))}
        metrics = self._best.evaluate(X, y, sample_weight, storage_options=storage_options, **options).metrics
        value = np.nan if metrics[name] is None else metrics[name]
        return float(-value if scorer.metric in LOSSES else value)

    @property
    def classes_(self) -> Array:
        """The classes, sorted."""
        return np.asarray(self._best.classes_)

    @property
    def feature_names_in_(self) -> Array:
        """The best estimator's features."""
        return np.asarray(self._best.feature_names_in_)

    @property
    def n_features_in_(self) -> int:
        """Their number."""
        return len(self.feature_names_in_)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pickle_version": PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_readable_pickle(state := dict(state))
        self.__dict__.update(state)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)


def _results(
    candidates: Sequence[dict[str, Any]], rankings: Mapping[str, Ranking], stopped_rounds: Array | None
) -> dict[str, Any]:
    """As scikit-learn's `cv_results_`, without the times: candidates share their work."""
    results: dict[str, Any] = {}
    for name in sorted({name for each in candidates for name in each}):
        values = np.fromiter((each.get(name) for each in candidates), object)
        results[f"param_{name}"] = np.ma.MaskedArray(values, [name not in each for each in candidates])
    results["params"] = list(candidates)
    for label, ranking in rankings.items():
        results |= {f"split{fold}_test_{label}": own for fold, own in enumerate(ranking.scores.T)}
        results |= {f"{name}_test_{label}": getattr(ranking, name) for name in ("mean", "std", "rank")}
    return results | ({} if stopped_rounds is None else {"n_estimators": stopped_rounds})
