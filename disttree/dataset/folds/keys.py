"""Give each row a 16-bit key: from its features, its group, its place in an order, or a given fold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree._native import Array, Int64s, UInt8s, UInt64s, inner
from disttree.columns import TEXT, Kind, LabelCoder, Labels, describe_type, kind_of, ordering_of
from disttree.dataset.binning.bins import quantile_bins
from disttree.dataset.binning.sample import Sample, add_columns_to_hashes, mix, mixed
from disttree.dataset.binning.summaries import LabelCounts
from disttree.engines import Engine
from disttree.errors import InputError, InputTypeError
from disttree.model import Feature
from disttree.model.codes import ThresholdCoder
from disttree.sources.base import Partition, Request, Source

N_KEYS, MOST_FOLDS = 1 << 16, 1000
_ORDER_STEPS = 8192  # an order can be cut at this many of its values

KeyMaker = Callable[[pa.RecordBatch], Array]


class FoldKind(Enum):
    """Each value says, in a message, what the keys come from."""

    ROWS = "the rows' features"
    GROUPS = "the groups"
    ORDER = "the order of the rows"
    GIVEN = "the fold of each row"


@dataclass(frozen=True)
class FoldKey:
    kind: FoldKind = FoldKind.ROWS
    column: str = ""
    values: object = field(default=None, compare=False)  # aligned with the rows, if it is no stored column
    call: object = None  # values may change between two calls, so their keys are never used again

    @staticmethod
    def of(kind: FoldKind, given: object) -> "FoldKey":
        """From a column's name, or from values."""
        if not isinstance(given, str):
            return FoldKey(kind, f"the array of {kind.value}", given, object())
        if not given:
            raise InputError(f"The name of the column for {kind.value} is empty. Give one.")
        return FoldKey(kind, given)

    @property
    def name(self) -> str:
        return f"{self.kind.name} {self.column}"

    @property
    def subject(self) -> str:
        is_named = self.column and self.values is None
        return f"column {self.column!r} ({self.kind.value})" if is_named else self.kind.value

    @property
    def stored(self) -> list[str]:
        return [self.column] if self.column and self.values is None else []

    @property
    def attached(self) -> dict[str, object]:
        return {} if self.values is None else {self.column: self.values}


ROW_KEY = FoldKey()


def key_maker(key: FoldKey, source: Source, stored_as: pa.DataType, engine: Engine) -> KeyMaker:
    """An order and given folds take a pass over their one column."""
    kind = kind_of(stored_as)
    if kind is None or kind is Kind.EMPTY or (key.kind is FoldKind.ORDER and not kind.is_ordered):
        wanted = "numbers, dates or times" if key.kind is FoldKind.ORDER else "numbers or strings"
        raise InputTypeError(
            f"Folds cannot be made by {key.subject}: it is {describe_type(stored_as)}. Give {wanted}."
        )
    if key.kind is FoldKind.GROUPS:
        return partial(_group_keys, key.column)
    rows = source.select(Request(key.stored, key.attached, run=engine.map))
    partitions, own_type = engine.spread(rows.partitions), rows.schema.field(key.column).type
    subject = key.subject  # a task must not carry the key's values
    if key.kind is FoldKind.ORDER:
        sample = partitions.reduce(partial(_sample_of, key.column), Sample.merge)
        _, table, chosen = sample.chosen()
        values = table[key.column].combine_chunks().take(chosen)
        edges = quantile_bins(Feature(key.column, own_type), values, _ORDER_STEPS).edges
        ranks = partial(_ranks, ThresholdCoder(stored_as, ordering_of(stored_as).floor(edges)))
        return partial(_present_keys, ranks, key.column, subject)
    counts = partitions.reduce(partial(_labels_of, key.column, Labels(own_type)), LabelCounts.merge)
    if not counts.is_exact:
        raise InputError(
            f"There are over {MOST_FOLDS:,} values in {subject}, which is the limit of folds. "
            "To keep the rows of each value together, give it as the groups."
        )
    folds = Labels(own_type).values(counts.in_order()[0])
    coder = LabelCoder(stored_as, folds, np.arange(1, len(folds) + 1), missing=0, unknown=0)
    return partial(_present_keys, coder, key.column, subject)


def _batches(partitions: Iterable[Partition]) -> Iterable[pa.RecordBatch]:
    return (batch for partition in partitions for batch in partition.batches())


def _sample_of(column: str, partitions: Iterable[Partition]) -> Sample:
    sample = Sample(_ORDER_STEPS)
    for batch in _batches(partitions):
        add_columns_to_hashes(hashes := np.zeros(len(batch), np.uint64), {"": batch.column(column)})
        sample = sample.add(hashes, batch)
    return sample.trimmed()


def _labels_of(column: str, labels: Labels, partitions: Iterable[Partition]) -> LabelCounts:
    counts = LabelCounts.empty(MOST_FOLDS, labels)
    for batch in _batches(partitions):
        counts = counts.add(*labels.encode(batch.column(column)))
    return counts


def _ranks(coder: ThresholdCoder, column: pa.Array) -> Array:
    coder.fill(column, ranks := np.empty(len(column), np.uint16))
    return ranks


def _present_keys(
    coder: Callable[[pa.Array], Array], column: str, subject: str, batch: pa.RecordBatch
) -> Array:
    if not (keys := coder(batch.column(column))).all():
        raise InputError(f"Some rows have no value in {subject}. Fill it in, or leave those rows out.")
    return keys.astype(np.uint16)


def _group_keys(name: str, batch: pa.RecordBatch) -> Array:
    """A hash of the value, however it is stored. The rows that have none are one group."""
    column = batch.column(name)
    if (kind_of(column.type) or Kind.EMPTY).is_ordered:
        add_columns_to_hashes(hashes := np.zeros(len(column), np.uint64), {"": column})
        return mixed(hashes).astype(np.uint16)
    labels, indices = Labels(column.type).encode(column)
    words = pc.if_else(labels, "True", "False") if pa.types.is_boolean(labels.type) else labels
    _, offsets, content = (words := words.cast(TEXT).cast(pa.large_binary())).buffers()
    bounds = np.frombuffer(offsets, np.int64)[words.offset : words.offset + len(words) + 1].copy()
    hashes = np.zeros(len(words) + 1, np.uint64)
    _hash_words(np.frombuffer(content or b"", np.uint8).copy(), bounds, hashes)
    return hashes.astype(np.uint16).take(indices)


@inner
def _hash_words(content: UInt8s, bounds: Int64s, out: UInt64s) -> None:
    """Word i is `content[bounds[i] : bounds[i + 1]]`, and its hash goes to `out[i]`."""
    for word in range(len(bounds) - 1):
        state = mix(np.uint64(1 + bounds[word + 1] - bounds[word]))
        for byte in content[bounds[word] : bounds[word + 1]]:
            state = mix(state + np.uint64(byte))
        out[word] = state
