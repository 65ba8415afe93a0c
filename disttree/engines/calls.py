"""What travels to another process, and what is checked when it gets there."""

import pickle
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import cloudpickle

from disttree.errors import ClusterError


def own_version() -> str:
    return str(sys.modules["disttree"].__version__)


class Call:
    """A function with its first arguments, which Dask will neither hash, search for keys, nor log.

    It is pickled once, and only the worker that runs it unpacks it.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._packed, self._version = cloudpickle.dumps(partial(function, *arguments), 5), own_version()

    @property
    def n_bytes(self) -> int:
        return len(self._packed)

    def __sizeof__(self) -> int:
        return self.n_bytes

    def __dask_tokenize__(self) -> int:
        return id(self)  # only names a graph, whose keys are unique already

    def __call__(self, *inputs: Any) -> Any:
        return self.load()(*inputs)

    def load(self) -> Any:
        if self._version != own_version():
            raise wrong_version("A worker", own_version(), self._version)
        return pickle.loads(self._packed)


def wrong_version(who: str, found: object, wanted: str) -> ClusterError:
    what = f"has disttree {found}" if isinstance(found, str) else "cannot import disttree"
    return ClusterError(
        f"{who} {what}, and this job runs {wanted}. Install that version there, and restart it."
    )
