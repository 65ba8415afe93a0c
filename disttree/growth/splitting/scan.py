"""Score the cuts of a run by a criterion. CART, ID3 and C4.5 all find their thresholds' costs here.

Two scans remain apart. Newton's keeps its four sums in registers, where this one writes a table of floats for
each block of cuts. MAE's has no sums that give a median, so it moves the median row by row.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Floats, Int64s, inlined, inner
from disttree.growth.criteria import CODES, weighted_impurities
from disttree.growth.splitting.limits import N_LIMITS, refuse_cuts
from disttree.growth.splitting.runs import ROW_MASK, VALUE_SHIFT, Runs
from disttree.histograms.fixed_point import push_digit
from disttree.histograms.sums import SPARE_DIGITS, Packing, centred_target, weight_of

MISSING_LEFT, MISSING_RIGHT, MISSING_APART = 0, 1, 2
WHOLE, MISSING, KNOWN, _LEFT, _RIGHT = range(5)
_BLOCK = 128  # cuts are scored in blocks that stay in cache


class Scoring(NamedTuple):
    """What a scan needs to turn sums into costs."""

    criterion: int  # its code in `criteria.CODES`
    is_numeric: bool  # whether the criterion takes a weight and a sum of targets, not class weights
    min_leaf_rows: int
    packing: Packing
    has_two_digits: bool | None  # in a weight; None instead of False, so that numba leaves their code out

    @staticmethod
    def of(criterion: str, min_leaf_rows: int, packing: Packing) -> "Scoring":
        return Scoring(
            criterion=CODES[criterion],
            is_numeric=packing.target_stop > packing.target_at,
            min_leaf_rows=min_leaf_rows,
            packing=packing,
            has_two_digits=packing.weight_stop == 3 or None,
        )


class Workspace(NamedTuple):
    """Room to score one run. Only the classes that its node has get a column."""

    scoring: Scoring

    column_of: Int64s
    class_weights: Floats
    sums: Int64s  # exact, for WHOLE, MISSING, KNOWN and the two sides
    spare: Int64s
    sides: Floats  # (2, a flattened table of floats with a row for each cut in the block)
    side_rows: Floats
    side_costs: Floats
    position: Int64s  # for each cut of the run, the first entry on its right
    costs: Floats  # (2, cuts), so that both ways for missing values fit
    side_weights: Floats  # (2, cuts), if asked for
    limits: Floats  # the run's, and then its direction; empty without constraints

    @staticmethod
    def of(
        runs: Runs, scoring: Scoring, with_weights: bool = False, with_limits: bool = False
    ) -> "Workspace":
        n_groups, longest = len(scoring.packing.class_weights), runs.longest() + 1
        return Workspace(
            scoring=scoring,
            column_of=np.empty(n_groups, np.int64),
            class_weights=np.empty(n_groups),
            sums=np.empty((5, n_groups * scoring.packing.width), np.int64),
            spare=np.empty(SPARE_DIGITS, np.int64),
            sides=np.empty((2, _BLOCK * max(2, n_groups))),
            side_rows=np.empty((2, _BLOCK)),
            side_costs=np.empty((2, _BLOCK)),
            position=np.empty(longest, np.int64),
            costs=np.empty((2, longest)),
            side_weights=np.empty((2, longest * with_weights)),
            limits=np.empty(N_LIMITS * with_limits),
        )


@inner
def open_node(totals: Int64s, work: Workspace) -> int:
    """Set the WHOLE sum, and return how many groups the node has.

    Shapes: totals (groups, width).
    """
    n_groups, packing = 0, work.scoring.packing
    for group in range(len(totals)):
        work.column_of[group] = n_groups
        if totals[group, 0] > 0:
            work.class_weights[n_groups] = packing.class_weights[group]
            for place in range(packing.width):
                work.sums[WHOLE, n_groups * packing.width + place] = totals[group, place]
            n_groups += 1
    return n_groups


@inlined
def add_entry(runs: Runs, at: int, width: int, column_of: Int64s, sums: Int64s) -> None:
    """Add one entry to `sums`, which is flat, with `width` places for each of the node's groups."""
    row = np.uint64(runs.entries[at] & ROW_MASK)
    first = column_of[np.uint32(runs.groups[row])] * width
    for place in range(width):
        sums[np.uint64(first + place)] += runs.terms[row, place]


@inlined
def open_run(runs: Runs, run: int, n_groups: int, work: Workspace) -> int:
    """Set the MISSING and KNOWN sums, and return the first entry that has a value."""
    at, width = runs.start[run], work.scoring.packing.width
    for place in range(n_groups * width):
        work.sums[MISSING, place] = 0
    while at < runs.stop[run] and runs.entries[at] >> VALUE_SHIFT == 0:
        add_entry(runs, at, width, work.column_of, work.sums[MISSING])
        at += 1
    for place in range(n_groups * width):
        work.sums[KNOWN, place] = work.sums[WHOLE, place] - work.sums[MISSING, place]
    return int(at)


