"""Turn parameters into a split rule and a stopping rule."""

from dataclasses import replace

import numpy as np

from disttree.growth.c45 import C45
from disttree.growth.cart import Cart
from disttree.growth.drawn import DrawnFeatures
from disttree.growth.id3 import Id3
from disttree.growth.mae import Mae
from disttree.growth.rules import SplitRule, StoppingRule
from disttree.histograms.statistics import Medians, Moments
from disttree.jobs.encoding import Encoded
from disttree.jobs.parameters import Parameters, row_count


def split_rule(job: Encoded, parameters: Parameters) -> SplitRule:
    layout, statistic, n_rows = job.layout, job.statistic, job.plan.n_rows
    min_leaf_rows = row_count(parameters.min_samples_leaf, n_rows)
    if parameters.algorithm == "c45":
        min_weight = max(min_leaf_rows, parameters.min_samples_leaf)  # which may pass the number of rows
        return C45(layout, statistic, job.plan.bins, n_rows, min_weight, parameters.min_gap)
    kind = Id3 if parameters.algorithm == "id3" else Mae if isinstance(statistic, Medians) else Cart
    rule, n_drawn = (
        kind(layout, statistic, parameters.criterion_code, min_leaf_rows),
        parameters.n_drawn(layout.n_features),
    )
    return rule if n_drawn == layout.n_features else DrawnFeatures(rule, n_drawn)


def stopping_rule(job: Encoded, parameters: Parameters) -> StoppingRule:
    statistic, n_rows = job.statistic, job.plan.n_rows
    stop = StoppingRule(parameters.max_depth, max_nodes=parameters.max_nodes)
    if parameters.algorithm == "c45":
        return stop
    min_gain = float(parameters.min_impurity_decrease)
    if isinstance(statistic, Moments):
        with np.errstate(over="ignore"):
            min_gain = float(np.ldexp(min_gain, -statistic.power * statistic.target.exponent))
    return replace(
        stop,
        min_rows=max(
            row_count(parameters.min_samples_split, n_rows),
            2 * row_count(parameters.min_samples_leaf, n_rows),
        ),
        min_gain=min_gain,
        max_leaves=parameters.max_leaf_nodes and min(int(parameters.max_leaf_nodes), n_rows),
    )
