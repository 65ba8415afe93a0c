"""Decision trees on data too big for one process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from disttree.errors import DisttreeError, DisttreeWarning

if TYPE_CHECKING:
    from disttree import impurity
    from disttree.estimators import (
        C45Classifier,
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        GradientBoostingClassifier,
        GradientBoostingRegressor,
        ID3Classifier,
        RandomForestClassifier,
        RandomForestRegressor,
        load,
    )
    from disttree.jobs.ranking import rank_features
    from disttree.sources import Files

__version__ = "0.2.0"

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DisttreeError",
    "DisttreeWarning",
    "Files",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "ID3Classifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "impurity",
    "load",
    "rank_features",
]


def __getattr__(name: str) -> Any:
    # Workers and the command line import this package too, and should not pay for scikit-learn.
    if name == "impurity":
        return import_module("disttree.impurity")
    if name in __all__:
        home = {"rank_features": "jobs.ranking", "Files": "sources"}.get(name, "estimators")
        return getattr(import_module(f"disttree.{home}"), name)
    raise AttributeError(f"module 'disttree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
