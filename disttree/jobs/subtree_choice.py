"""Pick, from a tree's cost-complexity subtrees, the one that does best on held-out data, in one pass."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from disttree.growth.cost_complexity import WeakestLinks
from disttree.impurity import ABSOLUTE_ERROR, ERROR, VARIANCE
from disttree.jit import Array, inner
from disttree.jobs.held_out import HeldOut, Seen, held_out
from disttree.jobs.parameters import REGRESSION_CRITERIA
from disttree.model.model import Model
from disttree.progress import Progress
from disttree.sources.base import Partition

_ROUNDING = 1e-12  # of sums whose order depends on the partitions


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
    loss: int
    parent: Array
    predicted: Array

    def __call__(self, partitions: Iterable[Partition]) -> tuple[Array, Seen]:
        losses, seen = np.zeros(len(self.parent) + 1), Seen(0, Counter(), Counter())
        for routed, truth, weight in self.rows.batches(partitions, seen):
            _add_losses(
                routed.nodes,
                truth.astype(np.float64),
                np.array(weight),
                self.loss,
                self.parent,
                self.predicted,
                losses,
            )
            losses[-1] += weight.sum()
        return losses, seen

    @staticmethod
    def merge(first: tuple[Array, Seen], second: tuple[Array, Seen]) -> tuple[Array, Seen]:
        return first[0] + second[0], first[1].merge(second[1])


@inner
def _add_losses(
    leaves: Array, truth: Array, weight: Array, loss: int, parent: Array, predicted: Array, out: Array
) -> None:
    for row in range(len(leaves)):
        node = np.int64(leaves[row])
        while node >= 0:
            miss = abs(truth[row] - predicted[node])
            out[node] += weight[row] * (
                miss * miss if loss == VARIANCE else min(miss, 1.0) if loss == ERROR else miss
            )
            node = parent[node]


def choose_subtree(
    model: Model, data: object, target: str, weight: str | None, n_jobs: int | None, progress: Progress
) -> tuple[Model, Choice]:
    """Of subtrees that do equally well, the smallest wins."""
    loss = ERROR if model.is_classifier else REGRESSION_CRITERIA[model.parameters["criterion"]]
    predicted = np.array(model.node_class if model.is_classifier else model.tree.value[:, 0], np.float64)
    with held_out(model, data, target, weight, n_jobs) as (partitions, rows):
        task = _LossTask(rows, loss, model.tree.parent, predicted)
        sums, seen = partitions.reduce(task, _LossTask.merge, partial(progress, "validate"))
    rows.report(seen)

    links = WeakestLinks.of(model.tree)
    losses = np.maximum(links.totals(sums[:-1] / sums[-1])[links.steps_for(links.alphas)], 0.0)
    best = np.flatnonzero(losses <= losses.min() + _ROUNDING * np.maximum.accumulate(losses))[-1]
    alpha = max(float(links.alphas[best]), model.parameters["ccp_alpha"])
    metric, scores = {
        ERROR: ("accuracy", np.maximum(1 - losses, 0.0)),
        VARIANCE: ("rmse", np.sqrt(losses)),
        ABSOLUTE_ERROR: ("mae", losses),
    }[loss]
    chosen = replace(model, tree=links.pruned(alpha), parameters=model.parameters | {"ccp_alpha": alpha})
    return chosen, Choice(seen.n_rows, alpha, metric, float(scores[best]), float(scores[0]), model.n_leaves)
