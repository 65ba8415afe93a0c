"""Score a model on labelled data. Partitions return a few sums; no prediction reaches the driver."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from disttree.jobs.held_out import HeldOut, Seen, held_out
from disttree.model.model import Model
from disttree.progress import Progress, silent
from disttree.sources.base import Partition


@dataclass
class _Tally:
    weight: float = 0.0
    sums: dict[str, float] = field(default_factory=dict)  # weighted
    mean: float = 0.0  # of a numeric target
    deviation: float = 0.0  # its weighted squared distance from that mean

    def add(self, other: "_Tally") -> None:
        if other.weight:
            share, shift = other.weight / (self.weight + other.weight), other.mean - self.mean
            self.deviation += other.deviation + self.weight * share * shift * shift
            self.mean += share * shift
            self.weight += other.weight
            self.sums = {name: total + self.sums.get(name, 0.0) for name, total in other.sums.items()}


def _tally(model: Model, rows: HeldOut, partition: Partition) -> tuple[_Tally, Seen]:
    tally, seen = _Tally(), Seen(0, Counter(), Counter())
    for routed, truth, weight in rows.batches([partition], seen):
        part, predicted = _Tally(float(weight.sum())), routed.predictions(model)
        if model.is_classifier:
            losses = {"accuracy": truth == predicted, "majority_baseline": truth == model.node_class[0]}
        else:
            part.mean = float(truth[0] + np.average(truth - truth[0], weights=weight))  # exact if constant
            part.deviation = float((weight * (truth - part.mean) ** 2).sum())
            losses = {"squared": (truth - predicted) ** 2, "absolute": np.abs(truth - predicted)}
        part.sums = {name: float((weight * loss).sum()) for name, loss in losses.items()}
        tally.add(part)
    return tally, seen


@dataclass(frozen=True)
class Evaluation:
    rows: int
    metrics: dict[str, float]
    left_out: dict[str, int]
    unseen: dict[str, int]


def evaluate(
    model: Model,
    data: object,
    y: object,
    sample_weight: object = None,
    n_jobs: int | None = None,
    progress: Progress = silent,
    estimator_name: str = "the model",
) -> Evaluation:
    total, seen = _Tally(), Seen(0, Counter(), Counter())
    with held_out(model, data, y, sample_weight, n_jobs, estimator_name) as (partitions, rows):
        # In order, so that the floats are added the same way on every run.
        for tally, its_rows in partitions.stream(partial(_tally, model, rows), partial(progress, "evaluate")):
            total.add(tally)
            seen = seen.merge(its_rows)
    seen.report(rows.labelling.target)
    return Evaluation(seen.n_rows, _metrics(total, model), dict(seen.left_out), dict(seen.unseen))


def _metrics(tally: _Tally, model: Model) -> dict[str, float]:
    means = {name: total / tally.weight for name, total in tally.sums.items()}
    if model.is_classifier:
        return means
    error = tally.sums["squared"]
    # scikit-learn's convention for a constant target: 1 if it is matched, else 0.
    r2 = 1 - error / tally.deviation if tally.deviation else float(error == 0)
    return {"rmse": math.sqrt(means["squared"]), "mae": means["absolute"], "r2": r2}
