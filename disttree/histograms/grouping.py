"""Sort a shard's rows by cell, so that one cell's bins stay in cache while it is filled."""

from typing import NamedTuple

import numpy as np

from disttree._native import Array, Int32s, Int64s, Ints, UInt32s, UInt64s, inner, scratch


class Grouped(NamedTuple):
    entries: Array  # indices into a shard's `Positions`; within a cell they ascend
    bounds: Array  # cell i has `entries[bounds[i] : bounds[i + 1]]`

    def cells(self) -> Array:
        return np.repeat(np.arange(len(self.bounds) - 1, dtype=np.int32), np.diff(self.bounds))


def group_rows(
    nodes: Array, slot_of_node: Array, n_slots: int, labels: Array | None = None, n_groups: int = 1
) -> Grouped:
    """A cell is slot * n_groups + label. The rows of a node whose slot is `n_slots` are left out."""
    picked, bounds = scratch(len(nodes), np.uint64), np.zeros(n_slots * n_groups + 2, np.int64)
    n_picked = _pick(nodes, slot_of_node, n_slots, labels, n_groups, picked)
    entries = scratch(n_picked, np.uint32)
    _deal(picked[:n_picked], bounds, entries)
    return Grouped(entries=entries, bounds=bounds[:-1])


@inner
def _pick(
    nodes: Int32s, slots: Int32s, n_slots: int, labels: Ints | None, n_groups: int, out: UInt64s
) -> int:
    """List cell << 32 | row. There is no branch, since whether a row is wanted is a coin toss.

    `slots` is by node; the others are by row. A slot from `n_slots` on is not wanted.
    """
    n_picked = 0
    for row in range(len(nodes)):
        slot = slots[np.uint32(nodes[row])]
        cell = slot * n_groups + (0 if labels is None else labels[row])
        out[np.uint64(n_picked)] = cell << 32 | row
        n_picked += slot < n_slots
    return n_picked


@inner
def _deal(picked: UInt64s, bounds: Int64s, out: UInt32s) -> None:
    """A counting sort. Each cell's cursor, one place up in `bounds`, ends as its upper bound.

    `bounds` starts as zeros, with two more places than there are cells.
    """
    cursors, counts = bounds[1:], bounds[2:]
    for each in picked:
        counts[each >> np.uint64(32)] += 1
    for cell in range(1, len(counts)):
        counts[cell] += counts[cell - 1]
    for each in picked:
        cell = each >> np.uint64(32)
        out[np.uint64(cursors[cell])] = each
        cursors[cell] += 1
