"""Score a forest on each row by the trees that did not draw it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

import numpy as np

from disttree._io import Tick
from disttree._native import Floats, rows_where
from disttree.dataset.binning.plan import Plan
from disttree.dataset.dataset import EncodedData
from disttree.dataset.shard import Shard
from disttree.dataset.views import View
from disttree.errors import warn
from disttree.inspection.metrics import MetricSums
from disttree.model import Router, Tree

Member = tuple[View, Router, Floats]  # a tree's rows, its tests in codes, and its nodes' values


class Bags(NamedTuple):
    """All that tells which trees drew a row, and what they predict for it."""

    plan: Plan
    members: list[Member]


_kept: ContextVar[list[Bags] | None] = ContextVar("bags", default=None)


@contextmanager
def keeping_bags() -> Iterator[list[Bags]]:
    """Collect those of each forest that is scored in the block. A model does not hold them."""
    kept: list[Bags] = []
    token = _kept.set(kept)
    try:
        yield kept
    finally:
        _kept.reset(token)


def out_of_bag_score(
    dataset: EncodedData, views: Sequence[View], trees: Sequence[Tree], tick: Tick
) -> float | None:
    """Accuracy, or R². None if every tree drew every row."""
    plan, routers = dataset.plan, [dataset.layout.router_of(tree, dataset.plan.bins) for tree in trees]
    members = list(zip(views, routers, [tree.value for tree in trees], strict=True))
    if (kept := _kept.get()) is not None:
        kept.append(Bags(plan, members))
    totals = dataset.shards.reduce(
        partial(_score_shards, members, plan.target_span is None), MetricSums.merge, tick
    )
    if n_unscored := plan.n_rows - int(totals.sums.get("weight", 0)):
        warn(f"Every tree drew {n_unscored:,} of the rows, which the out-of-bag score leaves out. Add trees.")
    metrics = totals.metrics() if totals.sums else {}
    return metrics.get("accuracy", metrics.get("r2"))


def out_of_bag_means(members: Sequence[Member], shard: Shard) -> Floats:
    """(rows, outputs), with NaN for a row that every tree drew."""
    sums, n_trees = np.zeros((len(shard), members[0][2].shape[1])), np.zeros(len(shard))
    for view, router, value in members:
        rows = rows_where(view.sampling.counts(shard, view.key) == 0)
        sums[rows] += value.take(shard.leaves(router, rows), axis=0)
        n_trees[rows] += 1
    return sums / np.where(n_trees, n_trees, np.nan)[:, None]


def _score_shards(members: Sequence[Member], is_classifier: bool, shards: Iterable[Shard]) -> MetricSums:
    totals = MetricSums()
    for shard in shards:
        means, is_used = out_of_bag_means(members, shard), members[0][0].sampling.may_draw(shard)
        is_scored = ~np.isnan(means[:, 0])
        if len(scored := np.flatnonzero(is_scored if is_used is None else is_scored & is_used)):
            truth, weight, means = shard.target[scored], np.ones(len(scored)), means[scored]
            if is_classifier:
                totals = totals.merge(MetricSums.of_classes(truth, means.argmax(axis=1), 0, None, weight))
            else:
                totals = totals.merge(MetricSums.of_numbers(truth, means[:, 0], weight))
    return totals
