"""Copies of kept items on each executor's own disk, so that a pass need not send them through the JVM.

Spark's cache stays the source of truth. Each kept record has a random token, which names its copy: a record
that Spark makes again gets a new one. So a copy is never stale, and any copy may be deleted at any time.
Files are mapped, so an executor's Python workers share them through the page cache.

An item may have a `cache`: a dict of what tasks worked out, and could work out again. That is kept too.
"""

import mmap
import os
import pickle
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from disttree.errors import DisttreeError

_ITEM, _ENTRY = "item", "entry-"
_ALIGNMENT = 64
_SPARE_SHARE, _SPARE_BYTES = 0.2, 1 << 33  # the lesser of these stays free, for Spark's own files
_ABANDONED_SECONDS = 3600


class CacheMissError(DisttreeError):
    """The pass must run again, with the items themselves."""


@dataclass(frozen=True)
class LocalCache:
    name: str  # of one data set's folder

    @property
    def _folders(self) -> list[Path]:
        """Spark tells its Python workers where its own files are, and removes those with the executor."""
        disks = filter(None, os.environ.get("SPARK_LOCAL_DIRS", "").split(","))
        return [Path(disk, "disttree", self.name) for disk in disks]

    def _place(self, token: int) -> Path:
        if not (folders := self._folders):
            raise FileNotFoundError
        return folders[token % len(folders)] / f"{token:x}"

    def put(self, token: int, item: object) -> None:
        """If there is room. Otherwise passes go through the JVM."""
        with suppress(OSError):
            if not (path := self._place(token) / _ITEM).exists():
                path.parents[2].mkdir(0o700, exist_ok=True)
                path.parent.mkdir(parents=True, exist_ok=True)
                _write(path, item)

    def require(self, tokens: list[int]) -> None:
        """Fail before any work is done."""
        with _as_a_miss():
            for token in tokens:
                (self._place(token) / _ITEM).stat()

    def get(self, token: int) -> Any:
        with _as_a_miss():
            return _read(self._place(token) / _ITEM)

    @contextmanager
    def remembering(self, token: int, item: object) -> Iterator[None]:
        """Fill the item's `cache` from earlier passes, and afterwards save the entries that are new."""
        entries = getattr(item, "cache", {})
        with suppress(OSError):
            os.utime(self._place(token).parent)
            entries.update(map(_read, self._place(token).glob(f"{_ENTRY}*")))
        known = dict(entries)
        yield
        with suppress(OSError):
            for key, value in entries.items():
                if value is not known.get(key):
                    _write(self._place(token) / f"{_ENTRY}{key}", (key, value))

    def clear(self) -> None:
        """Also clears what a killed driver, or a clearing that missed this executor, has left."""
        for own in self._folders:
            shutil.rmtree(own, ignore_errors=True)
            with suppress(OSError):
                for other in own.parent.iterdir():
                    if other.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                        shutil.rmtree(other, ignore_errors=True)


def new_token() -> int:
    return secrets.randbits(63)


@contextmanager
def _as_a_miss() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise CacheMissError("An executor lacks its copy of some encoded data") from None


def _write(path: Path, item: object) -> None:
    """A pickle of the outline and the arrays' sizes, and then the arrays. Readers see all of it or none."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(item, 5, buffer_callback=buffers.append)
    sizes, disk = [len(each.raw()) for each in buffers], shutil.disk_usage(path.parent)
    if disk.free - sum(sizes) < min(_SPARE_SHARE * disk.total, _SPARE_BYTES):
        return
    partial = path.with_name(f"partial-{new_token():x}")
    try:
        with partial.open("wb") as file:
            pickle.dump((outline, sizes), file)
            for each in buffers:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                file.write(each.raw())
        path.unlink(missing_ok=True)  # a rename over a file would have ext4 write the new one out at once
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        outline, sizes = pickle.load(file)  # written by this job's own tasks, in a private folder
        end, whole = file.tell(), memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    buffers = []
    for size in sizes:
        end += -end % _ALIGNMENT + size
        buffers.append(whole[end - size : end])
    return pickle.loads(outline, buffers=buffers)
