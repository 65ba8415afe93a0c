"""Summaries of one column. Merging them in any order or grouping gives the same result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree._native import Array, Int64s, Ints, inner, scratch
from disttree._native.buffers import read_only
from disttree.columns import Keys, Labels, ordering_of

_RECENT_BITS = 12
_LANES = 4


@dataclass(frozen=True)
class DistinctKeys:
    """An ordered column's distinct values, while they are few enough to get a bin each."""

    limit: int
    keys: Array | None  # sorted; None once past the limit

    def add(self, column: pa.Array) -> "DistinctKeys":
        if self.keys is None:
            return self
        ordering = ordering_of(column.type)
        first_rows = column[: 2 * self.limit]  # enough to tell that a column is continuous
        if not len(self.keys) and len(set(ordering.keys(first_rows).present().tolist())) > self.limit:
            return DistinctKeys(self.limit, None)
        keys = ordering.keys(column)
        if keys.values.dtype != np.int64:
            return self.merge(DistinctKeys(self.limit, keys.present()))
        return self.merge(DistinctKeys(self.limit, pc.unique(_fewer_repeats(keys)).to_numpy()))

    def merge(self, other: "DistinctKeys") -> "DistinctKeys":
        if self.keys is None or other.keys is None:
            return DistinctKeys(self.limit, None)
        union = np.union1d(self.keys, other.keys)
        return DistinctKeys(self.limit, union if len(union) <= self.limit else None)


def _fewer_repeats(keys: Keys) -> Array:
    """The keys that are present, without most of their repeats."""
    present = keys.present()
    if len(present) < 4 << _RECENT_BITS:
        return present
    out = scratch(len(present), np.int64)
    out[0] = present[0]
    return out[: _list_new(read_only(present), np.full(1 << _RECENT_BITS, present[0]), out)]


@inner
def _list_new(keys: Int64s, recent: Int64s, out: Int64s) -> int:
    """Copy to `out` the keys that miss in a small hash table of recent ones, and return their number.

    Shapes: keys and out (n_rows,), recent (2 ** _RECENT_BITS,). Assumes that `out[0]` and all of `recent`
    hold `keys[0]`.
    """
    n_listed = 1
    for key in keys[1:]:
        slot = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _RECENT_BITS)
        if recent[slot] != key:
            recent[slot] = out[n_listed] = key
            n_listed += 1
    return n_listed


@dataclass(frozen=True)
class LabelCounts:
    """How many rows have each label.

    Past `limit` labels this becomes a Misra-Gries summary. Its counts are then too low and depend on the
    order of the rows, but it still lists every label that more than 1 in `limit + 1` rows have.
    """

    limit: int
    labels: pa.Array
    counts: Int64s
    n_rows: int = 0  # that have a value
    is_exact: bool = True

    @classmethod
    def empty(cls, limit: int, labels: Labels) -> Self:
        return cls(limit, pa.array([], labels.type), np.empty(0, np.int64))

    def add(self, labels: pa.Array, indices: Array) -> "LabelCounts":
        counts = count_indices([indices], len(labels) + 1)[:-1]
        used = counts > 0
        return self.merge(LabelCounts(self.limit, labels.filter(used), counts[used], int(counts.sum())))

    def merge(self, other: "LabelCounts") -> "LabelCounts":
        coded = pa.concat_arrays([self.labels, other.labels]).dictionary_encode()
        labels, counts = coded.dictionary, np.zeros(len(coded.dictionary), np.int64)
        np.add.at(counts, coded.indices.to_numpy(), np.concatenate([self.counts, other.counts]))
        fits = len(counts) <= self.limit
        if not fits:
            counts -= np.partition(counts, -self.limit - 1)[-self.limit - 1]
            labels, counts = labels.filter(counts > 0), counts[counts > 0]
        is_exact = fits and self.is_exact and other.is_exact
        return LabelCounts(self.limit, labels, counts, self.n_rows + other.n_rows, is_exact)

    def in_order(self) -> tuple[pa.Array, Array]:
        order = pc.sort_indices(self.labels).to_numpy()
        return self.labels.take(order), self.counts[order]


def count_indices(pieces: Iterable[Ints], size: int) -> Int64s:
    """Like `np.bincount`, but quicker, since it takes on trust that the indices are below `size`."""
    lanes = np.zeros((_LANES, size), np.int64)
    for indices in pieces:
        _count(read_only(indices), lanes)
    return np.asarray(lanes.sum(axis=0))


@inner
def _count(indices: Ints, lanes: Int64s) -> None:
    """Count indices (n_rows,) into lanes (_LANES, n_labels + 1). Assumes that they are in range.

    Neighbouring rows count in different lanes, so that equal labels do not wait for each other.
    """
    for row in range(len(indices)):
        lanes[row & (_LANES - 1), np.uint32(indices[row])] += 1


@dataclass(frozen=True)
class Span:
    """The range of some floats, and the last binary place that any of them uses."""

    low: float = np.inf
    high: float = -np.inf
    lowest_bit: int = 1024  # every value is a multiple of 2 ** lowest_bit

    def add(self, values: Array) -> "Span":
        lowest_bit = _lowest_bit(read_only(values.view(np.int64)))
        return self.merge(Span(float(values.min()), float(values.max()), lowest_bit))

    def merge(self, other: "Span") -> "Span":
        lowest_bit = min(self.lowest_bit, other.lowest_bit)
        return Span(min(self.low, other.low), max(self.high, other.high), lowest_bit)


@inner
def _lowest_bit(floats_as_bits: Int64s) -> int:
    """The exponent of the lowest set bit among finite floats (n_rows,); 1024 if all are zero."""
    lowest = 1024
    for bits in floats_as_bits:
        exponent = (bits >> 52) & 0x7FF
        mantissa = (bits & ((1 << 52) - 1)) | (int(exponent > 0) << 52)
        if mantissa:
            last_place = int(np.float64(mantissa & -mantissa).view(np.int64) >> 52) - 1023
            lowest = min(lowest, max(exponent, 1) - 1075 + last_place)
    return lowest
