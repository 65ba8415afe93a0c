"""Boosting's split rule: the split whose two Newton steps lower the loss most. A side costs -G² / (H + λ)."""

from typing import NamedTuple

import numpy as np

from disttree.growth.cart import Cart
from disttree.growth.categories import value_bounds
from disttree.growth.rules import Found, OpenNodes
from disttree.growth.runs import ROW_MASK, VALUE_SHIFT, Runs
from disttree.growth.scan import Workspace
from disttree.growth.subsets import pick_subset, sort_by
from disttree.growth.ties import Ties, pick_threshold
from disttree.histograms.gradients import Gradients, gradient_of
from disttree.histograms.layout import Block, Layout
from disttree.impurity import VARIANCE
from disttree.jit import Array, inlined, inner, kernel
from disttree.model.tree import NONE

FEW_CATEGORIES = 10  # a node with more of one feature has them smoothed
_PRIOR_ROWS = 10.0
_MOST_APART = 32  # categories that one split sets against the rest


class Limits(NamedTuple):
    """In the statistic's units."""

    l2: float
    min_hessian: float
    min_rows: int
    noise: float  # the variance of a sum of gradients, for each unit of its Hessian


class Newton(Cart):
    def __init__(self, layout: Layout, statistic: Gradients, limits: Limits) -> None:
        super().__init__(layout, statistic, VARIANCE, limits.min_rows)
        self._limits = limits

    def _ties(self, nodes: OpenNodes, scores: Array | None = None) -> Ties:
        hessian, gradient = nodes.floats.T
        unsplit = -gradient * gradient / (hessian + self._limits.l2)
        return Ties(unsplit, -1e-12 * unsplit, 1e-10)

    def scan(self, runs: Runs, nodes: OpenNodes, found: Found, is_wanted: Array | None = None) -> None:
        is_categorical, is_wanted = (
            self.layout.is_categorical[runs.feature],
            self._wanted(runs, nodes, is_wanted),
        )
        shared = (
            nodes.totals,
            self._limits,
            self._ties(nodes),
            Workspace.of(runs, self.statistic.scale),
            found,
        )
        if len(ordered := np.flatnonzero(is_wanted & ~is_categorical)):
            _search_thresholds(runs, ordered, *shared)
        if len(categorical := np.flatnonzero(is_wanted & is_categorical)):
            _search_categories(runs, categorical, *shared)

    def choose(self, scores: Array, nodes: OpenNodes) -> tuple[Array, Array]:
        feature, gain = super().choose(scores, nodes)
        return np.where(gain > self._ties(nodes).tolerance, feature, NONE), gain

    def uncertain_bins(self, histograms: Array, block: Block, scores: Array, nodes: OpenNodes) -> Array:
        has_keys = np.repeat(self.layout.key_row[block.features] >= 0, np.diff(block.start))
        return np.asarray(has_keys & nodes.is_mixed[:, None])


@inlined
def _cost(rows: int, hessian: int, low: int, high: int, whole: Array, limits: Limits, l2: float) -> float:
    """Of setting these sums against the rest of the node."""
    left, right = gradient_of(low, high), gradient_of(whole[2] - low, whole[3] - high)
    has_rows = min(rows, whole[0] - rows) >= limits.min_rows
    is_feasible = has_rows & (min(hessian, whole[1] - hessian) >= limits.min_hessian)
    return (
        -left * left / (hessian + l2) - right * right / (whole[1] - hessian + l2) if is_feasible else np.inf
    )


