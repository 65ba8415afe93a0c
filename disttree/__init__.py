"""Decision trees on data too big for one process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from disttree.errors import DisttreeError, DisttreeWarning

if TYPE_CHECKING:
    from disttree.estimators import DecisionTreeClassifier, DecisionTreeRegressor, load

__version__ = "0.1.0"

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DisttreeError",
    "DisttreeWarning",
    "load",
]


def __getattr__(name: str) -> Any:
    # Workers and the command line import this package too, and should not pay for scikit-learn.
    if name in __all__:
        return getattr(import_module("disttree.estimators"), name)
    raise AttributeError(f"module 'disttree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
