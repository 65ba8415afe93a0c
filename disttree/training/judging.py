"""Measure a tree on held-out rows, by the nodes where they stop, and run such measures over folds."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from disttree._io.progress import Tick, stage
from disttree._native import Array, Bools, Int64s, rows_where
from disttree.dataset import EncodedData, Shard
from disttree.dataset.folds.fold import Fold
from disttree.inspection.deviances import own_power
from disttree.inspection.exact_sums import GroupSums
from disttree.inspection.metrics import MetricSums, own_quantile, positive_class
from disttree.model import Fitted, Model, Router, Tree

_SHARES_AT_ONCE = 1 << 22

Measure = Callable[[Array, Array, Array], Any]
"""From each row's node, truth and weight, a summary that has `merge`."""


class Tally(NamedTuple):
    """The exact weight of each class at each node where rows of it stop."""

    cells: Int64s  # sorted: a node times the classes, plus a class
    weights: GroupSums

    @staticmethod
    def of(cells: Int64s, weight: Array | None) -> "Tally":
        if weight is None or (weight == 1).all():
            cells, counts = np.unique(cells, return_counts=True)
            return Tally(cells, GroupSums.of(np.arange(len(cells)), len(cells), counts.astype(np.float64)))
        cells, place = np.unique(cells, return_inverse=True)
        return Tally(cells, GroupSums.of(place, len(cells), weight))

    def merge(self, other: "Tally") -> "Tally":
        cells, place = np.unique(np.append(self.cells, other.cells), return_inverse=True)
        return Tally(cells, self.weights.followed_by(other.weights).regrouped(place, len(cells)))


@dataclass(frozen=True)
class ByNode:
    """A classifier's rows are first tallied, so that the measure takes each node and class only once."""

    measure: Measure
    n_classes: int  # 0 for a numeric target
    unit: int | None = None  # of the tallied weights, as a power of 2; by default, any that holds them

    def summary(self, nodes: Array, truth: Array, weight: Array | None) -> Any:
        """`truth` is -1 for a class that the model lacks."""
        if not self.n_classes:
            return self.measure(nodes, truth, np.ones(len(nodes)) if weight is None else weight)
        return Tally.of(nodes * np.int64(self.n_classes + 1) + truth + 1, weight)

    def result(self, summary: Any) -> Any:
        """From all the summaries, merged."""
        if not self.n_classes:
            return summary
        nodes, labels = np.divmod(summary.cells, self.n_classes + 1)
        weight = summary.weights.floats(summary.weights.safe_unit if self.unit is None else self.unit)
        step = max(1, _SHARES_AT_ONCE // self.n_classes)
        parts = (slice(first, first + step) for first in range(0, len(nodes), step))
        measured = (self.measure(nodes[own], labels[own] - 1, weight[own]) for own in parts)
        return reduce(lambda first, second: first.merge(second), measured)


class Several(list[MetricSums]):
    """Of some models on the same rows."""

    def merge(self, other: "Several") -> "Several":
        return Several(map(MetricSums.merge, self, other))


@dataclass(frozen=True)
class PrunedTrees:
    """A `Measure` of the trees that keep only some of a model's splits."""

    model: Model
    splits: Sequence[Bools]  # for each of them, by node
    wanted: frozenset[str]

    def __call__(self, nodes: Array, truth: Array, weight: Array) -> Several:
        model, results = self.model, Several()
        for is_split in self.splits:
            values = model.tree.value.take(model.tree.stops(is_split).take(nodes), axis=0)
            predicted, shares = (
                (model.likeliest(values), values) if model.is_classifier else (values[:, 0], None)
            )
            results.append(metric_sums(model, truth, predicted, shares, weight, self.wanted))
        return results


def metric_sums(
    model: Fitted,
    truth: Array,
    predicted: Array,
    shares: Array | None,
    weight: Array | None,
    wanted: frozenset[str],
) -> MetricSums:
    weight = np.ones(len(truth)) if weight is None else weight
    if not model.is_classifier:
        quantile, power = own_quantile(model), own_power(model)
        return MetricSums.of_numbers(truth, predicted, weight, wanted=wanted, quantile=quantile, power=power)
    truth, positive = truth.astype(np.int32), positive_class(model.target.classes)
    return MetricSums.of_classes(
        truth, predicted, model.majority_class, shares, weight, wanted=wanted, positive=positive
    )


class Judge(Protocol):
    """Measures one fold's model on some of a shard's rows."""

    def summary(self, shard: Shard, rows: Array) -> Any:
        """It has `merge`."""

    def result(self, summary: Any) -> Any: ...


class TreeJudge(NamedTuple):
    router: Router
    by_node: ByNode

    @staticmethod
    def of(dataset: EncodedData, tree: Tree, measure: Measure) -> "TreeJudge":
        plan = dataset.plan
        by_node = ByNode(measure, len(plan.target.classes or ()), unit=math.frexp(plan.heaviest)[1])
        return TreeJudge(dataset.layout.router_of(tree, plan.bins), by_node)

    def summary(self, shard: Shard, rows: Array) -> Any:
        weight = None if shard.weight is None else shard.weight[rows]
        return self.by_node.summary(shard.leaves(self.router, rows), shard.target[rows], weight)

    def result(self, summary: Any) -> Any:
        return self.by_node.result(summary)


@stage("score")
def judge_folds(dataset: EncodedData, judges: Mapping[Fold, Judge], tick: Tick) -> list[Any]:
    """Each judge's result on the rows that its fold is tested on, in one pass."""
    summaries = dataset.shards.reduce(partial(_summaries, judges), _merged, tick)
    return [judge.result(summaries[fold]) for fold, judge in judges.items()]


def _summaries(judges: Mapping[Fold, Judge], shards: Iterable[Shard]) -> dict[Fold, Any]:
    summaries: dict[Fold, Any] = {}
    for shard in shards:
        tested = ((fold, rows_where(fold.tests(shard))) for fold in judges)
        own = {fold: judges[fold].summary(shard, rows) for fold, rows in tested if len(rows)}
        summaries = _merged(summaries, own)
    return summaries


def _merged(first: dict[Fold, Any], second: dict[Fold, Any]) -> dict[Fold, Any]:
    return first | {fold: first[fold].merge(each) if fold in first else each for fold, each in second.items()}
