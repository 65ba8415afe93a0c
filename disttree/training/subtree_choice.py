"""Pick, from a tree's cost-complexity subtrees, the one that does best on held-out data, in one pass."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from disttree._io import Progress
from disttree._native import Array, Floats, Int64s
from disttree.algorithms.cost_complexity import WeakestLinks
from disttree.growth.criteria import REGRESSION_CRITERIA
from disttree.inspection.exact_sums import GroupSums
from disttree.inspection.held_out import HeldOut, RowCounts, held_out, merge_passes
from disttree.model import Model
from disttree.sources import Partition

_ROUNDING = 1e-12  # of the running total over the subtrees
_TERMS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Choice:
    rows: int
    ccp_alpha: float
    metric: str
    score: float
    unpruned_score: float
    unpruned_leaves: int


@dataclass(frozen=True)
class _LossTask:
    """Sum what each node would lose as a leaf, and the weight."""

    rows: HeldOut
    metric: str
    parent: Int64s
    predicted: Floats

    def __call__(self, partitions: Iterable[Partition]) -> tuple[GroupSums, RowCounts]:
        n_sums, seen = len(self.parent) + 1, RowCounts()
        sums = GroupSums.of(np.empty(0), n_sums, np.empty(0))
        for routed, truth, weight in self.rows.batches(partitions, seen):
            for terms in self._terms(routed.nodes, truth, weight):
                nodes, weights, losses = map(np.concatenate, zip(*terms, strict=True))
                sums = sums.merge(GroupSums.of(nodes, n_sums, weights, losses))
        return sums, seen

    def _terms(self, nodes: Array, truth: Array, weight: Array) -> Iterator[list[tuple[Array, Array, Array]]]:
        """Each row's node, weight and loss on its way up to the root, several levels at a time."""
        terms, n_terms = [(np.full(len(nodes), len(self.parent)), weight, np.ones(len(nodes)))], 0
        while len(nodes):
            if n_terms > max(_TERMS_AT_ONCE, len(self.parent)):
                yield terms
                terms, n_terms = [], 0
            miss = np.abs(truth - self.predicted[nodes])
            loss = miss * miss if self.metric == "rmse" else miss if self.metric == "mae" else np.sign(miss)
            terms.append((nodes, weight, loss))
            n_terms, goes_on = n_terms + len(nodes), nodes > 0
            nodes, truth, weight = self.parent[nodes[goes_on]], truth[goes_on], weight[goes_on]
        yield terms


def choose_subtree(
    model: Model, data: object, target: str, weight: str | None, n_jobs: int | None, progress: Progress
) -> tuple[Model, Choice]:
    """Of subtrees that do equally well, the smallest wins."""
    predicts_means = model.parameters["criterion"] in REGRESSION_CRITERIA
    metric = "accuracy" if model.is_classifier else "rmse" if predicts_means else "mae"
    predicted = np.array(model.node_class if model.is_classifier else model.tree.value[:, 0], np.float64)
    with held_out(model, data, target, weight, n_jobs) as (partitions, rows):
        task = _LossTask(rows, metric, model.tree.parent, predicted)
        exact, seen = partitions.reduce(task, merge_passes, partial(progress, "validate"))
    rows.report(seen)

    sums, links = exact.floats(exact.safe_unit), WeakestLinks.of(model.tree)
    losses = np.maximum(links.totals(sums[:-1] / sums[-1])[links.steps_for(links.alphas)], 0.0)
    best = np.flatnonzero(losses <= losses.min() + _ROUNDING * np.maximum.accumulate(losses))[-1]
    alpha = max(float(links.alphas[best]), model.parameters["ccp_alpha"])
    scores = {"accuracy": np.maximum(1 - losses, 0.0), "rmse": np.sqrt(losses), "mae": losses}[metric]
    chosen = replace(model, tree=links.pruned(alpha), parameters=model.parameters | {"ccp_alpha": alpha})
    return chosen, Choice(seen.n_rows, alpha, metric, float(scores[best]), float(scores[0]), model.n_leaves)
