"""Errors and warnings as single lines on standard error, and the exit codes that go with them."""

import io
import logging
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from disttree import errors
from disttree.errors import DisttreeError, DisttreeWarning, log, printable, reason, redacted

FAILED, BAD_INPUT, NOT_MET = 1, 2, 3
_LOG_HANDLER = "disttree-log"
_KEYWORD = re.compile(
    "`(separator|decimal|encoding|skip_rows|date_order|missing|text|names|cv|groups|order_by|scoring"
    "|out|keep|proba|reasons|of_class|partition_by)`"
)


class NotMetError(DisttreeError):
    """A --require was not met."""


def say(message: str) -> None:
    print(printable(redacted(message)), file=sys.stderr, flush=True)


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


@contextmanager
def logging_at(level: str | None) -> Iterator[None]:
    """Only disttree's own logger: the debug logs of storage clients can hold credentials."""
    handler, level_before = _Lines(), log.level
    if level is None:
        handler.addFilter(lambda record: hasattr(record, "is_announcement"))
    else:
        handler.name = _LOG_HANDLER
        handler.setLevel(level.upper())
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    log.addHandler(handler)
    log.setLevel(handler.level or logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level_before)


def is_logging(level: int) -> bool:
    """Whether --log-level shows such lines, which then need no second showing."""
    return any(each.name == _LOG_HANDLER and each.level <= level for each in log.handlers)


def run(command: Callable[[], object]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwind, so that half-written outputs are removed and workers are stopped.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    said: set[str] = set()

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        is_logged = isinstance(message, DisttreeWarning) and is_logging(logging.WARNING)
        if str(message) not in said and not is_logged:
            said.add(str(message))
            say(f"warning: {_as_flags(' '.join(str(message).splitlines()))}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DisttreeWarning)
            warnings.showwarning = show_warning
            command()
    except (DisttreeError, MemoryError, OSError) as error:
        message, code = failure(error)
        say(f"error: {message}")
        sys.exit(code)
    except SystemExit as stop:
        # A signal can leave a library's object half made, and its finalizer would then print a traceback.
        if stop.code in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            sys.unraisablehook = lambda _: None
        raise


def failure(error: BaseException) -> tuple[str, int]:
    """What to say of whatever ended a run, and the exit code."""
    if isinstance(error, DisttreeError):
        is_input = isinstance(error, errors.InputError | errors.PathNotFoundError)
        message = _as_flags(str(error))
        return message, NOT_MET if isinstance(error, NotMetError) else BAD_INPUT if is_input else FAILED
    if isinstance(error, MemoryError):
        return "Out of memory. Set --memory-limit, or use fewer features or threads, or a cluster.", FAILED
    if isinstance(error, OSError):
        return f"{error.filename or 'Input or output'} failed: {reason(error)}.", FAILED
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return "Stopped by a signal.", getattr(error, "code", 128 + signal.SIGINT)
    return f"{type(error).__name__}: {reason(error)}.", FAILED


def _as_flags(message: str) -> str:
    """The library's messages name its keywords."""
    flags = _KEYWORD.sub(lambda match: "--" + match[1].replace("_", "-"), message)
    flags = flags.replace("`validate_where`", "--validate-where")
    flags = re.sub(r"`delta='(\w+)'`", r"--delta \1", flags).replace("`min_rows=1`", "--require 'rows>=1'")
    return flags.replace("`header=False`", "--no-header").replace("`storage_options`", "--storage-option")
