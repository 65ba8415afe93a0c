"""Search ordered features for the threshold of least cost, as CART and ID3 do."""

import numpy as np

from disttree.growth import scan
from disttree.growth.rules import Found, OpenNodes
from disttree.growth.runs import Runs
from disttree.growth.scan import Scoring, Workspace, measure, open_node, open_run, score_cuts
from disttree.growth.ties import Ties, pick_threshold
from disttree.jit import Array, inner
from disttree.model.tree import NONE


@inner
def search_thresholds(
    runs: Runs,
    chosen: Array,
    nodes: OpenNodes,
    scoring: Scoring,
    ties: Ties,
    is_apart: bool,
    work: Workspace,
    found: Found,
) -> None:
    """Missing values join the better side or, if `is_apart`, get a third branch."""
    node, n_groups = NONE, 0
    for run in chosen:
        if runs.node[run] != node:
            node = runs.node[run]
            n_groups = open_node(nodes.totals[node], scoring.scale, work)
        first, stop = open_run(runs, run, n_groups, scoring.scale.width, work), runs.stop[run]
        has_missing, centre = first > runs.start[run], nodes.centres[node]
        missing_cost, last_cost = 0.0, np.inf
        if has_missing:
            n_missing, _, missing_cost = measure(scan.MISSING, n_groups, centre, scoring, work)
            n_known, _, known_cost = measure(scan.KNOWN, n_groups, centre, scoring, work)
            if runs.is_whole and min(n_missing, n_known) >= scoring.min_leaf_rows:
                last_cost = missing_cost + known_cost
        n_ways, n_cuts = 2 if has_missing and not is_apart else 1, 0
        for way in range(n_ways):
            side = scan.MISSING_APART if is_apart else scan.MISSING_RIGHT - way
            n_cuts = score_cuts(runs, first, stop, side, n_groups, centre, scoring, work)
        if is_apart:
            for cut in range(n_cuts):
                work.costs[1, cut] = work.costs[0, cut] + missing_cost
        if pick_threshold(work.costs, work.position, n_cuts, n_ways, last_cost, ties, node, run, found):
            found.cut[run], found.missing_branch[run] = stop, 1
        elif not has_missing:
            found.missing_branch[run] = NONE
        elif is_apart:
            found.missing_branch[run] = 2
