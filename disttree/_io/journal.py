"""What a run did: lines for the `disttree` logger, and the facts that make its report."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from disttree.errors import log, redacted, warnings_given

_report: ContextVar[dict[str, Any] | None] = ContextVar("report", default=None)


@contextmanager
def reporting(apart: bool = False) -> Iterator[dict[str, Any]]:
    """Gather what is noted inside the block, as JSON would hold it.

    A side job's facts can be kept `apart`, while its passes and warnings join those of the run.
    """
    outer = (apart and _report.get()) or {}
    report: dict[str, Any] = {name: outer.get(name, []) for name in ("passes", "warnings")}
    token, warnings_token = _report.set(report), warnings_given.set(report["warnings"])
    try:
        yield report
    finally:
        _report.reset(token)
        warnings_given.reset(warnings_token)


def note(**facts: object) -> None:
    if (report := _report.get()) is not None:
        report.update(facts)


def note_pass(name: str, seconds: float, remark: str = "") -> None:
    log.info("%s: done in %.2f s%s", name, seconds, remark)
    if (report := _report.get()) is not None:
        report["passes"].append({"name": name, "seconds": round(seconds, 4)})


def announce(message: str) -> None:
    """Log something that is no fault, but that the command line shows even without a log."""
    log.info("%s", redacted(message), extra={"is_announcement": True})
