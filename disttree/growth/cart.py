"""CART's split rule: the two-way split that leaves the least impurity."""

import numpy as np

from disttree.growth.bounds import mark_uncertain_bins
from disttree.growth.rules import Found, OpenNodes, SplitRule
from disttree.growth.runs import Runs
from disttree.growth.scan import Scoring, Workspace
from disttree.growth.screen import rough_costs
from disttree.growth.subsets import search_subsets
from disttree.growth.thresholds import search_thresholds
from disttree.growth.ties import Ties
from disttree.histograms.layout import Block, Layout
from disttree.histograms.scale import floats_of
from disttree.histograms.statistics import Statistic
from disttree.impurity import VARIANCE, impurities
from disttree.jit import Array
from disttree.model.tree import NONE


class Cart(SplitRule):
    """A feature's one score is its least cost. Of those that tie, the first by name wins."""

    blank_scores: tuple[float, ...] = (np.inf,)

    def __init__(self, layout: Layout, statistic: Statistic, criterion: int, min_leaf_rows: int = 1) -> None:
        super().__init__(layout, statistic)
        self._scoring = Scoring.of(criterion, min_leaf_rows, statistic.scale)

    def _ties(self, nodes: OpenNodes, scores: Array | None = None) -> Ties:
        unsplit = impurities(self._scoring.criterion, nodes.floats)
        if self._scoring.criterion != VARIANCE:
            return Ties(unsplit, 1e-12 * unsplit, 0.0)
        # About its own mean, an unsplit node costs nothing.
        return Ties(unsplit, -1e-12 * unsplit + 1e-28 * nodes.floats[:, 0] * nodes.spread**2, 1e-10)

    @staticmethod
    def _wanted(runs: Runs, nodes: OpenNodes, among: Array | None) -> Array:
        return np.asarray(nodes.is_mixed[runs.node] & (True if among is None else among))

    def worth_scanning(self, histograms: Array, block: Block, nodes: OpenNodes) -> Array:
        if self.is_multiway or not self.statistic.is_plain:
            return super().worth_scanning(histograms, block, nodes)
        is_categorical = self.layout.is_categorical[block.features]
        costs = rough_costs(histograms, block, np.flatnonzero(~is_categorical), nodes.centres, self._scoring)
        limit = costs.min(axis=1) + self._margin(nodes)
        return np.asarray(is_categorical | (costs <= limit[:, None]))

    def _margin(self, nodes: OpenNodes) -> Array:
        """Far above both the tolerance of ties and the rounding of a bound or a rough cost."""
        if self._scoring.criterion == VARIANCE:
            return np.asarray(1e-9 * nodes.floats[:, 0] * (nodes.reach + 1) ** 2)
        return np.asarray(1e-9 * nodes.floats.sum(axis=1))

    def scan(self, runs: Runs, nodes: OpenNodes, found: Found, is_wanted: Array | None = None) -> None:
        is_categorical, is_wanted = (
            self.layout.is_categorical[runs.feature],
            self._wanted(runs, nodes, is_wanted),
        )
        ties, work = self._ties(nodes), Workspace.of(runs, self.statistic.scale)
        if len(ordered := np.flatnonzero(is_wanted & ~is_categorical)):
            search_thresholds(runs, ordered, nodes, self._scoring, ties, self.is_multiway, work, found)
        if len(categorical := np.flatnonzero(is_wanted & is_categorical)):
            self._scan_categories(runs, categorical, nodes, ties, work, found)

    def _scan_categories(
        self, runs: Runs, chosen: Array, nodes: OpenNodes, ties: Ties, work: Workspace, found: Found
    ) -> None:
        search_subsets(runs, chosen, nodes, self._scoring, ties, work, found)

    def choose(self, scores: Array, nodes: OpenNodes) -> tuple[Array, Array]:
        costs, ties = scores[:, :, 0], self._ties(nodes, scores)
        least = costs.min(axis=1)
        first = (costs <= ties.enough(least)[:, None]).argmax(axis=1)
        return np.where(least < np.inf, first, NONE), np.maximum(ties.unsplit - least, 0.0)

    def contenders(self, scores: Array, nodes: OpenNodes) -> Array:
        """Scores only ever fall, so a feature must tie with the least and beat all that sort before it."""
        costs = scores[:, :, 0]
        so_far = np.minimum.accumulate(costs, axis=1)
        is_close = costs <= self._ties(nodes, scores).enough(so_far[:, -1])[:, None]
        is_close[:, 1:] &= costs[:, 1:] < so_far[:, :-1]
        return np.asarray(is_close)

    def _costs_to_beat(self, scores: Array) -> Array:
        return np.broadcast_to(scores[:, :, 0].min(axis=1, keepdims=True), scores.shape[:2])

    def uncertain_bins(self, histograms: Array, block: Block, scores: Array, nodes: OpenNodes) -> Array:
        n_nodes, n_groups, n_bins, width = histograms.shape
        cells = histograms.transpose(0, 2, 1, 3).reshape(-1, n_groups, width)
        floats = floats_of(cells, self.statistic.scale, np.repeat(nodes.centres, n_bins, axis=0))
        reach = nodes.reach + 1
        limit = self._costs_to_beat(scores)[:, block.features] + self._margin(nodes)[:, None]
        with_keys = np.flatnonzero(self.layout.key_row[block.features] >= 0)
        marks, floats = np.zeros((n_nodes, n_bins), bool), floats.reshape(n_nodes, n_bins, -1)
        criterion = self._scoring.criterion
        mark_uncertain_bins(criterion, floats, block.start, with_keys, self.is_multiway, reach, limit, marks)
        return marks & nodes.is_mixed[:, None]
