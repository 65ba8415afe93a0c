"""When two costs count as equal, and which candidate then wins."""

from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int64s, inlined, inner
from disttree.growth.splitting.nodes import BestCuts
from disttree.growth.splitting.runs import VALUE_SHIFT, Runs


class Ties(NamedTuple):
    """For each node. Tolerances are well above rounding error, and relative, so scaling keeps the ties."""

    unsplit: Floats  # its cost as a leaf
    tolerance: Floats
    per_gain: float

    def enough(self, least: Array) -> Array:
        """The highest cost that ties with each node's least."""
        return np.asarray(least + self.tolerance + self.per_gain * np.maximum(self.unsplit - least, 0.0))


@inlined
def enough_for(ties: Ties, node: int, least: float) -> float:
    """`Ties.enough` for one node: a cost up to this ties with `least`."""
    return float(least + ties.tolerance[node] + ties.per_gain * max(ties.unsplit[node] - least, 0.0))


@inlined
def least_of(costs: Floats, n_costs: int) -> float:
    """Four minima at once, since each comparison would otherwise wait for the last.

    `costs` is flat, and holds no NaN among its first `n_costs`.
    """
    first = second = third = fourth = np.inf
    for index in range(n_costs // 4):
        first, second = min(first, costs[4 * index]), min(second, costs[4 * index + 1])
        third, fourth = min(third, costs[4 * index + 2]), min(fourth, costs[4 * index + 3])
    for index in range(n_costs // 4 * 4, n_costs):
        first = min(first, costs[index])
    return min(min(first, second), min(third, fourth))


@inner
def pick_threshold(
    runs: Runs,
    run: int,
    costs: Floats,
    cuts: Int64s,
    last_cost: float,
    is_apart: bool,
    ties: Ties,
    best: BestCuts,
) -> None:
    """Record the first candidate that ties with the feature's least cost. Every least-cost scan ends here.

    `cuts` holds each threshold's first entry on the right, ascending. `costs[1]` has their costs with missing
    values on the right or, if `is_apart`, in a third branch. `costs[0]` has them on the left, and is read
    only if they could go there. `last_cost` is that of the missing values against the rest. Ranges come
    from the highest down, so a cut that ties with an earlier range's takes its place.
    """
    has_missing = runs.entries[runs.start[run]] >> VALUE_SHIFT == 0
    n_left = len(cuts) if has_missing and not is_apart else 0
    least = min(last_cost, least_of(costs[1], len(cuts)), least_of(costs[0], n_left))
    best.scores[run, 0] = min(best.scores[run, 0], least)
    enough = enough_for(ties, runs.node[run], best.scores[run, 0])
    if least == np.inf or least > enough:
        return
    for cut in range(len(cuts)):
        if costs[1, cut] <= enough or (n_left and costs[0, cut] <= enough):
            best.cut[run] = cuts[cut]
            if has_missing:
                best.missing_branch[run] = 2 if is_apart else int(costs[1, cut] <= enough)
            return
    best.cut[run], best.missing_branch[run] = runs.stop[run], 1
