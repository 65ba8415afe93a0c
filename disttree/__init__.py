"""Decision trees on data too big for one process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from disttree._version import __version__ as __version__
from disttree.errors import DisttreeError, DisttreeWarning

if TYPE_CHECKING:
    from disttree import impurity
    from disttree.compiling.fill import compile_kernels
    from disttree.engines import use_engine
    from disttree.estimators import (
        C45Classifier,
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        GradientBoostingClassifier,
        GradientBoostingRegressor,
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
        ID3Classifier,
        RandomForestClassifier,
        RandomForestRegressor,
        load,
    )
    from disttree.estimators.drift import drift
    from disttree.estimators.segments import difference_tree, error_tree
    from disttree.estimators.tuning.search import GridSearchCV, RandomizedSearchCV
    from disttree.estimators.tuning.validation import cross_validate
    from disttree.export.effects.dependence import PartialDependence
    from disttree.export.effects.importance import PermutationImportance
    from disttree.export.evaluation.result import Evaluation
    from disttree.inspection.ranking import rank_features
    from disttree.sources import Delta, Files, Iceberg
    from disttree.training.dataset import Dataset

__all__ = [
    "C45Classifier",
    "Dataset",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "Delta",
    "DisttreeError",
    "DisttreeWarning",
    "Evaluation",
    "Files",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "GridSearchCV",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "ID3Classifier",
    "Iceberg",
    "PartialDependence",
    "PermutationImportance",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomizedSearchCV",
    "compile_kernels",
    "cross_validate",
    "difference_tree",
    "drift",
    "error_tree",
    "impurity",
    "load",
    "rank_features",
    "use_engine",
]
_HOMES = {"rank_features": "inspection.ranking", "use_engine": "engines", "compile_kernels": "compiling.fill"}
_HOMES |= dict.fromkeys(["Delta", "Files", "Iceberg"], "sources")
_HOMES["Evaluation"] = "export.evaluation.result"
_HOMES["PartialDependence"] = "export.effects.dependence"
_HOMES["PermutationImportance"] = "export.effects.importance"
_HOMES |= dict.fromkeys(["GridSearchCV", "RandomizedSearchCV"], "estimators.tuning.search")
_HOMES |= {"Dataset": "training.dataset", "cross_validate": "estimators.tuning.validation"}
_HOMES |= {"drift": "estimators.drift"} | dict.fromkeys(
    ["difference_tree", "error_tree"], "estimators.segments"
)


def __getattr__(name: str) -> Any:
    # Workers and the command line import this package too, and should not pay for scikit-learn.
    if name in ("impurity", "mlflow"):
        return import_module(f"disttree.{name}")
    if name in __all__:
        return getattr(import_module(f"disttree.{_HOMES.get(name, 'estimators')}"), name)
    raise AttributeError(f"module 'disttree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
