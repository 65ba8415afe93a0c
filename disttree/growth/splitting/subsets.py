"""Search the subsets of a categorical feature. Missing is one more category.

Candidates are numbered. A search scores them all, then asks which categories the winner sends right.
"""

import numpy as np

from disttree._native import Floats, Int64s, inner, kernel
from disttree.growth.criteria import costs_of
from disttree.growth.splitting.categories import sum_by_value
from disttree.growth.splitting.limits import refuse_cuts, set_limits
from disttree.growth.splitting.nodes import BestCuts, OpenNodes
from disttree.growth.splitting.runs import VALUE_SHIFT, Runs
from disttree.growth.splitting.scan import Scoring, Workspace
from disttree.growth.splitting.ties import Ties, enough_for, least_of

EXHAUSTIVE_CATEGORIES = 10
_CLASS_ORDERINGS = 16
_POWER_ITERATIONS = 16


@inner
def sort_by(order: Int64s, key: Floats) -> None:
    """Fill `order` with the items by `key[item]`, then by item. NumPy's sorts take seconds to compile.

    Both have an entry for each item, and no key is NaN.
    """
    gap = 1
    for item in range(len(order)):
        order[item] = item
    while gap < len(order) // 3:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, len(order)):
            item, at = order[index], index
            while at >= gap and (key[order[at - gap]], order[at - gap]) > (key[item], item):
                order[at] = order[at - gap]
                at -= gap
            order[at] = item
        gap //= 3


@kernel
def _score(rows: Floats, sides: Floats, scoring: Scoring, limits: Floats, costs: Floats) -> None:
    """Shapes: rows (2, candidates), sides (2, candidates, columns)."""
    left, right = costs_of(scoring.criterion, sides[0]), costs_of(scoring.criterion, sides[1])
    for index in range(len(costs)):
        is_feasible = min(rows[0, index], rows[1, index]) >= scoring.min_leaf_rows
        costs[index] = left[index] + right[index] if is_feasible else np.inf
    if len(limits):
        refuse_cuts(
            sides[0].reshape(-1), sides[1].reshape(-1), sides.shape[2], scoring.is_numeric, limits, costs
        )


@kernel
def _score_every_subset(rows: Floats, floats: Floats, scoring: Scoring, limits: Floats) -> Floats:
    """Bit i of a candidate sends category i + 1 left, to join category 0. All bits would be no split.

    Shapes: rows (categories,), floats (categories, columns).
    """
    full, n_columns = (1 << (len(rows) - 1)) - 1, floats.shape[1]
    side_rows, sides, sums = np.empty((2, full)), np.empty((2, full, n_columns)), np.zeros(full + 1)
    for column in range(n_columns + 1):
        for bit in range(len(rows) - 1):
            term = floats[bit + 1, column] if column < n_columns else rows[bit + 1]
            for mask in range(1 << bit):
                sums[mask | (1 << bit)] = sums[mask] + term
        for mask in range(full):
            if column < n_columns:
                sides[0, mask, column] = floats[0, column] + sums[mask]
                sides[1, mask, column] = sums[full - mask]
            else:
                side_rows[0, mask], side_rows[1, mask] = rows[0] + sums[mask], sums[full - mask]
    costs = np.empty(full)
    _score(side_rows, sides, scoring, limits, costs)
    return costs


@kernel
def _score_orderings(
    rows: Floats, floats: Floats, orders: Int64s, scoring: Scoring, limits: Floats
) -> Floats:
    """Each cut of each ordering in turn. Each side is summed from its own end, so nothing cancels.

    Shapes: rows (categories,), floats (categories, columns), orders (orderings, categories).
    """
    last, n_columns = len(rows) - 1, floats.shape[1]
    side_rows, sides = np.empty((2, last)), np.empty((2, last, n_columns))
    costs = np.empty(len(orders) * last)
    for ordering in range(len(orders)):
        for side in range(2):
            for step in range(last):
                cut, before = (step, step - 1) if side == 0 else (last - 1 - step, last - step)
                value = orders[ordering, cut + side]
                side_rows[side, cut] = rows[value] + (side_rows[side, before] if step else 0.0)
                for column in range(n_columns):
                    so_far = sides[side, before, column] if step else 0.0
                    sides[side, cut, column] = floats[value, column] + so_far
        _score(side_rows, sides, scoring, limits, costs[ordering * last : (ordering + 1) * last])
    return costs


