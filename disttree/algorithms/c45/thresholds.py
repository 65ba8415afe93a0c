"""C4.5's threshold is the largest training value at or below the midpoint of the two values that it parts."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from disttree._native import Int64s, Objects
from disttree.dataset import EncodedData, FeatureLayout, Shard
from disttree.dataset.binning.bins import ExactBins, ValueBins, by_ordered_feature
from disttree.growth.tree import Skeleton


def midpoints(skeleton: Skeleton, dataset: EncodedData) -> Int64s:
    """Each split's last code or key on the left. It routes the training rows as the threshold will."""
    cut = skeleton.below.copy()
    for _, bins, nodes in by_ordered_feature(skeleton.branching, dataset.plan.bins):
        cut[nodes] = bins.midway(skeleton.below[nodes], skeleton.above[nodes])
    return cut


def training_values(skeleton: Skeleton, dataset: EncodedData) -> Objects:
    """The thresholds, for a skeleton whose `below` holds the midpoints. Features with keys take a pass.

    So do those with a bin for each value, in a fold, whose training rows may lack some of the values.
    """
    cut, threshold = skeleton.below.copy(), np.full(len(skeleton.below), None, object)
    tests = list(by_ordered_feature(skeleton.branching, dataset.plan.bins))
    looked_up = ExactBins if dataset.fold is None else (ExactBins, ValueBins)
    keyed = {at: nodes[np.argsort(cut[nodes])] for at, bins, nodes in tests if isinstance(bins, looked_up)}
    if keyed:
        task = partial(_largest_below, dataset.layout, {at: cut[nodes] for at, nodes in keyed.items()})
        largest: Int64s = dataset.shards.reduce(task, np.maximum)
        cut[np.concatenate(list(keyed.values()))] = largest
    for _, bins, nodes in tests:
        threshold[nodes] = bins.last_values(cut[nodes])
    return threshold


def _largest_below(layout: FeatureLayout, cuts: dict[int, Int64s], shards: Iterable[Shard]) -> Int64s:
    """For each feature's sorted cuts in turn, the largest key, or else code, at or below each."""
    largest = {at: np.full(len(own) + 1, np.iinfo(np.int64).min) for at, own in cuts.items()}
    for shard in shards:
        rows = shard.at_root().rows
        codes = shard.codes if rows is None else shard.codes.take(rows)
        for feature, own in cuts.items():
            column, key_row = codes.column(layout.place[feature]), layout.key_row[feature]
            keys = (column if key_row < 0 else codes.keys[key_row])[column > 0]
            np.maximum.at(largest[feature], np.searchsorted(own, keys), keys)
    return np.concatenate([np.maximum.accumulate(each[:-1]) for each in largest.values()])
