"""How much of a categorical feature's gain is chance. With many categories, some subset fits any noise.

If the categories told nothing, the squares of their distances from the node's mean would add up to the
node's variance for each category but one. The share of their real spread which that explains is taken off
the gain of their best split, whatever the criterion.
"""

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


def discount(best: BestCuts, chosen: Int64s, by_chance: Floats, unsplit: Floats) -> None:
    """Take these shares off the gains of the chosen runs. One that is all chance gets no scan."""
    own = np.flatnonzero((by_chance > 0) & (by_chance < 1))
    gain = unsplit[own] - best.scores[chosen[own], 0]
    best.scores[chosen[own], 0] = unsplit[own] - gain * (1 - by_chance[own])


def has_many_categories(layout: FeatureLayout) -> Bools:
    return np.asarray(layout.is_categorical & (layout.n_codes - 1 > _MANY_CATEGORIES))


def is_suspect(runs: Runs, chosen: Int64s, nodes: OpenNodes, layout: FeatureLayout) -> Bools:
    """For each chosen run: whether its feature has many categories, and its node many or thinly spread ones.

    In a small node, a feature of many categories has nearly one for each row, and so parts any classes.
    """
    n_categories, rows = np.empty(len(chosen), np.int64), Statistic.rows(nodes.totals)[runs.node[chosen]]
    _count_categories(runs, chosen, n_categories)
    is_crowded = (n_categories > _MANY_CATEGORIES) | (rows < _FEW_ROWS * n_categories)
    return np.asarray(has_many_categories(layout)[runs.feature[chosen]] & is_crowded & (n_categories > 1))


@inner
def _count_categories(runs: Runs, chosen: Int64s, out: Int64s) -> None:
    """Missing is not one."""
    for index, run in enumerate(chosen):
        out[index], last = 0, 0
        for entry in runs.entries[runs.start[run] : runs.stop[run]]:
            out[index], last = out[index] + (entry >> VALUE_SHIFT != last), entry >> VALUE_SHIFT


def shares_by_chance(runs: Runs, chosen: Int64s, nodes: OpenNodes, scoring: Scoring) -> Floats:
    """For each chosen run. Classes are counted by their rows, since weights add no evidence."""
    if not scoring.is_numeric:
        scoring = scoring._replace(packing=scoring.packing._replace(weight_at=0, weight_stop=1))
    return _shares_by_chance(runs, chosen, nodes, Workspace.of(runs, scoring))


@kernel
def _shares_by_chance(runs: Runs, chosen: Int64s, nodes: OpenNodes, work: Workspace) -> Floats:
    """The runs must have two values or more."""
    shares = np.empty(len(chosen))
    for index, run in enumerate(chosen):
        rows, floats = sum_by_value(runs, run, nodes, work)
        if work.scoring.is_numeric:
            share = nodes.noise[runs.node[run]] / spread_of_means(floats)
        else:
            share = noise_over_spread(rows, floats, work.class_weights)
        shares[index] = share * most_by_chance(len(rows))
    return shares


@inner
def most_by_chance(n_values: int) -> float:
    """The spread of so many meaningless values, in variances: its mean, and two standard deviations."""
    return float(n_values - 1 + 2 * np.sqrt(2.0 * n_values))


@inner
def spread_of_means(floats: Floats) -> float:
    """Never 0. `floats` is (values, 2): a weight above 0, and a weighted sum of targets."""
    weight = total = spread = 0.0
    for value in range(len(floats)):
        weight, total = weight + floats[value, 0], total + floats[value, 1]
    for value in range(len(floats)):
        excess = floats[value, 1] - floats[value, 0] * (total / weight)
        spread += excess * (excess / floats[value, 0])
    return max(spread, 1e-300)


@inner
def noise_over_spread(rows: Floats, counts: Floats, class_weights: Floats) -> float:
    """The classes' variance over the values' spread. Shapes: rows (values,), each above 0; counts (values,
    classes), each a number of rows times its class's weight.
    """
    n_rows = noise = spread = 0.0
    for own in rows:
        n_rows += own
    for label in range(counts.shape[1]):
        total = 0.0
        for value in range(len(rows)):
            total += counts[value, label]
        noise += total * (class_weights[label] - total / n_rows)
        for value in range(len(rows)):
            excess = counts[value, label] - rows[value] * (total / n_rows)
            spread += excess * excess / rows[value]
    return noise / (n_rows - 1) / max(spread, 1e-300)
