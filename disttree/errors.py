"""The errors and warnings that users see. Each message gives the cause and the fix, on one line."""

import difflib
import logging
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import currentframe
from itertools import islice

log = logging.getLogger("disttree")
log.addHandler(logging.NullHandler())
warnings_given: ContextVar[list[str] | None] = ContextVar("warnings", default=None)  # in the run's report

_USER = re.compile(r"(?<=://)[^\s/@]*:\S*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"=]+=[^\s'\"]*")

_NOT_THE_USER = ("disttree", "contextlib", "functools", "sklearn", "joblib", "dask")


class DisttreeError(Exception):
    """Base of every error that disttree raises on purpose.

    Each is also the built-in error that fits, such as ValueError or FileNotFoundError.

    Parameters
    ----------
    message : str
        The cause and the fix. Passwords and queries in URLs are hidden.

    Examples
    --------
    >>> import disttree
    >>> try:
    ...     disttree.load("absent.json")
    ... except disttree.DisttreeError as error:
    ...     print(isinstance(error, FileNotFoundError))
    True
    """

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class InputError(DisttreeError, ValueError):
    """The data, a parameter or a model file cannot be used as it is."""


class InputTypeError(InputError, TypeError):
    """An argument or a column is of a type that cannot be used."""


class PathNotFoundError(DisttreeError, FileNotFoundError):
    """A path names nothing."""


class OutputError(DisttreeError, OSError):
    """An output could not be written. Whatever was there before is still whole."""


class StorageError(DisttreeError, OSError):
    """An object store cannot be reached, or refuses the request."""


class ClusterError(DisttreeError, RuntimeError):
    """The cluster cannot run the job."""


class DisttreeWarning(UserWarning):
    """The job went on, but did something to the data that its owner should know.

    Examples
    --------
    To make every such warning stop the job:

    >>> import warnings
    >>> from disttree import DisttreeWarning
    >>> warnings.simplefilter("error", DisttreeWarning)
    """


def warn(message: str) -> None:
    """Warn at the user's own line: past this package, and past the libraries that it is called through."""
    message, level, frame = redacted(message), 1, currentframe()
    given = warnings_given.get()
    if given is None or message not in given:
        log.warning("%s", message)
        if given is not None:
            given.append(message)
    while frame and frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_USER:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DisttreeWarning, stacklevel=level)


@contextmanager
def needing_extra(extra: str, subject: str) -> Iterator[None]:
    """Round the import of an optional package."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{subject} needs a package that is not installed ({reason(error)}). "
            f"Install it with: pip install 'disttree[{extra}]'"
        ) from None


def redacted(text: str) -> str:
    """Without the passwords and signatures that URLs can hold."""
    return _QUERY.sub(r"\1?***", _USER.sub("***@", text)) if "://" in text else text


def printable(text: str) -> str:
    """Escape control characters, line breaks and direction marks."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    remaining = iter(names)
    shown = ", ".join(repr(name) for name in islice(remaining, most))
    rest = sum(1 for _ in remaining)
    return f"{shown} and {rest:,} more" if rest else shown


def counted(count: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def unknown_column(name: str, known: Sequence[str], role: str) -> InputError:
    """The error for a column that the data lacks, with the nearest name that it has."""
    by_folded_name = {column.casefold(): column for column in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded_name, n=1)
    fix = f"Did you mean {by_folded_name[nearest[0]]!r}?" if nearest else f"Its columns are {listed(known)}."
    return InputError(f"The data has no column {name!r} ({role}). {fix}")


def reason(error: BaseException) -> str:
    """Another library's message, on one line and ready to stand inside a sentence."""
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return " ".join(str(error).split())[:200].rstrip(". ") or type(error).__name__
