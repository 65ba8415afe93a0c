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
        return Workspace(*map(np.empty, (side, side, (2, n_candidates), n_candidates, n_candidates)))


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
def score_cuts(
    bins: Array, order: Array, n_codes: int, scoring: Scoring, work: Workspace, costs: Array
) -> None:
    """Set `costs[i]` for sending `order[: i + 1]` left and the rest of `order[:n_codes]` right.

    Each side is summed from its own end: the total less the left could cancel to noise.
    """
    last = n_codes - 1
    for column in range(bins.shape[1]):
        below = above = 0.0
        for cut in range(last):
            below += bins[order[cut], column]
            above += bins[order[last - cut], column]
            if column == 0:
                work.rows[0, cut], work.rows[1, last - 1 - cut] = below, above
            else:
                work.left[cut, column - 1], work.right[last - 1 - cut, column - 1] = below, above
    score_candidates(last, scoring, work, costs)


@kernel
def mark_cut(order: Array, n_codes: int, cut: int, branch: Array) -> None:
    for index in range(n_codes):
        branch[order[index]] = index > cut
