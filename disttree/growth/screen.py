"""Find, cheaply and roughly, the least cost of each ordered feature in a histogram.

Only the features that come close to a node's best then get the exact scan, so rounding here decides nothing.
It serves two unweighted classes, and an unweighted numeric target.
"""

import numpy as np

from disttree.growth.scan import Scoring
from disttree.growth.ties import least_of
from disttree.histograms.fixed_point import DIGIT_BITS
from disttree.histograms.layout import Block
from disttree.histograms.plain_moments import PLAIN_DIGITS
from disttree.impurity import pair_impurities
from disttree.jit import Array, inlined, inner

_BASE = float(1 << DIGIT_BITS)


def rough_costs(histograms: Array, block: Block, ordered: Array, centres: Array, scoring: Scoring) -> Array:
    """(nodes, features), and infinite except for the `ordered` positions in the block."""
    out, longest = np.full((len(histograms), len(block.features)), np.inf), int(np.diff(block.start).max())
    padded = np.pad(centres, ((0, 0), (0, PLAIN_DIGITS - centres.shape[1]))) if centres.shape[1] else None
    weights = scoring.scale.class_weights if padded is None else np.ones(2)
    room = (np.empty((3, longest)), np.empty((2, 2 * longest)), np.empty((2, longest)))
    _fill_costs(histograms, block.start, ordered, padded, weights, *scoring[:2], *room, out)
    return out


@inlined
def _add_up(histogram: Array, first: int, n_bins: int, centres: Array | None, node: int, sums: Array) -> None:
    """Running totals, from the missing bin on: rows, then the two columns that the formulas take."""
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
    histograms: Array,
    start: Array,
    ordered: Array,
    centres: Array | None,
    weights: Array,
    criterion: int,
    min_rows: int,
    sums: Array,
    sides: Array,
    costs: Array,
    out: Array,
) -> None:
    rows, firsts, seconds, left, right = sums[0], sums[1], sums[2], sides[0], sides[1]
    first_weight, second_weight = weights[0], weights[1]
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
                    pair_impurities(criterion, sides[side], n_cuts, costs[side])
                for cut in range(n_cuts):
                    n_left = rows[cut] - moved_rows
                    is_feasible = (n_left >= min_rows) & (all_rows - n_left >= min_rows)
                    costs[0, cut] = costs[0, cut] + costs[1, cut] if is_feasible else np.inf
                out[node, feature] = min(out[node, feature], least_of(costs[0], n_cuts))
