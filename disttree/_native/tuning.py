"""Sizes that decide how work is cut up. They change speed and memory, never the model."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Tuning:
    """The driver reads these and hands them to its tasks."""

    batch_rows: int = 1 << 16  # rows decoded at a time
    batch_values: int = 1 << 23  # fewer rows than that when the data is wide
    partition_rows: int = 1 << 19  # row groups and in-memory rows are dealt out in runs of about this
    reused_bytes: int = 1 << 29  # of a stream, twice what is kept in memory and not on disk
    reread_bytes: int = 1 << 32  # of files, kept from one reading for the next, if memory allows
    text_bytes: int = 1 << 22  # of CSV, parsed at a time; a partition has eight times as much
    shard_bytes: int = 1 << 24
    histogram_bytes: int = 1 << 27  # what one thread fills in one pass, if the process has the room
    process_histogram_bytes: int = 1 << 30  # what all of a process's threads fill together
    cached_bytes: int = 1 << 22  # past this, threads fill a few histograms at a time from all the shards
    block_bytes: int = 1 << 24  # one node's histogram; wider data goes in blocks of features
    parent_bytes: int = 1 << 28  # parents' histograms kept on the driver for subtraction
    position_bytes: int = 1 << 27  # where the rows of a forest's growing trees are, in each process
    in_memory_bytes: int = 1 << 36  # what boosting may add to the shards, to grow whole trees beside them
    thread_values: int = 1 << 18  # a step of that growth takes a thread for each so many values
    guide_bins: int = 255  # the bins that guide an exact search
    target_bins: int = 32  # and those of the target, for absolute deviations
    exchange_values: int = 1 << 21  # what one task receives when rows are sorted or handed off
    relay_bytes: int = 1 << 25  # what one worker passes on for others, in a shuffle on Dask
    most_rounds: int = 16  # of one shuffle; past that, each round holds more tasks
    short_passes: int = 16  # after this many in a row, a few Dask workers are called with no tasks
    hand_off_rows: int = 1 << 12  # above this, a node's histogram is cheaper than its rows; 0 hands none off
    large_node_bytes: int = 1 << 26  # except where passes are dear: then a task takes up to this much
    replica_bytes: int = 1 << 27  # up to this, the tasks of a forest or of folds each take all the shards
    narrow_count_rows: int = 2**31 - 1  # up to this many rows, counts take 32 bits and stay in cache

    def rows_per_batch(self, n_columns: int, is_light: bool = False) -> int:
        """Work that is light on each value takes longer batches, or threads would queue for the GIL."""
        fitting = self.batch_values // max(1, n_columns)
        return max(1, min(self.batch_rows, fitting), min(4 * self.batch_rows, fitting // 2) * is_light)


_current: ContextVar[Tuning | None] = ContextVar("tuning", default=None)


def tuning() -> Tuning:
    return _current.get() or Tuning()


@contextmanager
def tuned(**sizes: int) -> Iterator[None]:
    """Override sizes, so that a test can drive small data down the paths that large data takes."""
    token = _current.set(replace(tuning(), **sizes))
    try:
        yield
    finally:
        _current.reset(token)
