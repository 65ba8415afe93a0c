"""CART's split rule: the two-way split that leaves the least impurity."""

from dataclasses import dataclass

import numpy as np

from disttree.growth.rules import Choice, NodeStatistics
from disttree.growth.scan import Scoring, Workspace
from disttree.growth.subsets import MOST_SUBSETS, search_subsets
from disttree.growth.thresholds import search_thresholds
from disttree.histograms.layout import Layout
from disttree.impurity import VARIANCE, weighted_impurities
from disttree.jit import Array


@dataclass(frozen=True)
class Cart:
    scoring: Scoring

    def choose(self, nodes: NodeStatistics, layout: Layout) -> Choice:
        """Find each node's least cost, then take the first candidate that ties with it.

        Features are in name order and candidates in threshold order, so that is the order of ties.
        """
        n_nodes, n_features = len(nodes.bins), len(layout.start)
        branch = np.full((n_nodes, layout.n_codes.max()), -1, np.int32)
        every_node, every_feature = np.divmod(np.arange(n_nodes * n_features), n_features)
        never = np.full(len(every_node), -np.inf)
        costs = self._search(nodes, layout, every_node, every_feature, never, branch).reshape(n_nodes, -1)

        unsplit = np.empty(n_nodes)
        weighted_impurities(self.scoring.criterion, nodes.totals[:, 1:].copy(), n_nodes, unsplit)
        least = costs.min(axis=1)
        gain = np.maximum(unsplit - least, 0.0)
        enough = least + self._tolerance(nodes, unsplit, gain)
        feature = np.where(least < np.inf, (costs <= enough[:, None]).argmax(axis=1), -1)
        found = np.flatnonzero(feature >= 0)
        self._search(nodes, layout, found, feature[found], enough[found], branch)
        return Choice(feature, gain, np.where(feature >= 0, 2, 0), branch)

    def _tolerance(self, nodes: NodeStatistics, unsplit: Array, gain: Array) -> Array:
        """Well above rounding error, and relative, so that scaling weights or targets keeps the ties."""
        tolerance = 1e-12 * np.abs(unsplit)
        if self.scoring.criterion == VARIANCE:  # about its own mean, an unsplit node costs nothing
            tolerance += 1e-10 * gain + 1e-28 * nodes.totals[:, 1] * nodes.spread**2
        return np.asarray(tolerance)

    def _search(
        self, nodes: NodeStatistics, layout: Layout, node: Array, feature: Array, enough: Array, branch: Array
    ) -> Array:
        jobs = np.stack([node, layout.start[feature], layout.n_codes[feature]], axis=1)
        is_categorical = layout.is_categorical[feature]
        n_candidates = max(branch.shape[1], MOST_SUBSETS if is_categorical.any() else 0)
        work = Workspace.of(n_candidates, nodes.bins.shape[2])
        costs = np.empty(len(jobs))
        for search, selected in ((search_thresholds, ~is_categorical), (search_subsets, is_categorical)):
            if selected.any():
                best = np.empty(selected.sum())
                search(nodes.bins, jobs[selected], enough[selected], self.scoring, work, best, branch)
                costs[selected] = best
        return costs
