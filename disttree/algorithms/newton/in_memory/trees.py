"""Drive the kernels: each step opens some nodes, counts their smaller children, and searches both.

A pass over the shards routes every row and costs milliseconds of Python. A step touches only its nodes' rows,
and costs three calls. The splits are the same, so this is only a quicker way to them.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from disttree._native import Int64s, filled, scratch
from disttree._native.tuning import tuning
from disttree.algorithms.newton.in_memory.allowed import NodeRules, Restrictions, RuleTracker
from disttree.algorithms.newton.in_memory.nodes import N_NODES, GrowthLimits, NodeArrays, next_step
from disttree.algorithms.newton.in_memory.rows import PartitionedRows, Places, mark_leaves, split_and_count
from disttree.algorithms.newton.in_memory.search import Scans, search_children
from disttree.dataset import EncodedData, Shard, View
from disttree.engines import ThreadEngine
from disttree.growth.splitting import Splits
from disttree.growth.stopping import StoppingRule
from disttree.growth.tree import GrowingTree
from disttree.histograms.packed import PackedSums
from disttree.model.column_routing import suits_columns
from disttree.model.tree import NONE

_Part = tuple[Shard, PartitionedRows]

_MOST_LEAVES = 1 << 12  # larger trees have small nodes, which are quicker as sorted rows than as histograms
_MOST_PARENTS = 16  # in one step
_BIN_BYTES = 32
_VALUES_A_ROW, _VALUES_A_BIN = 8, 16  # what moving a row and searching a bin cost, beside counting a value


def leaves_key(root: int) -> str:
    """Where a shard's cache has each row's leaf in that tree; or the root, for a row that it did not draw.

    There is None instead if the tree `suits_columns`, which is quicker still.
    """
    return f"leaves {root}"


class _Sizes(NamedTuple):
    n_rows: int
    n_splits: int  # the most that are opened
    n_histograms: int  # that nodes own
    n_parents: int  # in one step

    def all_histograms(self, n_threads: int) -> int:
        """Each thread but the first counts into spare ones of its own."""
        return self.n_histograms + (n_threads - 1) * self.n_parents


def grow_in_memory(
    dataset: EncodedData,
    views: Sequence[View],
    tree: GrowingTree,
    restrictions: Restrictions,
    stopping: StoppingRule,
) -> Splits | None:
    """None if the shards are elsewhere, thresholds are exact, or the trees would not fit in memory."""
    layout, threads, sizes = dataset.layout, dataset.threads, _sizes(stopping, dataset.plan.n_rows)
    if sizes is None or not dataset.is_in_memory or len(layout.last_keys):
        return None
    histogram_bytes = sizes.all_histograms(threads.parallelism) * int(layout.n_codes.sum()) * _BIN_BYTES
    row_bytes = dataset.plan.row_bytes + 8 * restrictions.splitter.statistic.n_lanes + 8 + 4 * len(views)
    n_bytes = histogram_bytes + sizes.n_rows * row_bytes  # a row's columns, term, order and leaves
    if histogram_bytes > tuning().process_histogram_bytes or n_bytes > tuning().in_memory_bytes:
        return None
    shards = dataset.shards.reduce(list, list.__add__)
    grower = _InMemoryGrower(restrictions, stopping, sizes, threads)
    parts, n_nodes = [], len(views)
    for root, view in enumerate(views):
        tree.totals[root], splits = grower.grow(shards, view, tree.name, root, n_nodes)
        parts.append(splits)
        n_nodes += len(splits.child_totals)
    return Splits.concatenate(parts) if len(parts) > 1 else parts[0]


def _sizes(stopping: StoppingRule, n_rows: int) -> _Sizes | None:
    by_depth = min(1 << min(stopping.max_depth or 62, 62), max(2, n_rows))
    n_leaves = min(by_depth, stopping.max_leaves or by_depth)
    if n_leaves > _MOST_LEAVES:
        return None
    n_splits = min(by_depth, 2 * n_leaves)
    # The nodes at the deepest level have no histograms.
    n_histograms = min(n_splits + 1, 1 << min((stopping.max_depth or 62) - 1, 62))
    return _Sizes(
        n_rows=n_rows, n_splits=n_splits, n_histograms=n_histograms, n_parents=min(_MOST_PARENTS, n_leaves)
    )


class _InMemoryGrower:
    """Grows one tree after another, in the same room."""

    def __init__(
        self, restrictions: Restrictions, stopping: StoppingRule, sizes: _Sizes, threads: ThreadEngine
    ) -> None:
        self._restrictions, self._sizes, self._threads = restrictions, sizes, threads
        self._splitter, self._thread_values = restrictions.splitter, tuning().thread_values
        layout = self._layout = self._splitter.layout
        self._limits = GrowthLimits(
            max_depth=min(stopping.max_depth or 1 << 62, 1 << 62),
            min_rows=stopping.min_rows,
            min_gain=stopping.min_gain,
            max_leaves=stopping.max_leaves or 0,
        )
        starts = np.empty(layout.n_features, np.uint64)
        starts[layout.place] = layout.n_codes.cumsum() - layout.n_codes
        self._places, self._n_bins = Places(place=layout.place, starts=starts), int(layout.n_codes.sum())
        self._is_categorical = layout.is_categorical if layout.is_categorical.any() else None
        n_histograms = sizes.all_histograms(threads.parallelism)
        self._spares = np.arange(sizes.n_histograms, n_histograms, sizes.n_parents)
        self._histograms = scratch((n_histograms, self._n_bins, 4), np.int64)
        self._packed: dict[int, PackedSums] = {}  # by thread
        self._scans: dict[int, Scans] = {}

    def grow(
        self, shards: Sequence[Shard], view: View, name: str, root: int, first_child: int
    ) -> tuple[Int64s, Splits]:
        """The root's totals and the splits, numbered for the growing tree of that name."""
        layout, n_rows = self._layout, self._sizes.n_rows
        nodes = NodeArrays.root(2 * self._sizes.n_splits + 1, int(layout.n_codes.max()))
        parts, tracker = (
            self._at_root(shards, view, nodes),
            RuleTracker(self._restrictions, nodes, view.seed),
        )
        parents, n_parents, n_counted = np.full(self._sizes.n_parents, NONE), 1, n_rows
        while n_parents:
            n_threads = self._count(parts, nodes, parents[:n_parents], n_counted)
            tracker.update()
            self._search(nodes, parents[:n_parents], self._spares[: n_threads - 1], tracker.allowed)
            n_parents, n_counted = next_step(nodes, self._limits, parents)
        numbers = np.arange(first_child - 1, first_child - 1 + nodes.counts[N_NODES])
        numbers[0] = root
        self._note_leaves(parts, nodes, numbers, name)
        return nodes.totals[0], nodes.splits(layout.is_categorical, layout.n_codes, numbers)

    def _threads_for(self, n_values: int) -> int:
        return max(1, min(self._threads.parallelism, n_values // self._thread_values))

    def _at_root(self, shards: Sequence[Shard], view: View, nodes: NodeArrays) -> list[_Part]:
        parts, statistic = [], self._splitter.statistic

        def begin(_: int, own: Iterable[Shard]) -> None:
            for shard in own:
                parts.append((shard, PartitionedRows.of(shard, view, statistic, len(nodes.depth))))

        self._threads.share_out(begin, shards, self._threads_for(_VALUES_A_ROW * self._sizes.n_rows))
        return parts

    def _count(self, parts: Sequence[_Part], nodes: NodeArrays, parents: Int64s, n_rows: int) -> int:
        """Returns how many threads have counted."""
        places, histograms = self._places, self._histograms

        def count(thread: int, own: Iterable[_Part]) -> None:
            if (packed := self._packed.get(thread)) is None:
                packed = self._packed[thread] = PackedSums.of(self._n_bins, self._splitter.statistic.n_lanes)
            first_spare = int(self._spares[thread - 1]) if thread else 0
            for number, (_, rows) in enumerate(own):
                split_and_count(rows, nodes, parents, places, packed, histograms, first_spare, number == 0)

        n_values = n_rows * (self._layout.n_features + _VALUES_A_ROW)
        return self._threads.share_out(count, parts, self._threads_for(n_values))

    def _search(self, nodes: NodeArrays, parents: Int64s, spares: Int64s, allowed: NodeRules) -> None:
        histograms, limits, kinds = self._histograms, self._limits, self._is_categorical

        def search(thread: int, own: Iterable[tuple[int, int]]) -> None:
            if (scans := self._scans.get(thread)) is None:
                scans = self._scans[thread] = Scans.of(self._splitter, self._sizes.n_rows)
            for chosen in own:
                search_children(nodes, parents, chosen, histograms, spares, limits, allowed, kinds, scans)

        n_values = len(parents) * self._n_bins * (_VALUES_A_BIN + 2 * len(spares))
        n_parts = min(self._threads_for(n_values), len(parents))
        cuts = [len(parents) * part // n_parts for part in range(n_parts + 1)]
        self._threads.share_out(search, list(itertools.pairwise(cuts)), n_parts)

    def _note_leaves(self, parts: Sequence[_Part], nodes: NodeArrays, numbers: Int64s, name: str) -> None:
        layout, tested, root = self._layout, nodes.feature[nodes.is_taken], int(numbers[0])
        if suits_columns(layout.place[tested], layout.is_categorical[tested], layout.n_narrow):
            for shard, _ in parts:
                shard.cache[leaves_key(root)] = (name, 0, None)
            return

        def mark(_: int, own: Iterable[_Part]) -> None:
            for shard, rows in own:
                leaves = filled(len(shard), root, np.int32)
                mark_leaves(rows, nodes, layout.place, numbers, leaves)
                shard.cache[leaves_key(root)] = (name, len(rows.order), leaves)

        self._threads.share_out(mark, parts, self._threads_for(_VALUES_A_ROW * self._sizes.n_rows))
