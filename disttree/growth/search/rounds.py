"""Deal work out to the tasks of a shuffle, in rounds that bound the memory in flight."""

from collections.abc import Iterator

import numpy as np

from disttree._native import Array
from disttree._native.tuning import tuning

_SMALLEST_TASK_SHARE = 64  # of a full task: below that, a task costs more than it spreads


def plan_rounds(sizes: Array, task_size: int, parallelism: int) -> Iterator[tuple[int, Array]]:
    """For each round: its first item, and where each task's items begin and end, counted from that one."""
    at_once, total = 2 * parallelism, int(sizes.sum())
    step = max(1, min(task_size, max(-(-total // at_once), task_size // _SMALLEST_TASK_SHARE)))
    bounds = np.append(np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // step, prepend=-1)), len(sizes))
    # Each round reads every shard, so their number must not grow with the rows.
    per_round = max(at_once, -(-(len(bounds) - 1) // tuning().most_rounds))
    for first in range(0, len(bounds) - 1, per_round):
        yield int(bounds[first]), bounds[first : first + per_round + 1] - bounds[first]
