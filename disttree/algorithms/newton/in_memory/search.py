"""Find nodes' best splits in their histograms, with the scans and the tie rule that every search uses.

A rough scan first bounds what each ordered feature could gain, so that few need the exact one.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Bools, Floats, Int64s, inlined, inner, kernel
from disttree._native.intrinsics import add_vector, load_vector
from disttree.algorithms.newton.in_memory.allowed import NodeRules
from disttree.algorithms.newton.in_memory.nodes import (
    NO_CODE,
    UNSEEN,
    GrowthLimits,
    NodeArrays,
    may_split,
    smaller_child,
)
from disttree.algorithms.newton.in_memory.screen import Screen, least_cost_bound
from disttree.algorithms.newton.splitter import (
    TIE_PER_COST,
    TIE_PER_GAIN,
    NewtonLimits,
    NewtonNodes,
    NewtonSplitter,
    scan_newton_categories,
    scan_newton_thresholds,
    side_cost,
)
from disttree.growth.constraints import FORBIDDEN
from disttree.growth.splitting import BestCuts, Runs, Ties
from disttree.growth.splitting.runs import ROW_MASK, VALUE_SHIFT
from disttree.growth.splitting.ties import enough_for
from disttree.growth.stopping import GAIN_SLACK
from disttree.histograms.gradients import gradient_of
from disttree.model.tree import NONE

_SUM = (0, 0, 0, 0)


class Scans(NamedTuple):
    """One thread's room, for one node at a time. Run i is of feature i, and a run's rows are bins."""

    runs: Runs
    node: NewtonNodes
    limits: NewtonLimits
    best: BestCuts
    first_bin: Int64s  # by feature, and then their end
    bounds: Floats  # by feature: no cut costs less
    costs: Floats  # (2, codes)
    cuts: Int64s
    screen: Screen

    @staticmethod
    def of(splitter: NewtonSplitter, n_rows: int) -> "Scans":
        n_codes = splitter.layout.n_codes
        first_bin, longest, features = np.append(0, n_codes.cumsum()), n_codes.max(), np.arange(len(n_codes))
        runs = Runs(
            node=np.zeros(len(features), np.int64),
            feature=features,
            start=first_bin[:-1],
            stop=np.empty_like(features),
            entries=np.empty(first_bin[-1], np.int64),
            keys=np.arange(longest),
            groups=np.zeros(first_bin[-1], np.int32),
            terms=np.empty((first_bin[-1], 4), np.int64),
        )
        node = NewtonNodes(
            totals=np.empty((1, 1, 4), np.int64),
            bounds=np.empty((1, 2)),
            directions=np.empty((1, len(features)), np.int8),
            ties=Ties(unsplit=np.empty(1), tolerance=np.empty(1), per_gain=TIE_PER_GAIN),
        )
        return Scans(
            runs=runs,
            node=node,
            limits=splitter.limits,
            best=BestCuts.none(runs, np.empty((len(features), 1))),
            first_bin=first_bin,
            bounds=np.empty(len(features)),
            costs=np.empty((2, longest)),
            cuts=np.empty(longest, np.int64),
            screen=Screen.of(*splitter.statistic.sum_bits(n_rows), longest),
        )


@kernel
def search_children(
    nodes: NodeArrays,
    parents: Int64s,
    chosen: tuple[int, int],
    histograms: Int64s,
    spares: Int64s,
    limits: GrowthLimits,
    allowed: NodeRules,
    is_categorical: Bools | None,
    scans: Scans,
) -> None:
    """Finish the histograms of the children of a range of `parents`, and record each child's best split.

    Other threads' counts for parent i are in the histograms `spares + i`. A parent of NONE stands for the
    root's. `is_categorical` is None if no feature is, which spares compiling their scan.
    """
    for index in range(chosen[0], chosen[1]):
        parent = parents[index]
        counted = 0 if parent < 0 else smaller_child(nodes, parent)
        own = histograms[nodes.histogram[counted]]
        for spare in spares:
            _add_histogram(own, histograms[spare + index], 1)
        if parent < 0:
            for code in range(scans.first_bin[1]):
                add_vector(nodes.totals, 0, load_vector(own, 4 * code, _SUM))
        else:
            _add_histogram(histograms[nodes.histogram[parent]], own, -1)
        first = 0 if parent < 0 else nodes.first_child[parent]
        for node in range(first, first + 1 + (parent >= 0)):
            if may_split(nodes, node, limits):
                _search(
                    nodes, node, histograms[nodes.histogram[node]], limits, allowed, is_categorical, scans
                )


@inlined
def _add_histogram(out: Int64s, other: Int64s, sign: int) -> None:
    """Add, or with a sign of -1 subtract. Both are (bins, 4)."""
    for at in range(np.uint64(len(out))):
        rows, hessian, low, high = load_vector(other, np.uint64(4) * at, _SUM)
        add_vector(out, np.uint64(4) * at, (sign * rows, sign * hessian, sign * low, sign * high))


@kernel
def _search(
    nodes: NodeArrays,
    node: int,
    histogram: Int64s,
    limits: GrowthLimits,
    allowed: NodeRules,
    is_categorical: Bools | None,
    scans: Scans,
) -> None:
    """Chooses among the features as `LeastCostSplitter.choose` does, and as `FeatureSampling` draws them."""
    ties, costs, least, turn = scans.node.ties, scans.best.scores, np.inf, 0
    _begin(nodes.totals[node, 0], allowed, node, scans)
    while (least == np.inf) & (turn < max(allowed.turns.shape[1], 1)):
        _bound_costs(histogram, allowed.turns[node], turn, is_categorical, scans)
        least, turn = _scan_best_first(histogram, is_categorical, scans), turn + 1
    gain = max(ties.unsplit[0] - least, 0.0)
    if gain > ties.tolerance[0] and gain >= limits.min_gain * float(nodes.totals[0, 0, 1]) * GAIN_SLACK:
        chosen = 0
        while costs[chosen, 0] > enough_for(ties, 0, least):
            chosen += 1
        nodes.feature[node], nodes.gain[node] = chosen, gain
        _record(nodes, node, False if is_categorical is None else is_categorical[chosen], scans)


@inner
def _begin(whole: Int64s, allowed: NodeRules, node: int, scans: Scans) -> None:
    """Describe a node, whose sum is `whole` (4,), to the scans, and forget the last one's cuts."""
    own, best = scans.node, scans.best
    for place in range(4):
        own.totals[0, 0, place] = whole[place]
    own.bounds[0, 0], own.bounds[0, 1] = bounds = (allowed.bounds[node, 0], allowed.bounds[node, 1])
    own.ties.unsplit[0] = side_cost(gradient_of(whole[2], whole[3]), whole[1] + scans.limits.l2, bounds)
    own.ties.tolerance[0] = TIE_PER_COST * abs(own.ties.unsplit[0])
    for feature in range(len(best.cut)):
        best.scores[feature, 0], best.cut[feature], best.missing_branch[feature] = np.inf, NONE, NONE
        own.directions[0, feature] = allowed.directions[node, feature] if allowed.directions.shape[1] else 0


