"""Rule features out of the search for the least absolute deviation, before their rows are shuffled.

Shards fill a histogram of feature bins by target bins. Moving a target bin's rows to their mean can only
lower a side's deviation, and so can dropping the feature bin that a cut falls in. That bounds each
feature's cost from below. The most promising feature is then searched exactly, and after it only those
whose bounds it did not beat.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from disttree._native import Array, Bools, Floats, Int32s, Int64s, Ints, inner, kernel
from disttree._native.tuning import tuning
from disttree.algorithms.mae.chains import is_on_chain
from disttree.dataset import Block, Positions, RoutingTree, Shard
from disttree.growth.search.candidates import Candidates
from disttree.growth.search.histogram_search import HistogramSearch
from disttree.growth.search.ranges import Ranges, whole_ranges
from disttree.growth.splitting import OpenNodes
from disttree.histograms.builder import HistogramBuilder, Histograms
from disttree.histograms.grouping import group_rows
from disttree.histograms.statistics import Statistic
from disttree.histograms.sums import floats_of

_SAMPLED_PER_BIN = 32
_KEPT = 0.95  # stricter than in a task, since a large node that is no chain is better left to the passes


class MedianSearch(HistogramSearch):
    """Sums give no median, so histograms yield only the totals, and the sorted search sees every row."""

    shuffles = True

    def is_cheaper_as_rows(self, rows: Int64s, levels_left: Int64s) -> Bools:
        return rows <= 4 * tuning().hand_off_rows

    def _most_bins(self) -> int:
        return super()._most_bins() // tuning().target_bins

    def _scan(self, histograms: Ints, block: Block, nodes: OpenNodes, candidates: Candidates) -> Ranges:
        rows = self.tree.rows(nodes.number)
        return whole_ranges(nodes.number, rows, block.features, self.tree.statistic.width)


class BracketedSearch(MedianSearch):
    @cached_property
    def _by_target(self) -> Statistic:
        """The same sums, with a group for each bin of the target."""
        statistic = copy(self.tree.statistic)
        statistic.n_groups = tuning().target_bins
        return statistic

    def _refine(self, routing: RoutingTree, ranges: Ranges, candidates: Candidates) -> None:
        """`ranges` are whole, and pair each of some nodes with each feature of a block."""
        block = self.splitter.layout.block(np.unique(ranges.feature))
        first = np.arange(0, len(ranges.node), len(block.features))
        slots, rows = candidates.slots(ranges.node[first]), ranges.size[first]
        bounds = np.where(candidates.nodes.is_mixed[slots, None], np.zeros(len(block.features)), np.inf)
        n_cells = self._by_target.n_groups * block.n_bins
        is_large = 4 * rows * len(block.features) >= n_cells
        worthwhile = np.flatnonzero(candidates.nodes.is_mixed[slots] & is_large)
        step = max(1, tuning().histogram_bytes // (8 * n_cells * self._by_target.width))
        for own in (worthwhile[start : start + step] for start in range(0, len(worthwhile), step)):
            bounds[own] = self._bounds(routing, block, candidates, slots[own], rows[own])

        is_due = (np.arange(len(block.features)) == bounds.argmin(axis=1, keepdims=True)) | (bounds == 0)
        super()._refine(routing, ranges.take(np.flatnonzero(is_due & (bounds < np.inf))), candidates)
        least = candidates.scores[slots, :, 0].min(axis=1)
        unsplit = candidates.scores[slots, :, 1].max(axis=1)
        limit = least + 1e-9 * (unsplit + candidates.nodes.floats[slots, 0])  # far above ties and rounding
        super()._refine(routing, ranges.take(np.flatnonzero(~is_due & (bounds < limit[:, None]))), candidates)

    def _bounds(
        self, tree: RoutingTree, block: Block, candidates: Candidates, slots: Array, rows: Array
    ) -> Array:
        """The target bins come from a sample that depends on the shards. They change no split."""
        nodes, n_bins = candidates.nodes.number[slots], self._by_target.n_groups
        strides = np.maximum(1, rows // (n_bins * _SAMPLED_PER_BIN))
        samples = self.shards.reduce(partial(_sample_targets, tree, nodes, strides), list.__add__)
        slot, targets = map(np.concatenate, zip(*samples, strict=True))
        counts = np.bincount(slot, minlength=len(nodes))[:, None]
        ranks = np.cumsum(counts)[:, None] - counts + counts * np.arange(1, n_bins) // n_bins
        edges = targets[np.lexsort((targets, slot))][ranks]
        task = _CountByTarget(
            tree=tree, block=block, statistic=self._by_target, counted=nodes, watched=nodes[:0], edges=edges
        )
        histograms = self.shards.reduce(task, Histograms.merge).histograms
        jobs = list(zip(histograms, candidates.nodes.centres[slots], strict=True))
        return np.array(list(self.threads.map(partial(self._bound_node, block), jobs)))

    def _bound_node(self, block: Block, job: tuple[Array, Array]) -> Array:
        (histogram, centre), layout, statistic = job, self.splitter.layout, self.splitter.statistic
        cells = histogram.reshape(-1, 1, statistic.width)
        floats = floats_of(cells, statistic.packing, np.tile(centre, (len(cells), 1)))
        bounds = np.zeros(len(block.features))
        by_bin = floats.reshape(len(histogram), -1, 2).transpose(1, 0, 2).copy()
        ordered = np.flatnonzero(~layout.is_categorical[block.features])
        _fill_bounds(by_bin, block.start, ordered, layout.key_row[block.features] >= 0, bounds)
        return bounds


class ChainAwareSearch(BracketedSearch):
    """For an algorithm whose subtrees grow by a `ChainSearch`."""

    def starts_chain(self, nodes: Int64s) -> Bools:
        return is_on_chain(self.tree, self._stopping, nodes, _KEPT)


def _sample_targets(
    tree: RoutingTree, nodes: Array, strides: Array, shards: Iterable[Shard]
) -> list[tuple[Array, Array]]:
    slots, sampled = tree.slots(nodes), []
    for shard in shards:
        positions = shard.positions(tree)
        grouped = group_rows(positions.nodes, slots, len(nodes))
        (entries, firsts), cells = grouped, grouped.cells()
        is_taken = (np.arange(len(cells)) - firsts[cells]) % strides[cells] == 0
        sampled.append((cells[is_taken], shard.target[positions.rows_of(entries[is_taken])]))
    return sampled


@dataclass(frozen=True)
class _CountByTarget(HistogramBuilder):
    edges: Array  # (nodes, target bins - 1)

    def _groups(self, shard: Shard, positions: Positions, slots: Array) -> Array:
        groups = np.zeros(len(positions.nodes), np.int32)
        _find_target_bins(positions.nodes, slots, shard.targets_of(positions), self.edges, groups)
        return groups


@inner
def _find_target_bins(nodes: Int32s, slots: Int32s, target: Floats, edges: Floats, out: Int32s) -> None:
    """Shapes: nodes, target and out (rows,); edges (slots, target bins - 1). Later slots are passed over."""
    for row in range(len(nodes)):
        if slots[nodes[row]] < len(edges):
            own, n_below = edges[slots[nodes[row]]], 0
            for index in range(len(own)):
                n_below += own[index] < target[row]
            out[row] = n_below


@inner
def _deviation_of_means(lumps: Floats) -> float:
    """`lumps` hold a weight and a weighted sum for each target bin.

    Shapes: lumps (target bins, 2), in the targets' order.
    """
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
def _fill_bounds(floats: Floats, start: Int64s, chosen: Int64s, has_keys: Bools, out: Floats) -> None:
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