@inlined
def fill_floats(sums: Int64s, n_groups: int, centre: Int64s, work: Workspace, out: Floats) -> int:
    """Write one sum as the impurity formulas take it, and return its rows.

    Shapes: sums (groups * width,), centre (digits,) or empty for classes, out (columns,).
    """
    n_rows, packing = 0, work.scoring.packing
    for group in range(n_groups):
        n_rows += sums[np.uint64(group * packing.width)]
        out[group] = weight_of(sums, group * packing.width, packing) * work.class_weights[group]
    if len(centre):
        out[1] = centred_target(sums, 0, packing, centre, work.spare)
    return n_rows


@inner
def measure(which: int, n_groups: int, centre: Int64s, work: Workspace) -> tuple[int, float, float]:
    """The rows, the weight and the weighted impurity of one of the sums.

    Needs `open_node` and, for any sum but WHOLE, `open_run`.
    """
    floats, n_columns = work.sides[0], 2 if work.scoring.is_numeric else n_groups
    n_rows = fill_floats(work.sums[which], n_groups, centre, work, floats)
    weighted_impurities(work.scoring.criterion, floats, 1, n_columns, work.side_costs[0])
    weight = 0.0
    for group in range(n_groups):
        weight += floats[group]
    return n_rows, weight, work.side_costs[0, 0]


@inner
def score_cuts(
    runs: Runs, first: int, stop: int, missing_side: int, n_groups: int, centre: Int64s, work: Workspace
) -> int:
    """List the cuts between values, and return how many there are.

    A cut's cost, in `work.costs[missing_side % 2]`, is the weighted impurity that it leaves, or infinity if a
    side has too few rows or breaks a limit.

    Needs `open_node` and `open_run`, and `first` must be past the missing entries.
    """
    scoring, sums, n_columns = work.scoring, work.sums, 2 if work.scoring.is_numeric else n_groups
    for place in range(n_groups * scoring.packing.width):
        sums[_LEFT, place] = sums[MISSING, place] if missing_side == MISSING_LEFT else 0
        sums[_RIGHT, place] = sums[WHOLE if missing_side == MISSING_RIGHT else KNOWN, place]
    n_cuts = 0
    for at in range(first, stop - 1, _BLOCK):
        end, position = min(at + _BLOCK, stop - 1), work.position[n_cuts:]
        if scoring.packing.width == 1 and n_groups == 2:
            n_new = _sum_two_counts(runs, at, end, work, position)
        elif scoring.packing.weight_stop == 3 and n_groups == 2:
            n_new = _sum_two_weights(scoring.has_two_digits, runs, at, end, work, position)
        else:
            n_new = _sum_sides(runs, at, end, n_groups, centre, work, position)
        for side in range(2):
            weighted_impurities(scoring.criterion, work.sides[side], n_new, n_columns, work.side_costs[side])
        costs = work.costs[missing_side % 2, n_cuts:]
        for cut in range(n_new):
            is_feasible = min(work.side_rows[0, cut], work.side_rows[1, cut]) >= scoring.min_leaf_rows
            costs[cut] = work.side_costs[0, cut] + work.side_costs[1, cut] if is_feasible else np.inf
        if len(work.limits):
            refuse_cuts(
                work.sides[0], work.sides[1], n_columns, scoring.is_numeric, work.limits, costs[:n_new]
            )
        if work.side_weights.shape[1]:
            for side in range(2):
                weights, floats = work.side_weights[side, n_cuts:], work.sides[side]
                for column in range(n_columns):
                    for cut in range(n_new):
                        before = weights[cut] if column else 0.0
                        weights[cut] = floats[np.uint64(cut * n_columns + column)] + before
        n_cuts += n_new
    return n_cuts


@inlined
def _sum_sides(
    runs: Runs, first: int, stop: int, n_groups: int, centre: Int64s, work: Workspace, position: Int64s
) -> int:
    """Move entries from the right to the left, and write both sides wherever the value then changes.

    Takes at most _BLOCK entries, and reads the one at `stop` too.
    """
    left, right, n_cuts = work.sums[_LEFT], work.sums[_RIGHT], 0
    packing, n_columns = work.scoring.packing, 2 if work.scoring.is_numeric else n_groups
    for at in range(first, stop):
        entry = runs.entries[np.uint64(at)]
        row = np.uint64(entry & ROW_MASK)
        column = work.column_of[np.uint32(runs.groups[row])] * packing.width
        for place in range(max(packing.target_stop, 1)):
            left[np.uint64(column + place)] += runs.terms[row, place]
            right[np.uint64(column + place)] -= runs.terms[row, place]
        if (entry ^ runs.entries[np.uint64(at + 1)]) >> VALUE_SHIFT:
            cut, offset = np.uint64(n_cuts), np.uint64(n_cuts * n_columns)
            work.side_rows[0, cut] = fill_floats(left, n_groups, centre, work, work.sides[0, offset:])
            work.side_rows[1, cut] = fill_floats(right, n_groups, centre, work, work.sides[1, offset:])
            position[cut] = at + 1
            n_cuts += 1
    return n_cuts


