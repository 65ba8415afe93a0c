"""Search ordered features for the threshold of least cost, as CART and ID3 do."""

import numpy as np

from disttree._native import Int64s, inner
from disttree.growth.splitting import scan
from disttree.growth.splitting.limits import DIRECTION, refuse_cuts, set_limits
from disttree.growth.splitting.nodes import BestCuts, OpenNodes
from disttree.growth.splitting.runs import Runs
from disttree.growth.splitting.scan import Workspace, fill_floats, measure, open_node, open_run, score_cuts
from disttree.growth.splitting.ties import Ties, pick_threshold
from disttree.model.tree import NONE


@inner
def search_thresholds(
    runs: Runs, chosen: Int64s, nodes: OpenNodes, ties: Ties, is_apart: bool, work: Workspace, best: BestCuts
) -> None:
    """Missing values join the better side or, if `is_apart`, get a third branch.

    `chosen` lists runs of ordered features, and `work` must have been made for these runs.
    """
    node, n_groups = NONE, 0
    for run in chosen:
        if runs.node[run] != node:
            node = runs.node[run]
            n_groups = open_node(nodes.totals[node], work)
        first, stop = open_run(runs, run, n_groups, work), runs.stop[run]
        has_missing, centre = first > runs.start[run], nodes.centres[node]
        missing_cost, last_cost = 0.0, np.inf
        set_limits(runs, run, nodes, work.limits)
        if has_missing:
            n_missing, _, missing_cost = measure(scan.MISSING, n_groups, centre, work)
            n_known, _, known_cost = measure(scan.KNOWN, n_groups, centre, work)
            if runs.is_whole and min(n_missing, n_known) >= work.scoring.min_leaf_rows:
                last_cost = _within_limits(missing_cost + known_cost, n_groups, centre, work)
        n_ways, n_cuts = 2 if has_missing and not is_apart else 1, 0
        for way in range(n_ways):
            side = scan.MISSING_APART if is_apart else scan.MISSING_RIGHT - way
            n_cuts = score_cuts(runs, first, stop, side, n_groups, centre, work)
        if is_apart:
            for cut in range(n_cuts):
                work.costs[1, cut] = work.costs[0, cut] + missing_cost
        pick_threshold(runs, run, work.costs, work.position[:n_cuts], last_cost, is_apart, ties, best)


@inner
def _within_limits(cost: float, n_groups: int, centre: Int64s, work: Workspace) -> float:
    """The cost of the missing values against the rest, which have no order to keep. Needs `open_run`."""
    if not len(work.limits):
        return cost
    costs, limits, is_numeric = work.side_costs[0, :1], work.limits, work.scoring.is_numeric
    fill_floats(work.sums[scan.KNOWN], n_groups, centre, work, work.sides[0])
    fill_floats(work.sums[scan.MISSING], n_groups, centre, work, work.sides[1])
    direction, limits[DIRECTION], costs[0] = limits[DIRECTION], 0.0, cost
    refuse_cuts(work.sides[0], work.sides[1], 2 if is_numeric else n_groups, is_numeric, limits, costs)
    limits[DIRECTION] = direction
    return float(costs[0])
