"""Progress is a callback handed down: the name of a stage, and the share of it that is done."""

import math
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Protocol

from disttree._io.journal import note_pass

Progress = Callable[[str, float], None]
Tick = Callable[[float], None]
"""The same, for code that does not know which stage it serves."""

_PACE_MARKS = 50
_stages: ContextVar[tuple[str, ...]] = ContextVar("stages", default=())


class Standing(NamedTuple):
    """How far a whole ensemble has come."""

    share: float
    text: str  # such as "12 of 100 rounds, loss 0.4123, about 18 s left"


class EnsembleProgress(Protocol):
    """A `Progress` that can also be told where the ensemble stands."""

    def __call__(self, stage: str, done: float, standing: Standing | None = None, /) -> None: ...


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Name the passes inside, for an engine that shows them. Stages nest."""
    token = _stages.set((*_stages.get(), name))
    try:
        yield
    finally:
        _stages.reset(token)


def job_description() -> str:
    """Such as "disttree: round 12, level 3"."""
    return f"disttree: {', '.join(_stages.get()) or 'pass'}"


def silent(*_: object) -> None:
    """Report nothing."""


def part_of(tick: Tick, index: int, n_parts: int) -> Tick:
    """Report one of some equal parts. Only the caller can say that the whole is done."""
    if tick is silent:
        return silent
    return lambda done: tick(min((index + done) / n_parts, 0.99))


class Countdown:
    """Says where an ensemble stands. The time left goes by the recent pace of this run, resumed or not."""

    def __init__(self, unit: str, n_done: int, total: int, may_stop_early: bool = False) -> None:
        self._unit, self._total, self._may_stop_early = unit, total, may_stop_early
        self._marks = deque([(float(n_done), time.monotonic())], maxlen=_PACE_MARKS)

    def at(self, n_done: float, loss: float | None = None, validation_loss: float | None = None) -> Standing:
        """A fraction stands for work that is under way."""
        if n_done > self._marks[-1][0]:
            self._marks.append((n_done, time.monotonic()))
        losses = {"loss": loss, "validation loss": validation_loss}
        parts = [f"{int(n_done)} of {self._total} {self._unit}"]
        parts += [f"{name} {value:.5g}" for name, value in losses.items() if value is not None]
        (first, began), (last, ended) = self._marks[0], self._marks[-1]
        if first < last < self._total:
            seconds = (self._total - last) * (ended - began) / (last - first)
            parts.append(f"{'up to' if self._may_stop_early else 'about'} {_duration(seconds)} left")
        return Standing(n_done / self._total, ", ".join(parts))


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _remark(standing: Standing | None) -> str:
    return f" ({standing.text})" if standing else ""


class Timed:
    """Note each stage's time in the log and the run's report, and pass the progress on."""

    def __init__(self, progress: EnsembleProgress) -> None:
        self._progress, self._began, self._finished = progress, time.monotonic(), ""

    def __call__(self, stage: str, done: float, standing: Standing | None = None) -> None:
        if done >= 1 and stage != self._finished:
            now = time.monotonic()
            note_pass(stage, now - self._began, _remark(standing))
            self._began, self._finished = now, stage
        self._progress(stage, done, standing)


class PlainLines:
    """Print a line to standard error when a stage ends, and now and then during a long one."""

    QUIET_SECONDS = 30.0

    def __init__(self) -> None:
        self._stage_began = self._last_line = time.monotonic()
        self._finished = ""

    def __call__(self, stage: str, done: float, standing: Standing | None = None) -> None:
        now = time.monotonic()
        if done >= 1 and stage != self._finished:
            seconds = now - self._stage_began
            print(f"{stage}: done in {seconds:.2f} s{_remark(standing)}", file=sys.stderr, flush=True)
            self._stage_began = self._last_line = now
            self._finished = stage
        elif done < 1 and now - self._last_line > self.QUIET_SECONDS:
            print(f"{stage}: {done:.0%}{_remark(standing)}", file=sys.stderr, flush=True)
            self._last_line = now
