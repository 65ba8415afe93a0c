"""Bound the cost of every threshold inside a bin, from the histogram alone.

Weighted impurity is concave and homogeneous in a side's sums. A bin of weight B is a mix of pure parts: its
classes, or for a numeric target two lumps at the node's extremes. So adding x of part k to a side costs at
least x times the slope of the chord from that side to the side plus B of part k. Each part must go one way
or the other, which bounds the cut: the cost of the two sides without the bin, plus each part's weight times
the smaller of its two slopes.
"""

import numpy as np

from disttree._native import Bools, Floats, Int64s, kernel
from disttree.growth.criteria import costs_of
from disttree.growth.splitting.scan import Scoring


@kernel
def _bound_bins(
    scoring: Scoring, floats: Floats, sides: Floats, extremes: Floats, limit: float, out: Bools
) -> None:
    """Mark each bin with weight whose bound is at most `limit`. `sides` holds the sums on either side.

    Shapes: floats (bins, columns), sides (2, bins, columns), extremes (2,), out (bins,).
    """
    n_columns = floats.shape[1]
    left, right = costs_of(scoring.criterion, sides[0]), costs_of(scoring.criterion, sides[1])
    grown, amounts = np.empty((2 * n_columns, n_columns)), np.empty(n_columns)
    for code in range(len(floats)):
        weight = floats[code, 0]
        for column in range(1, 0 if scoring.is_numeric else n_columns):
            weight += floats[code, column]
        bound = left[code] + right[code]
        if out[code] or weight == 0.0 or (not scoring.is_numeric and bound > limit):  # no slope is negative
            continue
        n_parts = 0
        for part in range(n_columns):
            if scoring.is_numeric:
                extreme, other = extremes[part], extremes[1 - part]
                amounts[n_parts] = max(0.0, (floats[code, 1] - weight * other) / (extreme - other))
            elif floats[code, part] > 0:
                amounts[n_parts] = floats[code, part]
            else:
                continue
            for side in range(2):
                for column in range(n_columns):
                    grown[2 * n_parts + side, column] = sides[side, code, column]
                if scoring.is_numeric:
                    grown[2 * n_parts + side, 0] += weight
                    grown[2 * n_parts + side, 1] += weight * extreme
                else:
                    grown[2 * n_parts + side, part] += weight
            n_parts += 1
        costs = costs_of(scoring.criterion, grown[: 2 * n_parts])
        for part in range(n_parts):
            rise = min(costs[2 * part] - left[code], costs[2 * part + 1] - right[code])
            bound += amounts[part] / weight * rise
        out[code] = not bound > limit


@kernel
def mark_uncertain_bins(
    scoring: Scoring,
    floats: Floats,
    start: Int64s,
    chosen: Int64s,
    is_apart: bool,
    extremes: Floats,
    limit: Floats,
) -> Bools:
    """(nodes, bins): the bins of the chosen features in which a threshold could cost at most `limit`.

    Shapes: floats (nodes, bins, columns), start (features + 1,), limit (nodes, features). `extremes`
    (nodes, 2) bound a node's centred targets. `is_apart` gives missing values a branch of their own.
    """
    n_columns, out = floats.shape[2], np.zeros(floats.shape[:2], np.bool_)
    for node in range(len(floats)):
        for feature in chosen:
            missing = floats[node, start[feature] : start[feature] + 1]
            own = floats[node, start[feature] + 1 : start[feature + 1]]
            has_missing = False
            for column in range(n_columns):
                has_missing |= missing[0, column] != 0
            allowed = limit[node, feature] - (costs_of(scoring.criterion, missing)[0] if is_apart else 0.0)
            sides = np.empty((2, len(own), n_columns))
            for missing_side in range(2 if has_missing and not is_apart else 1):
                for side in range(2):
                    for column in range(n_columns):
                        total = missing[0, column] if side == missing_side and not is_apart else 0.0
                        for step in range(len(own)):
                            code = len(own) - 1 - step if side else step
                            sides[side, code, column] = total
                            total += own[code, column]
                marks = out[node, start[feature] + 1 : start[feature + 1]]
                _bound_bins(scoring, own, sides, extremes[node], allowed, marks)
    return out
