"""What marks a class as one of the package's own estimators."""

import functools
import inspect
from typing import Any, TypeVar

from sklearn.base import ClassifierMixin

from disttree.algorithms.parameters import parameters_of, unknown_parameter
from disttree.errors import InputTypeError

Class = TypeVar("Class", bound=type[Any])

ESTIMATORS: dict[tuple[str, bool], type[Any]] = {}  # by algorithm, and by whether they classify


def public(cls: Class) -> Class:
    """Pickle the class as `disttree.NAME`, let `load` find it, and explain an unknown keyword."""
    constructor = cls.__init__
    _, *known = inspect.signature(constructor).parameters
    classifies = issubclass(cls, ClassifierMixin)
    declared = parameters_of(cls._algorithm, "classification" if classifies else "regression")
    if missing := [name for name in declared if cls._renamed.get(name, name) not in known]:
        raise TypeError(f"`{missing[0]}` is declared for {cls.__name__}. Add it to the constructor.")

    @functools.wraps(constructor)
    def checked(self: Any, *arguments: Any, **keywords: Any) -> None:
        if unknown := [name for name in keywords if name not in known]:
            raise InputTypeError(unknown_parameter(unknown[0], known, cls._renamed))
        constructor(self, *arguments, **keywords)

    cls.__init__, cls.__module__ = checked, "disttree"
    taken = ESTIMATORS.setdefault((cls._algorithm, classifies), cls)
    if taken.__name__ != cls.__name__:
        raise TypeError(f"{taken.__name__} loads these models. Give {cls.__name__} its own `_algorithm`.")
    return cls
