"""The tasks that sum over shards while a tree grows. Each is a pure function of shards and a tree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from disttree.buffers import filled
from disttree.histograms.accumulate import (
    NO_LABELS,
    add_by_node,
    add_counts,
    add_terms,
    group_rows,
    widen_ranges,
)
from disttree.histograms.gradients import Gradients
from disttree.histograms.layout import Block
from disttree.histograms.placement import GrowingTree, Placed
from disttree.histograms.shard import Shard
from disttree.histograms.statistics import Moments, Statistic
from disttree.jit import Array

_TERM_ROWS = 1 << 14  # terms are made in runs that stay in cache
_TILE_FEATURES = 64  # and so are the bins of wide data


class Counted(NamedTuple):
    histograms: Array
    low: Array  # a numeric target's range in each watched node
    high: Array

    def merge(self, other: "Counted") -> "Counted":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Counted(self.histograms + other.histograms, low, high)


@dataclass(frozen=True)
class CountTask:
    """Fill the histograms of the `counted` nodes, and find the target's range in the `watched` ones."""

    tree: GrowingTree
    block: Block
    statistic: Statistic
    counted: Array
    watched: Array

    def __call__(self, shards: Iterable[Shard]) -> Counted:
        statistic = self.statistic
        shape = (len(self.counted), statistic.n_groups, self.block.n_bins, statistic.width)
        out = filled(shape, 0, statistic.dtype)  # aligned, so that no bin straddles two cache lines
        low, high = np.full(len(self.watched) + 1, np.inf), np.full(len(self.watched) + 1, -np.inf)
        count_slots, watch_slots = self.tree.slots(self.counted), self.tree.slots(self.watched)
        for shard in shards:
            placed = shard.placed(self.tree)
            if isinstance(statistic, Moments):
                widen_ranges(placed.nodes, watch_slots, shard.targets_of(placed), low, high)
            if len(self.tree) == statistic.n_groups == 1:  # a lone root's rows need no grouping
                entries, cells = (
                    np.arange(len(placed.nodes), dtype=np.uint32),
                    filled(len(placed.nodes), 0, np.uint32),
                )
            else:
                labels = self._groups(shard, placed, count_slots)
                entries, cells = group_rows(placed.nodes, count_slots, labels, len(out), statistic.n_groups)
            self._accumulate(shard, placed, entries, cells, out.reshape(-1, *out.shape[2:]))
        return Counted(out, low[:-1], high[:-1])

    def _groups(self, shard: Shard, placed: Placed, slots: Array) -> Array:
        return shard.targets_of(placed) if self.statistic.n_groups > 1 else NO_LABELS

    def _tiles(self, shard: Shard) -> Iterator[tuple[Array, int, Array]]:
        """A matrix of codes, a first column in it, and where the bins of the next columns start."""
        place, n_narrow = self.block.place, shard.codes.narrow.shape[1]
        for codes, own in ((shard.codes.narrow, place < n_narrow), (shard.codes.wide, place >= n_narrow)):
            columns = place[own] - (0 if codes is shard.codes.narrow else n_narrow)
            starts = self.block.start[:-1][own].astype(np.uint64)
            for first in range(0, len(columns), _TILE_FEATURES):
                yield codes, int(columns[first]), starts[first : first + _TILE_FEATURES]

    def _accumulate(self, shard: Shard, placed: Placed, entries: Array, cells: Array, out: Array) -> None:
        tiles, rows = list(self._tiles(shard)), placed.rows_of(entries)
        if self.statistic.width == 1:
            for tile in tiles:
                add_counts(*tile, rows, cells, out.reshape(out.shape[:2]))
            return
        if isinstance(self.statistic, Gradients):
            for tile in tiles:
                self.statistic.add(*tile, rows, cells, shard, out)
            return
        for first in range(0, len(rows), _TERM_ROWS):
            run = slice(first, first + _TERM_ROWS)
            terms = self.statistic.terms(shard.outcomes(placed, entries[run]))
            for tile in tiles:
                add_terms(*tile, rows[run], cells[run], terms, out)


def add_totals(statistic: Statistic, shard: Shard, placed: Placed, out: Array) -> None:
    """Add entries to the totals of their nodes."""
    for entries in short_runs(len(placed.nodes)):
        outcomes = shard.outcomes(placed, entries)
        cells = placed.nodes[entries] * np.int64(statistic.n_groups) + statistic.groups(outcomes.target)
        add_by_node(cells, statistic.terms(outcomes), out.reshape(-1, statistic.width))


def totals_of(statistic: Statistic, shards: Iterable[Shard]) -> Array:
    """Of all the rows, as one node."""
    out = np.zeros((1, statistic.n_groups, statistic.width), np.int64)
    for shard in shards:
        add_totals(statistic, shard, Placed(np.zeros(len(shard), np.int32)), out)
    return out


@dataclass(frozen=True)
class SquaresTask:
    """Sum the weighted squares of the target in each leaf."""

    tree: GrowingTree
    moments: Moments

    def __call__(self, shards: Iterable[Shard]) -> Array:
        out = np.zeros((len(self.tree), self.moments.square_width), np.int64)
        for shard in shards:
            placed = shard.placed(self.tree)
            for rows in short_runs(len(placed.nodes)):
                squares = self.moments.squares(shard.outcomes(placed, rows))
                add_by_node(placed.nodes[rows].astype(np.int64), squares, out)
        return out


def added(first: Array, second: Array) -> Array:
    return np.asarray(first + second)


def short_runs(length: int) -> Iterator[Array]:
    return (np.arange(first, min(first + _TERM_ROWS, length)) for first in range(0, length, _TERM_ROWS))
