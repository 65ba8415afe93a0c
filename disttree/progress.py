"""Progress is a callback handed down: the name of a stage, and the share of it that is done."""

import sys
import time
from collections.abc import Callable

from disttree.journal import note_pass

Progress = Callable[[str, float], None]
Tick = Callable[[float], None]
"""The same, for code that does not know which stage it serves."""


def silent(*_: object) -> None:
    """Report nothing."""


def part_of(tick: Tick, index: int, n_parts: int) -> Tick:
    """Report one of some equal parts. Only the caller can say that the whole is done."""
    if tick is silent:
        return silent
    return lambda done: tick(min((index + done) / n_parts, 0.99))


class Timed:
    """Note each stage's time in the log and the run's report, and pass the progress on."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._began, self._finished = progress, time.monotonic(), ""

    def __call__(self, stage: str, done: float) -> None:
        if done >= 1 and stage != self._finished:
            now = time.monotonic()
            note_pass(stage, now - self._began)
            self._began, self._finished = now, stage
        self._progress(stage, done)


class PlainLines:
    """Print a line to standard error when a stage ends, and now and then during a long one."""

    QUIET_SECONDS = 30.0

    def __init__(self) -> None:
        self._stage_began = self._last_line = time.monotonic()
        self._finished = ""

    def __call__(self, stage: str, done: float) -> None:
        now = time.monotonic()
        if done >= 1 and stage != self._finished:
            print(f"{stage}: done in {now - self._stage_began:.2f} s", file=sys.stderr, flush=True)
            self._stage_began = self._last_line = now
            self._finished = stage
        elif done < 1 and now - self._last_line > self.QUIET_SECONDS:
            print(f"{stage}: {done:.0%}", file=sys.stderr, flush=True)
            self._last_line = now