@inner
def _bound_costs(
    histogram: Int64s, turns: Int64s, turn: int, is_categorical: Bools | None, scans: Scans
) -> None:
    """Of the features whose turn it is. Categories have no bound, and the other features no split."""
    for feature in range(len(scans.bounds)):
        bins = histogram[scans.first_bin[feature] : scans.first_bin[feature + 1]]
        if scans.node.directions[0, feature] == FORBIDDEN or (len(turns) and turns[feature] != turn):
            scans.bounds[feature] = np.inf
        elif is_categorical is not None and is_categorical[feature]:
            scans.bounds[feature] = -np.inf
        else:
            scans.bounds[feature] = least_cost_bound(
                bins, scans.node.totals[0, 0], scans.limits, scans.screen
            )


@kernel
def _scan_best_first(histogram: Int64s, is_categorical: Bools | None, scans: Scans) -> float:
    """Scan the features in the order of their bounds, while they could tie. Returns the least cost."""
    runs, bounds, least = scans.runs, scans.bounds, np.inf
    while True:
        best = 0
        for feature in range(len(bounds)):
            best = feature if bounds[feature] < bounds[best] else best
        if bounds[best] == np.inf or bounds[best] > enough_for(scans.node.ties, 0, least):
            return least
        _list_run(histogram, best, scans)
        run = runs.feature[best : best + 1]
        if is_categorical is not None and is_categorical[best]:
            scan_newton_categories(runs, run, scans.node, scans.limits, scans.best)
        else:
            scan_newton_thresholds(runs, run, scans.node, scans.limits, scans.costs, scans.cuts, scans.best)
        bounds[best], least = np.inf, min(least, scans.best.scores[best, 0])


@inner
def _list_run(histogram: Int64s, feature: int, scans: Scans) -> None:
    """Copy a feature's bins to its run, without the empty ones."""
    runs, first = scans.runs, scans.first_bin[feature]
    stop = first
    for at in range(first, scans.first_bin[feature + 1]):
        runs.entries[stop] = (at - first) << VALUE_SHIFT | stop
        for place in range(4):
            runs.terms[stop, place] = histogram[at, place]
        stop += histogram[at, 0] > 0
    runs.stop[feature] = stop


@inner
def _record(nodes: NodeArrays, node: int, is_subset: bool, scans: Scans) -> None:
    """Describe the best cut of the node's feature, as `make_splits` does."""
    runs, best, run = scans.runs, scans.best, nodes.feature[node]
    branches, left, cut = nodes.branches[node], nodes.left[node], best.cut[run]
    for code in range(scans.first_bin[run + 1] - scans.first_bin[run]):
        branches[code] = UNSEEN
    left[0] = left[1] = left[2] = left[3] = 0
    for at in range(runs.start[run], runs.stop[run]):
        code = runs.entries[at] >> VALUE_SHIFT
        branches[code] = best.missing_branch[run] if code == 0 else best.side[at] if is_subset else at >= cut
        for place in range(0 if branches[code] else 4):
            left[place] += runs.terms[runs.entries[at] & ROW_MASK, place]
    nodes.missing_branch[node] = best.missing_branch[run]
    nodes.default_branch[node] = float(nodes.totals[node, 0, 1] - left[1]) >= float(left[1])
    is_between = not is_subset and cut < runs.stop[run]
    nodes.below[node] = runs.entries[cut - 1] >> VALUE_SHIFT if is_between else NO_CODE
    nodes.above[node] = runs.entries[cut] >> VALUE_SHIFT if is_between else NO_CODE
