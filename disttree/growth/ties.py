"""When two costs count as equal, and which candidate then wins."""

from typing import NamedTuple

import numpy as np

from disttree.growth.rules import Found
from disttree.jit import Array, inlined, inner


class Ties(NamedTuple):
    """For each node. Tolerances are well above rounding error, and relative, so scaling keeps the ties."""

    unsplit: Array  # its cost as a leaf
    tolerance: Array
    per_gain: float

    def enough(self, least: Array) -> Array:
        """The highest cost that ties with each node's least."""
        return np.asarray(least + self.tolerance + self.per_gain * np.maximum(self.unsplit - least, 0.0))


@inlined
def enough_for(ties: Ties, node: int, least: float) -> float:
    return float(least + ties.tolerance[node] + ties.per_gain * max(ties.unsplit[node] - least, 0.0))


@inlined
def least_of(costs: Array, n_costs: int) -> float:
    """Four minima at once, since each comparison would otherwise wait for the last."""
    first = second = third = fourth = np.inf
    for index in range(n_costs // 4):
        first, second = min(first, costs[4 * index]), min(second, costs[4 * index + 1])
        third, fourth = min(third, costs[4 * index + 2]), min(fourth, costs[4 * index + 3])
    for index in range(n_costs // 4 * 4, n_costs):
        first = min(first, costs[index])
    return min(min(first, second), min(third, fourth))


@inner
def pick_threshold(
    costs: Array,
    position: Array,
    n_cuts: int,
    n_ways: int,
    last_cost: float,
    ties: Ties,
    node: int,
    run: int,
    found: Found,
) -> bool:
    """Record the first cut that ties with the feature's least cost, and tell if the last candidate won.

    Cuts come by threshold, with missing values right (`costs[1]`) and then, if `n_ways` is 2, left. The
    last candidate sets the missing values against the rest. Ranges come from the highest down, so a cut that
    ties with an earlier range's takes its place.
    """
    least = min(last_cost, least_of(costs[1], n_cuts), least_of(costs[0], n_cuts * (n_ways - 1)))
    found.scores[run, 0] = min(found.scores[run, 0], least)
    enough = enough_for(ties, node, found.scores[run, 0])
    if least == np.inf or least > enough:
        return False
    for cut in range(n_cuts):
        if costs[1, cut] <= enough or (n_ways == 2 and costs[0, cut] <= enough):
            found.cut[run], found.missing_branch[run] = position[cut], costs[1, cut] <= enough
            return False
    return True
