"""CART by the mean absolute deviation about the median.

Sums do not determine a median, so a run must hold each of its node's targets.
"""

import numpy as np

from disttree.growth.cart import Cart
from disttree.growth.categories import value_bounds
from disttree.growth.deviations import Peeling, score_sequence
from disttree.growth.rules import Found, OpenNodes
from disttree.growth.runs import ROW_MASK, VALUE_SHIFT, Runs
from disttree.growth.scan import Scoring, Workspace
from disttree.growth.subsets import is_exhaustive, pick_subset, sort_by
from disttree.growth.ties import Ties, pick_threshold
from disttree.histograms.fixed_point import push_digit
from disttree.histograms.scale import Scale, centred_target, weight_of
from disttree.jit import Array, inner, kernel
from disttree.model.tree import NONE

_TOLERANCE = 1e-14  # tight, since an outlier inflates every cost, and these are exact but for a few roundings


class Mae(Cart):
    """The second score is the node's own cost, which only a scan can tell."""

    blank_scores = (np.inf, 0.0)

    def _ties(self, nodes: OpenNodes, scores: Array | None = None) -> Ties:
        unsplit = np.zeros(len(nodes.number)) if scores is None else scores[:, :, 1].max(axis=1)
        return Ties(unsplit, _TOLERANCE * unsplit, 0.0)

    def scan(self, runs: Runs, nodes: OpenNodes, found: Found, is_wanted: Array | None = None) -> None:
        work = Workspace.of(runs, self.statistic.scale)
        shared = (
            self._scoring,
            self._ties(nodes),
            work,
            Peeling.of(len(work.position), self.statistic.scale),
            found,
        )
        is_categorical, is_wanted = (
            self.layout.is_categorical[runs.feature],
            self._wanted(runs, nodes, is_wanted),
        )
        if len(ordered := np.flatnonzero(is_wanted & ~is_categorical)):
            _search_thresholds(runs, ordered, *shared)
        if len(categorical := np.flatnonzero(is_wanted & is_categorical)):
            _search_subsets(runs, categorical, nodes.centres, *shared)


@inner
def _first_row(runs: Runs, run: int) -> int:
    first = ROW_MASK
    for entry in runs.entries[runs.start[run] : runs.stop[run]]:
        first = min(first, entry & ROW_MASK)
    return first


@inner
def _note_unsplit(cost: float, runs: Runs, run: int, ties: Ties, found: Found) -> None:
    found.scores[run, 1] = ties.unsplit[runs.node[run]] = cost
    ties.tolerance[runs.node[run]] = _TOLERANCE * cost


@inner
def _search_thresholds(
    runs: Runs, chosen: Array, scoring: Scoring, ties: Ties, work: Workspace, peeling: Peeling, found: Found
) -> None:
    for run in chosen:
        start, n_rows, position = runs.start[run], runs.stop[run] - runs.start[run], work.position
        n_values, first_row = value_bounds(runs, run, position), _first_row(runs, run)
        if n_values < 2:
            continue
        n_missing = position[1] - start if runs.entries[start] >> VALUE_SHIFT == 0 else 0
        n_ways = 2 if n_missing else 1
        cuts, n_cuts = position[n_ways : n_values + 1], n_values - n_ways
        origin = 0
        # Missing values come last, where the end of the known ones is a cut too, and then first.
        for way in range(n_ways):
            shift = 0 if way else n_missing
            for index in range(n_rows):
                at = index + shift - (n_rows if index + shift >= n_rows else 0)
                peeling.sequence[index] = (runs.entries[start + at] & ROW_MASK) - first_row
            for cut in range(len(cuts)):
                cuts[cut] += origin - (start + shift)
            origin, n_scored = start + shift, n_cuts + (shift > 0)
            unsplit = score_sequence(
                runs,
                first_row,
                n_rows,
                cuts[:n_scored],
                scoring.min_leaf_rows,
                scoring.scale,
                peeling,
                work.costs[1 - way],
            )
            _note_unsplit(unsplit, runs, run, ties, found)
        for cut in range(len(cuts)):
            cuts[cut] += origin
        last_cost = work.costs[1, n_cuts] if n_missing else np.inf
        if pick_threshold(work.costs, cuts, n_cuts, n_ways, last_cost, ties, runs.node[run], run, found):
            found.cut[run], found.missing_branch[run] = runs.stop[run], 1
        elif not n_missing:
            found.missing_branch[run] = NONE


@inner
def _fill_balance(
    rows: Array, running: Array, bounds: Array, members: Array, last_row: int, out: Array
) -> None:
    """The sum of these categories' rows after `last_row`, less the sum of their others."""
    for place in range(len(out)):
        out[place] = 0
    for value in members:
        low, high = bounds[value], bounds[value + 1]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if rows[middle] <= last_row else (low, middle)
        for place in range(len(out)):
            out[place] += (
                running[bounds[value + 1], place] + running[bounds[value], place] - 2 * running[low, place]
            )


