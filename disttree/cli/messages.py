"""Errors and warnings as single lines on standard error, and the exit codes that go with them."""

import io
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from disttree.errors import DisttreeError, DisttreeWarning, InputError, PathNotFoundError, printable, reason

FAILED, BAD_INPUT = 1, 2


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def run(command: Callable[[], object]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwind, so that half-written outputs are removed and workers are stopped.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    said: set[str] = set()

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(f"warning: {' '.join(str(message).splitlines())}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DisttreeWarning)
            warnings.showwarning = show_warning
            command()
    except (InputError, PathNotFoundError) as error:
        _fail(str(error), BAD_INPUT)
    except DisttreeError as error:
        _fail(str(error), FAILED)
    except MemoryError:
        _fail("Out of memory. Use fewer features or threads, a smaller tree, or a cluster.", FAILED)
    except OSError as error:
        _fail(f"{error.filename or 'Input or output'} failed: {reason(error)}.", FAILED)


def _fail(message: str, code: int) -> NoReturn:
    say(f"error: {message}")
    sys.exit(code)
