"""Run a model over labelled data, where the data is."""

import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns import Kind, LabelCoder, Value, both_spellings, describe_type, kind_of, look_alikes
from disttree.dataset.binning.labelled import FILTERED, NO_TARGET, Labelling, account
from disttree.dataset.binning.plan import require_rows
from disttree.dataset.matching import engine_for, open_for, select_for, warn_of_unseen
from disttree.dataset.roles import find_outcome
from disttree.engines import Distributed
from disttree.errors import InputError, InputTypeError, counted, warn
from disttree.model import Fitted, Predictions, Predictor, Target, predictor_of
from disttree.model.predictor import accepts
from disttree.sources import Partition
from disttree.sources.base import Source


@dataclass
class RowCounts:
    """The rows that a pass used and left out, and the values that the model did not know."""

    n_rows: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    misspelled: frozenset[tuple[str, str]] = frozenset()  # classes, each with a label that is nearly it

    def merge(self, other: "RowCounts") -> "RowCounts":
        counts = (self.n_rows + other.n_rows, self.left_out + other.left_out, self.unseen + other.unseen)
        return RowCounts(*counts, self.misspelled | other.misspelled)


@dataclass(frozen=True)
class HeldOut:
    labelling: Labelling
    predictor: Predictor
    classes: LabelCoder | None
    reading: Mapping[str, int]
    is_filtered: bool
    class_words: tuple[Value, ...]  # the classes, if they are text
    schema: pa.Schema  # of the batches, in plain types
    by: pa.Field | None = None  # the column that groups the rows

    def report(self, seen: RowCounts) -> dict[str, int]:
        """Warn of what a pass met, and return the rows that it left out."""
        target, n_without = self.labelling.target, seen.left_out[NO_TARGET]
        require_rows(seen.n_rows, seen.left_out + Counter({FILTERED: self.is_filtered}), target)
        if n_without:
            warn(f"Left out {counted(n_without, 'row')} in which {target!r} is missing.")
        warn_of_unseen(seen.unseen)
        if seen.misspelled:
            warn(
                f"The model and the target {target!r} spell a class in two ways, "
                f"{both_spellings(*min(seen.misspelled))}, so such rows count as wrong. Spell them alike."
            )
        return account(seen.n_rows, seen.left_out, self.reading)

    def batches(
        self, partitions: Iterable[Partition], seen: RowCounts
    ) -> Iterator[tuple[Predictions, Array, Array]]:
        """Where rows end, their class indices or targets, and their weights."""
        return (labelled for _, labelled in self.with_columns(partitions, seen))

    def with_columns(
        self, partitions: Iterable[Partition], seen: RowCounts
    ) -> Iterator[tuple[pa.RecordBatch, tuple[Predictions, Array, Array]]]:
        """Each of `batches`, after the columns that it was made from."""
        weighted = self.labelling.weight
        for batch in self.labelling.batches(partitions, seen.left_out):
            routed, target = self.predictor(batch), batch.column(self.labelling.target)
            seen.n_rows += len(batch)
            seen.unseen += routed.unseen
            weight = np.ones(len(batch)) if weighted is None else batch.column(weighted).to_numpy()
            truth = target.to_numpy() if self.classes is None else self.classes(target)
            if self.class_words and (truth < 0).any():
                known, strangers = set(self.class_words), target.filter(truth < 0).unique().to_pylist()
                pairs = look_alikes([*self.class_words, *strangers])
                seen.misspelled |= {pair for pair in pairs if pair[0] in known and pair[1] not in known}
            yield batch, (routed, truth, weight)


def merge_passes(first: tuple[Any, RowCounts], second: tuple[Any, RowCounts]) -> tuple[Any, RowCounts]:
    """Merge two tasks' results, each a summary that has `merge` and its counts of rows."""
    return first[0].merge(second[0]), first[1].merge(second[1])


@contextmanager
def held_out(
    model: Fitted,
    data: object,
    y: object,
    sample_weight: object,
    n_jobs: int | None,
    estimator_name: str = "the model",
    by: object = None,
    also: Sequence[str] = (),
    target: Target | None = None,
) -> Iterator[tuple[Distributed[Partition], HeldOut]]:
    """`also` names more columns for the batches to have. A `target` codes labels in place of the model's."""
    target = target or model.target
    source = open_for(model, data, estimator_name)
    outcome = find_outcome(source, y, sample_weight)
    labelling = Labelling(outcome.target, outcome.weight, not model.is_classifier)
    stored, attached, by_name = [*outcome.stored, *also], outcome.attached, _group_column(source, by)
    if isinstance(by, str):
        stored = [*stored, by]
    elif by_name is not None:
        attached = attached | {by_name: by}
    with engine_for(source, n_jobs) as engine:
        rows = select_for(model, source, engine, stored, attached, outcome.target)
        labelling.check(rows.schema)
        classes = class_coder(target, outcome.target, rows.schema.field(outcome.target).type)
        schema = labelling.schema_of_batches(rows.schema)  # a feature may also be the weight, and so be cast
        predictor = predictor_of(model, schema)
        words = target.classes if target.kind is Kind.STRING else None
        group = None if by_name is None else schema.field(by_name)
        reading = (rows.reading, source.is_filtered)
        reader = HeldOut(labelling, predictor, classes, *reading, words or (), schema, group)
        yield engine.spread(rows.partitions), reader


def own_target(model: Fitted, y: object, fix: str = "Give `y`.") -> object:
    """`y`, or else the name of the column that the model was trained to predict."""
    if y is None and model.target.name is None:
        raise InputError(f"The model was trained on a target without a name. {fix}")
    return model.target.name if y is None else y


def _group_column(source: Source, by: object) -> str | None:
    """The name of the column `by`, or a free name to attach its values under."""
    if by is None:
        return None
    if isinstance(by, str):
        source.require([by], "to group by")
        return by
    is_names = isinstance(by, list | tuple) and all(each in source.columns for each in by)
    if is_names or np.isscalar(by):
        raise InputError(f"`by` is {reprlib.repr(by)}. Give one column's name, or one value for each row.")
    name = "by"
    while name in source.columns:
        name += "_"
    return name


def class_coder(target: Target, name: str, stored_as: object) -> LabelCoder | None:
    if target.classes is None:
        return None
    if not accepts(target.kind, stored_as) and kind_of(stored_as) is not Kind.EMPTY:
        raise InputTypeError(
            f"The target {name!r} is {describe_type(stored_as)} here, but the model's classes are "
            f"{describe_type(target.type)}. Convert the column, or choose another."
        )
    return target.class_coder(stored_as)
