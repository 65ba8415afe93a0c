"""A sample that depends on the set of rows alone: the distinct rows with the smallest content hashes."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from disttree._native import Array, Bools, Int64s, Numbers, UInt64s, filled, inlined, inner
from disttree._native.buffers import address_of, read_only
from disttree._native.intrinsics import array_at
from disttree.columns.ordering import fit_floats, float_key, ordering_of, plain_floats

_NOTHING_MISSING = np.empty(0, bool)
_LARGEST_HASH = 2**64 - 1
_MARGIN = 1.25  # far more than chance takes from a sample of thousands
_MOST_PIECES = 64
_BLOCK = 8192  # hashes that stay in cache while each column is added


def add_to_hashes(hashes: Array, name: str, tokens: Array, missing: Array | None) -> None:
    """A row's hash is a sum over its values, so the order of the columns cannot matter."""
    missing = _NOTHING_MISSING if missing is None else missing
    _add_mixed(hashes, read_only(tokens.view(np.uint64)), _salt(name), missing)


def mixed(numbers: Array) -> Array:
    """A hash of each uint64, which takes 0 to 0."""
    out = np.zeros(numbers.size, np.uint64)
    _add_mixed(out, read_only(numbers.ravel()), np.uint64(0), _NOTHING_MISSING)
    return out.reshape(numbers.shape)


def add_columns_to_hashes(hashes: UInt64s, columns: Mapping[str, pa.Array]) -> dict[str, int]:
    """Add ordered columns to their rows' hashes, and return how many values each column lacks."""
    n_missing: dict[str, int] = {}
    alike: dict[np.dtype[Any], dict[str, Array]] = defaultdict(dict)
    for name, column in columns.items():
        if (numbers := plain_floats(column)) is None:
            keys, missing = (ordering := ordering_of(column.type)).keys(column)
            if missing is not None or not pa.types.is_signed_integer(column.type) or not fit_floats(keys):
                add_to_hashes(hashes, name, ordering.tokens(keys), missing)
                n_missing[name] = 0 if missing is None else int(np.count_nonzero(missing))
                continue
            numbers = read_only(keys)
        alike[numbers.dtype][name] = numbers
    for own in alike.values():
        vectors, salts = list(own.values()), np.array(list(map(_salt, own)))
        counts = np.zeros(len(own), np.int64)
        _add_mixed_floats(hashes, np.array(list(map(address_of, vectors))), vectors[0], salts, counts)
        n_missing |= zip(own, counts.tolist(), strict=True)
    return n_missing


def checksum(hashes: UInt64s) -> int:
    """A checksum of rows in any order. Hashing again catches values that were swapped between rows."""
    add_to_hashes(again := filled(len(hashes), 0, np.uint64), "", hashes, None)
    return int(again.sum())


@lru_cache(maxsize=1 << 14)
def _salt(name: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]))


