"""Turn a model file back into a fitted estimator."""

import os

from disttree._io.storage import StorageOptions, using
from disttree.algorithms.parameters import as_recorded
from disttree.errors import InputError, reason
from disttree.estimators.base import Estimator
from disttree.estimators.public import ESTIMATORS
from disttree.model.ensemble import Fitted
from disttree.model.file import load_model


def load(path: str | os.PathLike[str], *, storage_options: StorageOptions = None) -> Estimator:
    """Read a model file that `save` or ``disttree train`` wrote.

    The file is checked, and nothing in it is run.

    Parameters
    ----------
    path : str or path-like
        The file or URL to read.
    storage_options : dict or None, default=None
        Options for the fsspec file system of a URL, such as credentials.

    Returns
    -------
    Estimator
        A fitted estimator of the class that was trained, with the parameters that shaped its model.

    Examples
    --------
    >>> import disttree
    >>> disttree.DecisionTreeRegressor().fit([[1], [2]], [10.0, 30.0]).save("model.json")
    >>> disttree.load("model.json").predict([[2]]).tolist()
    [30.0]
    """
    with using(storage_options):
        return estimator_of(load_model(path), path)


def estimator_of(model: Fitted, label: object) -> Estimator:
    """Errors call the model by `label`."""
    if (model.algorithm, model.is_classifier) not in ESTIMATORS:
        raise InputError(
            f"{label} holds a {model.algorithm!r} model, for which this disttree has no estimator."
        )
    kind, parameters = (
        ESTIMATORS[model.algorithm, model.is_classifier],
        as_recorded(model.algorithm, model.parameters),
    )
    try:
        if isinstance(parameters.get("class_weight"), list):
            parameters["class_weight"] = dict(parameters["class_weight"])
        estimator: Estimator = kind(**kind._arguments_for(parameters))
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(
            f"{label} has damaged parameters: {reason(error)}. Restore it from a copy, or train again."
        ) from error
    estimator.model_ = model
    return estimator