@inner
def _median_row(
    rows: Array, running: Array, bounds: Array, members: Array, scale: Scale, balance: Array
) -> int:
    """Bisect for it, and leave its balance."""
    low, high = 0, len(rows) - 1
    while low < high:
        middle = (low + high) // 2
        _fill_balance(rows, running, bounds, members, middle, balance)
        low, high = (middle + 1, high) if weight_of(balance, 0, scale) > 0 else (low, middle)
    _fill_balance(rows, running, bounds, members, low, balance)
    return low


@kernel
def _score_every_subset(
    rows: Array, running: Array, bounds: Array, targets: Array, scoring: Scoring, work: Peeling
) -> Array:
    """Candidates are numbered as in the search for other criteria."""
    n_values = len(bounds) - 1
    costs, members = np.zeros((1 << (n_values - 1)) - 1), np.empty(n_values, np.int64)
    for mask in range(len(costs)):
        for side in range(2):
            n_members = n_rows = 0
            for value in range(n_values):
                if (2 * mask + 1) >> value & 1 != side:
                    members[n_members] = value
                    n_members += 1
                    n_rows += running[bounds[value + 1], 0] - running[bounds[value], 0]
            median = _median_row(rows, running, bounds, members[:n_members], scoring.scale, work.balance)
            cost = centred_target(work.balance, 0, scoring.scale, targets[median], work.spare)
            costs[mask] += cost if n_rows >= scoring.min_leaf_rows else np.inf
    return costs


@kernel
def _orderings(
    rows: Array, running: Array, bounds: Array, targets: Array, centre: Array, scoring: Scoring, work: Peeling
) -> Array:
    """The categories by median, by mean and, with a minimum leaf size, by rows."""
    n_values, scale = len(bounds) - 1, scoring.scale
    keys, member = np.zeros((3, n_values)), np.empty(1, np.int64)
    for value in range(n_values):
        member[0] = value
        median = targets[_median_row(rows, running, bounds, member, scale, work.balance)]
        for place in range(len(centre) - 1, -1, -1):
            keys[0, value] = push_digit(keys[0, value], median[place] - centre[place])
        _fill_balance(rows, running, bounds, member, -1, work.balance)
        keys[1, value] = centred_target(work.balance, 0, scale, centre, work.spare) / weight_of(
            work.balance, 0, scale
        )
        keys[2, value] = work.balance[0]
    orders = np.empty((2 + (scoring.min_leaf_rows > 1), n_values), np.int64)
    for ordering in range(len(orders)):
        sort_by(orders[ordering], keys[ordering])
    return orders


@kernel
def _search_subsets(
    runs: Runs,
    chosen: Array,
    centres: Array,
    scoring: Scoring,
    ties: Ties,
    work: Workspace,
    peeling: Peeling,
    found: Found,
) -> None:
    """Needs each category's entries to be in the order of their rows."""
    scale, least_rows = scoring.scale, scoring.min_leaf_rows
    for run in chosen:
        start, n_rows = runs.start[run], runs.stop[run] - runs.start[run]
        n_values, first_row = value_bounds(runs, run, work.position), _first_row(runs, run)
        if n_values < 2:
            continue
        rows, running = np.empty(n_rows, np.int64), np.zeros((n_rows + 1, scale.width), np.int64)
        for index in range(n_rows):
            rows[index] = peeling.sequence[index] = (runs.entries[start + index] & ROW_MASK) - first_row
            for place in range(scale.width):
                running[index + 1, place] = running[index, place] + runs.terms[first_row + rows[index], place]
        bounds, cuts, targets = (
            np.empty(n_values + 1, np.int64),
            np.empty(n_values, np.int64),
            runs.targets[first_row:],
        )
        for value in range(n_values + 1):
            bounds[value] = work.position[value] - start
        unsplit = score_sequence(runs, first_row, n_rows, cuts[:0], least_rows, scale, peeling, work.costs[0])
        _note_unsplit(unsplit, runs, run, ties, found)

        if is_exhaustive(runs, run, n_values):
            orders, costs = (
                np.empty((0, 0), np.int64),
                _score_every_subset(rows, running, bounds, targets, scoring, peeling),
            )
        else:
            orders = _orderings(rows, running, bounds, targets, centres[runs.node[run]], scoring, peeling)
            costs = np.empty(len(orders) * (n_values - 1))
            for ordering in range(len(orders)):
                n_placed = 0
                for index, value in enumerate(orders[ordering]):
                    for at in range(bounds[value], bounds[value + 1]):
                        peeling.sequence[n_placed] = rows[at]
                        n_placed += 1
                    cuts[index] = n_placed
                own = costs[ordering * (n_values - 1) :]
                score_sequence(runs, first_row, n_rows, cuts[: n_values - 1], least_rows, scale, peeling, own)
        pick_subset(runs, run, work.position[: n_values + 1], costs, orders, ties, found)
