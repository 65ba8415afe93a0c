"""Find the split that leaves the least absolute deviation about the medians.

Sums do not determine a median, so a run must hold each of its node's targets.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Floats, Int64s, inner, kernel
from disttree.algorithms.mae.deviations import MedianWorkspace, score_sequence
from disttree.dataset import FeatureLayout
from disttree.growth.constraints import LEAST_WEIGHT
from disttree.growth.splitting import BestCuts, LeastCostSplitter, OpenNodes
from disttree.growth.splitting.categories import value_bounds
from disttree.growth.splitting.chance import discount, has_many_categories, share_by_chance, spread_of_classes
from disttree.growth.splitting.limits import DIRECTION, set_limits
from disttree.growth.splitting.runs import ROW_MASK, VALUE_SHIFT, Runs
from disttree.growth.splitting.subsets import is_exhaustive, pick_subset, sort_by
from disttree.growth.splitting.ties import Ties, pick_threshold
from disttree.histograms.fixed_point import push_digit
from disttree.histograms.statistics import Medians
from disttree.histograms.sums import Packing, centred_target, weight_of

TOLERANCE = 1e-14  # tight, since an outlier inflates every cost, and these are exact but for a few roundings


class _Categories(NamedTuple):
    """A run's rows by category and, within one, by target."""

    rows: Int64s
    running: Int64s  # (rows + 1, width): the sum of the rows before each
    bounds: Int64s  # where each category starts, and then the end
    targets: Int64s  # (rows, digits), by the row's number


