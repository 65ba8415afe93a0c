"""Search a level where its rows lie.

Shards fill the open nodes' histograms, a block of features and a batch of nodes at a time, and the driver
scans the sums on its own threads. Bins that could hide a better threshold then go to the sorted search.
"""

from functools import partial

import numpy as np

from disttree._io.progress import Tick, part_of
from disttree._native import Bools, Floats, Int64s, Ints, scratch
from disttree._native.tuning import tuning
from disttree.dataset import Block, RoutingTree
from disttree.dataset.shard import Shard, data_changed
from disttree.engines import Distributed, Engine
from disttree.errors import InputError
from disttree.growth.search.candidates import Candidates
from disttree.growth.search.ranges import Ranges, ranges_of_bins
from disttree.growth.search.sorted_search import scan_ranges
from disttree.growth.search.subtraction import Batch, ParentHistograms, plan_batches
from disttree.growth.splitting import BestCuts, OpenNodes, Splits, Splitter, make_splits
from disttree.growth.splitting.runs import Runs, from_histograms
from disttree.growth.stopping import StoppingRule
from disttree.growth.tree import GrowingTree
from disttree.histograms.builder import HistogramBuilder, Histograms, LazyHistograms

_LARGEST_HISTOGRAM_BYTES = 1 << 31
_SCAN_CELLS = 1 << 18  # histograms are scanned in chunks that stay in cache; lazy ones in twice that
_PARTS_PER_THREAD = 4


