"""Turn a model file back into a fitted estimator."""

import os

from disttree.errors import InputError, reason
from disttree.estimators.base import Estimator
from disttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from disttree.estimators.ensembles import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from disttree.estimators.information import C45Classifier, ID3Classifier
from disttree.model.file import load_model
from disttree.storage import StorageOptions, using

_ESTIMATORS: dict[tuple[str, bool], type[Estimator]] = {
    ("cart", True): DecisionTreeClassifier,
    ("cart", False): DecisionTreeRegressor,
    ("id3", True): ID3Classifier,
    ("c45", True): C45Classifier,
    ("forest", True): RandomForestClassifier,
    ("forest", False): RandomForestRegressor,
    ("boosting", True): GradientBoostingClassifier,
    ("boosting", False): GradientBoostingRegressor,
}


def load(path: str | os.PathLike[str], *, storage_options: StorageOptions = None) -> Estimator:
    """Read a file that `save` or `disttree train` wrote. It is checked, and nothing in it is run."""
    with using(storage_options):
        model = load_model(path)
    parameters = dict(model.parameters)
    try:
        if isinstance(parameters.get("class_weight"), list):
            parameters["class_weight"] = dict(parameters["class_weight"])
        estimator: Estimator = _ESTIMATORS[model.algorithm, model.is_classifier](**parameters)
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(
            f"{path} has damaged parameters: {reason(error)}. Restore it from a copy, or train again."
        ) from error
    estimator.model_ = model
    return estimator
