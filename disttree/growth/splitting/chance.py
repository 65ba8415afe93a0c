"""How much of a categorical feature's gain is chance. With many categories, some subset fits any noise.

If the categories told nothing, the squares of their distances from the node's mean would add up to the
node's variance for each category but one. The share of their real spread which that explains is taken off
the gain of their best split, whatever the criterion.
"""

import numpy as np

from disttree._native import Floats, Int64s, inner, kernel
from disttree.growth.splitting.categories import sum_by_value, value_bounds
from disttree.growth.splitting.nodes import BestCuts, OpenNodes
from disttree.growth.splitting.runs import VALUE_SHIFT, Runs
from disttree.growth.splitting.scan import Scoring, Workspace

MANY_CATEGORIES = 32  # a node with more of one feature has its gain lowered


def discount(best: BestCuts, chosen: Int64s, by_chance: Floats, unsplit: Floats) -> None:
    """Take these shares off the gains of the chosen runs. One that is all chance gets no scan."""
    own = np.flatnonzero((by_chance > 0) & (by_chance < 1))
    gain = unsplit[own] - best.scores[chosen[own], 0]
    best.scores[chosen[own], 0] = unsplit[own] - gain * (1 - by_chance[own])


def shares_by_chance(runs: Runs, chosen: Int64s, nodes: OpenNodes, scoring: Scoring) -> Floats:
    """For each chosen run. Classes are counted by their rows, since weights add no evidence."""
    if not scoring.is_numeric:
        scoring = scoring._replace(packing=scoring.packing._replace(weight_at=0, weight_stop=1))
    return _shares_by_chance(runs, chosen, nodes, Workspace.of(runs, scoring))


@kernel
def _shares_by_chance(runs: Runs, chosen: Int64s, nodes: OpenNodes, work: Workspace) -> Floats:
    """0 for a run of few categories."""
    shares = np.zeros(len(chosen))
    for index, run in enumerate(chosen):
        if has_many(runs, run, value_bounds(runs, run, work.position)):
            rows, floats = sum_by_value(runs, run, nodes, work)
            if work.scoring.is_numeric:
                share = nodes.noise[runs.node[run]] / spread_of_means(floats)
            else:
                share = noise_over_spread(rows, floats, work.class_weights)
            shares[index] = share * most_by_chance(len(rows))
    return shares


@inner
def has_many(runs: Runs, run: int, n_values: int) -> bool:
    """Whether a run of this many values has many categories. Missing is not one."""
    return bool(n_values - (runs.entries[runs.start[run]] >> VALUE_SHIFT == 0) > MANY_CATEGORIES)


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
