"""CART: the two-way split that leaves the least impurity, and cost-complexity pruning."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from disttree._native import Bools, Floats, Int64s, Ints
from disttree.algorithms.base import TreeAlgorithm
from disttree.algorithms.cost_complexity import pruned
from disttree.algorithms.domains import is_whole
from disttree.algorithms.node_values import class_values, means_and_variances, target_values
from disttree.algorithms.parameters import Parameters, parameters_of
from disttree.dataset import Block, EncodedData
from disttree.growth.algorithm import NodeValues
from disttree.growth.criteria import costs_of
from disttree.growth.search.drawn_search import DrawnSearch
from disttree.growth.splitting import BestCuts, LeastCostSplitter, OpenNodes, Runs, Ties
from disttree.growth.splitting.bounds import mark_uncertain_bins
from disttree.growth.splitting.chance import discount, has_many_categories, shares_by_chance
from disttree.growth.splitting.scan import Scoring, Workspace
from disttree.growth.splitting.screen import rough_costs
from disttree.growth.splitting.subsets import search_subsets
from disttree.growth.splitting.thresholds import search_thresholds
from disttree.growth.tree import Skeleton
from disttree.histograms.statistics import Moments, Statistic, statistic_of
from disttree.histograms.sums import floats_of
from disttree.model.tree import Tree


class Cart(TreeAlgorithm):
    criterion = ""  # a subclass may fix it

    def __init__(self, dataset: EncodedData, parameters: Parameters) -> None:
        self.criterion = self.criterion or parameters.criterion
        # Pruning by folds comes later.
        self.ccp_alpha = 0.0 if isinstance(parameters.ccp_alpha, str) else parameters.ccp_alpha
        splitter = self.make_splitter(dataset, parameters)
        if penalty := category_penalty(dataset, parameters):
            splitter.category_penalty = penalty
            splitter.statistic.measure_noise()
        self._set_rules(splitter, dataset, parameters)
        if DrawnSearch.suits(self.splitter, dataset.layout):
            self.search = DrawnSearch

    def make_splitter(self, dataset: EncodedData, parameters: Parameters) -> LeastCostSplitter:
        return CartSplitter(dataset, self.criterion, parameters.min_leaf_rows(dataset.plan.n_rows))

    def node_values(self, skeletons: Sequence[Skeleton], dataset: EncodedData) -> list[NodeValues]:
        statistic = self.splitter.statistic
        if isinstance(statistic, Moments):
            return target_values(skeletons, partial(means_and_variances, statistic, dataset.shards))
        return [
            class_values(each, self.criterion, statistic.rows(each.totals), statistic.weights(each.totals))
            for each in skeletons
        ]

    def prune(self, tree: Tree) -> Tree:
        return pruned(tree, self.ccp_alpha)


def category_penalty(dataset: EncodedData, parameters: Parameters) -> float:
    """0 if the algorithm has none, or no feature has many categories."""
    is_taken = "category_penalty" in parameters_of(parameters.algorithm)
    if not (is_taken and has_many_categories(dataset.layout).any()):
        return 0.0
    given = parameters.category_penalty
    penalty = float(parameters.max_bins is not None if isinstance(given, str) else given)
    if parameters.algorithm == "forest" and parameters.bootstrap:
        # The copies of a row in a bootstrap sample agree, so chance has more to work with.
        drawn = parameters.max_samples or 1.0
        return penalty * (1 + (drawn / dataset.plan.n_rows if is_whole(drawn) else float(drawn)))
    return penalty


class CartSplitter(LeastCostSplitter, skips_losers=True):
    """A split costs the weighted impurity that it leaves."""

    def __init__(
        self, dataset: EncodedData, criterion: str, min_leaf_rows: int, statistic: Statistic | None = None
    ) -> None:
        super().__init__(dataset.layout, statistic or statistic_of(dataset))
        self.scoring = Scoring.of(criterion, min_leaf_rows, self.statistic.packing)

    def ties(self, nodes: OpenNodes, scores: Floats | None = None) -> Ties:
        unsplit = costs_of(self.scoring.criterion, nodes.floats)
        if not self.scoring.is_numeric:
            return Ties(unsplit=unsplit, tolerance=1e-12 * unsplit, per_gain=0.0)
        # About its own mean, an unsplit node costs nothing.
        tolerance = -1e-12 * unsplit + 1e-28 * nodes.floats[:, 0] * nodes.spread**2
        return Ties(unsplit=unsplit, tolerance=tolerance, per_gain=1e-10)

    def scan_thresholds(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        work = Workspace.of(runs, self.scoring, with_limits=nodes.is_constrained)
        search_thresholds(runs, chosen, nodes, self.ties(nodes), self.is_multiway, work, best)

    def scan_categories(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        ties, work = self.ties(nodes), Workspace.of(runs, self.scoring, with_limits=nodes.is_constrained)
        if not self.category_penalty:
            search_subsets(runs, chosen, nodes, ties, work, best)
            return
        by_chance, many = np.zeros(len(chosen)), has_many_categories(self.layout)[runs.feature[chosen]]
        shares = shares_by_chance(runs, chosen[many], nodes, self.scoring, self.statistic)
        by_chance[many] = self.category_penalty * shares
        search_subsets(runs, chosen[by_chance < 1], nodes, ties, work, best)
        discount(best, chosen, by_chance, ties.unsplit[runs.node[chosen]])

    def worth_scanning(self, histograms: Ints, block: Block, nodes: OpenNodes) -> Bools:
        if self.is_multiway or nodes.is_constrained or not (self.skips_losers and self.statistic.is_plain):
            return super().worth_scanning(histograms, block, nodes)
        is_categorical = self.layout.is_categorical[block.features]
        costs = rough_costs(histograms, block, np.flatnonzero(~is_categorical), nodes.centres, self.scoring)
        limit = costs.min(axis=1) + self._margin(nodes)
        return np.asarray(is_categorical | (costs <= limit[:, None]))

    def uncertain_bins(self, histograms: Int64s, block: Block, scores: Floats, nodes: OpenNodes) -> Bools:
        if not self.skips_losers:
            return super().uncertain_bins(histograms, block, scores, nodes)
        n_nodes, n_groups, n_bins, width = histograms.shape
        cells = histograms.transpose(0, 2, 1, 3).reshape(-1, n_groups, width)
        floats = floats_of(cells, self.statistic.packing, np.repeat(nodes.centres, n_bins, axis=0))
        limit = self.costs_to_beat(scores)[:, block.features] + self._margin(nodes)[:, None]
        keyed = np.flatnonzero(self.layout.key_row[block.features] >= 0)
        floats, extremes = floats.reshape(n_nodes, n_bins, -1), self._extremes(nodes)
        marks = mark_uncertain_bins(
            self.scoring, floats, block.start, keyed, self.is_multiway, extremes, limit
        )
        return marks & nodes.is_mixed[:, None]

    def costs_to_beat(self, scores: Floats) -> Floats:
        """(nodes, features): a threshold that costs more than this is of no interest."""
        return np.broadcast_to(scores[:, :, 0].min(axis=1, keepdims=True), scores.shape[:2])

    def _extremes(self, nodes: OpenNodes) -> Floats:
        """(nodes, 2): bounds on a numeric target, about the centre."""
        return np.outer(nodes.reach + 1, [-1.0, 1.0])

    def _margin(self, nodes: OpenNodes) -> Floats:
        """Far above both the tolerance of ties and the rounding of a bound or a rough cost."""
        if self.scoring.is_numeric:
            return 1e-9 * nodes.floats[:, 0] * (nodes.reach + 1) ** 2
        return np.asarray(1e-9 * nodes.floats.sum(axis=1))
