"""Score a model on labelled data. Partitions return a few sums; no prediction reaches the driver."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from disttree.binning.labelled import NO_TARGET, Labelling
from disttree.binning.plan import require_rows
from disttree.columns.labels import LabelCoder
from disttree.columns.types import Kind, describe_type, kind_of
from disttree.errors import InputTypeError, counted, warn
from disttree.jit import Array
from disttree.jobs.prediction import engine_for, open_for, select_for, warn_of_unseen
from disttree.jobs.roles import find_outcome
from disttree.model.model import Model
from disttree.model.predictor import Predictor, accepts
from disttree.progress import Progress, silent
from disttree.sources.base import Partition


@dataclass
class _Tally:
    n_rows: int = 0
    weight: float = 0.0
    sums: dict[str, float] = field(default_factory=dict)  # weighted
    mean: float = 0.0  # of a numeric target
    deviation: float = 0.0  # its weighted squared distance from that mean
    left_out: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)

    def add(self, other: "_Tally") -> None:
        self.left_out += other.left_out
        self.unseen += other.unseen
        if other.n_rows:
            share, shift = other.weight / (self.weight + other.weight), other.mean - self.mean
            self.deviation += other.deviation + self.weight * share * shift * shift
            self.mean += share * shift
            self.n_rows += other.n_rows
            self.weight += other.weight
            self.sums = {name: total + self.sums.get(name, 0.0) for name, total in other.sums.items()}


@dataclass(frozen=True)
class _TallyTask:
    labelling: Labelling
    predictor: Predictor
    classes: LabelCoder | None
    by_node: Array  # each node's class index or value

    def __call__(self, partition: Partition) -> _Tally:
        tally, weighted = _Tally(), self.labelling.weight
        for batch in self.labelling.batches([partition], tally.left_out):
            leaves, unseen = self.predictor(batch)
            weight = np.ones(len(batch)) if weighted is None else batch.column(weighted).to_numpy()
            target, predicted = batch.column(self.labelling.target), self.by_node.take(leaves)
            part = _Tally(len(batch), float(weight.sum()), unseen=unseen)
            if self.classes is None:
                truth = target.to_numpy()
                part.mean = float(
                    truth[0] + np.average(truth - truth[0], weights=weight)
                )  # exact if constant
                part.deviation = float((weight * (truth - part.mean) ** 2).sum())
                losses = {"squared": (truth - predicted) ** 2, "absolute": np.abs(truth - predicted)}
            else:
                truth = self.classes(target)
                losses = {"accuracy": truth == predicted, "majority_baseline": truth == self.by_node[0]}
            part.sums = {name: float((weight * loss).sum()) for name, loss in losses.items()}
            tally.add(part)
        return tally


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
    source = open_for(model, data, estimator_name)
    outcome = find_outcome(source, y, sample_weight)
    labelling = Labelling(outcome.target, outcome.weight, not model.is_classifier)
    total = _Tally()
    with engine_for(source, n_jobs) as engine:
        rows = select_for(model, source, engine, outcome.stored, outcome.attached)
        labelling.check(rows.schema)
        classes = _class_coder(model, outcome.target, rows.schema.field(outcome.target).type)
        by_node = model.node_class if model.is_classifier else model.tree.value[:, 0]
        task = _TallyTask(labelling, Predictor(model, rows.schema), classes, by_node)
        # In order, so that the floats are added the same way on every run.
        for tally in engine.spread(rows.partitions).stream(task, partial(progress, "evaluate")):
            total.add(tally)
    require_rows(total.n_rows, total.left_out, outcome.target)
    if total.left_out[NO_TARGET]:
        warn(f"Left out {counted(total.left_out[NO_TARGET], 'row')} in which {outcome.target!r} is missing.")
    warn_of_unseen(total.unseen)
    return Evaluation(total.n_rows, _metrics(total, model), dict(total.left_out), dict(total.unseen))


def _class_coder(model: Model, name: str, stored_as: object) -> LabelCoder | None:
    if not model.is_classifier:
        return None
    if not accepts(model.target.kind, stored_as) and kind_of(stored_as) is not Kind.EMPTY:
        raise InputTypeError(
            f"The target {name!r} is {describe_type(stored_as)} here, but the model's classes are "
            f"{describe_type(model.target.type)}. Convert the column, or choose another."
        )
    return model.target.class_coder(stored_as)


def _metrics(tally: _Tally, model: Model) -> dict[str, float]:
    means = {name: total / tally.weight for name, total in tally.sums.items()}
    if model.is_classifier:
        return means
    error = tally.sums["squared"]
    # scikit-learn's convention for a constant target: 1 if it is matched, else 0.
    r2 = 1 - error / tally.deviation if tally.deviation else float(error == 0)
    return {"rmse": math.sqrt(means["squared"]), "mae": means["absolute"], "r2": r2}
