"""Turn a draft into a model's tree: thresholds in place of codes, and floats in place of exact sums."""

from collections.abc import Sequence

import numpy as np

from disttree.binning.bins import Bins, CategoryBins
from disttree.engines import Dataset
from disttree.growth.draft import Draft
from disttree.histograms.shard import Shard
from disttree.histograms.statistics import Moments
from disttree.histograms.tasks import SquaresTask
from disttree.impurity import weighted_impurities
from disttree.jit import Array
from disttree.model.tree import NONE, Tree


def finish(
    draft: Draft, is_split: Array, bins: Sequence[Bins], criterion: int, shards: Dataset[Shard]
) -> Tree:
    branching, kept = draft.branching.pruned(is_split)
    statistic, totals = draft.statistic, draft.totals[kept]
    weight = statistic.weights(totals)
    if isinstance(statistic, Moments):
        squares = shards.reduce(SquaresTask(draft.tree(), statistic), SquaresTask.merge)
        for level in reversed(list(draft.branching.levels())[1:]):
            np.add.at(squares, draft.parent[level], squares[level])
        mean, impurity = statistic.mean_and_variance(totals, squares[kept])
        value = mean[:, None]
    else:
        value = statistic.total_floats(totals)[:, 1:] / weight[:, None]
        impurity = np.empty(len(kept))
        weighted_impurities(criterion, value, len(kept), impurity)  # of shares, which scaling cannot change
    threshold = _thresholds(branching.feature, draft.code_below[kept], draft.code_above[kept], bins)
    return Tree(
        branching, threshold, statistic.rows(totals), np.minimum(weight / weight[0], 1.0), impurity, value
    )


def _thresholds(feature: Array, below: Array, above: Array, bins: Sequence[Bins]) -> Array:
    threshold = np.full(len(feature), None, object)
    for number in np.unique(feature[feature != NONE]):
        own = bins[number]
        if not isinstance(own, CategoryBins):
            threshold[feature == number] = np.inf  # every value, against the missing ones
            nodes = np.flatnonzero((feature == number) & (above != NONE))
            threshold[nodes] = own.thresholds(below[nodes], above[nodes])
    return threshold