class MaeSplitter(LeastCostSplitter, skips_losers=True):
    """The second score is the node's own cost, which only a scan can tell."""

    blank_scores = (np.inf, 0.0)

    def __init__(self, layout: FeatureLayout, statistic: Medians, min_leaf_rows: int) -> None:
        super().__init__(layout, statistic)
        self.min_leaf_rows = min_leaf_rows

    def ties(self, nodes: OpenNodes, scores: Floats | None = None) -> Ties:
        unsplit = np.zeros(len(nodes.number)) if scores is None else scores[:, :, 1].max(axis=1)
        return Ties(unsplit=unsplit, tolerance=TOLERANCE * unsplit, per_gain=0.0)

    def scan_thresholds(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        _search_thresholds(runs, chosen, nodes, self.ties(nodes), self._workspace(runs, nodes), best)

    def scan_categories(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        work, by_chance = self._workspace(runs, nodes), np.zeros(len(chosen))
        if self.category_penalty:
            many = has_many_categories(self.layout)[runs.feature[chosen]]
            shares = _shares_by_chance(runs, chosen[many], *self.statistic.counts_at, work.position)
            by_chance[many] = self.category_penalty * shares
        _search_subsets(runs, chosen[by_chance < 1], nodes, self.ties(nodes), work, best)
        discount(best, chosen, by_chance, best.scores[chosen, 1])

    def _workspace(self, runs: Runs, nodes: OpenNodes) -> MedianWorkspace:
        return MedianWorkspace.of(runs, self.min_leaf_rows, self.statistic.packing, nodes.is_constrained)


@inner
def _first_row(runs: Runs, run: int) -> int:
    """A run's rows are consecutive, from this one."""
    first = ROW_MASK
    for entry in runs.entries[runs.start[run] : runs.stop[run]]:
        first = min(first, entry & ROW_MASK)
    return first


@inner
def _note_unsplit(cost: float, runs: Runs, run: int, ties: Ties, best: BestCuts) -> None:
    """Record a node's own cost, which also sets its tolerance for ties."""
    best.scores[run, 1] = ties.unsplit[runs.node[run]] = cost
    ties.tolerance[runs.node[run]] = TOLERANCE * cost


@inner
def _search_thresholds(
    runs: Runs, chosen: Int64s, nodes: OpenNodes, ties: Ties, work: MedianWorkspace, best: BestCuts
) -> None:
    """Fill in `best` for the runs that `chosen` lists. Their rows must be numbered in the targets' order."""
    for run in chosen:
        set_limits(runs, run, nodes, work.limits)
        search_run(runs, run, ties, work, best)


@inner
def search_run(runs: Runs, run: int, ties: Ties, work: MedianWorkspace, best: BestCuts) -> None:
    """Fill in `best` for one run of an ordered feature, within `work.limits`."""
    start, n_rows, position = runs.start[run], runs.stop[run] - runs.start[run], work.position
    n_values, first_row = value_bounds(runs, run, position), _first_row(runs, run)
    if n_values < 2:
        return
    n_missing = position[1] - start if runs.entries[start] >> VALUE_SHIFT == 0 else 0
    n_ways = 2 if n_missing else 1
    cuts, n_cuts = position[n_ways : n_values + 1], n_values - n_ways
    origin = 0
    # Missing values come last, where the end of the known ones is a cut too, and then first.
    for way in range(n_ways):
        shift = 0 if way else n_missing
        for index in range(n_rows):
            at = index + shift - (n_rows if index + shift >= n_rows else 0)
            work.sequence[index] = (runs.entries[start + at] & ROW_MASK) - first_row
        for cut in range(len(cuts)):
            cuts[cut] += origin - (start + shift)
        origin, n_scored = start + shift, n_cuts + (shift > 0)
        unsplit = score_sequence(runs, first_row, n_rows, cuts[:n_scored], work, work.costs[1 - way])
        _note_unsplit(unsplit, runs, run, ties, best)
        for cut in range(n_cuts if len(work.limits) else 0):
            if work.limits[DIRECTION] * work.rise[cut] < 0:
                work.costs[1 - way, cut] = np.inf
    for cut in range(len(cuts)):
        cuts[cut] += origin
    last_cost = work.costs[1, n_cuts] if n_missing else np.inf
    pick_threshold(runs, run, work.costs, cuts[:n_cuts], last_cost, False, ties, best)


@inner
def _fill_balance(by_value: _Categories, members: Int64s, last_row: int, out: Int64s) -> None:
    """The sum of these categories' rows after `last_row`, less the sum of their others.

    `members` lists categories, and `out` is one sum wide.
    """
    rows, running, bounds, _ = by_value
    for place in range(len(out)):
        out[place] = 0
    for value in members:
        low, high = bounds[value], bounds[value + 1]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if rows[middle] <= last_row else (low, middle)
        for place in range(len(out)):
            both_ends = running[bounds[value + 1], place] + running[bounds[value], place]
            out[place] += both_ends - 2 * running[low, place]


@inner
def _median_row(by_value: _Categories, members: Int64s, packing: Packing, balance: Int64s) -> int:
    """Bisect for it, and leave its balance.

    `members` lists at least one category, and `balance` is one sum wide.
    """
    low, high = 0, len(by_value.rows) - 1
    while low < high:
        middle = (low + high) // 2
        _fill_balance(by_value, members, middle, balance)
        low, high = (middle + 1, high) if weight_of(balance, 0, packing) > 0 else (low, middle)
    _fill_balance(by_value, members, low, balance)
    return low


@kernel
def _score_every_subset(by_value: _Categories, work: MedianWorkspace) -> Floats:
    """Candidates are numbered as in the search for other criteria."""
    (_, running, bounds, targets), n_values = by_value, len(by_value.bounds) - 1
    costs, members = np.zeros((1 << (n_values - 1)) - 1), np.empty(n_values, np.int64)
    for mask in range(len(costs)):
        for side in range(2):
            n_members = n_rows = 0
            for value in range(n_values):
                if (2 * mask + 1) >> value & 1 != side:
                    members[n_members] = value
                    n_members += 1
                    n_rows += running[bounds[value + 1], 0] - running[bounds[value], 0]
            if len(work.limits):
                _fill_balance(by_value, members[:n_members], -1, work.balance)
                n_rows *= weight_of(work.balance, 0, work.packing) >= work.limits[LEAST_WEIGHT]
            median = _median_row(by_value, members[:n_members], work.packing, work.balance)
            cost = centred_target(work.balance, 0, work.packing, targets[median], work.spare)
            costs[mask] += cost if n_rows >= work.min_leaf_rows else np.inf
    return costs


@kernel
def _orderings(by_value: _Categories, centre: Int64s, work: MedianWorkspace) -> Int64s:
    """The categories by median, by mean and, with a minimum leaf size, by rows.

    Shapes: centre (digits,); the result (orderings, categories).
    """
    n_values, packing = len(by_value.bounds) - 1, work.packing
    keys, member = np.zeros((3, n_values)), np.empty(1, np.int64)
    for value in range(n_values):
        member[0] = value
        median = by_value.targets[_median_row(by_value, member, packing, work.balance)]
        for place in range(len(centre) - 1, -1, -1):
            keys[0, value] = push_digit(keys[0, value], median[place] - centre[place])
        _fill_balance(by_value, member, -1, work.balance)
        total = centred_target(work.balance, 0, packing, centre, work.spare)
        keys[1, value] = total / weight_of(work.balance, 0, packing)
        keys[2, value] = work.balance[0]
    orders = np.empty((2 + (work.min_leaf_rows > 1), n_values), np.int64)
    for ordering in range(len(orders)):
        sort_by(orders[ordering], keys[ordering])
    return orders


@kernel
def _shares_by_chance(runs: Runs, chosen: Int64s, place: int, unit: float, starts: Int64s) -> Floats:
    """As for three classes: below the median, at it, and above. `starts` is room for the longest run."""
    shares, targets = np.empty(len(chosen)), runs.targets
    for index, run in enumerate(chosen):
        median, excess = _first_row(runs, run) - 1, 0
        for entry in runs.entries[runs.start[run] : runs.stop[run]]:
            excess += runs.terms[entry & ROW_MASK, place]
        while excess > 0:
            median += 1
            excess -= 2 * runs.terms[median, place]
        counts = np.zeros((value_bounds(runs, run, starts), 3))
        for value in range(len(counts)):
            for entry in runs.entries[starts[value] : starts[value + 1]]:
                row, is_median = entry & ROW_MASK, True
                for digit in range(targets.shape[1]):
                    is_median &= targets[row, digit] == targets[median, digit]
                counts[value, 1 if is_median else 2 * (row > median)] += runs.terms[row, place]
        shares[index] = share_by_chance(runs, run, spread_of_classes(counts, unit, np.ones(3)))
    return shares


@kernel
def _search_subsets(
    runs: Runs, chosen: Int64s, nodes: OpenNodes, ties: Ties, work: MedianWorkspace, best: BestCuts
) -> None:
    """Needs each category's entries to be in the order of their rows."""
    packing = work.packing
    for run in chosen:
        start, n_rows = runs.start[run], runs.stop[run] - runs.start[run]
        n_values, first_row = value_bounds(runs, run, work.position), _first_row(runs, run)
        if n_values < 2:
            continue
        set_limits(runs, run, nodes, work.limits)
        rows, running = np.empty(n_rows, np.int64), np.zeros((n_rows + 1, packing.width), np.int64)
        for index in range(n_rows):
            rows[index] = work.sequence[index] = (runs.entries[start + index] & ROW_MASK) - first_row
            for place in range(packing.width):
                running[index + 1, place] = running[index, place] + runs.terms[first_row + rows[index], place]
        bounds, cuts = np.empty(n_values + 1, np.int64), np.empty(n_values, np.int64)
        by_value = _Categories(rows=rows, running=running, bounds=bounds, targets=runs.targets[first_row:])
        for value in range(n_values + 1):
            bounds[value] = work.position[value] - start
        unsplit = score_sequence(runs, first_row, n_rows, cuts[:0], work, work.costs[0])
        _note_unsplit(unsplit, runs, run, ties, best)

        if is_exhaustive(runs, run, n_values):
            orders = np.empty((0, 0), np.int64)
            costs = _score_every_subset(by_value, work)
        else:
            orders = _orderings(by_value, nodes.centres[runs.node[run]], work)
            costs = np.empty(len(orders) * (n_values - 1))
            for ordering in range(len(orders)):
                n_placed = 0
                for index, value in enumerate(orders[ordering]):
                    for at in range(bounds[value], bounds[value + 1]):
                        work.sequence[n_placed] = rows[at]
                        n_placed += 1
                    cuts[index] = n_placed
                own = costs[ordering * (n_values - 1) :]
                score_sequence(runs, first_row, n_rows, cuts[: n_values - 1], work, own)
        pick_subset(runs, run, work.position[: n_values + 1], costs, orders, ties, best)
