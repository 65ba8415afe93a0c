"""The absolute deviation about the weighted median, for both sides of every cut of some rows.

Rows are numbered in the order of their targets. With D the sum of the rows above the median m less the sum
of the others, the deviation is D's weighted target less m times D's weight, which is exact in integers.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Floats, Int32s, Int64s, inlined, inner
from disttree._native.intrinsics import prefetch
from disttree.growth.constraints import LEAST_WEIGHT
from disttree.growth.splitting import Runs
from disttree.growth.splitting.limits import N_LIMITS
from disttree.histograms.fixed_point import push_digit
from disttree.histograms.sums import SPARE_DIGITS, Packing, centred_target, weight_of

_BEFORE, _AFTER = 0, 1
_LOOK_AHEAD = 12


class MedianWorkspace(NamedTuple):
    """The rules of a scan, and room for one run."""

    min_leaf_rows: int
    packing: Packing
    position: Int64s  # where each of its values starts
    costs: Floats  # (2, cuts), so that both ways for missing values fit

    sequence: Int32s  # its rows, in the order to be cut
    links: Int32s  # the rows that remain, by target; row i is at i + 1, between two ends
    balance: Int64s  # D
    spare: Int64s

    limits: Floats  # as `set_limits` writes them. Medians are not bounded here, but moved at the end
    kept: Int64s  # with limits, the sum of the rows that remain
    rise: Floats  # and for each cut, the median on its right less that on its left

    @staticmethod
    def of(runs: Runs, min_leaf_rows: int, packing: Packing, with_limits: bool) -> "MedianWorkspace":
        room = runs.longest() + 2
        return MedianWorkspace(
            min_leaf_rows=min_leaf_rows,
            packing=packing,
            position=np.empty(room, np.int64),
            costs=np.empty((2, room)),
            sequence=np.empty(room, np.int32),
            links=np.empty((room, 2), np.int32),
            balance=np.empty(packing.width, np.int64),
            spare=np.empty(SPARE_DIGITS, np.int64),
            limits=np.empty(N_LIMITS * with_limits),
            kept=np.empty(packing.weight_stop * with_limits, np.int64),
            rise=np.empty(room * with_limits),
        )


@inlined
def _add(balance: Int64s, terms: Int64s, row: int, times: int, n_places: int) -> None:
    """Shapes: balance (width,), terms (rows, width)."""
    for place in range(n_places):
        balance[place] += times * terms[np.uint64(row), place]


@inlined
def _deviation(terms: Int64s, targets: Int64s, median: int, work: MedianWorkspace) -> tuple[int, float]:
    """Move `median`, a place in the links, to the first row by which half of the weight is reached.

    Shapes: terms (rows, width), targets (rows, digits).
    """
    balance, links, packing, n_places = work.balance, work.links, work.packing, work.packing.target_stop
    while median > 0 and weight_of(balance, 0, packing) <= 0:
        _add(balance, terms, median - 1, 2, n_places)
        median = links[np.uint64(median), _BEFORE]
    while weight_of(balance, 0, packing) > 0:
        median = links[np.uint64(median), _AFTER]
        _add(balance, terms, median - 1, -2, n_places)
    return median, centred_target(balance, 0, packing, targets[np.uint64(median - 1)], work.spare)


@inner
def add_side_costs(
    runs: Runs, first_row: int, n_rows: int, cuts: Int64s, is_left: bool, work: MedianWorkspace, costs: Floats
) -> float:
    """Add the deviation of one side of each cut of `work.sequence`, and return that of all the rows.

    Rows are peeled off the other side one by one. The median then moves only a step or so each time.

    `cuts` ascend, and `costs` has an entry for each.
    """
    terms, targets = runs.terms[first_row:], runs.targets[first_row:]
    links, packing = work.links, work.packing
    for place in range(packing.width):
        work.balance[place] = 0
    for place in range(len(work.kept)):
        work.kept[place] = 0
    for row in range(n_rows + 2):
        links[row, _BEFORE], links[row, _AFTER] = row - 1, row + 1
    median, n_left = n_rows // 2, 0
    for row in range(n_rows):
        _add(work.balance, terms, row, 1 if row >= median else -1, packing.target_stop)
        _add(work.kept, terms, row, 1, len(work.kept))
        n_left += terms[row, 0]
    median, whole = _deviation(terms, targets, median, work)
    n_peeled, last = 0, n_rows - 1
    for step in range(len(cuts)):
        cut = len(cuts) - 1 - step if is_left else step
        while n_peeled < (n_rows - cuts[cut] if is_left else cuts[cut]):
            later = min(n_peeled + _LOOK_AHEAD, last)
            ahead = np.int64(work.sequence[np.uint64(last - later if is_left else later)])
            prefetch(terms, ahead * packing.width)
            prefetch(links, 2 * ahead)
            row = work.sequence[np.uint64(last - n_peeled if is_left else n_peeled)]
            before, after = links[np.uint64(row + 1), _BEFORE], links[np.uint64(row + 1), _AFTER]
            links[np.uint64(before), _AFTER], links[np.uint64(after), _BEFORE] = after, before
            _add(work.balance, terms, row, 1 - 2 * (row >= median), packing.target_stop)
            _add(work.kept, terms, row, -1, len(work.kept))
            median = before if row + 1 == median else median
            n_left -= terms[np.uint64(row), 0]
            n_peeled += 1
        median, cost = _deviation(terms, targets, median, work)
        costs[cut] += cost if n_left >= work.min_leaf_rows else np.inf
        if len(work.limits):
            level = 0.0
            for place in range(targets.shape[1] - 1, -1, -1):
                level = push_digit(level, targets[median - 1, place])
            work.rise[cut] = -level if is_left else work.rise[cut] + level
            if weight_of(work.kept, 0, packing) < work.limits[LEAST_WEIGHT]:
                costs[cut] = np.inf
    return whole


@inner
def score_sequence(
    runs: Runs, first_row: int, n_rows: int, cuts: Int64s, work: MedianWorkspace, costs: Floats
) -> float:
    """Set the cost of each cut, which is a count of rows on the left. Returns the cost of no cut.

    `cuts` ascend, and `costs` is at least as long.
    """
    for cut in range(len(cuts)):
        costs[cut] = 0.0
    whole = 0.0
    for side in range(2):
        whole = add_side_costs(runs, first_row, n_rows, cuts, side == 0, work, costs)
    return whole
