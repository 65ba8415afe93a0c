"""The split whose two Newton steps lower the loss most. A side costs -G² / (H + λ)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from disttree._native import Floats, Int64s, inlined, inner, kernel
from disttree.dataset import FeatureLayout
from disttree.growth.constraints import LEAST_WEIGHT
from disttree.growth.splitting import BestCuts, LeastCostSplitter, OpenNodes
from disttree.growth.splitting.categories import value_bounds
from disttree.growth.splitting.runs import ROW_MASK, VALUE_SHIFT, Runs
from disttree.growth.splitting.subsets import pick_subset, sort_by
from disttree.growth.splitting.ties import Ties, pick_threshold
from disttree.histograms.gradients import Gradients, gradient_of

FEW_CATEGORIES = 10  # a node with more of one feature has them smoothed
TIE_PER_COST, TIE_PER_GAIN = 1e-12, 1e-10
_PRIOR_ROWS = 10.0
_MOST_APART = 32  # categories that one split sets against the rest


Sum = tuple[int, int, int, int]  # rows, the Hessian, and the gradient's low and high digits


class NewtonLimits(NamedTuple):
    """In the statistic's units."""

    l2: float
    min_hessian: float
    min_rows: int
    noise: float  # the variance of a sum of gradients, for each unit of its Hessian


class NewtonNodes(NamedTuple):
    totals: Int64s  # (nodes, 1, 4)
    bounds: Floats  # (nodes, 2), on a step
    directions: NDArray[np.int8]
    ties: Ties


