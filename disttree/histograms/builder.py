"""The tasks that sum over shards while a tree grows. Each is a pure function of shards and a tree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Int64s, Ints, filled
from disttree.dataset import Block, Positions, RoutingTree, Shard
from disttree.histograms.accumulate import TILE_FEATURES, Tile, add_by_node
from disttree.histograms.grouping import Grouped, group_rows
from disttree.histograms.statistics import GroupedShard, Moments, Spreads, Statistic, chunks


class Histograms(NamedTuple):
    histograms: Array
    spreads: Spreads  # of each watched node

    def merge(self, other: "Histograms") -> "Histograms":
        return Histograms(
            histograms=self.histograms + other.histograms, spreads=self.spreads.merge(other.spreads)
        )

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
    spreads: Spreads

    def merge(self, other: "LazyHistograms") -> "LazyHistograms":
        return self._replace(shards=self.shards + other.shards, spreads=self.spreads.merge(other.spreads))

    def between(self, first: int, stop: int) -> Array:
        return self.task.histograms(self.shards, first, stop)


@dataclass(frozen=True)
class HistogramBuilder:
    """Fill the histograms of the `counted` nodes, and find the target's spread in the `watched` ones."""

    tree: RoutingTree
    block: Block
    statistic: Statistic
    counted: Array
    watched: Array

    def __call__(self, shards: Iterable[Shard]) -> Histograms:
        spreads = self.statistic.no_spreads(len(self.tree))
        histograms = self.histograms(self._ready(shards, spreads), 0, len(self.counted))
        return Histograms(histograms=histograms, spreads=spreads.take(self.watched))

    def lazily(self, shards: Iterable[Shard]) -> LazyHistograms:
        spreads = self.statistic.no_spreads(len(self.tree))
        ready = list(self._ready(shards, spreads))
        return LazyHistograms(task=self, shards=ready, spreads=spreads.take(self.watched))

    def histograms(self, shards: Iterable[GroupedShard], first: int, stop: int) -> Array:
        statistic, n_groups = self.statistic, self.statistic.n_groups
        # Aligned, so that no bin straddles two cache lines.
        out = filled(((stop - first) * n_groups, self.block.n_bins, statistic.width), 0, statistic.dtype)
        for ready in shards:
            bounds = ready.grouped.bounds[first * n_groups : stop * n_groups + 1]
            if bounds[0] < bounds[-1]:
                self._add(ready, bounds, out)
        return out.reshape(-1, n_groups, *out.shape[1:])

    def _add(self, ready: GroupedShard, bounds: Int64s, out: Ints) -> None:
        self.statistic.add(ready, bounds, out)

    def _ready(self, shards: Iterable[Shard], spreads: Spreads) -> Iterator[GroupedShard]:
        """Route and group each shard's rows, and add them to the spreads of their nodes."""
        slots, n_groups = self.tree.slots(self.counted), self.statistic.n_groups
        for shard in shards:
            positions, copies = shard.distinct_positions(self.tree)
            self.statistic.add_spreads(shard, positions, spreads, copies)
            if len(self.tree) == n_groups == 1:  # a lone root's rows need no grouping
                n_rows = len(positions.nodes)
                grouped = Grouped(entries=np.arange(n_rows, dtype=np.uint32), bounds=np.array([0, n_rows]))
            else:
                labels = self._groups(shard, positions, slots) if n_groups > 1 else None
                grouped = group_rows(positions.nodes, slots, len(self.counted), labels, n_groups)
            rows, tiles = positions.rows_of(grouped.entries), list(self._tiles(shard))
            copies = copies.take(grouped.entries) if len(copies) else copies
            yield GroupedShard(
                shard=shard, positions=positions, grouped=grouped, rows=rows, tiles=tiles, copies=copies
            )

    def _groups(self, shard: Shard, positions: Positions, slots: Array) -> Array:
        return shard.targets_of(positions)

    def _tiles(self, shard: Shard) -> Iterator[Tile]:
        place, n_narrow = self.block.place, shard.codes.narrow.shape[1]
        for codes, own in ((shard.codes.narrow, place < n_narrow), (shard.codes.wide, place >= n_narrow)):
            columns = place[own] - (0 if codes is shard.codes.narrow else n_narrow)
            starts = self.block.start[:-1][own].astype(np.uint64)
            for first in range(0, len(columns), TILE_FEATURES):
                yield Tile(
                    codes=codes, first=int(columns[first]), starts=starts[first : first + TILE_FEATURES]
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
