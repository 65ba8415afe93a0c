"""Turn a draft into a model's tree: thresholds in place of codes, and floats in place of exact sums."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from disttree.binning.bins import Bins, CategoryBins, ExactBins, OrderedBins
from disttree.engines import Dataset
from disttree.growth.draft import Draft
from disttree.growth.error_pruning import ErrorPruning, Pruner
from disttree.growth.medians import medians_and_deviations
from disttree.growth.trials import Trials
from disttree.histograms.layout import Layout
from disttree.histograms.shard import Shard
from disttree.histograms.statistics import Medians, Moments, Statistic
from disttree.histograms.tasks import SquaresTask, added
from disttree.impurity import ENTROPY, J48_ZERO, impurities
from disttree.jit import Array
from disttree.model.tree import NONE, Branching, Tree, parents, sum_upward
from disttree.progress import Tick


def finish(
    draft: Draft,
    shapes: Sequence[tuple[Branching, Array]],
    bins: Sequence[Bins],
    criterion: int,
    shards: Dataset[Shard],
) -> list[Tree]:
    """Trees that grew together share the last passes too."""
    statistic, every = draft.statistic, np.concatenate([kept for _, kept in shapes])
    value, impurity = np.zeros((2, len(draft)))
    if isinstance(statistic, Medians):
        value[every], impurity[every] = medians_and_deviations(draft, statistic, every, shards)
    elif isinstance(statistic, Moments):
        squares = sum_upward(shards.reduce(SquaresTask(draft.tree(), statistic), added), draft.parent)
        value[every], impurity[every] = statistic.mean_and_variance(draft.totals[every], squares[every])
    trees = []
    for branching, kept in shapes:
        threshold, totals = thresholds_of(draft, branching, kept, bins), draft.totals[kept]
        if isinstance(statistic, Moments):
            weight, rows = statistic.weights(totals), statistic.rows(totals)
            share = np.minimum(weight / weight[0], 1.0)
            trees.append(Tree(branching, threshold, rows, share, impurity[kept], value[kept, None]))
        else:
            trees.append(_class_tree(branching, threshold, totals, statistic, criterion))
    return trees


def thresholds_of(draft: Draft, branching: Branching, kept: Array, bins: Sequence[Bins]) -> Array:
    below, above, threshold = draft.below[kept], draft.above[kept], np.full(len(kept), None, object)
    for _, own, nodes in by_ordered_feature(branching, bins):
        threshold[nodes] = np.inf  # every value, against the missing ones
        nodes = nodes[below[nodes] < above[nodes]]
        threshold[nodes] = own.thresholds(below[nodes], above[nodes])
    return threshold


def finish_c45(
    draft: Draft, bins: Sequence[Bins], pruning: ErrorPruning, shards: Dataset[Shard], tick: Tick
) -> Tree:
    """A threshold is the largest training value at or below the midpoint, so both route those rows alike."""
    cut = draft.below.copy()
    for _, own, nodes in by_ordered_feature(draft.branching, bins):
        cut[nodes] = own.midway(draft.below[nodes], draft.above[nodes])
    pruner = Pruner(draft.branching, cut, Trials(shards, draft.layout, draft.statistic), pruning)
    pruner.prune(tick)
    branching, kept = pruner.tree.pruned(pruner.tree.n_children > 0)
    cut, threshold = pruner.cut[kept], np.full(len(kept), None, object)
    tests = list(by_ordered_feature(branching, bins))
    if keyed := {
        feature: nodes[np.argsort(cut[nodes])] for feature, own, nodes in tests if isinstance(own, ExactBins)
    }:
        task = _LargestBelow(draft.layout, {feature: cut[nodes] for feature, nodes in keyed.items()})
        cut[np.concatenate(list(keyed.values()))] = shards.reduce(task, _LargestBelow.merge)
    for _, own, nodes in tests:
        threshold[nodes] = own.last_values(cut[nodes])
    return _class_tree(branching, threshold, pruner.totals[kept], draft.statistic, ENTROPY)


def by_ordered_feature(tree: Branching, bins: Sequence[Bins]) -> Iterator[tuple[int, OrderedBins, Array]]:
    order = np.argsort(tree.feature, kind="stable")
    features, starts = np.unique(tree.feature[order], return_index=True)
    for feature, nodes in zip(features.tolist(), np.split(order, starts[1:]), strict=True):
        own = bins[feature]
        if feature != NONE and not isinstance(own, CategoryBins):
            yield feature, own, nodes


def _class_tree(
    branching: Branching, threshold: Array, totals: Array, statistic: Statistic, criterion: int
) -> Tree:
    """An empty branch answers as its parent does."""
    weight, rows = statistic.weights(totals), statistic.rows(totals)
    is_empty = rows == 0
    if statistic.has_fractions:
        is_empty = (weight < J48_ZERO) & (np.arange(len(weight)) > 0)
        rows = weight = np.where(is_empty, 0.0, weight)
    source = np.where(is_empty, parents(branching.n_children), np.arange(len(weight)))
    value = statistic.floats(totals)[source] / weight[source, None]
    impurity = impurities(criterion, value) * ~is_empty  # of shares, which scaling cannot change
    return Tree(branching, threshold, rows, np.minimum(weight / weight[0], 1.0), impurity, value)


@dataclass(frozen=True)
class _LargestBelow:
    """For each feature's sorted cuts in turn, the largest key at or below each."""

    layout: Layout
    cuts: dict[int, Array]

    def __call__(self, shards: Iterable[Shard]) -> Array:
        largest = {
            feature: np.full(len(cuts) + 1, np.iinfo(np.int64).min) for feature, cuts in self.cuts.items()
        }
        for shard in shards:
            for feature, cuts in self.cuts.items():
                keys = shard.codes.keys[self.layout.key_row[feature]][
                    shard.codes.column(self.layout.place[feature]) > 0
                ]
                np.maximum.at(largest[feature], np.searchsorted(cuts, keys), keys)
        return np.concatenate([np.maximum.accumulate(each[:-1]) for each in largest.values()])

    @staticmethod
    def merge(first: Array, second: Array) -> Array:
        return np.asarray(np.maximum(first, second))
