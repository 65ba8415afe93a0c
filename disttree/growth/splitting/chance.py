"""How much of a categorical feature's gain is chance. With many categories, some subset fits any noise.

If the categories told nothing, the squares of their distances from the node's mean would add up to the
node's variance for each category but one. The share of their real spread which that explains is taken off
the gain of their best split, whatever the criterion. docs/algorithms.md has the formula.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Bools, Floats, Int64s, inner, kernel
from disttree.dataset import FeatureLayout
from disttree.growth.splitting.categories import sum_by_value
from disttree.growth.splitting.nodes import BestCuts, OpenNodes
from disttree.growth.splitting.runs import VALUE_SHIFT, Runs
from disttree.growth.splitting.scan import Scoring, Workspace
from disttree.histograms.statistics import Statistic

_MANY_CATEGORIES = 32
_FEW_ROWS = 4  # for each category in a node
_DEVIATIONS = 4  # every node is a test, and one false pass takes a large gain


class Spread(NamedTuple):
    """Of a node's target between the values of one feature. The arrays have an entry for each value."""

    rows: Floats
    squares: Floats  # its weight times its mean's squared distance from the node's
    by_one_row: Floats  # the most that a single row could add to that
    noise: float  # what chance gives each of the squares


def has_many_categories(layout: FeatureLayout) -> Bools:
    return np.asarray(layout.is_categorical & (layout.n_codes - 1 > _MANY_CATEGORIES))


def discount(best: BestCuts, chosen: Int64s, by_chance: Floats, unsplit: Floats) -> None:
    """Take these shares off the gains of the chosen runs. One that is all chance gets no scan."""
    own = np.flatnonzero((by_chance > 0) & (by_chance < 1))
    gain = unsplit[own] - best.scores[chosen[own], 0]
    best.scores[chosen[own], 0] = unsplit[own] - gain * (1 - by_chance[own])


def shares_by_chance(
    runs: Runs, chosen: Int64s, nodes: OpenNodes, scoring: Scoring, statistic: Statistic
) -> Floats:
    """For each chosen run. Classes are taken by their counts, since other weights add no evidence."""
    place, unit = statistic.counts_at
    if not scoring.is_numeric:
        scoring = scoring._replace(packing=scoring.packing._replace(weight_at=place, weight_stop=place + 1))
    return _shares_by_chance(runs, chosen, nodes, place, unit, Workspace.of(runs, scoring))


@kernel
def _shares_by_chance(
    runs: Runs, chosen: Int64s, nodes: OpenNodes, place: int, unit: float, work: Workspace
) -> Floats:
    """`place` and `unit` are the statistic's `counts_at`."""
    shares = np.empty(len(chosen))
    for index, run in enumerate(chosen):
        node, (rows, floats) = runs.node[run], sum_by_value(runs, run, nodes, work)
        if work.scoring.is_numeric:
            for value in range(len(rows) * place):
                rows[value] = floats[value, 0] * unit
            spread = spread_of_means(rows, floats, nodes.noise[node], nodes.reach[node])
        else:
            spread = spread_of_classes(floats, unit, work.class_weights)
        shares[index] = share_by_chance(runs, run, spread)
    return shares


@inner
def share_by_chance(runs: Runs, run: int, spread: Spread) -> float:
    """At the most. It is 0 unless the run's categories are many, or thinly spread as in a small node.

    With a rare class or a long tail, one row in a small category can pass for an effect. The margin allows
    for that, as far as the squares show it.
    """
    n_values, n_rows, total, outlying = len(spread.rows), 0.0, 0.0, 0.0
    for value in range(n_values):
        n_rows, total = n_rows + spread.rows[value], total + spread.squares[value]
    n_categories = n_values - (runs.entries[runs.start[run]] >> VALUE_SHIFT == 0)
    if n_categories < 2 or (n_categories <= _MANY_CATEGORIES and n_rows >= _FEW_ROWS * n_categories):
        return 0.0
    if total == 0:
        return 1.0
    for value in range(n_values):
        smallness = max(0.0, 1 - spread.rows[value] * n_values / n_rows)
        own = min(spread.squares[value], spread.by_one_row[value]) / total * smallness
        outlying += own * own
    usual = spread.noise * (n_values - 1 + _DEVIATIONS * np.sqrt(2.0 * n_values))
    return float(usual / total + 2 * np.sqrt(outlying))


@kernel
def spread_of_means(rows: Floats, floats: Floats, noise: float, reach: float) -> Spread:
    """`floats` is (values, 2): a weight above 0, and a weighted sum of targets within `reach` of 0."""
    squares, by_one_row, weight, total = np.empty(len(rows)), np.empty(len(rows)), 0.0, 0.0
    for value in range(len(rows)):
        weight, total = weight + floats[value, 0], total + floats[value, 1]
    for value in range(len(rows)):
        excess, move = floats[value, 1] - floats[value, 0] * (total / weight), reach / rows[value]
        squares[value], by_one_row[value] = (
            excess * (excess / floats[value, 0]),
            floats[value, 0] * move * move,
        )
    return Spread(rows=rows, squares=squares, by_one_row=by_one_row, noise=noise)


@kernel
def spread_of_classes(counts: Floats, unit: float, class_weights: Floats) -> Spread:
    """`counts` is (values, classes): so many units of rows, times the class's weight. No value lacks rows."""
    n_values, n_classes = counts.shape
    rows, squares, by_one_row = np.zeros(n_values), np.zeros(n_values), np.empty(n_values)
    n_rows = noise = heaviest = 0.0
    for value in range(n_values):
        for label in range(n_classes):
            rows[value] += counts[value, label] * unit / class_weights[label]
        n_rows += rows[value]
    for label in range(n_classes):
        total, heaviest = 0.0, max(heaviest, class_weights[label])
        for value in range(n_values):
            total += counts[value, label] * unit
        noise += total * (class_weights[label] - total / n_rows)
        for value in range(n_values):
            excess = counts[value, label] * unit - rows[value] * (total / n_rows)
            squares[value] += excess * excess / rows[value]
    for value in range(n_values):
        by_one_row[value] = 2 * heaviest * heaviest / rows[value]
    return Spread(rows=rows, squares=squares, by_one_row=by_one_row, noise=noise / (n_rows - 1))
