"""The absolute deviation about the weighted median, for both sides of every cut of some rows.

Rows are numbered in the order of their targets. With D the sum of the rows above the median m less the sum
of the others, the deviation is D's weighted target less m times D's weight, which is exact in integers.
"""

from typing import NamedTuple

import numpy as np

from disttree.growth.runs import Runs
from disttree.histograms.scale import SPARE_DIGITS, Scale, centred_target, weight_of
from disttree.intrinsics import prefetch
from disttree.jit import Array, inlined, inner

_BEFORE, _AFTER = 0, 1
_LOOK_AHEAD = 12


class Peeling(NamedTuple):
    """Room for one run."""

    sequence: Array  # its rows, in the order to be cut
    links: Array  # the rows that remain, by target; row i is at i + 1, between two ends
    balance: Array  # D
    spare: Array

    @staticmethod
    def of(longest: int, scale: Scale) -> "Peeling":
        links = np.empty((longest + 2, 2), np.int32)
        return Peeling(
            np.empty(longest, np.int32),
            links,
            np.empty(scale.width, np.int64),
            np.empty(SPARE_DIGITS, np.int64),
        )


@inlined
def _add(balance: Array, terms: Array, row: int, times: int, n_places: int) -> None:
    for place in range(n_places):
        balance[place] += times * terms[np.uint64(row), place]


@inlined
def _deviation(terms: Array, targets: Array, median: int, scale: Scale, work: Peeling) -> tuple[int, float]:
    """Move `median`, a place in the links, to the first row by which half of the weight is reached."""
    balance, links, n_places = work.balance, work.links, scale.target_stop
    while median > 0 and weight_of(balance, 0, scale) <= 0:
        _add(balance, terms, median - 1, 2, n_places)
        median = links[np.uint64(median), _BEFORE]
    while weight_of(balance, 0, scale) > 0:
        median = links[np.uint64(median), _AFTER]
        _add(balance, terms, median - 1, -2, n_places)
    return median, centred_target(balance, 0, scale, targets[np.uint64(median - 1)], work.spare)


@inner
def add_side_costs(
    runs: Runs,
    first_row: int,
    n_rows: int,
    cuts: Array,
    is_left: bool,
    min_rows: int,
    scale: Scale,
    work: Peeling,
    costs: Array,
) -> float:
    """Add the deviation of one side of each cut of `work.sequence`, and return that of all the rows.

    Rows are peeled off the other side one by one. The median then moves only a step or so each time.
    """
    terms, targets, links = runs.terms[first_row:], runs.targets[first_row:], work.links
    for place in range(scale.width):
        work.balance[place] = 0
    for row in range(n_rows + 2):
        links[row, _BEFORE], links[row, _AFTER] = row - 1, row + 1
    median, n_left = n_rows // 2, 0
    for row in range(n_rows):
        _add(work.balance, terms, row, 1 if row >= median else -1, scale.target_stop)
        n_left += terms[row, 0]
    median, whole = _deviation(terms, targets, median, scale, work)
    n_peeled, last = 0, n_rows - 1
    for step in range(len(cuts)):
        cut = len(cuts) - 1 - step if is_left else step
        while n_peeled < (n_rows - cuts[cut] if is_left else cuts[cut]):
            later = min(n_peeled + _LOOK_AHEAD, last)
            ahead = np.int64(work.sequence[np.uint64(last - later if is_left else later)])
            prefetch(terms, ahead * scale.width)
            prefetch(links, 2 * ahead)
            row = work.sequence[np.uint64(last - n_peeled if is_left else n_peeled)]
            before, after = links[np.uint64(row + 1), _BEFORE], links[np.uint64(row + 1), _AFTER]
            links[np.uint64(before), _AFTER], links[np.uint64(after), _BEFORE] = after, before
            _add(work.balance, terms, row, 1 - 2 * (row >= median), scale.target_stop)
            median = before if row + 1 == median else median
            n_left -= terms[np.uint64(row), 0]
            n_peeled += 1
        median, cost = _deviation(terms, targets, median, scale, work)
        costs[cut] += cost if n_left >= min_rows else np.inf
    return whole


@inner
def score_sequence(
    runs: Runs,
    first_row: int,
    n_rows: int,
    cuts: Array,
    min_rows: int,
    scale: Scale,
    work: Peeling,
    costs: Array,
) -> float:
    """Set the cost of each cut, which is a count of rows on the left. Returns the cost of no cut."""
    for cut in range(len(cuts)):
        costs[cut] = 0.0
    whole = 0.0
    for side in range(2):
        whole = add_side_costs(runs, first_row, n_rows, cuts, side == 0, min_rows, scale, work, costs)
    return whole
