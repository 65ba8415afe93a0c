"""`drift`: how far new rows have moved from those that a model was trained on."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from disttree._io.progress import silent
from disttree._io.storage import StorageOptions, using
from disttree.dataset.matching import open_for
from disttree.errors import InputError, InputTypeError, warn
from disttree.estimators.base import Estimator
from disttree.estimators.loading import load
from disttree.estimators.tuning.base import SearchEstimator
from disttree.inspection.drift import NO_DISTRIBUTIONS, NO_ROWS, compare, features_named

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = (
    "psi",
    "missing_share",
    "trained_missing_share",
    "unseen_share",
    "trained_unseen_share",
    "out_of_range_share",
    "importance",
)


def drift(
    model: Any, X: Any, *, ignore: Iterable[str] | None = None, storage_options: StorageOptions = None
) -> "pd.DataFrame":
    """Measure how far each feature, and the predictions, have moved since training.

    The measure is the population stability index (PSI). By custom, under 0.1 is no change, and over 0.2 is a
    change to look into. It takes one pass over the rows, on the same engine as `predict`.

    Parameters
    ----------
    model : estimator, search or path
        A fitted model, or its file.
    X : path, list of paths, Files, dataframe or array
        The new rows, in any form that `predict` takes. They need no target.
    ignore : list of str or None, default=None
        Features to leave out of the table, such as a timestamp, which always moves.
    storage_options : dict or None, default=None
        Options for the fsspec file system of a URL, such as credentials.

    Returns
    -------
    pandas.DataFrame
        Indexed by feature, with the largest `psi` first. `missing_share` and `unseen_share` are the shares of
        the rows that have no value, or a new category, and each has a `trained_` column beside it.
        `out_of_range_share` is of the rows past the training range, and `importance` is the model's.
        The table's `attrs` hold `prediction_psi` and `rows`.

    Raises
    ------
    DisttreeError
        If there is nothing to measure: the data has no rows, the model cannot read it, or the model does not
        hold its training distributions, as those of disttree 0.2.0 do not.

    Examples
    --------
    >>> import pandas as pd
    >>> import disttree
    >>> sales = pd.DataFrame({"price": range(1000), "shop": ["north", "south"] * 500})
    >>> model = disttree.DecisionTreeClassifier().fit(sales, [0, 1, 1, 1] * 250)
    >>> table = disttree.drift(model, sales.assign(price=100 * sales["price"]))
    >>> (table["psi"] > 0.2).to_dict()
    {'price': True, 'shop': False}
    """
    import pandas as pd

    estimator = _estimator(model, storage_options)
    if (fitted := estimator._model).distributions is None:
        raise InputError(NO_DISTRIBUTIONS)
    with using(storage_options):
        source = open_for(fitted, X, type(estimator).__name__)
        ignored = features_named(fitted, source, [ignore] if isinstance(ignore, str) else ignore or ())
        found = compare(fitted, source, estimator.n_jobs, silent, ignored)
    if not found.rows:
        raise InputError(NO_ROWS)
    found.require_usable()
    for caution in found.cautions:
        warn(caution)
    rows = {each.name: [getattr(each, name) for name in _COLUMNS] for each in found.watched}
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="feature"), _COLUMNS, float)
    table = table.sort_values("psi", ascending=False, kind="stable")
    table.attrs = {"prediction_psi": found.prediction_psi, "rows": found.rows}
    return table


def _estimator(model: object, storage_options: StorageOptions) -> Estimator:
    if isinstance(model, str | os.PathLike):
        return load(model, storage_options=storage_options)
    if isinstance(model, SearchEstimator):
        model = model._best
    if not isinstance(model, Estimator):
        raise InputTypeError(
            f"`model` is a {type(model).__name__}. Give a fitted estimator of disttree, or its file."
        )
    return model
