"""Search an ordered feature by its two ends, where the only cuts that can gain are.

The rows between the ends become one value of three lumps: below the median, at it and above. So do the
missing ones, if every side that they may join keeps the median. The sums of each side stay exact, so the
usual scan gives the cuts that are left the costs that it would give them among all the rows.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Floats, Int64s, inlined, inner
from disttree.algorithms.mae.deviations import MedianWorkspace
from disttree.algorithms.mae.margins import ABOVE_ALL, GREATEST, LEAST, SUM, high_end, low_end
from disttree.algorithms.mae.remainder import AFTER, BEFORE, COUNT, Remainder, add_row
from disttree.algorithms.mae.splitter import search_run
from disttree.growth.splitting import BestCuts
from disttree.growth.splitting.runs import ROW_MASK, VALUE_SHIFT, Runs
from disttree.growth.splitting.subsets import sort_by
from disttree.growth.splitting.ties import Ties
from disttree.model.tree import NONE

N_LUMPS = 6
_SMALL = 16  # a run of so few rows costs too little to give up on


class EndsWorkspace(NamedTuple):
    """Room for one shortened run. Its *items* are rows and lumps, in the feature's order."""

    runs: Runs
    best: BestCuts
    ties: Ties
    scan: MedianWorkspace
    rows: Floats  # for each item, a row whose target it has
    terms: Int64s  # (items, width)
    order: Int64s
    between: Int64s  # (sides, width)


@inlined
def value_at(rest: Remainder, feature: int, link: int) -> int:
    """The two ends of the links lie beyond all values."""
    if link > rest.entries.shape[1]:
        return ABOVE_ALL
    return int(rest.entries[feature, link - 1] >> VALUE_SHIFT) if link else 0


@inner
def _value_after(rest: Remainder, feature: int, n_rows: int, direction: int) -> int:
    """The value at which so many rows are reached, going in from one end."""
    link = 0 if direction == AFTER else rest.entries.shape[1] + 1
    while n_rows > 0:
        link = rest.links[feature, link, direction]
        if not 0 < link <= rest.entries.shape[1]:
            break
        n_rows -= rest.terms[rest.entries[feature, link - 1] & ROW_MASK, 0]
    return value_at(rest, feature, link)


@inner
def _ends(rest: Remainder, feature: int, min_leaf_rows: int) -> tuple[int, int, bool]:
    """The last value of the low end, the first of the high one, and whether the missing rows are needed.

    With `min_leaf_rows` above 0, the ends also hold the first cut that leaves so many rows on each side.
    """
    entries, spans, missing = (
        rest.entries[feature],
        rest.spans[feature],
        rest.tallies[rest.first_tally[feature]],
    )
    low, high, needs_missing = 0, ABOVE_ALL, False
    for vote in range(2):
        held, whole = missing[vote] if missing[COUNT] else 0.0, spans[1, vote]
        limit = rest.margin - min(held, 0.0)
        low = max(low, low_end(entries, rest.votes, vote, limit, spans))
        high = min(high, high_end(entries, rest.votes, vote, limit, spans))
        needs_missing |= held + min(0.0, whole[LEAST], whole[SUM] - whole[GREATEST]) <= rest.margin
    if min_leaf_rows:
        first = _value_after(rest, feature, min_leaf_rows, AFTER)
        if first == _value_after(rest, feature, min_leaf_rows, BEFORE):
            low, high = max(low, first - 1), min(high, first + 1)
        else:
            low = max(low, first)
    return low, high, needs_missing and missing[COUNT] > 0


@inner
def _list_row(rest: Remainder, entry: int, item: int, work: EndsWorkspace) -> int:
    """Like `_list_lumps`, it returns the next item."""
    work.runs.entries[item], work.rows[item] = entry, entry & ROW_MASK
    for digit in range(work.terms.shape[1]):
        work.terms[item, digit] = rest.terms[entry & ROW_MASK, digit]
    add_row(rest, entry & ROW_MASK, -1, work.between)
    return item + 1


@inner
def _list_lumps(rest: Remainder, sums: Int64s, value: int, item: int, work: EndsWorkspace) -> int:
    """Shapes: sums (sides, width), which may be `work.between`."""
    for side, row in enumerate((0, rest.median, len(rest.terms) - 1)):
        work.runs.entries[item], work.rows[item], has_rows = value << VALUE_SHIFT, row, sums[side, 0] > 0
        for digit in range(sums.shape[1]):
            work.terms[item, digit] = sums[side, digit]
            work.between[side, digit] -= sums[side, digit]
        item += has_rows
    return item


@inner
def search_ends(rest: Remainder, feature: int, is_first: bool, peeled: Int64s, work: EndsWorkspace) -> bool:
    """Leave the feature's best cut in `work.best`. Returns False if that takes most of the rows anyway.

    A cut that gains nothing is found only if `is_first`: no earlier feature has a cut to win the tie.
    `peeled` is NONE for each row that remains.
    """
    low, high, needs_missing = _ends(rest, feature, work.scan.min_leaf_rows * is_first)
    entries, links, runs, best = rest.entries[feature], rest.links[feature], work.runs, work.best
    best.scores[0, 0], best.scores[0, 1], best.cut[0], best.missing_branch[0] = np.inf, 0.0, NONE, NONE
    first, last = int(links[0, AFTER]), int(links[-1, BEFORE])
    has_ends = value_at(rest, feature, first) <= low or value_at(rest, feature, last) >= high
    if not (has_ends or is_first or needs_missing):
        return True
    n_items = n_rows = 0
    for side in range(3):
        n_rows += rest.sums[-1, side, 0]
        for digit in range(work.between.shape[1]):
            work.between[side, digit] = rest.sums[-1, side, digit]
    if needs_missing:
        for entry in entries:
            if entry >> VALUE_SHIFT:
                break
            if peeled[entry & ROW_MASK] == NONE:
                n_items = _list_row(rest, entry, n_items, work)
    else:
        n_items = _list_lumps(rest, rest.sums[feature], 0, n_items, work)
    while first <= len(entries) and value_at(rest, feature, first) <= low:
        n_items, first = _list_row(rest, entries[first - 1], n_items, work), int(links[first, AFTER])
    while last >= first and value_at(rest, feature, last) >= high:
        add_row(rest, entries[last - 1] & ROW_MASK, -1, work.between)
        last = int(links[last, BEFORE])
    if last >= first:
        n_items = _list_lumps(rest, work.between, value_at(rest, feature, first), n_items, work)
        first = int(links[last, AFTER])
    while first <= len(entries):
        n_items, first = _list_row(rest, entries[first - 1], n_items, work), int(links[first, AFTER])
    if n_items > n_rows // 2 + _SMALL:
        return False

    sort_by(work.order[:n_items], work.rows[:n_items])
    for row, item in enumerate(work.order[:n_items]):
        runs.entries[item] = runs.entries[item] & ~ROW_MASK | row
        for digit in range(runs.terms.shape[1]):
            runs.terms[row, digit] = work.terms[item, digit]
        for digit in range(runs.targets.shape[1]):
            runs.targets[row, digit] = rest.targets[int(work.rows[item]), digit]
    runs.stop[0] = n_items
    search_run(runs, 0, work.ties, work.scan, best)
    return True
