"""The tasks that sum over shards while a tree grows. Each is a pure function of shards and a tree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Int64s, filled
from disttree.dataset import Block, Positions, RoutingTree, Shard
from disttree.histograms.accumulate import Tile, add_by_node
from disttree.histograms.grouping import Grouped, group_rows
from disttree.histograms.statistics import GroupedShard, Moments, Statistic, chunks

_TILE_FEATURES = 64


class Histograms(NamedTuple):
    histograms: Array
    low: Array  # a numeric target's range in each watched node
    high: Array

    def merge(self, other: "Histograms") -> "Histograms":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Histograms(histograms=self.histograms + other.histograms, low=low, high=high)

    def between(self, first: int, stop: int) -> Array:
        """The histograms of some of the counted nodes."""
        return self.histograms[first:stop]


class LazyHistograms(NamedTuple):
    """Stands for `Histograms` where the shards are in the driver's own memory.

    Histograms are filled when they are asked for, a few at a time, from all the shards. So they stay in
    cache, and threads have no copies to merge.
    """

    task: "HistogramBuilder"
    shards: list[GroupedShard]
    low: Array
    high: Array

    def merge(self, other: "LazyHistograms") -> "LazyHistograms":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return LazyHistograms(task=self.task, shards=self.shards + other.shards, low=low, high=high)

    def between(self, first: int, stop: int) -> Array:
        return self.task.histograms(self.shards, first, stop)


@dataclass(frozen=True)
class HistogramBuilder:
    """Fill the histograms of the `counted` nodes, and find the target's range in the `watched` ones."""

    tree: RoutingTree
    block: Block
    statistic: Statistic
    counted: Array
    watched: Array

    def __call__(self, shards: Iterable[Shard]) -> Histograms:
        low, high = self._no_ranges()
        histograms = self.histograms(self._ready(shards, low, high), 0, len(self.counted))
        return Histograms(histograms=histograms, low=low[self.watched], high=high[self.watched])

    def lazily(self, shards: Iterable[Shard]) -> LazyHistograms:
        low, high = self._no_ranges()
        ready = list(self._ready(shards, low, high))
        return LazyHistograms(task=self, shards=ready, low=low[self.watched], high=high[self.watched])

    def histograms(self, shards: Iterable[GroupedShard], first: int, stop: int) -> Array:
        statistic, n_groups = self.statistic, self.statistic.n_groups
        # Aligned, so that no bin straddles two cache lines.
        out = filled(((stop - first) * n_groups, self.block.n_bins, statistic.width), 0, statistic.dtype)
        for ready in shards:
            statistic.add(ready, ready.grouped.bounds[first * n_groups : stop * n_groups + 1], out)
        return out.reshape(-1, n_groups, *out.shape[1:])

    def _no_ranges(self) -> tuple[Array, Array]:
        return np.full(len(self.tree), np.inf), np.full(len(self.tree), -np.inf)

    def _ready(self, shards: Iterable[Shard], low: Array, high: Array) -> Iterator[GroupedShard]:
        """Route and group each shard's rows, and widen the ranges of their nodes."""
        slots, n_groups = self.tree.slots(self.counted), self.statistic.n_groups
        for shard in shards:
            positions = shard.positions(self.tree)
            self.statistic.widen_ranges(shard, positions, low, high)
            if len(self.tree) == n_groups == 1:  # a lone root's rows need no grouping
                n_rows = len(positions.nodes)
                grouped = Grouped(entries=np.arange(n_rows, dtype=np.uint32), bounds=np.array([0, n_rows]))
            else:
                labels = self._groups(shard, positions, slots) if n_groups > 1 else None
                grouped = group_rows(positions.nodes, slots, len(self.counted), labels, n_groups)
            rows, tiles = positions.rows_of(grouped.entries), list(self._tiles(shard))
            yield GroupedShard(shard=shard, positions=positions, grouped=grouped, rows=rows, tiles=tiles)

    def _groups(self, shard: Shard, positions: Positions, slots: Array) -> Array:
        return shard.targets_of(positions)

    def _tiles(self, shard: Shard) -> Iterator[Tile]:
        place, n_narrow = self.block.place, shard.codes.narrow.shape[1]
        for codes, own in ((shard.codes.narrow, place < n_narrow), (shard.codes.wide, place >= n_narrow)):
            columns = place[own] - (0 if codes is shard.codes.narrow else n_narrow)
            starts = self.block.start[:-1][own].astype(np.uint64)
            for first in range(0, len(columns), _TILE_FEATURES):
                yield Tile(
                    codes=codes, first=int(columns[first]), starts=starts[first : first + _TILE_FEATURES]
                )


def add_totals(statistic: Statistic, shard: Shard, positions: Positions, out: Array) -> None:
    """Add entries to the totals of their nodes."""
    for entries in chunks(len(positions.nodes)):
        outcomes = shard.outcomes(positions, entries)
        cells = positions.nodes[entries] * np.int64(statistic.n_groups) + statistic.groups(outcomes.target)
        add_by_node(cells, statistic.terms(outcomes), out.reshape(-1, statistic.width))


def totals_of(statistic: Statistic, shards: Iterable[Shard]) -> Array:
    """Of all the rows, or all that a view draws, as one node."""
    out = np.zeros((1, statistic.n_groups, statistic.width), np.int64)
    for shard in shards:
        positions = shard.at_root()
        add_totals(statistic, shard, positions._replace(nodes=positions.nodes - shard.root), out)
    return out


def squares_of(moments: Moments, tree: RoutingTree, shards: Iterable[Shard]) -> Int64s:
    """The weighted squares of the target in each leaf, as (nodes, digits)."""
    out = np.zeros((len(tree), moments.square_width), np.int64)
    for shard in shards:
        moments.add_squares(shard, shard.positions(tree), out)
    return out