@kernel
def _project_on_principal_axis(
    floats: Floats, weight: Floats, totals: Floats, seed: int, key: Floats
) -> None:
    """Place each category along the direction in which class shares vary most, found by power iteration.

    Shapes: floats (categories, classes), weight and key (categories,), totals (classes,).
    """
    n_classes, whole = len(totals), 0.0
    for label in range(n_classes):
        whole += totals[label]
    axis, pulled = np.zeros(n_classes), np.zeros(n_classes)
    axis[seed] = 1.0
    for _ in range(_POWER_ITERATIONS):
        for value in range(len(floats)):
            key[value] = 0.0
            for label in range(n_classes):
                key[value] += axis[label] * (floats[value, label] / weight[value] - totals[label] / whole)
            for label in range(n_classes):
                pulled[label] += key[value] * (floats[value, label] - weight[value] * (totals[label] / whole))
        largest = 0.0
        for label in range(n_classes):
            largest = max(largest, abs(pulled[label]))
        if largest == 0.0:
            return
        for label in range(n_classes):
            axis[label], pulled[label] = pulled[label] / largest, 0.0


@kernel
def _orderings(rows: Floats, floats: Floats, scoring: Scoring) -> Int64s:
    """The categories in order of their mean target or their share of a class.

    One ordering is optimal for variance and for two classes. More classes get one for each of the heaviest
    and one along the principal axis; a minimum leaf size adds one by rows.

    Shapes: rows (categories,), floats (categories, columns); the result (orderings, categories).
    """
    n_classes = 1 if scoring.is_numeric else floats.shape[1]
    weight, totals, negated = np.zeros(len(rows)), np.zeros(n_classes), np.zeros(n_classes)
    for value in range(len(rows)):
        for label in range(n_classes):
            weight[value] += floats[value, label]
            totals[label] += floats[value, label]
            negated[label] -= floats[value, label]
    heaviest, key = np.empty(n_classes, np.int64), np.empty(len(rows))
    sort_by(heaviest, negated)
    n_by_share = min(n_classes, _CLASS_ORDERINGS) if n_classes > 2 else 1
    orders = np.empty((n_by_share + (n_classes > 2) + (scoring.min_leaf_rows > 1), len(rows)), np.int64)
    for ordering in range(n_by_share):
        column = 1 if scoring.is_numeric else heaviest[ordering]
        for value in range(len(rows)):
            key[value] = floats[value, column] / weight[value]
        sort_by(orders[ordering], key)
    if n_classes > 2:
        _project_on_principal_axis(floats, weight, totals, heaviest[0], key)
        sort_by(orders[n_by_share], key)
    if scoring.min_leaf_rows > 1:
        sort_by(orders[len(orders) - 1], rows)
    return orders


@inner
def is_exhaustive(runs: Runs, run: int, n_values: int) -> bool:
    """Whether a run has so few categories, missing values aside, that every subset is tried."""
    return bool(n_values - (runs.entries[runs.start[run]] >> VALUE_SHIFT == 0) <= EXHAUSTIVE_CATEGORIES)


@kernel
def pick_subset(
    runs: Runs, run: int, bounds: Int64s, costs: Floats, orders: Int64s, ties: Ties, best: BestCuts
) -> None:
    """Record the first candidate that ties with the least cost. Without `orders`, candidates are bit masks.

    The first category in sorted order always takes branch 0.

    `bounds` holds where each value's entries start, and then end.
    """
    least, n_values = least_of(costs, len(costs)), len(bounds) - 1
    if least == np.inf:
        return
    winner = 0
    while costs[winner] > enough_for(ties, runs.node[run], least):
        winner += 1
    sides = np.empty(n_values, np.int64)
    for index in range(n_values):
        if len(orders):
            sides[orders[winner // (n_values - 1), index]] = index > winner % (n_values - 1)
        else:
            sides[index] = 1 - ((2 * winner + 1) >> index & 1)
    has_missing = runs.entries[bounds[0]] >> VALUE_SHIFT == 0
    flip = sides[int(has_missing)]
    for value in range(n_values):
        for at in range(bounds[value], bounds[value + 1]):
            best.side[at] = sides[value] ^ flip
    best.scores[run, 0], best.cut[run] = least, runs.start[run]
    if has_missing:
        best.missing_branch[run] = sides[0] ^ flip


@kernel
def search_subsets(
    runs: Runs, chosen: Int64s, nodes: OpenNodes, ties: Ties, work: Workspace, best: BestCuts
) -> None:
    """Fill in `best` for the runs that `chosen` lists, which are of categorical features."""
    for run in chosen:
        if (runs.entries[runs.start[run]] ^ runs.entries[runs.stop[run] - 1]) >> VALUE_SHIFT == 0:
            continue
        rows, floats = sum_by_value(runs, run, nodes, work)
        set_limits(runs, run, nodes, work.limits)
        if is_exhaustive(runs, run, len(rows)):
            orders, costs = (
                np.empty((0, 0), np.int64),
                _score_every_subset(rows, floats, work.scoring, work.limits),
            )
        else:
            orders = _orderings(rows, floats, work.scoring)
            costs = _score_orderings(rows, floats, orders, work.scoring, work.limits)
        pick_subset(runs, run, work.position[: len(rows) + 1], costs, orders, ties, best)
