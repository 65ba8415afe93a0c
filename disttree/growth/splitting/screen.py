"""Find, cheaply and roughly, the least cost of each ordered feature in a histogram.

Only the features that come close to a node's best then get the exact scan, so rounding here decides nothing.
It serves two unweighted classes, and an unweighted numeric target.
"""

import numpy as np

from disttree._native import Array, Floats, Int64s, Ints, inlined, inner
from disttree.dataset import Block
from disttree.growth.criteria import weighted_impurities
from disttree.growth.splitting.scan import Scoring
from disttree.growth.splitting.ties import least_of
from disttree.histograms.fixed_point import DIGIT_BITS
from disttree.histograms.plain_moments import PLAIN_DIGITS

_BASE = float(1 << DIGIT_BITS)


def rough_costs(histograms: Array, block: Block, ordered: Array, centres: Array, scoring: Scoring) -> Array:
    """(nodes, features), and infinite except for the `ordered` positions in the block."""
    out, longest = np.full((len(histograms), len(block.features)), np.inf), int(np.diff(block.start).max())
    padded = np.pad(centres, ((0, 0), (0, PLAIN_DIGITS - centres.shape[1]))) if centres.shape[1] else None
    sums, sides, costs = np.empty((3, longest)), np.empty((2, 2 * longest)), np.empty((2, longest))
    _fill_costs(histograms, block.start, ordered, padded, scoring, sums, sides, costs, out)
    return out


@inlined
def _add_up(
    histogram: Ints, first: int, n_bins: int, centres: Int64s | None, node: int, sums: Floats
) -> None:
    """Running totals, from the missing bin on: rows, then the two columns that the formulas take.

    Shapes: histogram (groups, bins, width), centres (nodes, digits) or None for two classes, sums (3, bins).
    """
    n_rows, second = 0, 0.0
    for index in range(n_bins):
        at = np.uint64(first + index)
        own = histogram[0, at, 0]
        if centres is None:
            n_rows += own + histogram[1, at, 0]
            second += histogram[1, at, 0]
            sums[1, index] = n_rows - second
        else:
            centred = 0.0
            for place in range(PLAIN_DIGITS - 1, -1, -1):
                centred = centred * _BASE + (histogram[0, at, 1 + place] - own * centres[node, place])
            n_rows += own
            second += centred
            sums[1, index] = n_rows
        sums[0, index], sums[2, index] = n_rows, second


@inner
def _fill_costs(
    histograms: Ints,
    start: Int64s,
    ordered: Int64s,
    centres: Int64s | None,
    scoring: Scoring,
    sums: Floats,
    sides: Floats,
    costs: Floats,
    out: Floats,
) -> None:
    """Lower `out` to each ordered feature's least cost.

    Shapes: histograms (nodes, groups, bins, width), start (features + 1,), out (nodes, features). `sums`,
    `sides` and `costs` are room for the feature with the most bins.
    """
    rows, firsts, seconds, left, right = sums[0], sums[1], sums[2], sides[0], sides[1]
    weights, min_rows = scoring.packing.class_weights, scoring.min_leaf_rows
    first_weight, second_weight = weights[0], weights[-1]  # a numeric target has one, which is 1
    for node in range(len(histograms)):
        for feature in ordered:
            n_cuts = start[feature + 1] - start[feature]
            _add_up(histograms[node], start[feature], n_cuts, centres, node, sums)
            all_rows, all_first, all_second = rows[n_cuts - 1], firsts[n_cuts - 1], seconds[n_cuts - 1]
            for way in range(1 + (rows[0] > 0)):  # the missing values go left, and then right
                moved_rows, moved_first, moved_second = way * rows[0], way * firsts[0], way * seconds[0]
                for cut in range(n_cuts):
                    first, second = firsts[cut] - moved_first, seconds[cut] - moved_second
                    left[2 * cut], right[2 * cut] = first * first_weight, (all_first - first) * first_weight
                    left[2 * cut + 1] = second * second_weight
                    right[2 * cut + 1] = (all_second - second) * second_weight
                for side in range(2):
                    weighted_impurities(scoring.criterion, sides[side], n_cuts, 2, costs[side])
                for cut in range(n_cuts):
                    n_left = rows[cut] - moved_rows
                    is_feasible = (n_left >= min_rows) & (all_rows - n_left >= min_rows)
                    costs[0, cut] = costs[0, cut] + costs[1, cut] if is_feasible else np.inf
                out[node, feature] = min(out[node, feature], least_of(costs[0], n_cuts))
