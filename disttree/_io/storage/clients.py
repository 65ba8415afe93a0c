"""Open a store's fsspec client, and make requests of it until they succeed or the cause is clear."""

import errno
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from disttree.errors import InputError, InputTypeError, StorageError, log, reason, redacted

Result = TypeVar("Result")
StorageOptions = Mapping[str, Any] | None

PATIENCE_SECONDS = 120.0  # for a store that has answered before
FIRST_PATIENCE_SECONDS = 5.0
_SECRET_NAME = re.compile("key|secret|token|pass|sig|credential|auth|connection_string", re.IGNORECASE)
_FINAL = (PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError, MemoryError)
_BAD_SETTING = (TypeError, ValueError, NotImplementedError)
_options: ContextVar[StorageOptions] = ContextVar("storage_options", default=None)
_environments: dict[type, int] = {}  # a hash of the variables that each kind of store was last opened under


class RefusedError(StorageError):
    """The store answered, and asking again would get the same answer."""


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


def current_options() -> Mapping[str, Any]:
    return _options.get() or {}


def open_store(url: str) -> tuple[Any, str]:
    """The client, and the path inside the store."""
    scheme, options = url.partition("://")[0], current_options()
    try:
        return _current_client(url, options)
    except ImportError as error:
        fix = "Install disttree with its `s3` extra" if scheme.startswith("s3") else reason(error)
        raise InputError(f"{scheme}:// URLs need a package that is not installed. {fix}.") from None
    except (ValueError, TypeError, OSError) as error:
        raise InputError(
            f"Cannot open {url}: {without_secrets(error, options)}. Check the URL and `storage_options`."
        ) from None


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


def ask(request: Callable[[], Result], place: object, options: Mapping[str, Any], is_first: bool) -> Result:
    """Make a request, and again while the store is down. Only a missing object is a FileNotFoundError."""
    deadline, pause = time.monotonic() + (FIRST_PATIENCE_SECONDS if is_first else PATIENCE_SECONDS), 0.25
    while True:
        try:
            return request()
        except Exception as raised:
            error = _unmasked(raised)
            if isinstance(error, FileNotFoundError):
                raise FileNotFoundError(errno.ENOENT, "No such object", str(place)) from None
            cause, status = without_secrets(error, options), status_of(error)
            cause += f" (HTTP {status})" if status else ""
            if _is_refusal(error):
                raise RefusedError(
                    f"The store refused {place}: {cause}. Check the credentials and `storage_options`."
                ) from None
            if time.monotonic() >= deadline:
                raise StorageError(
                    f"The store failed on {place}: {cause}. Try again later."
                    if status
                    else f"Cannot reach {place}: {cause}. Check the endpoint, and that the store is running."
                ) from None
        log.info("No answer for %s (%s); trying again", place, cause)
        time.sleep(pause)
        pause = min(2 * pause, 8.0)


def status_of(error: BaseException) -> int | None:
    """The HTTP status of an error of aiohttp, requests or botocore, or of one that was raised from it."""
    response = getattr(error, "response", None)
    if isinstance(response, Mapping):
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    else:
        status = getattr(error, "status", None) or getattr(response, "status_code", None)
    return status if isinstance(status, int) else status_of(error.__cause__) if error.__cause__ else None


def _unmasked(error: Exception) -> BaseException:
    """fsspec's HTTP client raises FileNotFoundError from whatever went wrong."""
    cause = error.__cause__
    if not isinstance(error, FileNotFoundError) or cause is None or status_of(cause) in (404, 410):
        return error
    is_of_network = isinstance(cause, TimeoutError | ConnectionError)
    return cause if is_of_network or type(cause).__module__.startswith("aiohttp") else error


def _is_refusal(error: BaseException) -> bool:
    is_bad_request = isinstance(error, _FINAL + _BAD_SETTING) or getattr(error, "errno", None) == errno.EINVAL
    return is_bad_request or status_of(error) in (401, 403) or "Credential" in type(error).__name__


def without_secrets(error: BaseException, options: Mapping[str, Any]) -> str:
    text = re.sub(r"^\[Errno \d+\] ", "", str(error))
    for secret in sorted(_secrets({**os.environ, **options}), key=len, reverse=True):
        text = text.replace(secret, "***")
    return reason(Exception(redacted(text) or type(error).__name__))


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and len(value) > 3 and _SECRET_NAME.search(str(name)):
            yield value
