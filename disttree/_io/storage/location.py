"""The place of a file or an object."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, Any, cast

from disttree._io.storage import clients, s3
from disttree._io.storage.paths import expanded, is_url
from disttree._io.storage.ranges import RangeReader
from disttree.errors import InputError, redacted

# What the stores call the fact that changes when an object is written again, the surest first.
_VERSION_KEYS = ("generation", "ETag", "etag", "modificationTime", "mtime", "Last-Modified", "created")


@dataclass(frozen=True)
class Location:
    """It can be sent to a worker, with its options. Only `str` is safe to show, and `repr` is the same."""

    path: str  # absolute, since workers have other working folders
    store: Any = None  # an fsspec file system; None for this machine's own
    size: int | None = field(default=None, compare=False)
    version: str | None = field(default=None, compare=False)  # every read must find this one

    @staticmethod
    def of(path: str | os.PathLike[str]) -> "Location":
        if not is_url(path):
            return Location(os.path.abspath(expanded(path)))  # noqa: PTH100 - keeps links
        store, inside = clients.open_store(os.fspath(path))
        return Location(inside, store)

    def __repr__(self) -> str:
        return self.path if self.store is None else redacted(self.store.unstrip_protocol(self.path))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.path.rstrip('/')}/{name}", self.store)

    @property
    def name(self) -> str:
        if self.store is not None:
            return self._bare_path.rpartition("/")[2]
        return os.path.basename(self.path.rstrip("/"))  # noqa: PTH119 - a Path costs more than listing a file

    @property
    def parent(self) -> "Location":
        """The top of a disk or a store is its own parent."""
        if self.store is None:
            return Location(os.path.dirname(self.path))  # noqa: PTH120
        return Location(self._bare_path.rpartition("/")[0], self.store)

    @property
    def is_on_web(self) -> bool:
        return self.path.startswith(("http:", "https:"))

    @property
    def _bare_path(self) -> str:
        """Without a query. In a bucket, a question mark may be part of a name."""
        return self.path.partition("?" if self.is_on_web else "?versionId=")[0].rstrip("/")

    def is_in(self, *protocols: str) -> bool:
        """Whether its store speaks one of these protocols."""
        own = () if self.store is None else self.store.protocol
        return not set(protocols).isdisjoint([own] if isinstance(own, str) else own)

    def holds(self, other: "Location") -> bool:
        """Whether the other is this place, or lies below it."""
        if self.store is None and other.store is None:
            return Path(other.path).resolve().is_relative_to(Path(self.path).resolve())
        is_below = f"{other.path}/".startswith(self.path.rstrip("/") + "/")
        return is_below and type(self.store) is type(other.store)

    def ask(self, request: Callable[[], clients.Result], is_first: bool = False) -> clients.Result:
        """Make a request of the store, and again while the store is down. A missing object is an OSError."""
        return clients.ask(request, self, self.store.storage_options, is_first)

    def info(self, is_first: bool = False) -> Mapping[str, Any]:
        """What the store says of it now."""
        self.store.invalidate_cache()
        return dict(self.ask(lambda: self.store.info(self.path), is_first))

    def exists(self, is_first: bool = False) -> bool:
        """In a store. Unlike fsspec's `exists`, it does not take a failure for an absence."""
        try:
            return bool(self.info(is_first))
        except FileNotFoundError:
            return False

    def described(self, info: Mapping[str, Any]) -> "Location":
        """With the size and the version that the store gave."""
        version = next((info[key] for key in _VERSION_KEYS if info.get(key)), None)
        return Location(self.path, self.store, info.get("size"), _as_version(version))

    def measured(self) -> "Location":
        """With its size, and in a store its version."""
        if self.size is not None:
            return self
        if self.store is None:
            return Location(self.path, None, Path(self.path).stat().st_size)
        if (found := self.described(self.info(is_first=True))).size is not None:
            return found
        # A web server need not give the size of what it makes afresh for each request.
        return Location(self.path, self.store, len(self.ask(lambda: self.store.cat_file(self.path))))

    def open(self) -> IO[bytes]:
        if self.store is None:
            return Path(self.path).open("rb")
        measured = self.measured()
        return cast("IO[bytes]", RangeReader(measured._fetch, measured.size or 0))

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    def _fetch(self, start: int, stop: int) -> bytes:
        """Each range is a request of its own, so one that fails can be made again."""
        if self.is_in("s3"):
            content, tag = self.ask(lambda: s3.get_range(self.store, self.path, start, stop))
            version = _as_version(tag)
        else:
            content = self.ask(lambda: self.store.cat_file(self.path, start=start, end=stop))
            # If the version is the same after the read, the bytes are from it.
            version = self.version and self.described(self.info()).version
        if len(content) == self.size:  # a server may ignore ranges
            content = content[start:stop]
        if len(content) != stop - start or (self.version and version and version != self.version):
            raise InputError(
                f"{self} was replaced while it was being read. Run again when nothing is writing to it."
            )
        return content


def _as_version(value: object) -> str | None:
    """A listing and an object's own description may spell one version in two ways."""
    if value is None:
        return None
    return str(value.timestamp() if isinstance(value, datetime) else value).removeprefix("W/").strip('"')
