"""Sum a categorical feature's run by value, for the searches that take each value whole."""

import numpy as np

from disttree.growth import scan
from disttree.growth.rules import OpenNodes
from disttree.growth.runs import VALUE_SHIFT, Runs
from disttree.growth.scan import Scoring, Workspace, add_entry, columns_for, fill_floats, open_node
from disttree.impurity import weighted_impurities
from disttree.jit import Array, inner, kernel


@inner
def value_bounds(runs: Runs, run: int, out: Array) -> int:
    """Set `out` to where each value's entries start, and then end. Returns how many values there are."""
    n_values = 0
    for at in range(runs.start[run], runs.stop[run]):
        if at == runs.start[run] or (runs.entries[at] ^ runs.entries[at - 1]) >> VALUE_SHIFT:
            out[n_values] = at
            n_values += 1
    out[n_values] = runs.stop[run]
    return n_values


@kernel
def sum_by_value(
    runs: Runs, run: int, nodes: OpenNodes, scoring: Scoring, work: Workspace
) -> tuple[Array, Array]:
    """For each value, missing first: its rows, and its floats. Its entries are left in `work.position`."""
    node, width, sums = runs.node[run], scoring.scale.width, work.sums[scan.KNOWN]
    n_groups, n_values = (
        open_node(nodes.totals[node], scoring.scale, work),
        value_bounds(runs, run, work.position),
    )
    rows, floats = np.empty(n_values), np.empty((n_values, columns_for(scoring.criterion, n_groups)))
    for value in range(n_values):
        for place in range(n_groups * width):
            sums[place] = 0
        for at in range(work.position[value], work.position[value + 1]):
            add_entry(runs, at, width, work.column_of, sums)
        rows[value] = fill_floats(sums, n_groups, nodes.centres[node], scoring.scale, work, floats[value])
    return rows, floats


@kernel
def costs_of(criterion: int, floats: Array) -> Array:
    costs = np.empty(len(floats))
    weighted_impurities(criterion, floats.reshape(-1), len(floats), floats.shape[1], costs)
    return costs
