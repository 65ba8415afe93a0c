"""The tasks that run on shards while a tree grows. Each is a pure function of shards and a tree."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from disttree.histograms.accumulate import add_by_node, add_counts, add_terms, group_rows, widen_ranges
from disttree.histograms.layout import Layout
from disttree.histograms.shard import GrowingTree, Shard
from disttree.histograms.statistics import Moments, Statistic
from disttree.jit import Array

_TERM_ROWS = 1 << 14  # terms are made in runs that stay in cache
_NO_LABELS = np.empty(0, np.int32)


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
    layout: Layout
    statistic: Statistic
    counted: Array
    watched: Array

    def __call__(self, shards: Iterable[Shard]) -> Counted:
        statistic = self.statistic
        shape = (len(self.counted), statistic.n_groups, self.layout.n_bins, statistic.width)
        out = np.zeros(shape, statistic.dtype)
        low, high = np.full(len(self.watched) + 1, np.inf), np.full(len(self.watched) + 1, -np.inf)
        count_slots, watch_slots = self._slots(self.counted), self._slots(self.watched)
        for shard in shards:
            nodes = shard.nodes(self.tree)
            if isinstance(statistic, Moments):
                widen_ranges(nodes, watch_slots, shard.target, low, high)
            labels = shard.target if statistic.n_groups > 1 else _NO_LABELS
            rows, cells = group_rows(nodes, count_slots, labels, len(out), statistic.n_groups)
            self._accumulate(shard, rows, cells, out.reshape(-1, *out.shape[2:]))
        return Counted(out, low[:-1], high[:-1])

    def _slots(self, nodes: Array) -> Array:
        """Each node's position among `nodes`; the others share a spare slot at the end."""
        slots = np.full(len(self.tree.router.tests), len(nodes), np.int32)
        slots[nodes] = np.arange(len(nodes))
        return slots

    def _accumulate(self, shard: Shard, rows: Array, cells: Array, out: Array) -> None:
        starts = np.split(self.layout.start_by_place, [shard.codes.narrow.shape[1]])
        blocks = [(codes, start) for codes, start in zip(shard.codes, starts, strict=True) if len(start)]
        if self.statistic.width == 1:
            for codes, start in blocks:
                add_counts(codes, start, rows, cells, out.reshape(out.shape[:2]))
            return
        for first in range(0, len(rows), _TERM_ROWS):
            run = slice(first, first + _TERM_ROWS)
            terms = self.statistic.terms(shard, rows[run])
            for codes, start in blocks:
                add_terms(codes, start, rows[run], cells[run], terms, out)


@dataclass(frozen=True)
class SquaresTask:
    """Sum the weighted squares of the target in each leaf."""

    tree: GrowingTree
    moments: Moments

    def __call__(self, shards: Iterable[Shard]) -> Array:
        out = np.zeros((len(self.tree.router.tests), self.moments.square_width), np.int64)
        for shard in shards:
            nodes = shard.nodes(self.tree)
            for first in range(0, len(shard), _TERM_ROWS):
                rows = np.arange(first, min(first + _TERM_ROWS, len(shard)))
                add_by_node(nodes[first : first + _TERM_ROWS], self.moments.squares(shard, rows), out)
        return out

    @staticmethod
    def merge(first: Array, second: Array) -> Array:
        return np.asarray(first + second)
