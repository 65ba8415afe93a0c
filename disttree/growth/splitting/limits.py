"""Refuse the cuts whose sides break a node's constraints."""

import numpy as np

from disttree._native import Floats, inner
from disttree.growth.constraints import HIGH, LEAST_VALUE, LEAST_WEIGHT, LOW
from disttree.growth.splitting.nodes import OpenNodes
from disttree.growth.splitting.runs import Runs

DIRECTION, N_LIMITS = 3, 4


@inner
def set_limits(runs: Runs, run: int, nodes: OpenNodes, out: Floats) -> None:
    """Those of the run's node, and its feature's direction. `out` is empty without constraints.

    As in scikit-learn, a split on a feature without a direction may cross the bounds, and is clipped later.
    """
    if len(out):
        own, direction = nodes.limits[runs.node[run]], nodes.directions[runs.node[run], runs.feature[run]]
        out[LOW] = max(own[LOW] if direction else -np.inf, own[LEAST_VALUE])
        out[HIGH], out[LEAST_WEIGHT] = own[HIGH] if direction else np.inf, own[LEAST_WEIGHT]
        out[DIRECTION] = direction


@inner
def refuse_cuts(
    left: Floats, right: Floats, n_columns: int, is_numeric: bool, limits: Floats, costs: Floats
) -> None:
    """Make those costs infinite. `left` and `right` are flattened tables, as a criterion takes them."""
    for cut in range(len(costs)):
        left_weight = right_weight = 0.0
        for at in range(cut * n_columns, cut * n_columns + (1 if is_numeric else n_columns)):
            left_weight, right_weight = left_weight + left[at], right_weight + right[at]
        last = (cut + 1) * n_columns - 1
        below, above = left[last] / left_weight, right[last] / right_weight
        is_bounded = limits[LOW] <= min(below, above) and max(below, above) <= limits[HIGH]
        is_heavy = min(left_weight, right_weight) >= limits[LEAST_WEIGHT]
        if not (is_bounded and is_heavy and limits[DIRECTION] * (above - below) >= 0):
            costs[cut] = np.inf
