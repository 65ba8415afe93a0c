"""List folders. A listing that fails is tried again and is then an error, never an empty folder."""

import errno
import fnmatch
import glob
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from disttree._io.storage.location import Location

_FLAT = ("s3", "gs", "abfs", "memory")  # one listing gives every depth
_PASSING = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.EAGAIN)  # on a network's disk
_PAUSES = (0.1, 0.5, 2.0)


def is_hidden(name: str) -> bool:
    """Markers, checksums and unfinished output; but `_key=1` is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("$folder$")


def objects_below(
    folder: Location, enters: Callable[[str], bool] = lambda _: True, is_first: bool = False
) -> dict[str, Mapping[str, Any]]:
    """What a store says of each path below a folder, at any depth. A folder's path ends in a slash.

    Where each subfolder costs a request, only those whose paths pass `enters` are listed.
    """
    store, prefix = folder.store, f"{folder.path.strip('/')}/".lstrip("/")
    store.invalidate_cache()
    if folder.is_in(*_FLAT):
        found = folder.ask(lambda: store.find(folder.path, detail=True), is_first)
        return {path: info for path, info in found.items() if path.lstrip("/").startswith(prefix)}
    # fsspec's `find` and `walk` pass over a subfolder that cannot be listed, even with on_error="raise".
    found = {}
    for info in folder.ask(lambda: store.ls(folder.path, detail=True), is_first):
        path = info["name"].rstrip("/")
        if not path or not path.lstrip("/").startswith(prefix):
            continue
        is_folder = info["type"] == "directory"
        found[path + "/" * is_folder] = info
        if is_folder and enters(path):
            found |= objects_below(Location(path, store), enters)
    return found


def files_below(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """The local files that are not hidden, in the order of their names."""
    if not path.is_dir():
        yield str(path)
    elif (real := path.resolve()) not in above:  # a link may lead back up
        for _, below, is_folder in _visible(path):
            yield from files_below(Path(below), above | {real}) if is_folder else [below]


def matching(path: Path, pattern: Sequence[str], above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """What a glob's parts match below a local path. Python's `glob` passes over what it cannot list."""
    if not pattern:
        yield path
    elif not path.is_dir():
        return
    elif pattern[0] == "**":
        if (real := path.resolve()) not in above:
            yield from matching(path, pattern[1:])
            for _, below, is_folder in _visible(path):
                yield from matching(Path(below), pattern, above | {real}) if is_folder else ()
    elif glob.has_magic(pattern[0]):
        for name, below, _ in _visible(path):
            yield from matching(Path(below), pattern[1:]) if fnmatch.fnmatch(name, pattern[0]) else ()
    elif not is_hidden(pattern[0]):
        try:
            (path / pattern[0]).lstat()
        except FileNotFoundError:
            return
        yield from matching(path / pattern[0], pattern[1:])


def _visible(folder: Path) -> list[tuple[str, str, bool]]:
    """The name and the path of each entry, and whether it is a folder."""
    pauses = iter(_PAUSES)
    while True:
        try:
            with os.scandir(folder) as entries:
                return sorted((e.name, e.path, e.is_dir()) for e in entries if not is_hidden(e.name))
        except OSError as error:
            if error.errno not in _PASSING or (pause := next(pauses, None)) is None:
                raise
        time.sleep(pause)
