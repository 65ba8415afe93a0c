"""Plan the sorted search: which bins of which node and feature each task must see value by value.

A range takes some bins' rows from the shards, and the rest of the node as a few lumps from its histogram.
A feature whose uncertain bins hold more than one task should is cut into ranges that are scanned in turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Int64s
from disttree.dataset import Block, FeatureLayout

_KEYS = np.iinfo(np.int64)


class Entries(NamedTuple):
    """Sums of rows that share a range, a value and an outcome, in any order."""

    owner: Int64s  # twice the range's index, plus one unless the value is missing
    key: Int64s
    outcome: Int64s  # the group or, where medians matter, the target's bits
    terms: Int64s

    def take(self, chosen: Int64s) -> "Entries":
        return Entries._make(each.take(chosen, 0) for each in self)

    @staticmethod
    def concatenate(parts: Sequence["Entries"]) -> "Entries":
        return Entries._make(map(np.concatenate, zip(*parts, strict=True)))


class Ranges(NamedTuple):
    node: Array
    feature: Array
    turn: Array  # the ranges of one node and feature are scanned one after another
    size: Array  # the rows to fetch
    after: Array  # it may cut just below the keys above this one,
    until: Array  # up to this one
    is_fetched: Array  # (ranges, codes); without columns, every row is
    lumps: Entries

    @staticmethod
    def concatenate(parts: Sequence["Ranges"]) -> "Ranges":
        sizes = [len(part.node) for part in parts]
        *columns, lumps = zip(*parts, strict=True)
        shift = np.repeat(np.cumsum(sizes) - sizes, [len(each.owner) for each in lumps])
        joined = Entries.concatenate(lumps)
        return Ranges._make([*map(np.concatenate, columns), joined._replace(owner=joined.owner + 2 * shift)])

    def take(self, chosen: Array) -> "Ranges":
        renumbered = np.full(len(self.node), -1)
        renumbered[chosen] = np.arange(len(chosen))
        owner = 2 * renumbered[self.lumps.owner >> 1] + (self.lumps.owner & 1)
        lumps = self.lumps._replace(owner=owner).take(np.flatnonzero(owner >= 0))
        return Ranges._make([*(each[chosen] for each in self[:-1]), lumps])


def whole_ranges(nodes: Array, rows: Array, features: Array, width: int) -> Ranges:
    """Every row of these nodes, for each of these features."""
    slot, position = np.divmod(np.arange(len(nodes) * len(features)), len(features))
    return Ranges(
        node=nodes[slot],
        feature=features[position],
        turn=np.zeros_like(slot),
        size=rows[slot],
        after=np.full(len(slot), _KEYS.min),
        until=np.full(len(slot), _KEYS.max),
        is_fetched=np.empty((len(slot), 0), bool),
        lumps=Entries(owner=slot[:0], key=slot[:0], outcome=slot[:0], terms=np.empty((0, width), np.int64)),
    )


def ranges_of_bins(
    histograms: Array,
    block: Block,
    nodes: Array,
    uncertain: Array,
    layout: FeatureLayout,
    task_values: int,
    is_upward: bool,
) -> Ranges | None:
    rows = histograms[..., 0].sum(axis=1)
    uncertain = uncertain & (rows > 0)
    uncertain[:, block.start[:-1]] = False
    slot, own_bin = np.nonzero(uncertain)
    if not len(slot):
        return None
    position = np.searchsorted(block.start, own_bin, "right") - 1
    code, size = own_bin - block.start[position], rows[slot, own_bin]

    # Each uncertain bin belongs to the range in which its rows begin.
    begins_run = np.diff(slot * len(block.features) + position, prepend=-1) > 0
    run, before = np.cumsum(begins_run) - 1, np.cumsum(size) - size
    begins_range = begins_run | (np.diff((before - before[begins_run][run]) // task_values, prepend=0) != 0)
    owner, first = np.cumsum(begins_range) - 1, np.flatnonzero(begins_range)
    last = np.append(first[1:], len(owner)) - 1
    turn = np.arange(len(first)) - owner[begins_run][run[first]]
    if not is_upward:
        turn = np.bincount(run[first])[run[first]] - 1 - turn

    last_keys = layout.last_keys
    is_fetched = np.zeros((len(first), last_keys.shape[1]), bool)
    is_fetched[owner, code] = True
    # A range also fetches the bin before its own, which holds the value below its first cut.
    is_later = ~begins_run[first]
    is_fetched[is_later, code[first[is_later] - 1]] = True
    feature, start = block.features[position[first]], block.start[position[first]]
    keys, each = last_keys[layout.key_row[feature]], np.arange(len(first))
    return Ranges(
        node=nodes[slot[first]],
        feature=feature,
        turn=turn,
        size=np.add.reduceat(size, first) + is_later * size[first - 1],
        after=np.where(is_later, keys[each, code[first] - 1], _KEYS.min),
        until=keys[each, code[last]],
        is_fetched=is_fetched,
        lumps=_lumps(histograms, slot[first], start, layout.n_codes[feature], is_fetched, keys),
    )


def _lumps(
    histograms: Array, slot: Array, start: Array, n_codes: Array, is_fetched: Array, last_keys: Array
) -> Entries:
    """Sum the missing values, and each stretch of bins that is not fetched."""
    codes = np.arange(is_fetched.shape[1])
    is_lumped = ~is_fetched & (codes < n_codes[:, None])
    begins, ends = is_lumped.copy(), is_lumped.copy()
    begins[:, 2:] &= is_fetched[:, 1:-1]
    ends[:, 1:-1] &= ~is_lumped[:, 2:]
    (owner, first), (_, last) = np.nonzero(begins), np.nonzero(ends)
    _, n_groups, n_bins, width = histograms.shape
    running = np.zeros((len(histograms), n_groups, n_bins + 1, width), np.int64)
    np.cumsum(histograms, axis=2, out=running[:, :, 1:])  # may wrap round, which the difference undoes
    sums = running[slot[owner], :, start[owner] + last + 1] - running[slot[owner], :, start[owner] + first]
    lump, group = np.nonzero(sums[:, :, 0])
    owner, key = 2 * owner + (first > 0), last_keys[owner, last]
    return Entries(owner=owner[lump], key=key[lump], outcome=group, terms=sums[lump, group])
