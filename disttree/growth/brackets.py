"""Rule features out of the search for the least absolute deviation, before their rows are shuffled.

Shards fill a histogram of feature bins by target bins. Moving a target bin's rows to their mean can only
lower a side's deviation, and so can dropping the feature bin that a cut falls in. That bounds each
feature's cost from below. The most promising feature is then searched exactly, and after it only those
whose bounds it did not beat.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from disttree.engines import Dataset, Engine
from disttree.growth.ranges import Ranges
from disttree.growth.rules import SplitRule
from disttree.growth.sorted_search import SortedSearch
from disttree.growth.survey import Survey
from disttree.histograms.grouping import group_rows
from disttree.histograms.layout import Block
from disttree.histograms.placement import GrowingTree, Placed
from disttree.histograms.scale import floats_of
from disttree.histograms.shard import Shard
from disttree.histograms.tasks import Counted, CountTask
from disttree.jit import Array, inner, kernel
from disttree.tuning import tuning

_SAMPLED_PER_BIN = 32


class BracketedSearch(SortedSearch):
    def __init__(self, shards: Dataset[Shard], rule: SplitRule, threads: Engine) -> None:
        super().__init__(shards, rule)
        self._threads, self._by_target = threads, copy(rule.statistic)
        self._by_target.n_groups = tuning().target_bins

    def scan(self, tree: GrowingTree, ranges: Ranges, survey: Survey) -> None:
        """`ranges` are whole, and pair each of some nodes with each feature of a block."""
        block = self._rule.layout.block(np.unique(ranges.feature))
        first = np.arange(0, len(ranges.node), len(block.features))
        slots, rows = survey.slots(ranges.node[first]), ranges.size[first]
        bounds = np.where(survey.nodes.is_mixed[slots, None], np.zeros(len(block.features)), np.inf)
        n_cells = self._by_target.n_groups * block.n_bins
        worthwhile = np.flatnonzero(
            survey.nodes.is_mixed[slots] & (4 * rows * len(block.features) >= n_cells)
        )
        step = max(1, tuning().histogram_bytes // (8 * n_cells * self._by_target.width))
        for own in (worthwhile[start : start + step] for start in range(0, len(worthwhile), step)):
            bounds[own] = self._bounds(tree, block, survey, slots[own], rows[own])

        is_due = (np.arange(len(block.features)) == bounds.argmin(axis=1, keepdims=True)) | (bounds == 0)
        super().scan(tree, ranges.take(np.flatnonzero(is_due & (bounds < np.inf))), survey)
        least, unsplit = survey.scores[slots, :, 0].min(axis=1), survey.scores[slots, :, 1].max(axis=1)
        limit = least + 1e-9 * (unsplit + survey.nodes.floats[slots, 0])  # far above ties and rounding
        super().scan(tree, ranges.take(np.flatnonzero(~is_due & (bounds < limit[:, None]))), survey)

    def _bounds(self, tree: GrowingTree, block: Block, survey: Survey, slots: Array, rows: Array) -> Array:
        """The target bins come from a sample that depends on the shards. They change no split."""
        nodes, n_bins = survey.nodes.number[slots], self._by_target.n_groups
        strides = np.maximum(1, rows // (n_bins * _SAMPLED_PER_BIN))
        slot, targets = map(
            np.concatenate,
            zip(*self._shards.reduce(partial(_sample, tree, nodes, strides), list.__add__), strict=True),
        )
        counts = np.bincount(slot, minlength=len(nodes))[:, None]
        ranks = np.cumsum(counts)[:, None] - counts + counts * np.arange(1, n_bins) // n_bins
        edges = targets[np.lexsort((targets, slot))][ranks]
        task = _CountByTarget(tree, block, self._by_target, nodes, nodes[:0], edges)
        histograms = self._shards.reduce(task, Counted.merge).histograms
        jobs = list(zip(histograms, survey.nodes.centres[slots], strict=True))
        return np.array(list(self._threads.map(partial(self._bound_node, block), jobs)))

    def _bound_node(self, block: Block, job: tuple[Array, Array]) -> Array:
        (histogram, centre), layout, statistic = job, self._rule.layout, self._rule.statistic
        cells = histogram.reshape(-1, 1, statistic.width)
        floats = floats_of(cells, statistic.scale, np.tile(centre, (len(cells), 1)))
        bounds, by_bin = (
            np.zeros(len(block.features)),
            floats.reshape(len(histogram), -1, 2).transpose(1, 0, 2).copy(),
        )
        ordered = np.flatnonzero(~layout.is_categorical[block.features])
        _fill_bounds(by_bin, block.start, ordered, layout.key_row[block.features] >= 0, bounds)
        return bounds


def _sample(
    tree: GrowingTree, nodes: Array, strides: Array, shards: Iterable[Shard]
) -> list[tuple[Array, Array]]:
    slots, sampled = tree.slots(nodes), []
    for shard in shards:
        placed = shard.placed(tree)
        grouped = group_rows(placed.nodes, slots, len(nodes))
        (entries, firsts), cells = grouped, grouped.cells()
        is_taken = (np.arange(len(cells)) - firsts[cells]) % strides[cells] == 0
        sampled.append((cells[is_taken], shard.target[placed.rows_of(entries[is_taken])]))
    return sampled


@dataclass(frozen=True)
class _CountByTarget(CountTask):
    edges: Array  # (nodes, target bins - 1)

    def _groups(self, shard: Shard, placed: Placed, slots: Array) -> Array:
        groups = np.zeros(len(placed.nodes), np.int32)
        _find_target_bins(placed.nodes, slots, shard.targets_of(placed), self.edges, groups)
        return groups


@inner
def _find_target_bins(nodes: Array, slots: Array, target: Array, edges: Array, out: Array) -> None:
    for row in range(len(nodes)):
        if slots[nodes[row]] < len(edges):
            own, n_below = edges[slots[nodes[row]]], 0
            for index in range(len(own)):
                n_below += own[index] < target[row]
            out[row] = n_below


@inner
def _deviation_of_means(lumps: Array) -> float:
    """`lumps` hold a weight and a weighted sum for each target bin."""
    total = below = cost = 0.0
    for index in range(len(lumps)):
        total += lumps[index, 0]
    for middle in range(len(lumps) if total else 0):
        below += lumps[middle, 0]
        if 2 * below >= total:
            median = lumps[middle, 1] / lumps[middle, 0]
            for index in range(len(lumps)):
                cost += abs(lumps[index, 1] - median * lumps[index, 0])
            break
    return cost


@kernel
def _fill_bounds(floats: Array, start: Array, chosen: Array, has_keys: Array, out: Array) -> None:
    """Shapes: floats (feature bins, target bins, 2). Only a bin with keys may be cut inside."""
    cells, lumps = floats.reshape(len(floats), -1), np.empty(floats.shape[1:])
    sums = lumps.reshape(-1)
    for feature in chosen:
        missing, n_codes = cells[start[feature]], start[feature + 1] - start[feature] - 1
        has_missing, out[feature] = False, np.inf
        for each in missing:
            has_missing |= each != 0
        for missing_side in range(1 + has_missing):
            costs = np.zeros(n_codes)
            for side in range(2):
                for index in range(len(sums)):
                    sums[index] = missing[index] if side == missing_side else 0.0
                for step in range(n_codes):
                    code, is_taken = n_codes - 1 - step if side else step, side == 0 and not has_keys[feature]
                    costs[code] += 0.0 if is_taken else _deviation_of_means(lumps)
                    own = cells[start[feature] + 1 + code]
                    for index in range(len(sums)):
                        sums[index] += own[index]
                    costs[code] += _deviation_of_means(lumps) if is_taken else 0.0
            for cost in costs:
                out[feature] = min(out[feature], cost)
