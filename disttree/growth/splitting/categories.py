"""Sum a categorical feature's run by value, for the searches that take each value whole."""

import numpy as np

from disttree._native import Floats, Int64s, inner, kernel
from disttree.growth.splitting import scan
from disttree.growth.splitting.nodes import OpenNodes
from disttree.growth.splitting.runs import VALUE_SHIFT, Runs
from disttree.growth.splitting.scan import Workspace, add_entry, fill_floats, open_node


@inner
def value_bounds(runs: Runs, run: int, out: Int64s) -> int:
    """Set `out` to where each value's entries start, and then end. Returns how many values there are.

    `out` must be longer than the run.
    """
    n_values = 0
    for at in range(runs.start[run], runs.stop[run]):
        if at == runs.start[run] or (runs.entries[at] ^ runs.entries[at - 1]) >> VALUE_SHIFT:
            out[n_values] = at
            n_values += 1
    out[n_values] = runs.stop[run]
    return n_values


@kernel
def sum_by_value(runs: Runs, run: int, nodes: OpenNodes, work: Workspace) -> tuple[Floats, Floats]:
    """For each value, missing first: its rows, and its floats. Its entries are left in `work.position`."""
    node, width, sums = runs.node[run], work.scoring.packing.width, work.sums[scan.KNOWN]
    n_groups, n_values = open_node(nodes.totals[node], work), value_bounds(runs, run, work.position)
    rows, floats = np.empty(n_values), np.empty((n_values, 2 if work.scoring.is_numeric else n_groups))
    for value in range(n_values):
        for place in range(n_groups * width):
            sums[place] = 0
        for at in range(work.position[value], work.position[value + 1]):
            add_entry(runs, at, width, work.column_of, sums)
        rows[value] = fill_floats(sums, n_groups, nodes.centres[node], work, floats[value])
    return rows, floats
