"""Sum a leaf's Hessian again, in units of its own, if it is too light for those of the whole tree."""

import operator
from collections.abc import Iterable
from functools import partial

import numpy as np

from disttree._native import Floats, Int64s
from disttree.dataset import EncodedData, Shard, View, viewed
from disttree.growth.grow import GrownTree
from disttree.histograms.accumulate import add_by_node
from disttree.histograms.gradients import Gradients
from disttree.model.routing import Router
from disttree.model.tree import sum_upward

_FEWEST_UNITS = 2.0**24  # for each row, on average, or rounding could show in a step's seventh digit
_TOTAL_BITS = 60


def precise_steps(
    grown: GrownTree, statistic: Gradients, view: View, dataset: EncodedData, l2: float
) -> Floats:
    """Each node's Newton step. It takes a pass only if the Hessians span many orders of magnitude."""
    tree, totals = grown.tree, grown.skeleton.totals
    (hessian, gradient), rows = statistic.floats(totals).T, statistic.rows(totals)
    if not (is_light := hessian < _FEWEST_UNITS * rows).any():
        return tree.value
    # No row was rounded down by a whole unit, so each leaf's sum fits.
    exponents = np.frexp(hessian + rows)[1] + statistic.hessian_exponent - _TOTAL_BITS
    task = partial(_hessians_by_leaf, dataset.layout.router_of(tree, dataset.plan.bins), exponents)
    units = viewed(dataset.shards, [view]).reduce(task, operator.add)[:, 0]
    hessian = sum_upward(np.ldexp(units.astype(np.float64), exponents), tree.parent)
    steps = -np.ldexp(gradient, statistic.gradient_exponent) / (hessian + l2)
    return np.where(is_light, steps, tree.value[:, 0])[:, None]


def _hessians_by_leaf(router: Router, exponents: Int64s, shards: Iterable[Shard]) -> Int64s:
    out = np.zeros((len(exponents), 1), np.int64)
    for shard in shards:
        assert shard.weight is not None
        rows = shard.at_root().rows
        leaves = shard.leaves(router, rows).astype(np.int64)
        units = np.rint(np.ldexp(shard.weight if rows is None else shard.weight[rows], -exponents[leaves]))
        add_by_node(leaves, np.maximum(units.astype(np.int64), 1)[:, None], out)
    return out
