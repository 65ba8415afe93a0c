"""Say how new data differs from what a model was trained on."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from disttree.binning.summaries import LabelCounts
from disttree.columns.labels import Labels
from disttree.columns.types import Kind, describe_type, kind_of
from disttree.columns.words import value_words
from disttree.engines import choose_engine
from disttree.errors import InputTypeError
from disttree.model.ensemble import Fitted
from disttree.model.predictor import accepts
from disttree.model.schema import Feature
from disttree.progress import Progress
from disttree.sources.base import Partition, Request, Source

_COUNTED_LABELS, _EXAMPLES = 1024, 5


@dataclass(frozen=True)
class Difference:
    name: str
    status: str  # ok, absent or changed type
    type: str | None
    trained_type: str
    missing_share: float | None
    trained_missing_share: float | None  # None for a model that did not record it
    unseen_rows: int = 0
    unseen_examples: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Drift:
    rows: int
    columns: list[Difference]
    extra_columns: list[str]


@dataclass(frozen=True)
class _Census:
    n_rows: int
    missing: Counter[str]
    unseen: Mapping[str, LabelCounts]

    def merge(self, other: "_Census") -> "_Census":
        unseen = {name: counts.merge(other.unseen[name]) for name, counts in self.unseen.items()}
        return _Census(self.n_rows + other.n_rows, self.missing + other.missing, unseen)


def compare(model: Fitted, source: Source, n_jobs: int | None, progress: Progress) -> Drift:
    known = {feature.name: feature for feature in model.features}
    features = {name: known[name] for name in model.columns if name in known}
    names, kinds = (
        [name for name in features if name in source.columns],
        {k: v.kind for k, v in known.items()},
    )
    with choose_engine(n_jobs) as engine:
        try:
            rows = source.select(Request(names, {}, kinds, engine.map))
        except InputTypeError:  # text that does not spell what the model needs: see what it does spell
            text = {name: kind for name, kind in kinds.items() if kind is Kind.STRING}
            rows = source.select(Request(names, {}, text, engine.map))
        task = partial(_count, features, rows.schema)
        census = engine.spread(rows.partitions).reduce(task, _Census.merge, partial(progress, "compare"))
    differences = [_difference(feature, rows.schema, census) for feature in features.values()]
    extra = [name for name in source.columns if name not in (*model.columns, model.target.name)]
    return Drift(census.n_rows, differences, extra)


def _count(features: Mapping[str, Feature], schema: pa.Schema, partitions: Iterable[Partition]) -> _Census:
    coders = {
        each.name: (Labels(each.type), feature.category_coder(each.type), feature.unseen_code)
        for each in schema
        if (feature := features[each.name]).is_categorical and accepts(feature.kind, each.type)
    }
    unseen = {name: LabelCounts.empty(_COUNTED_LABELS, labels) for name, (labels, _, _) in coders.items()}
    n_rows, missing = 0, Counter[str]()
    for batch in (batch for partition in partitions for batch in partition.batches()):
        n_rows += len(batch)
        missing.update({name: batch[name].is_null(nan_is_null=True).true_count for name in schema.names})
        for name, (labels, coder, unseen_code) in coders.items():
            unseen[name] = unseen[name].add(
                *labels.encode(batch[name].filter(coder(batch[name]) == unseen_code))
            )
    return _Census(n_rows, missing, unseen)


def _difference(feature: Feature, schema: pa.Schema, census: _Census) -> Difference:
    name, trained_type = feature.name, describe_type(feature.type)
    if name not in schema.names:
        return Difference(name, "absent", None, trained_type, None, feature.missing_share)
    stored_as, n_missing = schema.field(name).type, census.missing[name]
    is_usable = accepts(feature.kind, stored_as) or n_missing == census.n_rows or feature.kind is Kind.EMPTY
    facts = (describe_type(stored_as), trained_type, n_missing / max(1, census.n_rows), feature.missing_share)
    if name not in census.unseen or kind_of(stored_as) is Kind.EMPTY:
        return Difference(name, "ok" if is_usable else "changed type", *facts)
    labels, counts = census.unseen[name].in_order()
    commonest = Labels(stored_as).values(labels.take(np.argsort(-counts, kind="stable")[:_EXAMPLES]))
    return Difference(name, "ok", *facts, census.unseen[name].n_rows, value_words(commonest, stored_as))