@inlined
def mix(x: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: a bijection in which every bit affects every other."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inner
def _add_mixed(hashes: UInt64s, tokens: UInt64s, salt: np.uint64, missing: Bools) -> None:
    """Add a salted hash of each token to its row's hash, except where the value is missing.

    Shapes: all (n_rows,), but `missing` is empty if no value is.
    """
    if len(missing):
        for row in range(len(hashes)):
            hashes[row] += mix(tokens[row] + salt) * np.uint64(not missing[row])
    else:
        for row in range(len(hashes)):
            hashes[row] += mix(tokens[row] + salt)


@inner
def _add_mixed_floats(
    hashes: UInt64s, addresses: Int64s, like: Numbers, salts: UInt64s, n_missing: Int64s
) -> None:
    """Add the hashes of several columns' float keys to their rows' hashes, and count each column's NaNs.

    Shapes: hashes (n_rows,); addresses, salts and n_missing (n_columns,). Assumes that each address starts a
    live, contiguous column of n_rows values of the dtype of `like`: floats, or integers that floats hold
    exactly.
    """
    for first in range(0, len(hashes), _BLOCK):
        own = hashes[first : first + _BLOCK]
        for column in range(len(addresses)):
            floats, salt, count = array_at(addresses[column], len(hashes), like)[first:], salts[column], 0
            for row in range(len(own)):
                value = floats[row]
                own[row] += mix(np.uint64(float_key(value)) + salt) * np.uint64(value == value)
                count += value != value
            n_missing[column] += count


def _smallest_distinct(hashes: Array, size: int) -> Array:
    """A row for each of the smallest hashes, in row order, which makes taking them cheap."""
    ranked = np.sort(hashes)[: size + 1]
    if len(ranked) and np.all(ranked[1:] != ranked[:-1]):
        return np.flatnonzero(hashes <= ranked[:size][-1])
    return np.sort(np.unique(hashes, return_index=True)[1][:size])


@dataclass(frozen=True)
class Sample:
    """The `size` distinct rows with the smallest hashes.

    It is trimmed only once it holds twice too many, so most batches cost one comparison a row.
    """

    size: int
    pieces: tuple[tuple[Array, pa.Table], ...] = ()
    ceiling: int = _LARGEST_HASH  # no larger hash can be among the smallest

    def expecting(self, n_rows: int, first_hashes: Array) -> "Sample":
        """With a guess at the ceiling that so many rows will end at, so that few are copied in vain.

        No guess is made if the first rows have copies. `is_too_small` tells whether it was wrong.
        """
        ranked = np.sort(first_hashes) if n_rows > _MARGIN * self.size else None
        if ranked is None or np.any(ranked[1:] == ranked[:-1]):
            return self
        return replace(self, ceiling=min(self.ceiling, int(_MARGIN * self.size / n_rows * _LARGEST_HASH)))

    def is_too_small(self) -> bool:
        """Whether a guessed ceiling kept out rows that belong in it."""
        if self.ceiling == _LARGEST_HASH:
            return False
        hashes = np.concatenate([np.empty(0, np.uint64), *(hashes for hashes, _ in self.pieces)])
        below = hashes[hashes <= np.uint64(self.ceiling)]
        return len(_smallest_distinct(below, self.size)) < self.size

    def add(self, hashes: Array, batch: pa.RecordBatch) -> "Sample":
        rows = np.flatnonzero(hashes <= np.uint64(self.ceiling))
        if not len(rows):
            return self
        ceiling = self.ceiling
        n_known = len(rows) + sum(len(own) for own, _ in self.pieces)
        if 8 * len(rows) > self.size and n_known > self.size:  # lower the ceiling first, and copy fewer rows
            known = np.concatenate([hashes[rows], *(own for own, _ in self.pieces)])
            chosen = _smallest_distinct(known, self.size)
            rows = rows[chosen[chosen < len(rows)]]
            ceiling = int(known[chosen].max()) if len(chosen) == self.size else ceiling
        return self.merge(Sample(self.size, ((hashes[rows], pa.table(batch.take(rows))),), ceiling))

    def merge(self, other: "Sample") -> "Sample":
        merged = Sample(self.size, self.pieces + other.pieces, min(self.ceiling, other.ceiling))
        is_large = sum(len(hashes) for hashes, _ in merged.pieces) > 2 * self.size
        return merged.trimmed() if is_large or len(merged.pieces) > _MOST_PIECES else merged

    def trimmed(self) -> "Sample":
        if sum(len(hashes) for hashes, _ in self.pieces) <= self.size and len(self.pieces) <= _MOST_PIECES:
            return self
        hashes, table, rows = self.chosen()
        ceiling = min(self.ceiling, int(hashes[rows].max())) if len(rows) == self.size else self.ceiling
        return Sample(self.size, ((hashes[rows], table.take(rows)),), ceiling)

    def chosen(self) -> tuple[Array, pa.Table, Array]:
        """All the hashes and rows that are here, and which of them make the sample."""
        hashes = np.concatenate([hashes for hashes, _ in self.pieces])
        table = pa.concat_tables([table for _, table in self.pieces])
        return hashes, table, _smallest_distinct(hashes, self.size)