@inlined
def _sum_two_counts(runs: Runs, first: int, stop: int, work: Workspace, position: Int64s) -> int:
    """`_sum_sides` for the commonest case, with the sums in registers and no branch."""
    left, right, sides = work.sums[_LEFT], work.sums[_RIGHT], work.sides
    n_rows, n_second = left[0] + left[1], left[1]
    all_rows, all_second = n_rows + right[0] + right[1], n_second + right[1]
    n_cuts = 0
    for at in range(first, stop):
        entry = runs.entries[np.uint64(at)]
        row, cut = np.uint64(entry & ROW_MASK), np.uint64(n_cuts)
        n_rows += runs.terms[row, 0]
        n_second += runs.terms[row, 0] * work.column_of[np.uint32(runs.groups[row])]
        work.side_rows[0, cut], work.side_costs[0, cut], position[cut] = n_rows, n_second, at + 1
        n_cuts += (entry ^ runs.entries[np.uint64(at + 1)]) >> VALUE_SHIFT != 0
    first_weight, second_weight = work.class_weights[0], work.class_weights[1]
    for index in range(n_cuts):
        rows, second = work.side_rows[0, index], work.side_costs[0, index]
        work.side_rows[1, index] = all_rows - rows
        sides[0, 2 * index], sides[0, 2 * index + 1] = (rows - second) * first_weight, second * second_weight
        sides[1, 2 * index] = (all_rows - all_second - (rows - second)) * first_weight
        sides[1, 2 * index + 1] = (all_second - second) * second_weight
    left[0], left[1] = n_rows - n_second, n_second
    right[0], right[1] = all_rows - all_second - left[0], all_second - n_second
    return n_cuts


@inlined
def _sum_two_weights(
    is_needed: bool | None, runs: Runs, first: int, stop: int, work: Workspace, position: Int64s
) -> int:
    """The same for two classes whose weights have two digits, as C4.5's do. A sum is four places wide."""
    if is_needed is None:
        return 0
    left, right, sides = work.sums[_LEFT], work.sums[_RIGHT], work.sides
    rows, low, high = left[0] + left[4], left[1] + left[5], left[2] + left[6]
    second_low, second_high = left[5], left[6]
    all_rows = rows + right[0] + right[4]
    all_low, all_high = low + right[1] + right[5], high + right[2] + right[6]
    all_second_low, all_second_high = second_low + right[5], second_high + right[6]
    first_weight, second_weight, n_cuts = work.class_weights[0], work.class_weights[1], 0
    for at in range(first, stop):
        entry = runs.entries[np.uint64(at)]
        row, cut, offset = np.uint64(entry & ROW_MASK), np.uint64(n_cuts), np.uint64(2 * n_cuts)
        is_second = work.column_of[np.uint32(runs.groups[row])]
        rows, low, high = rows + runs.terms[row, 0], low + runs.terms[row, 1], high + runs.terms[row, 2]
        second_low += is_second * runs.terms[row, 1]
        second_high += is_second * runs.terms[row, 2]
        later_low, later_high = all_second_low - second_low, all_second_high - second_high
        sides[0, offset] = push_digit(float(high - second_high), low - second_low) * first_weight
        sides[0, offset + np.uint64(1)] = push_digit(float(second_high), second_low) * second_weight
        later_first = push_digit(float(all_high - high - later_high), all_low - low - later_low)
        sides[1, offset] = later_first * first_weight
        sides[1, offset + np.uint64(1)] = push_digit(float(later_high), later_low) * second_weight
        work.side_rows[0, cut], work.side_rows[1, cut], position[cut] = rows, all_rows - rows, at + 1
        n_cuts += (entry ^ runs.entries[np.uint64(at + 1)]) >> VALUE_SHIFT != 0
    # Only the total of the row counts is ever read, so the first class keeps it.
    left[0], left[1], left[2] = rows, low - second_low, high - second_high
    left[4], left[5], left[6] = 0, second_low, second_high
    right[4], right[5], right[6] = 0, all_second_low - second_low, all_second_high - second_high
    right[0], right[1], right[2] = all_rows - rows, all_low - low - right[5], all_high - high - right[6]
    return n_cuts
