"""A splitter scores each feature of a node from its run, and then chooses among the features."""

from abc import ABC, abstractmethod

import numpy as np

from disttree._native import Bools, Floats, Int64s, Ints
from disttree.dataset import Block, FeatureLayout
from disttree.growth.constraints import FORBIDDEN
from disttree.growth.splitting.nodes import BestCuts, OpenNodes
from disttree.growth.splitting.runs import Runs
from disttree.growth.splitting.ties import Ties
from disttree.histograms.statistics import Statistic
from disttree.model.tree import NONE


class Splitter(ABC):
    """Each answer must depend on the node's own rows alone. Methods run on several threads at once.

    `scores` has the shape (nodes, features, columns), and its columns are the splitter's own.
    `histograms` has the shape (nodes, groups, the block's bins, width).
    """

    blank_scores: tuple[float, ...]  # of a feature that has not been scanned
    is_multiway = False  # a branch for each category, and none for what a node never saw

    def __init__(self, layout: FeatureLayout, statistic: Statistic) -> None:
        self.layout, self.statistic = layout, statistic

    def unscanned(self, *shape: int) -> Floats:
        return np.tile(self.blank_scores, (*shape, 1))

    def may_split(self, nodes: OpenNodes) -> Bools:
        return nodes.is_mixed

    def scan(self, runs: Runs, nodes: OpenNodes, best: BestCuts, among: Bools | bool = True) -> None:
        """Search the runs that `among` marks, going on from the scores of their features' earlier ranges."""
        is_wanted = self.may_split(nodes)[runs.node] & among
        if nodes.is_constrained:
            is_wanted &= nodes.directions[runs.node, runs.feature] != FORBIDDEN
        is_categorical = self.layout.is_categorical[runs.feature]
        if len(ordered := np.flatnonzero(is_wanted & ~is_categorical)):
            self.scan_thresholds(runs, ordered, nodes, best)
        if len(categorical := np.flatnonzero(is_wanted & is_categorical)):
            self.scan_categories(runs, categorical, nodes, best)

    @abstractmethod
    def scan_thresholds(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        """Fill in `best` for the chosen runs, which are of ordered features."""

    @abstractmethod
    def scan_categories(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        """Fill in `best` for the chosen runs, which are of categorical features."""

    @abstractmethod
    def choose(self, scores: Floats, nodes: OpenNodes) -> tuple[Int64s, Floats]:
        """Each node's feature, or NONE; and its gain times its weight."""

    # The rest only saves work, and changes no split.

    def worth_scanning(self, histograms: Ints, block: Block, nodes: OpenNodes) -> Bools:
        """(nodes, the block's features): false only where a scan could not change a node's choice."""
        return np.ones((len(histograms), len(block.features)), bool)

    def contenders(self, scores: Floats, nodes: OpenNodes) -> Bools:
        """(nodes, features): those that could yet be chosen with the scores that they have now."""
        return np.ones(scores.shape[:2], bool)

    def uncertain_bins(self, histograms: Int64s, block: Block, scores: Floats, nodes: OpenNodes) -> Bools:
        """(nodes, the block's bins): those that could hide the best threshold of an exact search."""
        has_keys = np.repeat(self.layout.key_row[block.features] >= 0, np.diff(block.start))
        return np.asarray(has_keys & self.may_split(nodes)[:, None])


class LeastCostSplitter(Splitter):
    """A feature's first score is the least cost of its splits. Of those that tie, the first by name wins."""

    blank_scores: tuple[float, ...] = (np.inf,)
    needs_gain = False  # whether a split that gains nothing is refused
    skips_losers = False
    category_penalty = 0.0  # how many times its gain by chance a feature of many categories loses

    def __init_subclass__(cls, skips_losers: bool = False) -> None:
        """`skips_losers=True` lets a search drop features and thresholds that cannot have the least cost.

        It is not inherited: a subclass with another rule or other costs would get wrong trees from it.
        """
        cls.skips_losers = skips_losers

    @abstractmethod
    def ties(self, nodes: OpenNodes, scores: Floats | None = None) -> Ties:
        """Each node's cost as a leaf, and how close two of its costs must be to tie."""

    def values_of(self, totals: Int64s) -> Floats:
        """What nodes would predict, in the units of their `limits`."""
        return self.statistic.levels(totals)

    def choose(self, scores: Floats, nodes: OpenNodes) -> tuple[Int64s, Floats]:
        costs, ties = scores[:, :, 0], self.ties(nodes, scores)
        least = costs.min(axis=1)
        gain = np.maximum(ties.unsplit - least, 0.0)
        is_split = gain > ties.tolerance if self.needs_gain else least < np.inf
        return np.where(is_split, (costs <= ties.enough(least)[:, None]).argmax(axis=1), NONE), gain

    def contenders(self, scores: Floats, nodes: OpenNodes) -> Bools:
        """Costs only ever fall, so a feature must tie with the least and beat all that sort before it."""
        if not self.skips_losers:
            return super().contenders(scores, nodes)
        costs = scores[:, :, 0]
        so_far = np.minimum.accumulate(costs, axis=1)
        is_close = costs <= self.ties(nodes, scores).enough(so_far[:, -1])[:, None]
        is_close[:, 1:] &= costs[:, 1:] < so_far[:, :-1]
        return np.asarray(is_close)