class NewtonSplitter(LeastCostSplitter, skips_losers=True):
    needs_gain = True
    statistic: Gradients

    def __init__(
        self, layout: FeatureLayout, statistic: Gradients, limits: NewtonLimits, max_step: float
    ) -> None:
        super().__init__(layout, statistic)
        self.limits, self._max_step = limits, max_step

    def step_bounds(self, limits: Floats) -> Floats:
        """(nodes, 2): the lowest and the highest step that each node, and each side of it, may take."""
        return np.clip(limits[:, :LEAST_WEIGHT], -self._max_step, self._max_step)

    def values_of(self, totals: Int64s) -> Floats:
        hessian, gradient = self.statistic.floats(totals).T
        step = -gradient / np.maximum(hessian + self.limits.l2, self.limits.min_hessian)
        return np.asarray(np.clip(step, -self._max_step, self._max_step))

    def ties(self, nodes: OpenNodes, scores: Floats | None = None) -> Ties:
        unsplit = np.empty(len(nodes.number))
        _fill_leaf_costs(nodes.floats, self.limits.l2, self.step_bounds(nodes.limits), unsplit)
        return Ties(unsplit=unsplit, tolerance=TIE_PER_COST * abs(unsplit), per_gain=TIE_PER_GAIN)

    def scan_thresholds(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        costs, cuts = np.empty((2, runs.longest())), np.empty(runs.longest(), np.int64)
        scan_newton_thresholds(runs, chosen, self._nodes(nodes), self.limits, costs, cuts, best)

    def scan_categories(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        scan_newton_categories(runs, chosen, self._nodes(nodes), self.limits, best)

    def _nodes(self, nodes: OpenNodes) -> NewtonNodes:
        return NewtonNodes(
            totals=nodes.totals,
            bounds=self.step_bounds(nodes.limits),
            directions=nodes.directions,
            ties=self.ties(nodes),
        )


@inlined
def side_cost(gradient: float, hessian: float, bounds: tuple[float, float]) -> float:
    """Twice the change in the loss's quadratic model, at the best step within the bounds."""
    if bounds[0] * hessian <= -gradient <= bounds[1] * hessian:
        return -gradient * gradient / hessian
    step = bounds[0] if -gradient < bounds[0] * hessian else bounds[1]
    return step * (hessian * step + 2 * gradient)


@inner
def _fill_leaf_costs(floats: Floats, l2: float, bounds: Floats, out: Floats) -> None:
    """`floats` is (nodes, 2): each node's Hessian and gradient."""
    for node in range(len(out)):
        out[node] = side_cost(floats[node, 1], floats[node, 0] + l2, (bounds[node, 0], bounds[node, 1]))


@inlined
def _cost(side: Sum, whole: Int64s, bounds: tuple[float, float], limits: NewtonLimits, l2: float) -> float:
    """Of setting `side` against the rest of the node, whose sum is `whole`."""
    rows, hessian, low, high = side
    has_rows = min(rows, whole[0] - rows) >= limits.min_rows
    if not has_rows & (min(hessian, whole[1] - hessian) >= limits.min_hessian):
        return np.inf
    right_cost = side_cost(gradient_of(whole[2] - low, whole[3] - high), whole[1] - hessian + l2, bounds)
    return side_cost(gradient_of(low, high), hessian + l2, bounds) + right_cost


@inlined
def _threshold_cost(
    left: Sum, whole: Int64s, bounds: tuple[float, float], limits: NewtonLimits, direction: int
) -> float:
    """`_cost`, or infinity if the steps, from left to right, go against the direction."""
    if direction:
        _, hessian, low, high = left
        below = -gradient_of(low, high) / (hessian + limits.l2)
        above = -gradient_of(whole[2] - low, whole[3] - high) / (whole[1] - hessian + limits.l2)
        if direction * (above - below) < 0:
            return np.inf
    return _cost(left, whole, bounds, limits, limits.l2)


@inlined
def _plus(total: Sum, terms: Int64s, row: int | np.uint64) -> Sum:
    """Add a row of `terms`, which is (rows, 4)."""
    rows, hessian, low, high = total
    return rows + terms[row, 0], hessian + terms[row, 1], low + terms[row, 2], high + terms[row, 3]


@inner
def scan_newton_thresholds(
    runs: Runs,
    chosen: Int64s,
    nodes: NewtonNodes,
    limits: NewtonLimits,
    costs: Floats,
    cuts: Int64s,
    best: BestCuts,
) -> None:
    """`costs` (2, n) and `cuts` (n,) are room for the longest run. The sums of a side stay in registers."""
    for run in chosen:
        node, first, stop = runs.node[run], runs.start[run], runs.stop[run]
        whole, bounds = nodes.totals[node, 0], (nodes.bounds[node, 0], nodes.bounds[node, 1])
        direction = nodes.directions[node, runs.feature[run]] if nodes.directions.shape[1] else 0
        missing = (0, 0, 0, 0)
        while first < stop and runs.entries[first] >> VALUE_SHIFT == 0:
            missing, first = _plus(missing, runs.terms, runs.entries[first] & ROW_MASK), first + 1
        left, n_cuts = (0, 0, 0, 0), 0
        for at in range(first, stop - 1):
            left = _plus(left, runs.terms, np.uint64(runs.entries[at] & ROW_MASK))
            if (runs.entries[at] ^ runs.entries[at + 1]) >> VALUE_SHIFT:
                costs[1, n_cuts] = _threshold_cost(left, whole, bounds, limits, direction)
                if missing[0]:
                    rows, hessian, low, high = missing
                    joined = (left[0] + rows, left[1] + hessian, left[2] + low, left[3] + high)
                    costs[0, n_cuts] = _threshold_cost(joined, whole, bounds, limits, direction)
                cuts[n_cuts], n_cuts = at + 1, n_cuts + 1
        last_cost = _cost(missing, whole, bounds, limits, limits.l2) if runs.is_whole else np.inf
        pick_threshold(runs, run, costs, cuts[:n_cuts], last_cost, False, nodes.ties, best)


@kernel
def scan_newton_categories(
    runs: Runs, chosen: Int64s, nodes: NewtonNodes, limits: NewtonLimits, best: BestCuts
) -> None:
    """Cut the categories in the order of their steps. Many categories would fit any noise, so then:

    - each step is drawn towards the node's own, and a rare category takes the node's;
    - only a few, none of them rare, are set against the rest;
    - the gain shrinks by the share of the categories' spread that chance would explain.
    """
    for run in chosen:
        starts, ties = np.empty(runs.stop[run] - runs.start[run] + 1, np.int64), nodes.ties
        node, n_values = runs.node[run], value_bounds(runs, run, starts)
        if n_values < 2:
            continue
        whole, is_smoothed = nodes.totals[node, 0], n_values > FEW_CATEGORIES
        sums, steps = np.zeros((n_values, 4), np.int64), np.zeros(n_values)
        own_step, spread = gradient_of(whole[2], whole[3]) / whole[1], 0.0
        prior = _PRIOR_ROWS * whole[1] / whole[0] if is_smoothed else 0.0
        for value in range(n_values):
            for at in range(starts[value], starts[value + 1]):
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
        left, bounds = (0, 0, 0, 0), (nodes.bounds[node, 0], nodes.bounds[node, 1])
        for cut in range(n_values - 1):
            value = orders[0, cut]
            left = _plus(left, sums, value)
            costs[cut] = _cost(left, whole, bounds, limits, limits.l2 + prior)
            is_few_below = cut < _MOST_APART and steps[value] < 0
            is_few_above = n_values - 1 - cut <= _MOST_APART and steps[orders[0, cut + 1]] > 0
            if is_smoothed and costs[cut] < np.inf:
                gain = (ties.unsplit[node] - costs[cut]) * (1 - by_chance / spread)
                costs[cut] = ties.unsplit[node] - gain if is_few_below or is_few_above else np.inf
        pick_subset(runs, run, starts[: n_values + 1], costs, orders, ties, best)
