"""Score a forest on each row by the trees that did not draw it."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from disttree._io import Tick
from disttree._native import Floats
from disttree.dataset.dataset import EncodedData
from disttree.dataset.shard import Shard
from disttree.dataset.views import View
from disttree.errors import warn
from disttree.inspection.metrics import MetricSums
from disttree.model import Router, Tree


def out_of_bag_score(
    dataset: EncodedData, views: Sequence[View], trees: Sequence[Tree], tick: Tick
) -> float | None:
    """Accuracy, or R². None if every tree drew every row."""
    plan, routers = dataset.plan, [dataset.layout.router_of(tree, dataset.plan.bins) for tree in trees]
    members = list(zip(views, routers, [tree.value for tree in trees], strict=True))
    totals = dataset.shards.reduce(
        partial(_score_shards, members, plan.target_span is None), MetricSums.merge, tick
    )
    if n_unscored := plan.n_rows - int(totals.sums.get("weight", 0)):
        warn(f"Every tree drew {n_unscored:,} of the rows, which the out-of-bag score leaves out. Add trees.")
    metrics = totals.metrics() if totals.sums else {}
    return metrics.get("accuracy", metrics.get("r2"))


def _score_shards(
    members: Sequence[tuple[View, Router, Floats]], is_classifier: bool, shards: Iterable[Shard]
) -> MetricSums:
    totals = MetricSums()
    for shard in shards:
        sums, n_trees = np.zeros((len(shard), members[0][2].shape[1])), np.zeros(len(shard))
        for view, router, value in members:
            rows = np.flatnonzero(view.sampling.counts(shard, view.key) == 0).astype(np.uint32)
            sums[rows] += value.take(shard.leaves(router, rows), axis=0)
            n_trees[rows] += 1
        is_used = members[0][0].sampling.may_draw(shard)
        if len(scored := np.flatnonzero(n_trees if is_used is None else n_trees * is_used)):
            truth, weight = shard.target[scored], np.ones(len(scored))
            means = sums[scored] / n_trees[scored, None]
            if is_classifier:
                totals = totals.merge(MetricSums.of_classes(truth, means.argmax(axis=1), 0, None, weight))
            else:
                totals = totals.merge(MetricSums.of_numbers(truth, means[:, 0], weight))
    return totals
