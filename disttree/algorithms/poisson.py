"""CART for counts and rates: a split lowers the Poisson deviance, and leaves predict means above 0."""

import operator
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from disttree._native import Floats, Int64s, kernel
from disttree._native.elementary import LN2, SMALLEST_NORMAL, log2
from disttree.algorithms.cart import Cart, CartSplitter
from disttree.algorithms.node_values import target_values
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, RoutingTree, Shard, Span
from disttree.dataset.target_domain import require_target_in
from disttree.growth.algorithm import NodeValues
from disttree.growth.criteria import costs_of
from disttree.growth.splitting import OpenNodes, Ties
from disttree.growth.tree import GrowingTree, Skeleton
from disttree.histograms.accumulate import add_by_node
from disttree.histograms.statistics import Moments, chunks
from disttree.model.tree import sum_upward

_LARGEST_LOG = 745.0  # of any float, in size


class Uncentred(Moments):
    power = 1

    def origins(self, totals: Int64s) -> Floats:
        return np.zeros(len(totals))


class PoissonCart(Cart):
    least_value = SMALLEST_NORMAL  # a mean of 0 would have no bound on its deviance

    def make_splitter(self, dataset: EncodedData, parameters: Parameters) -> CartSplitter:
        require_target_in(dataset, "the poisson criterion", allows_zero=True)
        plan = dataset.plan
        assert plan.target_span is not None
        statistic = Uncentred(plan.target_span, plan.varied_weights)
        return PoissonSplitter(dataset, "poisson", parameters.min_leaf_rows(plan.n_rows), statistic)

    def node_values(self, skeletons: Sequence[Skeleton], dataset: EncodedData) -> list[NodeValues]:
        return target_values(skeletons, partial(_means_and_deviances, dataset))


class PoissonSplitter(CartSplitter, skips_losers=True):
    def ties(self, nodes: OpenNodes, scores: Floats | None = None) -> Ties:
        unsplit = costs_of(self.scoring.criterion, nodes.floats)
        return Ties(unsplit=unsplit, tolerance=1e-14 * (abs(unsplit) + nodes.floats[:, 1]), per_gain=1e-10)

    def _extremes(self, nodes: OpenNodes) -> Floats:
        return np.maximum(super()._extremes(nodes), 0.0)

    def _margin(self, nodes: OpenNodes) -> Floats:
        return 1e4 * self.ties(nodes).tolerance + 1e-9 * nodes.floats[:, 1]


def _means_and_deviances(dataset: EncodedData, tree: GrowingTree, nodes: Int64s) -> tuple[Floats, Floats]:
    """The impurity is the mean of y log y, less that function of the mean. The first takes a pass."""
    assert dataset.plan.target_span is not None
    largest = max(dataset.plan.target_span.high, SMALLEST_NORMAL) * _LARGEST_LOG
    # The units come from the range alone, so they are the same for any fold of the rows.
    moments = Moments(Span(-largest, largest, -1074), dataset.plan.varied_weights)
    at_leaves = dataset.shards.reduce(partial(_sum_y_log_y, moments, tree.routing()), operator.add)
    means = np.ascontiguousarray(tree.statistic.means(tree.totals[nodes])[:, 0])
    mean_terms = moments.means(sum_upward(at_leaves, tree.parent)[nodes, None])[:, 0]
    return means, np.maximum(mean_terms - _y_log_y(means), 0.0)


def _sum_y_log_y(moments: Moments, tree: RoutingTree, shards: Iterable[Shard]) -> Int64s:
    out = np.zeros((len(tree), moments.width), np.int64)
    for shard in shards:
        positions = shard.positions(tree)
        for entries in chunks(len(positions.nodes)):
            outcomes = shard.outcomes(positions, entries)
            terms = moments.terms(outcomes._replace(target=_y_log_y(outcomes.target)))
            add_by_node(positions.nodes[entries].astype(np.int64), terms, out)
    return out


@kernel
def _y_log_y(values: Floats) -> Floats:
    """Of values that are 0 or more."""
    out = np.empty(len(values))
    for index, value in enumerate(values):
        out[index] = LN2 * value * log2(max(value, SMALLEST_NORMAL))
    return out
