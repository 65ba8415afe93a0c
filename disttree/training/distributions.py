"""Record in a fitted model how its training rows were spread, for `drift` to compare new rows with."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from disttree._native import Floats, Int64s
from disttree.dataset import EncodedData, Shard, View
from disttree.dataset.distributions import count_codes, feature_distributions
from disttree.dataset.shard import EARLIER_SCORES, IDENTITY, OFFSET
from disttree.ensembles.appending import bins_of_codes, recoded_trees
from disttree.ensembles.state import EnsembleState
from disttree.model import Codes, Ensemble, Model, Router, Tree
from disttree.model.bit_routing import BitRouter
from disttree.model.distributions import Distribution, Distributions, ValueGrid, tracked
from disttree.model.predictor import TreePredictions

_FEWEST_SAMPLED, _MOST_SAMPLED = 1 << 10, 1 << 13
_ROWS_A_SAMPLED_ROW = 128
_NODES_TOGETHER = 1 << 15  # small trees share the work of making a router, which then stays in cache


def tree_with_distributions(model: Model, dataset: EncodedData, root_rows: Int64s | None) -> Model:
    """`root_rows` is from the root's histogram, if growing the tree counted all of that."""
    rows = count_codes(dataset) if root_rows is None else root_rows
    predictions = None
    if model.divides_rows:  # its leaves hold weights and parts of rows, and so do not count its answers
        router = dataset.layout.router_of(model.tree, dataset.plan.bins)
        predictions = dataset.shards.reduce(partial(_blended, model, router), ValueGrid.merge).distribution()
    features = feature_distributions(dataset.plan, dataset.layout, rows)
    return replace(model, distributions=Distributions(features, predictions))


def _blended(model: Model, router: Router, shards: Iterable[Shard]) -> ValueGrid:
    grid = ValueGrid.of(0.0, np.empty(0))
    for shard in shards:
        shares = TreePredictions.of(model, router, shard.codes, Counter()).probabilities(model)
        grid = grid.merge(ValueGrid.of(0.0, tracked(shares)))
    return grid


def ensemble_with_distributions(
    model: Ensemble, dataset: EncodedData, state: EnsembleState, views: Sequence[View] = ()
) -> Ensemble:
    """`views` are those of a forest's trees. After a warm start, it describes the latest data."""
    features = feature_distributions(dataset.plan, dataset.layout, count_codes(dataset))
    if state.earlier is not None:
        features = tuple(
            replace(own, bin_of_code=bins_of_codes(joint, bins.feature))
            for own, joint, bins in zip(features, model.features, dataset.plan.bins, strict=True)
        )
    if state.scores is not None:
        return replace(model, distributions=Distributions(features, state.scores.distribution()))
    bags = [view for view in views if view.sampling.with_replacement]
    inside, outside = _of_sample(model, dataset, state, bags)
    share = round(math.exp(-bags[0].sampling.rate), 6) if bags else 0.0  # rounded, since libm differs
    return replace(model, distributions=Distributions(features, inside, outside, share))


def _of_sample(
    model: Ensemble, dataset: EncodedData, state: EnsembleState, bags: Sequence[View]
) -> tuple[Distribution | None, Distribution | None]:
    trees, earlier, n_rows = state.new_trees, state.earlier, dataset.plan.n_rows
    continues = earlier is not None and earlier.fingerprint == dataset.scored_by
    if earlier is not None and not continues:  # a threshold that lies inside a bin moves to its edge
        trees = [*recoded_trees(earlier, [bins.feature for bins in dataset.plan.bins]), *trees]
    n_sampled = min(max(n_rows // _ROWS_A_SAMPLED_ROW, _FEWEST_SAMPLED), _MOST_SAMPLED)
    task = _SampleTask(
        model=replace(model, trees=(), features=()),
        groups=[_TreeGroup.of(group, dataset) for group in _groups(trees)],
        bags=bags,
        limit=(n_sampled << 32) // n_rows,
        continues=continues,
    )
    predictions, out_of_bag = dataset.shards.reduce(task, _merge_each)
    return predictions.distribution(), out_of_bag.distribution()


def _groups(trees: Sequence[Tree]) -> Iterator[Sequence[Tree]]:
    group = np.cumsum([len(tree) for tree in trees]) // _NODES_TOGETHER
    starts = np.flatnonzero(np.diff(group, prepend=-1)).tolist()
    return (trees[start:stop] for start, stop in pairwise([*starts, len(trees)]))


def _merge_each(first: list[ValueGrid], second: list[ValueGrid]) -> list[ValueGrid]:
    return list(map(ValueGrid.merge, first, second))


class _TreeGroup(NamedTuple):
    """Trees end to end. They are routed by the kernels that growing them has already compiled."""

    router: BitRouter | Router
    roots: list[int]
    value: Floats

    @staticmethod
    def of(trees: Sequence[Tree], dataset: EncodedData) -> "_TreeGroup":
        joined = dataset.layout.joined(trees, dataset.plan.bins)
        router = BitRouter.of(joined.router, dataset.layout.n_narrow) or joined.router
        return _TreeGroup(router=router, roots=joined.roots.tolist(), value=joined.value)

    def leaf_values(self, codes: Codes) -> Iterator[Floats]:
        """(rows, outputs) for each tree."""
        rows, router = np.arange(len(codes.narrow), dtype=np.uint32), self.router
        for root in self.roots:
            nodes = np.full(len(rows), root, np.int32)
            if isinstance(router, BitRouter):
                yield self.value.take(router.descend(codes.narrow, nodes, rows), axis=0)
            else:
                yield self.value.take(router.descend(codes, nodes, rows), axis=0)


@dataclass(frozen=True, kw_only=True)
class _SampleTask:
    """Predict a sample of the rows, by all the trees and by those that did not draw them."""

    model: Ensemble  # without its trees
    groups: Sequence[_TreeGroup]
    bags: Sequence[View]  # of each tree, if it drew its rows
    limit: int  # on the low half of an identity
    continues: bool  # the shards hold the scores of the trees before these

    def __call__(self, shards: Iterable[Shard]) -> list[ValueGrid]:
        model, centre = self.model, float(tracked(self.model.prior[None])[0])
        parts = [
            shard.take(np.flatnonzero(shard.extras[IDENTITY] & np.uint64(2**32 - 1) < np.uint64(self.limit)))
            for shard in shards
        ]
        if not any(map(len, parts)):
            return [ValueGrid.of(centre, np.empty(0))] * 2
        sample = Shard.concatenate(parts)
        sums = model.first_scores(len(sample), sample.extras.get(OFFSET))
        sums = sample.extras[EARLIER_SCORES] if self.continues else sums
        unbagged, n_unbagged, n_trees = np.zeros_like(sums), np.zeros((len(sample), 1)), 0
        for values in (each for group in self.groups for each in group.leaf_values(sample.codes)):
            first = n_trees * values.shape[1] % sums.shape[1]
            sums[:, first : first + values.shape[1]] += values
            if self.bags:
                view = self.bags[n_trees]
                is_out = view.sampling.counts(sample, view.key)[:, None] == 0
                unbagged += values * is_out
                n_unbagged += is_out
            n_trees += 1
        is_scored = n_unbagged[:, 0] > 0
        outputs = (sums if model.is_boosted else sums / n_trees, unbagged[is_scored] / n_unbagged[is_scored])
        return [ValueGrid.of(centre, tracked(each)) for each in outputs]
