"""The tasks that sum over shards while a tree grows. Each is a pure function of shards and a tree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from disttree.buffers import filled
from disttree.histograms.accumulate import Tile, add_by_node, widen_ranges
from disttree.histograms.grouping import Grouped, group_rows
from disttree.histograms.layout import Block
from disttree.histograms.placement import GrowingTree, Placed
from disttree.histograms.shard import Shard
from disttree.histograms.statistics import Moments, Ready, Statistic, short_runs
from disttree.jit import Array

_TILE_FEATURES = 64


class Counted(NamedTuple):
    histograms: Array
    low: Array  # a numeric target's range in each watched node
    high: Array

    def merge(self, other: "Counted") -> "Counted":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Counted(self.histograms + other.histograms, low, high)

    def between(self, first: int, stop: int) -> Array:
        """The histograms of some of the counted nodes."""
        return self.histograms[first:stop]


class Deferred(NamedTuple):
    """Stands for `Counted` where the shards are in the driver's own memory.

    Histograms are filled when they are asked for, a few at a time, from all the shards. So they stay in
    cache, and threads have no copies to merge.
    """

    task: "CountTask"
    shards: list[Ready]
    low: Array
    high: Array

    def merge(self, other: "Deferred") -> "Deferred":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Deferred(self.task, self.shards + other.shards, low, high)

    def between(self, first: int, stop: int) -> Array:
        return self.task.histograms(self.shards, first, stop)


@dataclass(frozen=True)
class CountTask:
    """Fill the histograms of the `counted` nodes, and find the target's range in the `watched` ones."""

    tree: GrowingTree
    block: Block
    statistic: Statistic
    counted: Array
    watched: Array

    def __call__(self, shards: Iterable[Shard]) -> Counted:
        low, high = self._no_ranges()
        histograms = self.histograms(self._ready(shards, low, high), 0, len(self.counted))
        return Counted(histograms, low[self.watched], high[self.watched])

    def deferred(self, shards: Iterable[Shard]) -> Deferred:
        low, high = self._no_ranges()
        ready = list(self._ready(shards, low, high))
        return Deferred(self, ready, low[self.watched], high[self.watched])

    def histograms(self, shards: Iterable[Ready], first: int, stop: int) -> Array:
        statistic, n_groups = self.statistic, self.statistic.n_groups
        # Aligned, so that no bin straddles two cache lines.
        out = filled(((stop - first) * n_groups, self.block.n_bins, statistic.width), 0, statistic.dtype)
        for ready in shards:
            statistic.add(ready, ready.grouped.bounds[first * n_groups : stop * n_groups + 1], out)
        return out.reshape(-1, n_groups, *out.shape[1:])

    def _no_ranges(self) -> tuple[Array, Array]:
        return np.full(len(self.tree), np.inf), np.full(len(self.tree), -np.inf)

    def _ready(self, shards: Iterable[Shard], low: Array, high: Array) -> Iterator[Ready]:
        """Route and group each shard's rows, and widen the ranges of their nodes."""
        slots, n_groups = self.tree.slots(self.counted), self.statistic.n_groups
        for shard in shards:
            placed = shard.placed(self.tree)
            if isinstance(self.statistic, Moments):
                widen_ranges(placed.nodes, shard.targets_of(placed), low, high)
            if len(self.tree) == n_groups == 1:  # a lone root's rows need no grouping
                grouped = Grouped(
                    np.arange(len(placed.nodes), dtype=np.uint32), np.array([0, len(placed.nodes)])
                )
            else:
                labels = self._groups(shard, placed, slots) if n_groups > 1 else None
                grouped = group_rows(placed.nodes, slots, len(self.counted), labels, n_groups)
            yield Ready(shard, placed, grouped, placed.rows_of(grouped.entries), list(self._tiles(shard)))

    def _groups(self, shard: Shard, placed: Placed, slots: Array) -> Array:
        return shard.targets_of(placed)

    def _tiles(self, shard: Shard) -> Iterator[Tile]:
        place, n_narrow = self.block.place, shard.codes.narrow.shape[1]
        for codes, own in ((shard.codes.narrow, place < n_narrow), (shard.codes.wide, place >= n_narrow)):
            columns = place[own] - (0 if codes is shard.codes.narrow else n_narrow)
            starts = self.block.start[:-1][own].astype(np.uint64)
            for first in range(0, len(columns), _TILE_FEATURES):
                yield Tile(codes, int(columns[first]), starts[first : first + _TILE_FEATURES])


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
            self.moments.add_squares(shard, shard.placed(self.tree), out)
        return out


def added(first: Array, second: Array) -> Array:
    return np.asarray(first + second)
