"""Score ways to part a node's bins in two. The searches for thresholds and for subsets share this."""

from typing import NamedTuple

import numpy as np

from disttree.impurity import weighted_impurities
from disttree.jit import Array, kernel


class Scoring(NamedTuple):
    criterion: int
    min_leaf_rows: int


class Workspace(NamedTuple):
    """Room for a list of candidates: the two sides of each, their row counts and their costs."""

    left: Array
    right: Array
    rows: Array  # (2, candidates)
    left_cost: Array
    right_cost: Array

    @staticmethod
    def of(n_candidates: int, n_columns: int) -> "Workspace":
        side = (n_candidates, n_columns - 1)
        shapes = (side, side, (2, n_candidates), (n_candidates,), (n_candidates,))
        return Workspace._make(np.empty(shape) for shape in shapes)


@kernel
def present_codes(bins: Array, out: Array) -> int:
    """List the codes that have rows, in order but with missing last, and return how many there are."""
    n_present = 0
    for step in range(1, len(bins) + 1):
        code = step if step < len(bins) else 0
        out[n_present] = code
        n_present += bins[code, 0] > 0
    return n_present


@kernel
def score_candidates(n_candidates: int, scoring: Scoring, work: Workspace, costs: Array) -> None:
    """A candidate's cost is the weighted impurity that it leaves; infinite if a side has too few rows."""
    weighted_impurities(scoring.criterion, work.left, n_candidates, work.left_cost)
    weighted_impurities(scoring.criterion, work.right, n_candidates, work.right_cost)
    for index in range(n_candidates):
        is_feasible = min(work.rows[0, index], work.rows[1, index]) >= scoring.min_leaf_rows
        costs[index] = work.left_cost[index] + work.right_cost[index] if is_feasible else np.inf


@kernel
def _sum_side(bins: Array, order: Array, n_cuts: int, shift: int, step: int, rows: Array, out: Array) -> None:
    """Running sums of `bins[order[cut + shift]]`, two columns at a time so that the additions overlap."""
    n_columns = out.shape[1]
    for column in range(0, n_columns, 2):
        first, second = np.uint64(column), np.uint64(min(column + 1, n_columns - 1))
        n_rows = first_sum = second_sum = 0.0
        for index in range(n_cuts):
            cut = np.uint64(index if step > 0 else n_cuts - 1 - index)
            code = np.uint64(order[cut + np.uint64(shift)])
            n_rows += bins[code, 0]
            first_sum += bins[code, first + np.uint64(1)]
            second_sum += bins[code, second + np.uint64(1)]
            rows[cut], out[cut, first], out[cut, second] = n_rows, first_sum, second_sum


@kernel
def score_cuts(
    bins: Array, order: Array, n_codes: int, scoring: Scoring, work: Workspace, costs: Array
) -> None:
    """Set `costs[i]` for sending `order[: i + 1]` left and the rest of `order[:n_codes]` right.

    Each side is summed from its own end: the total less the left could cancel to noise.
    """
    last = n_codes - 1
    _sum_side(bins, order, last, 0, 1, work.rows[0], work.left)
    _sum_side(bins, order, last, 1, -1, work.rows[1], work.right)
    score_candidates(last, scoring, work, costs)


@kernel
def mark_cut(order: Array, n_codes: int, cut: int, branch: Array) -> None:
    for index in range(n_codes):
        branch[order[index]] = index > cut
