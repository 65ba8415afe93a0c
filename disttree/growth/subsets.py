"""Search the subsets of a categorical feature. Missing is one more category."""

import numpy as np

from disttree.growth.scan import Scoring, Workspace, mark_cut, present_codes, score_candidates, score_cuts
from disttree.impurity import VARIANCE
from disttree.jit import Array, kernel

EXHAUSTIVE_CATEGORIES = 10
MOST_SUBSETS = 1 << EXHAUSTIVE_CATEGORIES
_CLASS_ORDERINGS = 16
_POWER_ITERATIONS = 16


@kernel
def _sort_by(order: Array, n_items: int, key: Array) -> None:
    """Sort `order[:n_items]` by `key[item]`, then by item. A Shell sort: NumPy's take seconds to compile."""
    gap = 1
    while gap < n_items // 3:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, n_items):
            item, at = order[index], index
            while at >= gap and (key[order[at - gap]], order[at - gap]) > (key[item], item):
                order[at] = order[at - gap]
                at -= gap
            order[at] = item
        gap //= 3


@kernel
def _try_every_subset(
    bins: Array, order: Array, n_present: int, enough: float, scoring: Scoring, work: Workspace, branch: Array
) -> float:
    """Bit i of a mask sends `order[i + 1]` left, to join `order[0]`. The full mask is no split."""
    full = (1 << (n_present - 1)) - 1
    sums, costs = np.empty(full + 1), np.empty(full)
    for column in range(bins.shape[1]):
        sums[0] = 0.0
        for bit in range(n_present - 1):
            for mask in range(1 << bit):
                sums[mask | (1 << bit)] = sums[mask] + bins[order[bit + 1], column]
        for mask in range(full):
            left, right = bins[order[0], column] + sums[mask], sums[full - mask]
            if column == 0:
                work.rows[0, mask], work.rows[1, mask] = left, right
            else:
                work.left[mask, column - 1], work.right[mask, column - 1] = left, right
    score_candidates(full, scoring, work, costs)
    least = np.inf
    for mask in range(full):
        least = min(least, costs[mask])
        if least <= enough:
            for index in range(n_present):
                branch[order[index]] = 1 - ((2 * mask + 1) >> index & 1)
            break
    return float(least)


@kernel
def _project_on_principal_axis(bins: Array, weight: Array, totals: Array, seed: int, key: Array) -> None:
    """Place each category along the direction in which class shares vary most, found by power iteration."""
    n_classes = len(totals)
    whole = 0.0
    for label in range(n_classes):
        whole += totals[label]
    axis, pulled = np.zeros(n_classes), np.zeros(n_classes)
    axis[seed] = 1.0
    for _ in range(_POWER_ITERATIONS):
        for code in range(len(bins)):
            key[code] = 0.0
            if weight[code] > 0:
                for label in range(n_classes):
                    key[code] += axis[label] * (bins[code, 1 + label] / weight[code] - totals[label] / whole)
                for label in range(n_classes):
                    pulled[label] += key[code] * (
                        bins[code, 1 + label] - weight[code] * (totals[label] / whole)
                    )
        largest = 0.0
        for label in range(n_classes):
            largest = max(largest, abs(pulled[label]))
        if largest == 0.0:
            return
        for label in range(n_classes):
            axis[label], pulled[label] = pulled[label] / largest, 0.0


@kernel
def _try_orderings(
    bins: Array, order: Array, n_present: int, enough: float, scoring: Scoring, work: Workspace, branch: Array
) -> float:
    """Cut the categories in order of their mean target or their share of a class.

    One ordering is optimal for variance and for two classes. More classes get one for each of the
    heaviest and one along the principal axis; a minimum leaf size adds one by rows.
    """
    n_columns = bins.shape[1] - 1
    weight, totals, negated = np.zeros(len(bins)), np.zeros(n_columns), np.empty(n_columns)
    for code in range(len(bins)):
        for column in range(1 if scoring.criterion == VARIANCE else n_columns):
            weight[code] += bins[code, 1 + column]
            totals[column] += bins[code, 1 + column]
    heaviest = np.empty(n_columns, np.int64)
    n_classes = 0
    for column in range(n_columns):
        heaviest[column], negated[column] = column, -totals[column]
        n_classes += totals[column] > 0
    _sort_by(heaviest, n_columns, negated)
    n_by_share = min(n_classes, _CLASS_ORDERINGS) if n_classes > 2 else 1

    key, costs = np.empty(len(bins)), np.empty(len(bins))
    least = np.inf
    for ordering in range(n_by_share + 2):
        if ordering < n_by_share:
            column = 1 if scoring.criterion == VARIANCE else heaviest[ordering]
            for code in range(len(bins)):
                key[code] = bins[code, 1 + column] / weight[code]
        elif ordering == n_by_share and n_classes > 2:
            _project_on_principal_axis(bins, weight, totals, heaviest[0], key)
        elif ordering > n_by_share and scoring.min_leaf_rows > 1:
            for code in range(len(bins)):
                key[code] = bins[code, 0]
        else:
            continue
        _sort_by(order, n_present, key)
        score_cuts(bins, order, n_present, scoring, work, costs)
        for cut in range(n_present - 1):
            least = min(least, costs[cut])
            if least <= enough:
                mark_cut(order, n_present, cut, branch)
                return float(least)
    return float(least)


@kernel
def search_subsets(
    bins: Array, jobs: Array, enough: Array, scoring: Scoring, work: Workspace, best: Array, branch: Array
) -> None:
    """Like `search_thresholds`. The first category in sorted order always takes branch 0."""
    order = np.empty(branch.shape[1] + 1, np.int64)
    for job in range(len(jobs)):
        node, start, n_codes = jobs[job, 0], jobs[job, 1], jobs[job, 2]
        own, marks = bins[node, start : start + n_codes], branch[node]
        n_present = present_codes(own, order)
        first = order[0]
        if n_present - (own[0, 0] > 0) <= EXHAUSTIVE_CATEGORIES:
            best[job] = _try_every_subset(own, order, n_present, enough[job], scoring, work, marks)
        else:
            best[job] = _try_orderings(own, order, n_present, enough[job], scoring, work, marks)
        if marks[first] == 1:
            for index in range(n_present):
                marks[order[index]] ^= 1
