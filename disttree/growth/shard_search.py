"""Search a level where its rows lie.

Shards fill the open nodes' histograms, a block of features and a batch of nodes at a time, and the driver
scans the sums on its own threads. Bins that could hide a better threshold then go to the sorted search.
"""

from functools import partial

import numpy as np

from disttree.buffers import scratch
from disttree.engines import Dataset, Engine
from disttree.errors import InputError
from disttree.growth.brackets import BracketedSearch
from disttree.growth.draft import Draft
from disttree.growth.level import Batch, Retained, plan_batches
from disttree.growth.ranges import Ranges, ranges_of_bins, whole_ranges
from disttree.growth.rules import Found, OpenNodes, SplitRule, StoppingRule
from disttree.growth.runs import from_histograms
from disttree.growth.sorted_search import SortedSearch
from disttree.growth.splits import Splits, make_splits
from disttree.growth.survey import Survey
from disttree.histograms.layout import Block
from disttree.histograms.shard import Shard, data_changed
from disttree.histograms.tasks import Counted, CountTask, Deferred
from disttree.jit import Array
from disttree.progress import Tick, part_of
from disttree.tuning import tuning

_LARGEST_HISTOGRAM_BYTES = 1 << 31
_SCAN_CELLS = 1 << 18  # histograms are scanned in runs that stay in cache; deferred ones in twice that
_PARTS_PER_THREAD = 4


