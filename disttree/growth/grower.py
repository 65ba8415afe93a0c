"""The one grower.

For each level the driver sends the tree so far and its open nodes to the shards. Each shard routes its
rows and fills those nodes' histograms, and the engine sums them. The driver then has the split rule
choose from the sums, on its own threads, and adds the children. Rows never leave their shards.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from disttree.engines import Dataset, Engine
from disttree.errors import InputError
from disttree.growth.best_first import replay_best_first
from disttree.growth.draft import Draft
from disttree.growth.level import Batch, Retained, plan_batches
from disttree.growth.rules import NodeStatistics, SplitRule, StoppingRule
from disttree.growth.splits import Splits, make_splits
from disttree.histograms.shard import Shard
from disttree.histograms.statistics import Moments
from disttree.histograms.tasks import Counted, CountTask
from disttree.jit import Array
from disttree.progress import Progress, Tick, silent
from disttree.tuning import tuning

LARGEST_HISTOGRAM_BYTES = 1 << 31
_SEARCH_BYTES = 1 << 20  # histograms are searched in runs that stay in cache


class Grower:
    def __init__(
        self, shards: Dataset[Shard], draft: Draft, rule: SplitRule, stop: StoppingRule, threads: Engine
    ) -> None:
        self._shards, self._draft, self._rule, self._stop, self._threads = shards, draft, rule, stop, threads
        self._shape = (draft.statistic.n_groups, draft.layout.n_bins, draft.statistic.width)
        self._node_bytes = np.dtype(draft.statistic.dtype).itemsize * int(np.prod(self._shape))
        if self._node_bytes > LARGEST_HISTOGRAM_BYTES:
            raise InputError(
                f"One node's histogram would take {self._node_bytes / 2**30:.1f} GiB, and the limit is 2. "
                "Use fewer classes or features, or lower `max_bins` or `max_categories`."
            )
        self._retained = self._room_for(np.empty(0, np.int64))

    def grow(self, progress: Progress) -> Array:
        """Fill the draft, and return which of its splits belong in the tree."""
        draft, stop = self._draft, self._stop
        open_nodes = searched = np.zeros(1, np.int64)
        level = 0
        while len(open_nodes):
            level += 1
            n_before = len(draft)
            draft.add(self._split(open_nodes, f"level {level}", progress))
            if stop.max_leaves is None:
                is_split, candidates = draft.branching.n_children > 0, np.arange(n_before, len(draft))
            else:
                is_split, is_reached = replay_best_first(*draft.branching[:2], draft.gain, stop.max_leaves)
                candidates = np.setdiff1d(np.flatnonzero(is_reached), searched)
                searched = np.union1d(searched, candidates)
            if 1 + draft.branching.n_children[is_split].sum() > stop.max_nodes:
                raise InputError(
                    f"The tree passed {stop.max_nodes:,} nodes at depth {draft.depth.max()}. Limit it with "
                    "`max_depth`, `min_samples_leaf` or `max_leaf_nodes`, or raise `max_nodes`."
                )
            open_nodes = candidates[self._may_split(candidates, draft.totals[candidates])]
        return is_split

    def _may_split(self, nodes: Array, totals: Array) -> Array:
        """All that a node's totals can tell. Whether a numeric target is constant shows in the next pass."""
        allowed = self._stop.may_split(self._draft.depth[nodes], self._draft.statistic.rows(totals))
        if isinstance(self._draft.statistic, Moments):
            return allowed
        return np.asarray(allowed & (np.count_nonzero(totals[:, :, 0], axis=1) > 1))

    def _room_for(self, nodes: Array) -> Retained:
        nodes = nodes[: tuning().retained_bytes // self._node_bytes]
        return Retained(nodes, np.empty((len(nodes), *self._shape), self._draft.statistic.dtype))

    def _split(self, open_nodes: Array, stage: str, progress: Progress) -> Splits:
        draft = self._draft
        has_next_level = self._stop.allows_depth(draft.depth[open_nodes] + 1).any()
        retaining = self._room_for(open_nodes if has_next_level else open_nodes[:0])
        nodes_per_pass = max(1, tuning().histogram_bytes // self._node_bytes)
        batches = list(plan_batches(draft, open_nodes, self._retained, nodes_per_pass))
        tree, splits = draft.tree(), list[Splits]()
        for index, batch in enumerate(batches):
            task = CountTask(tree, draft.layout, draft.statistic, batch.counted, batch.nodes)
            counted = self._shards.reduce(task, Counted.merge, _part_of(progress, stage, index, len(batches)))
            if len(draft) == 1:
                draft.totals = counted.histograms[:, :, : draft.layout.n_codes[0]].sum(axis=2)
            search = partial(
                self._search, batch, counted, retaining, draft.statistic.weights(draft.totals[:1])[0]
            )
            splits += self._threads.map(search, list(self._runs(len(batch.nodes))))
        self._retained = retaining
        progress(stage, 1.0)
        return Splits.concatenate(splits)

    def _runs(self, n_nodes: int) -> Iterator[slice]:
        step = max(1, _SEARCH_BYTES // self._node_bytes)
        return (slice(start, start + step) for start in range(0, n_nodes, step))

    def _search(
        self, batch: Batch, counted: Counted, retaining: Retained, total_weight: float, run: slice
    ) -> Splits:
        draft, statistic, nodes = self._draft, self._draft.statistic, batch.nodes[run]
        histograms = np.empty((len(nodes), *self._shape), statistic.dtype)
        batch.assemble(run, counted.histograms, self._retained, histograms)
        slots = retaining.slots(nodes)
        retaining.histograms[slots[slots >= 0]] = histograms[: np.count_nonzero(slots >= 0)]

        totals = draft.totals[nodes]
        may_split, spread = self._may_split(nodes, totals), np.zeros(len(nodes))
        if isinstance(statistic, Moments):
            may_split &= counted.low[run] < counted.high[run]
            spread = statistic.target.units(counted.high[run] - counted.low[run])
        floats = NodeStatistics(statistic.floats(histograms, totals), statistic.total_floats(totals), spread)
        choice = self._rule.choose(floats, draft.layout)
        accepted = may_split & (choice.feature >= 0) & self._stop.accepts(choice.gain, total_weight)
        return make_splits(nodes, histograms, choice, accepted, draft.layout)


def _part_of(progress: Progress, stage: str, index: int, n_parts: int) -> Tick:
    """Counting is most of a level; the search is the rest."""
    if progress is silent:
        return silent
    return lambda done: progress(stage, 0.95 * (index + done) / n_parts)
