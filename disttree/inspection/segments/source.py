"""The user's data with a measure as its target, which the workers compute as they read each batch.

A loss takes the place and the name of the model's target. So a fit can never test the target, and its
messages about rows that lack one name the user's own column.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from disttree._native import Bools
from disttree.columns import Kind
from disttree.dataset.binning.labelled import LARGEST_TARGET
from disttree.dataset.matching import offset_names, open_for, tested_names
from disttree.dataset.roles import column_names, find_outcome
from disttree.errors import InputError, listed
from disttree.inspection.segments.measure import Measurer, RowMeasure, RowValues
from disttree.model import Fitted
from disttree.model.offsets import offset_floats
from disttree.model.predictor import tested_features
from disttree.sources import Partition, Request, Rows, Source
from disttree.sources.base import Chunk
from disttree.sources.schemas import coalesce


@dataclass(frozen=True)
class Derivation:
    """What a task needs to measure stored rows."""

    name: str  # of the measure
    measurer: Measurer
    schema: pa.Schema  # of the batches that a fit gets
    target: str
    weight: str | None
    is_target_stored: bool

    def __call__(self, stored: Partition) -> list[Partition]:
        return [_DerivedRows(stored, self)]

    def measured(self, stored: Partition) -> Iterator[tuple[pa.RecordBatch, Bools, RowValues | None]]:
        """Each batch, which of its rows count, and their values. As in `evaluate`, no model sees the rest."""
        for batch in coalesce(stored.batches(), stored.batch_rows):
            is_used = self.has_target(batch)
            if self.weight is not None:
                is_used &= offset_floats(batch.column(self.weight)) > 0
            used = batch if is_used.all() else batch.filter(is_used)
            yield batch, is_used, self._values(used, stored.label) if len(used) else None

    def has_target(self, batch: pa.RecordBatch) -> Bools:
        if not self.is_target_stored:
            return np.ones(len(batch), bool)
        return np.asarray(~batch.column(self.target).is_null(nan_is_null=True).to_numpy(zero_copy_only=False))

    def _values(self, batch: pa.RecordBatch, where: str) -> RowValues:
        with np.errstate(over="ignore", invalid="ignore"):
            found = self.measurer(batch, where)
        if not (np.abs(found.values) <= LARGEST_TARGET).all():
            raise InputError(
                f"In {where}, a row's {self.name} is over the limit of {LARGEST_TARGET:g}. "
                "Leave such rows out, or scale the target down."
            )
        return found


class _DerivedRows(Partition):
    def __init__(self, stored: Partition, derivation: Derivation) -> None:
        super().__init__(stored.label, derivation.schema, stored.batch_rows)
        self._stored, self._derivation = stored, derivation

    def _read(self) -> Iterator[Chunk]:
        for batch, is_used, found in self._derivation.measured(self._stored):
            # The fit counts the rows that it leaves out: NaN as lacking a target, and the rest by weight.
            values = np.where(self._derivation.has_target(batch), 0.0, np.nan)
            if found is not None:
                values[is_used] = found.values
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            yield len(batch), columns | {self._derivation.target: pa.array(values)}


class MeasuredSource(Source):
    """Fit a regression tree on it with the target `y`, and the weights that it was given."""

    def __init__(
        self, measure: RowMeasure, data: object, y: object, sample_weight: object, ignore: Iterable[str | int]
    ) -> None:
        self._measure, self._models = measure, list(measure.models.values())
        self.stored = stored = _opened(self._models, data)
        self.label, self.hint, self.fields = stored.label, stored.hint, stored.fields
        self.is_local, self.has_names, self.is_filtered = (
            stored.is_local,
            stored.has_names,
            stored.is_filtered,
        )
        self.index_names, self.stored_indexes = stored.index_names, stored.stored_indexes
        self.spark_session = stored.spark_session
        self.measure_name = measure.name  # as the tree's target, which no column may be mistaken for
        while self.measure_name in stored.columns:
            self.measure_name += "_"
        added = [] if measure.needs_target else [self.measure_name]
        self.columns, self.y = [*stored.columns, *added], y if measure.needs_target else self.measure_name
        self.outcome = find_outcome(self, self.y, sample_weight)
        targets = (self.outcome.target_name, *(model.target.name for model in self._models))
        self.targets = {name for name in targets if name is not None}
        self.ignored = {*stored.ignored, *self.targets, *column_names(stored, ignore, "to be ignored")}

    def require_no_target(self, features: Iterable[str | int] | None) -> None:
        if named := self.targets.intersection(column_names(self.stored, features, "named in `features`")):
            raise InputError(
                f"`features` holds the target, {listed(sorted(named))}, which no segment may test. Remove it."
            )

    def lineage(self) -> dict[str, Any]:
        return self.stored.lineage()

    def nested_type(self, name: str) -> pa.DataType | None:
        return None if name == self.measure_name else self.stored.nested_type(name)

    def select(self, request: Request) -> Rows:
        """The stored source finds fields and elements itself."""
        return self._select(request)

    def _select(self, request: Request) -> Rows:
        if request.target is None:  # a look at some features, or at a column of folds
            return self.stored.select(request)
        rows, derivation = self.derived(request)
        return replace(rows, schema=derivation.schema, view=derivation)

    def derived(self, request: Request) -> tuple[Rows, Derivation]:
        """The stored rows that the request and the models need, and how to measure them."""
        target, is_stored = self.outcome.target, self._measure.needs_target
        names = [*request.columns, *(name for model in self._models for name in tested_names(model))]
        names = [name for name in dict.fromkeys(names) if is_stored or name != target]
        kinds = _expected_kinds(self._models)
        if is_stored:
            kinds.setdefault(target, self._models[0].target.kind)
        lengths = dict(request.lengths)
        for model in self._models:
            lengths |= model.list_lengths
        own_target = target if is_stored else None
        rows = self.stored.select(
            replace(request, columns=names, expected=kinds, lengths=lengths, target=own_target)
        )
        types = {each.name: each.type for each in rows.schema} | {target: pa.float64()}
        derivation = Derivation(
            name=self._measure.name,
            measurer=self._measure.measurer(rows.schema, target),
            schema=pa.schema({name: types[name] for name in (*request.columns, *request.attached)}),
            target=target,
            weight=self.outcome.weight,
            is_target_stored=is_stored,
        )
        # A number that names a category to a model, such as a postcode, names one to its segments too.
        categorical = {each.name for model in self._models for each in model.features if each.categories}
        return replace(rows, declared_categorical=rows.declared_categorical | categorical), derivation


def _opened(models: Collection[Fitted], data: object) -> Source:
    """A model that matches columns by position renames them, and no other may need other names."""
    first, *others = models
    source = open_for(first, data)
    names = list(source.columns)
    for model in others:
        if open_for(model, source).columns != names:
            raise InputError(
                "The data's columns are matched by position, and the two models take them in different ways. "
                "Train both on named columns, and give data that has those names."
            )
    return source


def _expected_kinds(models: Collection[Fitted]) -> dict[str, Kind]:
    """For columns whose type is only a guess. Where two models differ, one that reads the column decides."""
    kinds = {name: Kind.NUMBER for model in models for name in offset_names(model)}
    features = [each for model in models for each in model.features]
    features += [each for model in models for each in tested_features(model).values()]
    return kinds | {each.name: each.kind for each in features if each.kind is not Kind.EMPTY}
