"""What a run did: lines for the `disttree` logger, and the facts that make its report."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

log = logging.getLogger("disttree")
log.addHandler(logging.NullHandler())

_USER = re.compile(r"(?<=://)[^\s/@]*:\S*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"=]+=[^\s'\"]*")
_report: ContextVar[dict[str, Any] | None] = ContextVar("report", default=None)


def redacted(text: str) -> str:
    """Without the passwords and signatures that URLs can hold."""
    return _QUERY.sub(r"\1?***", _USER.sub("***@", text)) if "://" in text else text


@contextmanager
def reporting(apart: bool = False) -> Iterator[dict[str, Any]]:
    """Gather what is noted inside the block, as JSON would hold it.

    A side job's facts can be kept `apart`, while its passes and warnings join those of the run.
    """
    outer = (apart and _report.get()) or {}
    report: dict[str, Any] = {name: outer.get(name, []) for name in ("passes", "warnings")}
    token = _report.set(report)
    try:
        yield report
    finally:
        _report.reset(token)


def note(**facts: object) -> None:
    if (report := _report.get()) is not None:
        report.update(facts)


def note_pass(name: str, seconds: float) -> None:
    log.info("%s: done in %.2f s", name, seconds)
    if (report := _report.get()) is not None:
        report["passes"].append({"name": name, "seconds": round(seconds, 4)})


def note_warning(message: str) -> None:
    report = _report.get()
    if report is None or message not in report["warnings"]:
        log.warning("%s", message)
        if report is not None:
            report["warnings"].append(message)


def announce(message: str) -> None:
    """Log something that is no fault, but that the command line shows even without a log."""
    log.info("%s", redacted(message), extra={"is_announcement": True})


def explain_delay(message: str) -> None:
    """Announce it. A program that has set up no logging would seem to hang, so there it is printed."""
    announce(message)
    if not logging.getLogger().handlers and len(log.handlers) == 1 and sys.stderr is not None:
        print(f"disttree: {message}", file=sys.stderr, flush=True)
