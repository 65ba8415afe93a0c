"""`GridSearchCV` and `RandomizedSearchCV`."""

import os
from typing import Any

from disttree.estimators.base import Seed
from disttree.estimators.tuning.base import SearchEstimator
from disttree.training.tuning.candidates import drawn_candidates, grid_candidates


class GridSearchCV(SearchEstimator):
    """Cross-validate every combination of some parameters' values, on data that is encoded once.

    A candidate that is nested in a larger one is read off that one's model, and not grown.

    Parameters
    ----------
    estimator : disttree estimator
        It has the parameters that the grid does not set, and is left as it is.
    param_grid : dict or list of dict
        For each parameter, a list of values. Several grids are searched together.
    cv : int or str, default=5
        The number of folds, or a column that holds each row's fold and is then no feature.
    scoring : str, list, dict or None, default=None
        Metrics, by our names or scikit-learn's. None is accuracy, or R².
    groups : str or None, default=None
        A column. Rows with the same value in it share a fold.
    order_by : str or None, default=None
        A column of times or numbers. Each fold then trains on earlier rows than it is tested on.
    refit : bool or str, default=True
        Whether to fit the best candidate on all the rows. With several metrics, the one that decides; True
        takes the first.
    memory_limit : int, str or None, default=None
        The memory for the search in each process. None takes the estimator's.
    checkpoint : str, path-like or None, default=None
        A folder or URL in which to save scores, and from which a killed search resumes. None takes the
        estimator's.
    n_jobs : int or None, default=None
        The threads in this process. None takes the estimator's.
    verbose : bool or int, default=False
        Print the passes, the candidates that are done and the time left, to standard error.

    Attributes
    ----------
    cv_results_ : dict
        Each candidate's parameters, its score on each fold, and their mean, spread and rank, under
        scikit-learn's keys. After early stopping, also ``n_estimators``.
    best_params_ : dict
        The best candidate; the first of those that tie.
    best_score_ : float
        Its mean score.
    best_index_ : int
        Its place in `cv_results_`.
    best_estimator_ : disttree estimator
        It, fitted on all the rows.
    classes_ : ndarray of shape (n_classes,)
        A classifier's classes, sorted.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The best estimator's features.
    n_features_in_ : int
        Their number.
    n_splits_ : int
        The number of folds.
    report_ : dict
        The search's rows, passes and warnings, and how many of the candidates were grown.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import DecisionTreeClassifier, GridSearchCV
    >>> data = pd.DataFrame({"age": range(90), "buys": [False] * 30 + [True] * 30 + [False] * 30})
    >>> search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 2, 3]}, scoring="auc")
    >>> search.fit(data, "buys").best_params_
    {'max_depth': 2}
    """

    __module__ = "disttree"  # for pickles
    param_grid: Any

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        cv: int | str = 5,
        scoring: Any = None,
        groups: str | None = None,
        order_by: str | None = None,
        refit: bool | str = True,
        memory_limit: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _candidates(self) -> list[dict[str, Any]]:
        return grid_candidates(self.param_grid)


class RandomizedSearchCV(SearchEstimator):
    """Cross-validate some candidates that are drawn at random, on data that is encoded once.

    Parameters
    ----------
    estimator : disttree estimator
        It has the parameters that are not drawn, and is left as it is.
    param_distributions : dict or list of dict
        For each parameter, a list of values, or a distribution from `scipy.stats`.
    n_iter : int, default=10
        The number of candidates.
    random_state : int, numpy.random.RandomState, numpy.random.Generator or None, default=None
        The seed of their draws. None is 0, so that a search can resume.
    cv : int or str, default=5
        The number of folds, or a column that holds each row's fold and is then no feature.
    scoring : str, list, dict or None, default=None
        Metrics, by our names or scikit-learn's. None is accuracy, or R².
    groups : str or None, default=None
        A column. Rows with the same value in it share a fold.
    order_by : str or None, default=None
        A column of times or numbers. Each fold then trains on earlier rows than it is tested on.
    refit : bool or str, default=True
        Whether to fit the best candidate on all the rows. With several metrics, the one that decides; True
        takes the first.
    memory_limit : int, str or None, default=None
        The memory for the search in each process. None takes the estimator's.
    checkpoint : str, path-like or None, default=None
        A folder or URL in which to save scores, and from which a killed search resumes. None takes the
        estimator's.
    n_jobs : int or None, default=None
        The threads in this process. None takes the estimator's.
    verbose : bool or int, default=False
        Print the passes, the candidates that are done and the time left, to standard error.

    Attributes
    ----------
    cv_results_ : dict
        Each candidate's parameters, its score on each fold, and their mean, spread and rank, under
        scikit-learn's keys. After early stopping, also ``n_estimators``.
    best_params_ : dict
        The best candidate; the first of those that tie.
    best_score_ : float
        Its mean score.
    best_index_ : int
        Its place in `cv_results_`.
    best_estimator_ : disttree estimator
        It, fitted on all the rows.
    classes_ : ndarray of shape (n_classes,)
        A classifier's classes, sorted.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The best estimator's features.
    n_features_in_ : int
        Their number.
    n_splits_ : int
        The number of folds.
    report_ : dict
        The search's rows, passes and warnings, and how many of the candidates were grown.

    Examples
    --------
    >>> from scipy.stats import randint
    >>> from disttree import DecisionTreeRegressor, RandomizedSearchCV
    >>> search = RandomizedSearchCV(DecisionTreeRegressor(), {"max_depth": randint(1, 9)}, n_iter=4)
    >>> len(search.fit([[x] for x in range(50)], list(range(50))).cv_results_["params"])
    4
    """

    __module__ = "disttree"
    param_distributions: Any
    n_iter: int
    random_state: Seed

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        random_state: Seed = None,
        cv: int | str = 5,
        scoring: Any = None,
        groups: str | None = None,
        order_by: str | None = None,
        refit: bool | str = True,
        memory_limit: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _candidates(self) -> list[dict[str, Any]]:
        return drawn_candidates(self.param_distributions, self.n_iter, self.random_state)
