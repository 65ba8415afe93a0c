"""Summaries of one column. Merging them in any order or grouping gives the same result."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree.columns.labels import Labels
from disttree.columns.ordering import Keys
from disttree.jit import Array, kernel


@dataclass(frozen=True)
class DistinctKeys:
    """An ordered column's distinct values, while they are few enough to get a bin each."""

    limit: int
    keys: Array | None  # sorted; None once past the limit

    def add(self, keys: Keys) -> "DistinctKeys":
        if self.keys is None:
            return self
        present = keys.present()
        if len(np.unique(present[: 4 * self.limit])) > self.limit:  # settles a continuous column at once
            return DistinctKeys(self.limit, None)
        distinct = pc.unique(present).to_numpy() if present.dtype == np.int64 else present
        return self.merge(DistinctKeys(self.limit, distinct))

    def merge(self, other: "DistinctKeys") -> "DistinctKeys":
        if self.keys is None or other.keys is None:
            return DistinctKeys(self.limit, None)
        union = np.union1d(self.keys, other.keys)
        return DistinctKeys(self.limit, union if len(union) <= self.limit else None)


@dataclass(frozen=True)
class LabelCounts:
    """How many rows have each label.

    Past `limit` labels this becomes a Misra-Gries summary. Its counts are then too low and depend on the
    order of the rows, but it still lists every label that more than 1 in `limit + 1` rows have.
    """

    limit: int
    labels: pa.Array
    counts: Array
    n_rows: int = 0  # that have a value
    is_exact: bool = True

    @classmethod
    def empty(cls, limit: int, labels: Labels) -> Self:
        return cls(limit, pa.array([], labels.type), np.empty(0, np.int64))

    def add(self, labels: pa.Array, indices: Array) -> "LabelCounts":
        counts = np.bincount(indices, minlength=len(labels) + 1)[:-1]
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


@dataclass(frozen=True)
class Span:
    """The range of some floats, and the last binary place that any of them uses."""

    low: float = np.inf
    high: float = -np.inf
    lowest_bit: int = 1024  # every value is a multiple of 2 ** lowest_bit

    def add(self, values: Array) -> "Span":
        return self.merge(Span(float(values.min()), float(values.max()), _lowest_bit(values.view(np.int64))))

    def merge(self, other: "Span") -> "Span":
        return Span(
            min(self.low, other.low), max(self.high, other.high), min(self.lowest_bit, other.lowest_bit)
        )


@kernel
def _lowest_bit(floats_as_bits: Array) -> int:
    lowest = 1024
    for bits in floats_as_bits:
        exponent = (bits >> 52) & 0x7FF
        mantissa = (bits & ((1 << 52) - 1)) | (int(exponent > 0) << 52)
        if mantissa:
            last_place = int(np.float64(mantissa & -mantissa).view(np.int64) >> 52) - 1023
            lowest = min(lowest, max(exponent, 1) - 1075 + last_place)
    return lowest