class HistogramSearch:
    scans_upward = False  # the order in which the ranges of one long run must come

    def __init__(
        self,
        shards: Distributed[Shard],
        tree: GrowingTree,
        splitter: Splitter,
        stopping: StoppingRule,
        threads: Engine,
    ) -> None:
        self.shards, self.tree, self.splitter, self.threads = shards, tree, splitter, threads
        self._stopping, self._task_values, statistic = stopping, tuning().exchange_values, tree.statistic
        self._bin_bytes = statistic.n_groups * statistic.width * np.dtype(statistic.dtype).itemsize
        if (largest := self._bin_bytes * int(tree.layout.n_codes.max())) > _LARGEST_HISTOGRAM_BYTES:
            raise InputError(
                f"One feature's histogram would take {largest / 2**30:.1f} GiB, and the limit is 2. "
                "Use fewer classes, or lower `max_bins` or `max_categories`."
            )
        self._blocks = tree.layout.blocks(self._most_bins())
        self.forget_histograms()

    @property
    def shuffles(self) -> bool:
        """Whether each level takes a shuffle as well as a pass, as exact thresholds do."""
        return len(self.tree.layout.last_keys) > 0

    def is_cheaper_as_rows(self, rows: Int64s, levels_left: Int64s) -> Bools:
        """Whether sorting each node's rows once costs less than the histograms of all the nodes below it."""
        cells = self.tree.layout.n_codes.mean() * self.tree.statistic.n_groups * (3 if self.shuffles else 1)
        is_cheaper = rows * (levels_left + 2) <= cells * (2.0**levels_left - 1)
        return np.asarray(is_cheaper & (rows <= max(tuning().hand_off_rows, cells)))

    def starts_chain(self, nodes: Int64s) -> Bools:
        """Whether very many levels may follow each node, which a task would grow far faster than passes."""
        return np.zeros(len(nodes), bool)

    def forget_histograms(self) -> None:
        self._parents = [self._room_for(np.empty(0, np.int64), block) for block in self._blocks]

    def split(self, nodes: Int64s, tick: Tick) -> Splits:
        return self.candidates(nodes, tick).best_splits()

    def candidates(self, nodes: Int64s, tick: Tick) -> Candidates:
        candidates = Candidates(self.splitter, self.tree, nodes)
        self._search(nodes, self.tree.routing(), candidates, tick)
        if nodes[0] == 0:
            self.tree.root_scores = candidates.scores[0]
        tick(1.0)
        return candidates

    def _search(self, nodes: Int64s, routing: RoutingTree, candidates: Candidates, tick: Tick) -> None:
        # Rows that divide lose a little to rounding, so their children do not add up to their parent.
        has_next_level = (self._stopping.levels_left(self.tree.depth[nodes]) > 1).any()
        to_keep = nodes if has_next_level and not self.tree.statistic.divides_rows else nodes[:0]
        for index, block in enumerate(self._blocks):
            kept, own_tick = self._room_for(to_keep, block), part_of(tick, index, len(self._blocks))
            self._search_block(block, nodes, routing, candidates, self._parents[index], kept, own_tick)
            self._parents[index] = kept

    def _search_block(
        self,
        block: Block,
        nodes: Int64s,
        routing: RoutingTree,
        candidates: Candidates,
        parents: ParentHistograms,
        kept: ParentHistograms,
        tick: Tick,
    ) -> None:
        nodes_per_pass = max(1, tuning().histogram_bytes // (block.n_bins * self._bin_bytes))
        batches = list(plan_batches(self.tree, nodes, parents, nodes_per_pass))
        for number, batch in enumerate(batches):
            counted = self._count(self._builder(routing, block, batch), part_of(tick, number, len(batches)))
            scan = partial(self._scan_part, candidates, block, batch, counted, parents, kept)
            parts = batch.parts(self._costs(batch, block, isinstance(counted, LazyHistograms)))
            uncertain = [each for each in self.threads.map_all(scan, parts) if each is not None]
            del counted, scan
            if uncertain:
                self._refine(routing, Ranges.concatenate(uncertain), candidates)

    def _builder(self, routing: RoutingTree, block: Block, batch: Batch) -> HistogramBuilder:
        return HistogramBuilder(
            tree=routing,
            block=block,
            statistic=self.tree.statistic,
            counted=batch.counted,
            watched=batch.nodes,
        )

    def _most_bins(self) -> int:
        """Of one block."""
        return tuning().block_bytes // self._bin_bytes

    def _count(self, builder: HistogramBuilder, tick: Tick) -> Histograms | LazyHistograms:
        """Threads share out the shards, or else the nodes, once those are many and none is too large."""
        n_bytes = len(builder.counted) * builder.block.n_bins * self._bin_bytes
        if n_bytes > tuning().cached_bytes and self._can_hold_rows(builder):
            rows = self.tree.rows(builder.counted)
            if 0 < 2 * self.threads.parallelism * rows.max() <= rows.sum():
                return self.shards.reduce(builder.lazily, LazyHistograms.merge, tick)
        return self.shards.reduce(builder, Histograms.merge, tick)

    def _can_hold_rows(self, builder: HistogramBuilder) -> bool:
        """Whether all the shards can stay grouped in this process until their histograms are asked for."""
        return self.shards.is_shared

    def _costs(self, batch: Batch, block: Block, is_lazy: bool) -> Floats:
        """Of each node, where 1 is what a thread should take at a time."""
        statistic = self.tree.statistic
        room = np.full(len(batch.nodes), block.n_bins * statistic.n_groups * statistic.width / _SCAN_CELLS)
        if not is_lazy:
            return room
        rows = self.tree.rows(batch.nodes)
        return np.asarray(
            np.maximum(room / 2, _PARTS_PER_THREAD * self.threads.parallelism * rows / rows.sum())
        )

    def _room_for(self, nodes: Int64s, block: Block) -> ParentHistograms:
        statistic, node_bytes = self.tree.statistic, int(self.tree.layout.n_codes.sum()) * self._bin_bytes
        nodes = nodes[: tuning().parent_bytes // node_bytes]
        shape = (len(nodes), statistic.n_groups, block.n_bins, statistic.width)
        return ParentHistograms(nodes=nodes, histograms=scratch(shape, statistic.dtype))

    def _scan_part(
        self,
        candidates: Candidates,
        block: Block,
        batch: Batch,
        counted: Histograms | LazyHistograms,
        parents: ParentHistograms,
        kept: ParentHistograms,
        part: slice,
    ) -> Ranges | None:
        """Assemble and scan some of a batch's histograms. Runs on several threads, each for its own nodes."""
        tree, numbers = self.tree, batch.nodes[part]
        histograms = kept.room_for(numbers)
        batch.assemble(part, counted, parents, histograms)
        kept.keep(numbers, histograms)
        totals = histograms[:, :, : block.start[1]].sum(axis=2, dtype=np.int64)
        if tree.parent[numbers[0]] >= 0 and not np.array_equal(totals[:, :, 0], tree.totals[numbers, :, 0]):
            raise data_changed()  # a lost shard was made again, from other rows
        if numbers[0] == 0 and any(block is each for each in self._blocks):
            tree.root_rows[int(block.features[0])] = histograms[0, :, :, 0].sum(axis=0, dtype=np.int64)
        nodes = tree.described(numbers, totals, counted.spreads.take(part))
        candidates.describe(nodes)
        return self._scan(histograms, block, nodes, candidates)

    def _scan(
        self, histograms: Ints, block: Block, nodes: OpenNodes, candidates: Candidates
    ) -> Ranges | None:
        """Offer the best splits between bins, and return the ranges of values that could hide better ones."""
        splitter, slots = self.splitter, candidates.slots(nodes.number)
        runs = self._runs(histograms, block, nodes)
        best = BestCuts.none(runs, splitter.unscanned(len(runs.node)))
        splitter.scan(runs, nodes, best)
        candidates.scores[slots[runs.node], runs.feature] = best.scores
        scores = candidates.scores[slots]
        is_offered = splitter.contenders(scores, nodes)[runs.node, runs.feature] & (best.cut >= 0)
        candidates.offer(make_splits(splitter, runs, nodes, best, np.flatnonzero(is_offered))[0])
        if (splitter.layout.key_row[block.features] < 0).all():
            return None
        sums = histograms.astype(np.int64, copy=False)
        uncertain = splitter.uncertain_bins(sums, block, scores, nodes)
        return ranges_of_bins(
            sums, block, nodes.number, uncertain, splitter.layout, self._task_values, self.scans_upward
        )

    def _runs(self, histograms: Ints, block: Block, nodes: OpenNodes) -> Runs:
        return from_histograms(histograms, block, self.splitter.worth_scanning(histograms, block, nodes))

    def _refine(self, routing: RoutingTree, ranges: Ranges, candidates: Candidates) -> None:
        scan_ranges(self.shards, routing, self.splitter, ranges, candidates)
