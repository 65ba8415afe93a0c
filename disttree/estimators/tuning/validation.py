"""`cross_validate`."""

from typing import Any

from sklearn.base import clone, is_classifier

from disttree._io.progress import PlainLines, Timed, silent
from disttree._io.storage import StorageOptions, using
from disttree.dataset.folds.cutting import FoldScheme
from disttree.errors import InputTypeError
from disttree.estimators.base import Estimator
from disttree.inspection.scoring import scorers_for
from disttree.model import Fitted
from disttree.training.dataset import kept_data
from disttree.training.tuning.search import CrossValidation


def cross_validate(
    estimator: Estimator,
    X: Any,
    y: Any = None,
    *,
    cv: int | str = 5,
    scoring: Any = None,
    groups: Any = None,
    order_by: Any = None,
    return_estimator: bool = False,
    sample_weight: Any = None,
    offset: str | None = None,
    storage_options: StorageOptions = None,
) -> dict[str, Any]:
    """Score an estimator on folds of the data, which is read and encoded once.

    The folds depend on the rows' values, never on their order, so the scores are the same on every engine.
    Bins come from all the rows. Boosting that stops early does so by the mean loss of the folds.

    Parameters
    ----------
    estimator : disttree estimator
        It is left as it is.
    X : path, list of paths, Files, dataframe, array or Dataset
        The rows, in any form that `fit` takes.
    y : str, array-like or None, default=None
        The target: a column's name, or values aligned with the rows. None only for a `Dataset`.
    cv : int or str, default=5
        The number of folds, or a column that holds each row's fold and is then no feature.
    scoring : str, list, dict or None, default=None
        Metrics, by our names or scikit-learn's. None is accuracy, or R².
    groups : str, array-like or None, default=None
        Rows with the same value here share a fold. None keeps together only rows with equal features.
    order_by : str, array-like or None, default=None
        Times or numbers. Each fold then trains on earlier rows than it is tested on.
    return_estimator : bool, default=False
        Whether to give each fold's fitted estimator.
    sample_weight : str, array-like or None, default=None
        The rows' weights, for fitting and for scoring.
    offset : str or None, default=None
        For boosting, a column that is added to each row's score, and is no feature.
    storage_options : dict or None, default=None
        Options for the fsspec file system of a URL, such as credentials.

    Returns
    -------
    dict
        Each fold's score under ``test_score``, or for several metrics under ``test_NAME``. If asked for,
        ``estimator``; and after early stopping, ``n_estimators``, the rounds that were kept.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import DecisionTreeClassifier, cross_validate
    >>> data = pd.DataFrame({"age": range(60), "buys": [False] * 30 + [True] * 30})
    >>> scores = cross_validate(DecisionTreeClassifier(), data, "buys", cv=3, scoring="auc")
    >>> bool(scores["test_score"].mean() > 0.9)
    True
    """
    parameters, scheme = clone(own_estimator(estimator))._parameters(), FoldScheme.of(cv, groups, order_by)
    scorers = scorers_for(scoring, is_classifier(estimator))
    progress = Timed(PlainLines() if estimator.verbose else silent)
    with using(storage_options), kept_data(X, y, sample_weight, offset) as data:
        folds = CrossValidation(data, [parameters], scheme, scorers, progress, bool(return_estimator))
        results: dict[str, Any] = {f"test_{label}": each.scores[0] for label, each in folds.run().items()}
    if folds.stopped_rounds is not None:
        results["n_estimators"] = int(folds.stopped_rounds[0])
    if return_estimator:
        results["estimator"] = [fitted_as(estimator, model) for model in folds.models]
    return results


def own_estimator(estimator: object) -> Estimator:
    if not isinstance(estimator, Estimator):
        found = f"the class {estimator.__name__}" if isinstance(estimator, type) else type(estimator).__name__
        raise InputTypeError(
            f"The estimator is {found}, but must be one of disttree's, such as DecisionTreeClassifier(). "
            "For others, and for pipelines, use scikit-learn's own tools."
        )
    return estimator


def fitted_as(estimator: Estimator, model: Fitted, **parameters: Any) -> Estimator:
    copy: Estimator = clone(estimator).set_params(**parameters)
    copy.model_ = model
    return copy
