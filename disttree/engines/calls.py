"""What travels to another process, and what is checked when it gets there."""

import sys
from collections.abc import Callable
from typing import Any

from disttree.errors import ClusterError


def own_version() -> str:
    return str(sys.modules["disttree"].__version__)


class Call:
    """A function with its first arguments, which Dask will neither hash, search for keys, nor log."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._function, self._arguments, self._version = function, arguments, own_version()

    def __call__(self, *inputs: Any) -> Any:
        if self._version != own_version():
            raise wrong_version("A worker", own_version(), self._version)
        return self._function(*self._arguments, *inputs)


def wrong_version(who: str, found: object, wanted: str) -> ClusterError:
    what = f"has disttree {found}" if isinstance(found, str) else "cannot import disttree"
    return ClusterError(
        f"{who} {what}, and this job runs {wanted}. Install that version there, and restart it."
    )
