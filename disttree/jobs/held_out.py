"""Run a model over labelled data, where the data is."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from disttree.binning.labelled import NO_TARGET, Labelling
from disttree.binning.plan import require_rows
from disttree.columns.labels import LabelCoder
from disttree.columns.types import Kind, describe_type, kind_of
from disttree.engines import Dataset
from disttree.errors import InputTypeError, counted, warn
from disttree.jit import Array
from disttree.jobs.prediction import engine_for, open_for, select_for, warn_of_unseen
from disttree.jobs.roles import find_outcome
from disttree.model.model import Model
from disttree.model.predictor import Predictor, Routed, accepts
from disttree.sources.base import Partition


@dataclass
class Seen:
    n_rows: int
    left_out: Counter[str]
    unseen: Counter[str]

    def merge(self, other: "Seen") -> "Seen":
        return Seen(self.n_rows + other.n_rows, self.left_out + other.left_out, self.unseen + other.unseen)

    def report(self, target: str) -> None:
        require_rows(self.n_rows, self.left_out, target)
        if self.left_out[NO_TARGET]:
            warn(f"Left out {counted(self.left_out[NO_TARGET], 'row')} in which {target!r} is missing.")
        warn_of_unseen(self.unseen)


@dataclass(frozen=True)
class HeldOut:
    labelling: Labelling
    predictor: Predictor
    classes: LabelCoder | None

    def batches(self, partitions: Iterable[Partition], seen: Seen) -> Iterator[tuple[Routed, Array, Array]]:
        """Where rows end, their class indices or targets, and their weights."""
        weighted = self.labelling.weight
        for batch in self.labelling.batches(partitions, seen.left_out):
            routed, target = self.predictor(batch), batch.column(self.labelling.target)
            seen.n_rows += len(batch)
            seen.unseen += routed.unseen
            weight = np.ones(len(batch)) if weighted is None else batch.column(weighted).to_numpy()
            yield routed, target.to_numpy() if self.classes is None else self.classes(target), weight


@contextmanager
def held_out(
    model: Model,
    data: object,
    y: object,
    sample_weight: object,
    n_jobs: int | None,
    estimator_name: str = "the model",
) -> Iterator[tuple[Dataset[Partition], HeldOut]]:
    source = open_for(model, data, estimator_name)
    outcome = find_outcome(source, y, sample_weight)
    labelling = Labelling(outcome.target, outcome.weight, not model.is_classifier)
    with engine_for(source, n_jobs) as engine:
        rows = select_for(model, source, engine, outcome.stored, outcome.attached)
        labelling.check(rows.schema)
        classes = _class_coder(model, outcome.target, rows.schema.field(outcome.target).type)
        yield engine.spread(rows.partitions), HeldOut(labelling, Predictor(model, rows.schema), classes)


def _class_coder(model: Model, name: str, stored_as: object) -> LabelCoder | None:
    if not model.is_classifier:
        return None
    if not accepts(model.target.kind, stored_as) and kind_of(stored_as) is not Kind.EMPTY:
        raise InputTypeError(
            f"The target {name!r} is {describe_type(stored_as)} here, but the model's classes are "
            f"{describe_type(model.target.type)}. Convert the column, or choose another."
        )
    return model.target.class_coder(stored_as)
