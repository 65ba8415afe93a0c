"""What the nodes of a classification or a regression tree predict, from their exact totals."""

import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from disttree._native import Array, Floats, Int64s
from disttree.dataset import Shard
from disttree.engines import Distributed
from disttree.growth.algorithm import NodeValues
from disttree.growth.criteria import CODES, costs_of
from disttree.growth.tree import GrowingTree, Skeleton
from disttree.histograms.builder import squares_of
from disttree.histograms.statistics import Moments
from disttree.model.tree import parents, sum_upward


def class_values(skeleton: Skeleton, criterion: str, rows: Array, weight: Floats) -> NodeValues:
    """The shares of the classes. A node without rows answers as its parent does."""
    source = np.where(rows == 0, parents(skeleton.branching.n_children), np.arange(len(rows)))
    source[0] = 0
    value = skeleton.source.statistic.floats(skeleton.totals)[source] / weight[source, None]
    impurity = costs_of(CODES[criterion], value) * (rows > 0)  # of shares, which scaling cannot change
    return NodeValues(rows=rows, share=np.minimum(weight / weight[0], 1.0), impurity=impurity, value=value)


def target_values(
    skeletons: Sequence[Skeleton], measure: Callable[[GrowingTree, Int64s], tuple[Floats, Floats]]
) -> list[NodeValues]:
    """`measure` gives the prediction and the impurity of some nodes. It is called once, for all the trees."""
    tree, every = skeletons[0].source, np.concatenate([each.nodes for each in skeletons])
    value, impurity = np.zeros((2, len(tree)))
    value[every], impurity[every] = measure(tree, every)

    def of(nodes: Int64s) -> NodeValues:
        weight = tree.statistic.weights(tree.totals[nodes])
        share, rows = np.minimum(weight / weight[0], 1.0), tree.rows(nodes)
        return NodeValues(rows=rows, share=share, impurity=impurity[nodes], value=value[nodes, None])

    return [of(each.nodes) for each in skeletons]


def means_and_variances(
    moments: Moments, shards: Distributed[Shard], tree: GrowingTree, nodes: Int64s
) -> tuple[Floats, Floats]:
    """Histograms hold no squares, so this takes a pass."""
    at_leaves = shards.reduce(partial(squares_of, moments, tree.routing()), operator.add)
    return moments.mean_and_variance(tree.totals[nodes], sum_upward(at_leaves, tree.parent)[nodes])
