"""Files on this machine, and objects behind fsspec URLs, under one small interface."""

import errno
import io
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeVar

from disttree.errors import InputError, InputTypeError, StorageError, reason
from disttree.journal import log, redacted

Result = TypeVar("Result")
StorageOptions = Mapping[str, Any] | None

PATIENCE_SECONDS = 120.0  # for a store that has answered before
FIRST_PATIENCE_SECONDS = 5.0
_SECRET_NAME = re.compile("key|secret|token|pass|sig|credential|auth|connection_string", re.IGNORECASE)
_FINAL = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError, MemoryError)
_options: ContextVar[StorageOptions] = ContextVar("storage_options", default=None)
_environments: dict[type, int] = {}  # a hash of the variables that each kind of store was last opened under


@contextmanager
def using(options: StorageOptions) -> Iterator[None]:
    """Open URLs inside the block with these options. None leaves things as they are."""
    if options is not None and not isinstance(options, Mapping):
        raise InputTypeError("`storage_options` must be a dict of options for the URL's fsspec file system.")
    token = _options.set(_options.get() if options is None else options)
    try:
        yield
    finally:
        _options.reset(token)


def is_url(path: str | os.PathLike[str]) -> bool:
    return "://" in os.fspath(path).removeprefix("file://")


def expanded(path: str | os.PathLike[str]) -> Path:
    """Like a shell, and unlike pathlib, leave the `~name` of an unknown user as it is."""
    return Path(os.path.expanduser(os.fspath(path).removeprefix("file://")))  # noqa: PTH111


@dataclass(frozen=True)
class Location:
    """It can be sent to a worker, with its options. Only `str` is safe to show, and `repr` is the same."""

    path: str  # absolute, since workers have other working folders
    store: Any = None  # an fsspec file system; None for this machine's own
    size: int | None = field(default=None, compare=False)

    @staticmethod
    def of(path: str | os.PathLike[str]) -> "Location":
        if not is_url(path):
            return Location(os.path.abspath(expanded(path)))  # noqa: PTH100 - keeps links
        store, inside = _open_store(os.fspath(path))
        return Location(inside, store)

    def __repr__(self) -> str:
        return self.path if self.store is None else redacted(self.store.unstrip_protocol(self.path))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.path.rstrip('/')}/{name}", self.store)

    @property
    def name(self) -> str:
        path = self.path if self.store is None else self.path.partition("?")[0]
        return os.path.basename(path.rstrip("/"))  # noqa: PTH119 - a Path costs more than listing a file

    def holds(self, other: "Location") -> bool:
        """Whether the other is this place, or lies below it."""
        if self.store is None and other.store is None:
            return Path(other.path).resolve().is_relative_to(Path(self.path).resolve())
        is_below = f"{other.path}/".startswith(self.path.rstrip("/") + "/")
        return is_below and type(self.store) is type(other.store)

    def ask(self, request: Callable[[], Result], is_first: bool = False) -> Result:
        """Make a request of the store, and again while the store is down. A missing object is an OSError."""
        deadline, pause = time.monotonic() + (FIRST_PATIENCE_SECONDS if is_first else PATIENCE_SECONDS), 0.25
        while True:
            try:
                return request()
            except FileNotFoundError:
                raise FileNotFoundError(errno.ENOENT, "No such object", str(self)) from None
            except Exception as error:
                cause = _without_secrets(error, self.store.storage_options)
                if _is_refusal(error):
                    raise StorageError(
                        f"The store refused {self}: {cause}. Check the credentials and `storage_options`."
                    ) from None
                if time.monotonic() > deadline:
                    raise StorageError(
                        f"Cannot reach {self}: {cause}. Check the endpoint, and that the store is running."
                    ) from None
            log.info("No answer for %s (%s); trying again", self, cause)
            time.sleep(pause)
            pause = min(2 * pause, 8.0)

    def measured(self) -> "Location":
        """With its size."""
        if self.size is not None:
            return self
        if self.store is None:
            return Location(self.path, None, Path(self.path).stat().st_size)
        self.store.invalidate_cache()
        size = self.ask(lambda: self.store.size(self.path), is_first=True)
        if size is None:  # a web server need not say
            size = len(self.ask(lambda: self.store.cat_file(self.path)))
        return Location(self.path, self.store, size)

    def open(self) -> IO[bytes]:
        return (
            Path(self.path).open("rb") if self.store is None else io.BufferedReader(_Ranges(self.measured()))
        )

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)


def _current_client(url: str, options: Mapping[str, Any]) -> tuple[Any, str]:
    """fsspec caches clients by their options alone, so one may hold credentials that have since changed."""
    import fsspec

    store, path = fsspec.core.url_to_fs(url, **options)
    environment = hash(frozenset(os.environ.items()))
    if _environments.get(type(store)) != environment:
        store.clear_instance_cache()
        _environments[type(store)] = environment
        store, path = fsspec.core.url_to_fs(url, **options)
    return store, path


def _open_store(url: str) -> tuple[Any, str]:
    scheme, options = url.partition("://")[0], _options.get() or {}
    try:
        return _current_client(url, options)
    except ImportError as error:
        fix = "Install disttree with its `s3` extra" if scheme.startswith("s3") else reason(error)
        raise InputError(f"{scheme}:// URLs need a package that is not installed. {fix}.") from None
    except (ValueError, TypeError, OSError) as error:
        raise InputError(
            f"Cannot open {url}: {_without_secrets(error, options)}. Check the URL and `storage_options`."
        ) from None


def _is_refusal(error: Exception) -> bool:
    """Whether asking again would get the same answer."""
    is_bad_request = getattr(error, "errno", None) == errno.EINVAL or getattr(error, "status", 0) in (
        401,
        403,
    )
    is_bad_setting = isinstance(error, TypeError | ValueError | NotImplementedError)
    return (
        isinstance(error, _FINAL) or is_bad_request or is_bad_setting or "Credential" in type(error).__name__
    )


def _without_secrets(error: BaseException, options: Mapping[str, Any]) -> str:
    text = str(error)
    for secret in sorted(_secrets({**os.environ, **options}), key=len, reverse=True):
        text = text.replace(secret, "***")
    return reason(Exception(redacted(text) or type(error).__name__))


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and len(value) > 3 and _SECRET_NAME.search(str(name)):
            yield value


class _Ranges(io.RawIOBase):
    """Each read is a request of its own, so one that fails can be made again."""

    def __init__(self, location: Location) -> None:
        self._location, self._size, self._position = location, location.size or 0, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self._take(self._size)

    def readinto(self, buffer: Any) -> int:
        content = self._take(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def _take(self, n_bytes: int) -> bytes:
        location, start, stop = self._location, self._position, min(self._position + n_bytes, self._size)
        if start >= stop:
            return b""
        content: bytes = location.ask(lambda: location.store.cat_file(location.path, start=start, end=stop))
        self._position = stop
        return content[start:stop] if len(content) == self._size else content  # a server may ignore ranges