@inner
def _search_thresholds(
    runs: Runs, chosen: Array, totals: Array, limits: Limits, ties: Ties, work: Workspace, found: Found
) -> None:
    terms, missing = runs.terms, work.sums[0]
    for run in chosen:
        node, first, stop = runs.node[run], runs.start[run], runs.stop[run]
        whole = totals[node, 0]
        for place in range(4):
            missing[place] = 0
        while first < stop and runs.entries[first] >> VALUE_SHIFT == 0:
            for place in range(4):
                missing[place] += terms[runs.entries[first] & ROW_MASK, place]
            first += 1
        rows = hessian = low = high = n_cuts = 0
        for at in range(first, stop - 1):
            row = np.uint64(runs.entries[at] & ROW_MASK)
            rows, hessian = rows + terms[row, 0], hessian + terms[row, 1]
            low, high = low + terms[row, 2], high + terms[row, 3]
            if (runs.entries[at] ^ runs.entries[at + 1]) >> VALUE_SHIFT:
                work.costs[1, n_cuts], work.position[n_cuts] = (
                    _cost(rows, hessian, low, high, whole, limits, limits.l2),
                    at + 1,
                )
                if missing[0]:
                    joined = (rows + missing[0], hessian + missing[1], low + missing[2], high + missing[3])
                    work.costs[0, n_cuts] = _cost(
                        joined[0], joined[1], joined[2], joined[3], whole, limits, limits.l2
                    )
                n_cuts += 1
        apart = _cost(missing[0], missing[1], missing[2], missing[3], whole, limits, limits.l2)
        n_ways, last_cost = 1 + (missing[0] > 0), apart if runs.is_whole else np.inf
        if pick_threshold(work.costs, work.position, n_cuts, n_ways, last_cost, ties, node, run, found):
            found.cut[run], found.missing_branch[run] = stop, 1
        elif not missing[0]:
            found.missing_branch[run] = NONE


@kernel
def _search_categories(
    runs: Runs, chosen: Array, totals: Array, limits: Limits, ties: Ties, work: Workspace, found: Found
) -> None:
    """Cut the categories in the order of their steps. Many categories would fit any noise, so then:

    - each step is drawn towards the node's own, and a rare category takes the node's;
    - only a few, none of them rare, are set against the rest;
    - the gain shrinks by the share of the categories' spread that chance would explain.
    """
    for run in chosen:
        node, n_values = runs.node[run], value_bounds(runs, run, work.position)
        if n_values < 2:
            continue
        whole, is_smoothed = totals[node, 0], n_values > FEW_CATEGORIES
        sums, steps = np.zeros((n_values, 4), np.int64), np.zeros(n_values)
        own_step, spread = gradient_of(whole[2], whole[3]) / whole[1], 0.0
        prior = _PRIOR_ROWS * whole[1] / whole[0] if is_smoothed else 0.0
        for value in range(n_values):
            for at in range(work.position[value], work.position[value + 1]):
                for place in range(4):
                    sums[value, place] += runs.terms[runs.entries[at] & ROW_MASK, place]
            excess = gradient_of(sums[value, 2], sums[value, 3]) - own_step * sums[value, 1]
            spread += excess * excess / sums[value, 1]
            if not is_smoothed or sums[value, 0] >= _PRIOR_ROWS:
                steps[value] = excess / (sums[value, 1] + prior)
        by_chance = limits.noise * (n_values - 1 + 2 * np.sqrt(2.0 * n_values)) if is_smoothed else 0.0
        if spread <= by_chance:
            continue
        orders, costs = np.empty((1, n_values), np.int64), np.empty(n_values - 1)
        sort_by(orders[0], steps)
        rows = hessian = low = high = 0
        for cut in range(n_values - 1):
            value = orders[0, cut]
            rows, hessian = rows + sums[value, 0], hessian + sums[value, 1]
            low, high = low + sums[value, 2], high + sums[value, 3]
            costs[cut] = _cost(rows, hessian, low, high, whole, limits, limits.l2 + prior)
            is_few_below = cut < _MOST_APART and steps[value] < 0
            is_few_above = n_values - 1 - cut <= _MOST_APART and steps[orders[0, cut + 1]] > 0
            if is_smoothed and costs[cut] < np.inf:
                gain = (ties.unsplit[node] - costs[cut]) * (1 - by_chance / spread)
                costs[cut] = ties.unsplit[node] - gain if is_few_below or is_few_above else np.inf
        pick_subset(runs, run, work.position[: n_values + 1], costs, orders, ties, found)
