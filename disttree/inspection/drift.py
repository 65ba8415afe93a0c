"""Say how new data differs from what a model was trained on."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from disttree._io import Progress
from disttree.columns import Kind, Labels, describe_type, kind_of, value_words
from disttree.dataset.binning.summaries import LabelCounts
from disttree.engines import choose_engine
from disttree.errors import InputTypeError
from disttree.model import Feature, Fitted
from disttree.model.offsets import can_be_offset, offset_floats
from disttree.model.predictor import accepts, can_read
from disttree.sources import Partition, Request, Source

_COUNTED_LABELS, _EXAMPLES = 1024, 5
OFFSET_TYPE = "offset"  # stands for its trained type, since any numbers will do


@dataclass(frozen=True)
class ColumnDrift:
    name: str
    status: str  # ok, absent or changed type; for the offset, also missing or infinite values
    type: str | None
    trained_type: str
    missing_share: float | None
    trained_missing_share: float | None  # None for a model that did not record it
    unseen_rows: int = 0
    unseen_examples: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Drift:
    rows: int
    columns: list[ColumnDrift]
    extra_columns: list[str]


@dataclass(frozen=True)
class _ColumnCounts:
    n_rows: int
    missing: Counter[str]
    unseen: Mapping[str, LabelCounts]
    refused: frozenset[str]  # boolean features that now hold numbers other than 0 and 1
    n_without_offset: int  # rows whose offset is missing or infinite

    def merge(self, other: "_ColumnCounts") -> "_ColumnCounts":
        unseen = {name: counts.merge(other.unseen[name]) for name, counts in self.unseen.items()}
        missing, refused = self.missing + other.missing, self.refused | other.refused
        n_without_offset = self.n_without_offset + other.n_without_offset
        return _ColumnCounts(self.n_rows + other.n_rows, missing, unseen, refused, n_without_offset)


def compare(model: Fitted, source: Source, n_jobs: int | None, progress: Progress) -> Drift:
    known = {feature.name: feature for feature in model.features}
    features = {name: known[name] for name in model.columns if name in known}
    offset = {} if model.offset is None else {model.offset: Kind.NUMBER}
    names, lengths = list(source.holders([*features, *offset])), model.list_lengths
    kinds = offset | {name: feature.kind for name, feature in known.items()}
    with choose_engine(n_jobs) as engine:
        try:
            rows = source.select(Request(names, {}, kinds, engine.map, lengths=lengths))
        except InputTypeError:  # CSV text does not parse as the model's type: infer its type instead
            text = {name: kind for name, kind in kinds.items() if kind is Kind.STRING}
            rows = source.select(Request(names, {}, text, engine.map, lengths=lengths))
        task = partial(_count_values, features, model.offset, rows.schema)
        totals = engine.spread(rows.partitions).reduce(
            task, _ColumnCounts.merge, partial(progress, "compare")
        )
    differences = [_difference(model, feature, rows.schema, totals) for feature in features.values()]
    differences += [_offset_difference(name, rows.schema, totals) for name in offset]
    used = {*source.holders([*model.columns, *offset], only_columns=True).values(), model.target.name}
    extra = [name for name in source.columns if name not in used]
    return Drift(totals.n_rows, differences, extra)


def _count_values(
    features: Mapping[str, Feature], offset: str | None, schema: pa.Schema, partitions: Iterable[Partition]
) -> _ColumnCounts:
    coders = {
        each.name: (Labels(each.type), feature.category_coder(each.type), feature.unseen_code)
        for each in schema
        if (feature := features.get(each.name))
        and feature.is_categorical
        and accepts(feature.kind, each.type)
    }
    unseen = {name: LabelCounts.empty(_COUNTED_LABELS, labels) for name, (labels, _, _) in coders.items()}
    n_rows, missing, refused, n_without_offset = 0, Counter[str](), set(), 0
    has_offsets = offset in schema.names and can_be_offset(schema.field(offset).type)
    for batch in (batch for partition in partitions for batch in partition.batches()):
        n_rows += len(batch)
        missing.update({name: batch[name].is_null(nan_is_null=True).true_count for name in schema.names})
        if has_offsets:
            n_without_offset += int(np.count_nonzero(~np.isfinite(offset_floats(batch[offset]))))
        for name, (labels, coder, unseen_code) in coders.items():
            try:
                is_unseen = coder(batch[name]) == unseen_code
            except InputTypeError:
                refused.add(name)
            else:
                unseen[name] = unseen[name].add(*labels.encode(batch[name].filter(is_unseen)))
    return _ColumnCounts(n_rows, missing, unseen, frozenset(refused), n_without_offset)


def _offset_difference(name: str, schema: pa.Schema, totals: _ColumnCounts) -> ColumnDrift:
    if name not in schema.names:
        return ColumnDrift(name, "absent", None, OFFSET_TYPE, None, 0.0)
    stored_as = schema.field(name).type
    status = "missing or infinite values" if totals.n_without_offset else "ok"
    facts = (describe_type(stored_as), OFFSET_TYPE, totals.missing[name] / max(1, totals.n_rows), 0.0)
    return ColumnDrift(name, status if can_be_offset(stored_as) else "changed type", *facts)


def _difference(model: Fitted, feature: Feature, schema: pa.Schema, totals: _ColumnCounts) -> ColumnDrift:
    name, trained_type = feature.name, describe_type(feature.type)
    if name not in schema.names:
        return ColumnDrift(name, "absent", None, trained_type, None, feature.missing_share)
    stored_as, n_missing = schema.field(name).type, totals.missing[name]
    is_read = can_read(model, feature, stored_as) and name not in totals.refused
    is_usable = is_read or n_missing == totals.n_rows or feature.kind is Kind.EMPTY
    facts = (describe_type(stored_as), trained_type, n_missing / max(1, totals.n_rows), feature.missing_share)
    if not is_read or name not in totals.unseen or kind_of(stored_as) is Kind.EMPTY:
        return ColumnDrift(name, "ok" if is_usable else "changed type", *facts)
    labels, counts = totals.unseen[name].in_order()
    commonest = Labels(stored_as).values(labels.take(np.argsort(-counts, kind="stable")[:_EXAMPLES]))
    return ColumnDrift(name, "ok", *facts, totals.unseen[name].n_rows, value_words(commonest, stored_as))
