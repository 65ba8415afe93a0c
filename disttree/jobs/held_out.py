"""Run a model over labelled data, where the data is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from disttree.binning.labelled import FILTERED, NO_TARGET, Labelling, account
from disttree.binning.plan import require_rows
from disttree.columns.labels import LabelCoder
from disttree.columns.types import Kind, describe_type, kind_of
from disttree.engines import Dataset
from disttree.errors import InputTypeError, counted, warn
from disttree.jit import Array
from disttree.jobs.prediction import engine_for, open_for, select_for, warn_of_unseen
from disttree.jobs.roles import find_outcome
from disttree.model.ensemble import Fitted
from disttree.model.ensemble_predictor import Answers, AnyPredictor, predictor_of
from disttree.model.predictor import accepts
from disttree.sources.base import Partition


@dataclass
class Seen:
    n_rows: int
    left_out: Counter[str]
    unseen: Counter[str]

    def merge(self, other: "Seen") -> "Seen":
        return Seen(self.n_rows + other.n_rows, self.left_out + other.left_out, self.unseen + other.unseen)


@dataclass(frozen=True)
class HeldOut:
    labelling: Labelling
    predictor: AnyPredictor
    classes: LabelCoder | None
    reading: Mapping[str, int]
    is_filtered: bool

    def report(self, seen: Seen) -> dict[str, int]:
        """Warn of what a pass met, and return the rows that it left out."""
        target, n_without = self.labelling.target, seen.left_out[NO_TARGET]
        require_rows(seen.n_rows, seen.left_out + Counter({FILTERED: self.is_filtered}), target)
        if n_without:
            warn(f"Left out {counted(n_without, 'row')} in which {target!r} is missing.")
        warn_of_unseen(seen.unseen)
        return account(seen.n_rows, seen.left_out, self.reading)

    def batches(self, partitions: Iterable[Partition], seen: Seen) -> Iterator[tuple[Answers, Array, Array]]:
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
    model: Fitted,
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
        rows = select_for(model, source, engine, outcome.stored, outcome.attached, outcome.target)
        labelling.check(rows.schema)
        classes = _class_coder(model, outcome.target, rows.schema.field(outcome.target).type)
        predictor = predictor_of(
            model, labelling.schema_of_batches(rows.schema)
        )  # a feature may be the weight
        reader = HeldOut(labelling, predictor, classes, rows.reading, source.is_filtered)
        yield engine.spread(rows.partitions), reader


def _class_coder(model: Fitted, name: str, stored_as: object) -> LabelCoder | None:
    if not model.is_classifier:
        return None
    if not accepts(model.target.kind, stored_as) and kind_of(stored_as) is not Kind.EMPTY:
        raise InputTypeError(
            f"The target {name!r} is {describe_type(stored_as)} here, but the model's classes are "
            f"{describe_type(model.target.type)}. Convert the column, or choose another."
        )
    return model.target.class_coder(stored_as)