class ShardSearch:
    def __init__(
        self, shards: Dataset[Shard], draft: Draft, rule: SplitRule, stop: StoppingRule, threads: Engine
    ) -> None:
        self._shards, self._draft, self._rule, self._stop, self._threads = shards, draft, rule, stop, threads
        statistic = draft.statistic
        has_brackets = statistic.keeps_targets and rule.chooses_among_all
        self._sorted = BracketedSearch(shards, rule, threads) if has_brackets else SortedSearch(shards, rule)
        self._bin_bytes = statistic.n_groups * statistic.width * np.dtype(statistic.dtype).itemsize
        if (largest := self._bin_bytes * int(draft.layout.n_codes.max())) > _LARGEST_HISTOGRAM_BYTES:
            raise InputError(
                f"One feature's histogram would take {largest / 2**30:.1f} GiB, and the limit is 2. "
                "Use fewer classes, or lower `max_bins` or `max_categories`."
            )
        most_bins = tuning().block_bytes // self._bin_bytes
        self._blocks = draft.layout.blocks(
            most_bins // (tuning().target_bins if statistic.keeps_targets else 1)
        )
        self.forget_histograms()
        self.root_scores = rule.unscanned(draft.layout.n_features)

    def forget_histograms(self) -> None:
        self._retained = [self._room_for(np.empty(0, np.int64), block) for block in self._blocks]

    def split(self, nodes: Array, tick: Tick) -> Splits:
        return self.survey(nodes, tick).best_splits()

    def survey(self, nodes: Array, tick: Tick) -> Survey:
        draft, survey, tree = self._draft, Survey(self._rule, nodes), self._draft.tree()
        # Rows that divide lose a little to rounding, so their children do not add up to their parent.
        will_subtract = (
            not draft.statistic.has_fractions and (self._stop.levels_left(draft.depth[nodes]) > 1).any()
        )
        for index, block in enumerate(self._blocks):
            retained, retaining = (
                self._retained[index],
                self._room_for(nodes if will_subtract else nodes[:0], block),
            )
            nodes_per_pass = max(1, tuning().histogram_bytes // (block.n_bins * self._bin_bytes))
            batches = list(plan_batches(draft, nodes, retained, nodes_per_pass))
            for number, batch in enumerate(batches):
                task = CountTask(tree, block, draft.statistic, batch.counted, batch.nodes)
                own_tick = part_of(part_of(tick, index, len(self._blocks)), number, len(batches))
                counted = self._count(task, own_tick)
                scan = partial(self._scan, survey, block, batch, counted, retained, retaining)
                parts = batch.parts(self._costs(batch, block, isinstance(counted, Deferred)))
                uncertain = [each for each in self._threads.map_all(scan, parts) if each is not None]
                del counted, scan
                if uncertain:
                    self._sorted.scan(tree, Ranges.concatenate(uncertain), survey)
            self._retained[index] = retaining
        if nodes[0] == 0:
            self.root_scores = survey.scores[0]
        tick(1.0)
        return survey

    def _count(self, task: CountTask, tick: Tick) -> Counted | Deferred:
        """Threads share out the shards, or else the nodes, once those are many and none is too large."""
        if (
            self._shards.is_shared
            and len(task.counted) * task.block.n_bins * self._bin_bytes > tuning().cached_bytes
        ):
            rows = self._draft.statistic.rows(self._draft.totals[task.counted])
            if 0 < 2 * self._threads.parallelism * rows.max() <= rows.sum():
                return self._shards.reduce(task.deferred, Deferred.merge, tick)
        return self._shards.reduce(task, Counted.merge, tick)

    def _costs(self, batch: Batch, block: Block, is_deferred: bool) -> Array:
        """Of each node, where 1 is what a thread should take at a time."""
        statistic = self._draft.statistic
        room = np.full(len(batch.nodes), block.n_bins * statistic.n_groups * statistic.width / _SCAN_CELLS)
        if not is_deferred:
            return room
        rows = statistic.rows(self._draft.totals[batch.nodes])
        return np.asarray(
            np.maximum(room / 2, _PARTS_PER_THREAD * self._threads.parallelism * rows / rows.sum())
        )

    def _room_for(self, nodes: Array, block: Block) -> Retained:
        statistic, node_bytes = self._draft.statistic, int(self._draft.layout.n_codes.sum()) * self._bin_bytes
        nodes = nodes[: tuning().retained_bytes // node_bytes]
        shape = (len(nodes), statistic.n_groups, block.n_bins, statistic.width)
        return Retained(nodes, scratch(shape, statistic.dtype))

    def _scan(
        self,
        survey: Survey,
        block: Block,
        batch: Batch,
        counted: Counted | Deferred,
        retained: Retained,
        retaining: Retained,
        part: slice,
    ) -> Ranges | None:
        """Runs on several threads, each for its own nodes."""
        rule, numbers = self._rule, batch.nodes[part]
        histograms = retaining.room_for(numbers)
        batch.assemble(part, counted, retained, histograms)
        retaining.keep(numbers, histograms)
        totals = histograms[:, :, : block.start[1]].sum(axis=2, dtype=np.int64)
        is_root = self._draft.parent[numbers[0]] < 0
        if not is_root and not np.array_equal(totals[:, :, 0], self._draft.totals[numbers, :, 0]):
            raise data_changed()  # a lost shard was made again, from other rows
        self._draft.totals[numbers] = totals
        nodes = OpenNodes.of(
            numbers, self._draft.path[numbers], totals, counted.low[part], counted.high[part], rule.statistic
        )
        slots = survey.describe(nodes)
        if rule.statistic.keeps_targets:
            return whole_ranges(numbers, rule.statistic.rows(totals), block.features, rule.statistic.width)

        runs = from_histograms(histograms, block, rule.worth_scanning(histograms, block, nodes))
        found = Found.nothing(runs, rule.unscanned(len(runs.node)))
        rule.scan(runs, nodes, found)
        survey.scores[slots[runs.node], runs.feature] = found.scores
        scores = survey.scores[slots]
        is_offered = rule.contenders(scores, nodes)[runs.node, runs.feature] & (found.cut >= 0)
        survey.offer(make_splits(rule, runs, nodes, found, np.flatnonzero(is_offered))[0])
        if (rule.layout.key_row[block.features] < 0).all():
            return None
        histograms = histograms.astype(np.int64, copy=False)
        uncertain = rule.uncertain_bins(histograms, block, scores, nodes)
        return ranges_of_bins(histograms, block, numbers, uncertain, rule, self._sorted.task_values)
