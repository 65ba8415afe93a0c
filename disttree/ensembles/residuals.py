"""Quantiles and means of the residuals, for the losses that Newton's method cannot step by."""

import operator
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from disttree._native import Floats, Int64s
from disttree.dataset import EncodedData, Shard, viewed
from disttree.ensembles.gradient_view import GradientView
from disttree.growth.grow import GrownTree
from disttree.growth.quantiles import quantiles
from disttree.growth.tree import GrowingTree
from disttree.histograms.accumulate import add_by_node
from disttree.histograms.builder import totals_of
from disttree.histograms.gradients import Gradients
from disttree.histograms.statistics import chunks
from disttree.model.routing import Router
from disttree.model.tree import NONE, parents, sum_upward


def refitted(grown: GrownTree, view: GradientView, dataset: EncodedData) -> Floats:
    """The loss's own step at each leaf, and at a split the mean of those below it."""
    skeleton, residuals = grown.skeleton, replace(view, of_residuals=True)
    source, n_children = skeleton.source, skeleton.branching.n_children
    is_leaf, shards = n_children == 0, viewed(dataset.shards, [residuals], int(skeleton.nodes[0]))
    # Best-first growth may have split below the tree's leaves, and then rows must walk up to them.
    above = source.parent if len(source) > len(is_leaf) else np.full(len(source), NONE)
    steps, hessian = np.zeros(len(is_leaf)), source.statistic.weights(skeleton.totals)
    of_leaves = partial(quantiles, source, skeleton.nodes[is_leaf], above, shards)
    steps[is_leaf] = view.scorer.loss.refit(of_leaves, partial(_clipped_means, grown, residuals, dataset))
    return np.where(is_leaf, steps, sum_upward(steps * hessian, parents(n_children)) / hessian)[:, None]


def root_quantiles(dataset: EncodedData, view: GradientView, quantile: float) -> Floats:
    """Of the residuals of all the view's rows."""
    statistic = Gradients(1.0, dataset.plan.heaviest)  # only the weights are read
    root, residuals = GrowingTree(dataset.layout, statistic), viewed(dataset.shards, [view])
    root.totals = residuals.reduce(partial(totals_of, statistic), operator.add)
    return quantiles(root, np.zeros(1, np.int64), root.parent, residuals, quantile)


def _clipped_means(
    grown: GrownTree, view: GradientView, dataset: EncodedData, centres: Floats, limit: float
) -> Floats:
    tree, heaviest = grown.tree, dataset.plan.heaviest if view.draw is None else view.draw.largest_hessian
    statistic, by_node = Gradients(heaviest * limit, heaviest), np.zeros(len(tree))
    by_node[tree.is_leaf] = centres
    task = partial(
        _clipped_sums, statistic, dataset.layout.router_of(tree, dataset.plan.bins), by_node, limit
    )
    totals = viewed(dataset.shards, [view]).reduce(task, operator.add)
    weight, total = statistic.floats(totals[tree.is_leaf, None]).T
    return np.asarray(np.ldexp(total / weight, statistic.step_exponent))


def _clipped_sums(
    statistic: Gradients, router: Router, centres: Floats, limit: float, shards: Iterable[Shard]
) -> Int64s:
    out = np.zeros((len(centres), statistic.width), np.int64)
    for shard in shards:
        positions = shard.at_root()
        leaves = shard.leaves(router, positions.rows).astype(np.int64)
        for entries in chunks(len(leaves)):
            own = shard.outcomes(positions, entries)
            assert own.weight is not None
            clipped = np.clip(own.target - centres[leaves[entries]], -limit, limit) * own.weight
            add_by_node(leaves[entries], statistic.terms(own._replace(target=clipped)), out)
    return out
