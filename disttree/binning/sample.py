"""A sample that depends on the set of rows alone: the distinct rows with the smallest content hashes."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from disttree.columns.ordering import float_key, ordering_of, plain_floats
from disttree.jit import Array, inlined, kernel

_NOTHING_MISSING = np.empty(0, bool)


def sample_size(max_bins: int, n_columns: int) -> int:
    """About 128 rows a bin; fewer when the data is so wide that the sample would pass 64 MB."""
    return max(4096, min(128 * max(max_bins, 256), 1 << 20, (1 << 23) // max(1, n_columns)))


def add_to_hashes(hashes: Array, name: str, tokens: Array, missing: Array | None) -> None:
    """A row's hash is a sum over its values, so the order of the columns cannot matter."""
    _add_mixed(hashes, tokens.view(np.uint64), _salt(name), _NOTHING_MISSING if missing is None else missing)


def add_floats_to_hashes(hashes: Array, name: str, floats: Array) -> int:
    """The same for floats, without an array of their keys. Returns how many are missing."""
    return _add_mixed_floats(hashes, floats, _salt(name))


def mixed(numbers: Array) -> Array:
    """A hash of each uint64, which takes 0 to 0."""
    out = np.zeros(numbers.size, np.uint64)
    _add_mixed(out, numbers.ravel(), np.uint64(0), _NOTHING_MISSING)
    return out.reshape(numbers.shape)


def add_column_to_hashes(hashes: Array, name: str, column: pa.Array) -> None:
    """Of an ordered column."""
    if (floats := plain_floats(column)) is not None:
        add_floats_to_hashes(hashes, name, floats)
    else:
        keys = (ordering := ordering_of(column.type)).keys(column)
        add_to_hashes(hashes, name, ordering.tokens(keys.values), keys.missing)


def checksum(hashes: Array) -> int:
    """Of rows in any order, modulo 2**64. Mixing again shows values that were swapped between rows."""
    return int(mixed(hashes + _salt("")).sum())


@lru_cache(maxsize=1 << 14)
def _salt(name: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]))


@inlined
def mix(x: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: a bijection in which every bit affects every other."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@kernel
def _add_mixed(hashes: Array, tokens: Array, salt: np.uint64, missing: Array) -> None:
    if len(missing):
        for row in range(len(hashes)):
            hashes[row] += mix(tokens[row] + salt) * np.uint64(not missing[row])
    else:
        for row in range(len(hashes)):
            hashes[row] += mix(tokens[row] + salt)


@kernel
def _add_mixed_floats(hashes: Array, floats: Array, salt: np.uint64) -> int:
    n_missing = 0
    for row in range(len(hashes)):
        value = floats[row]
        hashes[row] += mix(np.uint64(float_key(value)) + salt) * np.uint64(value == value)
        n_missing += value != value
    return n_missing


def _smallest_distinct(hashes: Array, size: int) -> Array:
    """A row for each of the smallest hashes, in row order, which makes taking them cheap."""
    order = np.argsort(hashes)
    ranked = hashes[order]
    return np.sort(order[np.append(True, ranked[1:] != ranked[:-1])][:size])


@dataclass(frozen=True)
class Sample:
    """Rows wait in pieces until there are too many by half, so most batches cost a comparison a row."""

    size: int
    pieces: tuple[tuple[Array, pa.Table], ...] = ()
    ceiling: int = 2**64 - 1  # no larger hash can be among the smallest

    def add(self, hashes: Array, batch: pa.RecordBatch) -> "Sample":
        rows = np.flatnonzero(hashes <= np.uint64(self.ceiling))
        if not len(rows):
            return self
        rows = rows[_smallest_distinct(hashes[rows], self.size)]
        return self.merge(Sample(self.size, ((hashes[rows], pa.table(batch.take(rows))),)))

    def merge(self, other: "Sample") -> "Sample":
        merged = Sample(self.size, self.pieces + other.pieces, min(self.ceiling, other.ceiling))
        is_large = sum(len(hashes) for hashes, _ in merged.pieces) >= 1.5 * self.size
        return merged.trimmed() if is_large or len(merged.pieces) > 64 else merged

    def trimmed(self) -> "Sample":
        if len(self.pieces) <= 1:
            return self
        hashes = np.concatenate([hashes for hashes, _ in self.pieces])
        rows = _smallest_distinct(hashes, self.size)
        ceiling = int(hashes[rows].max()) if len(rows) == self.size else self.ceiling
        table = pa.concat_tables([table for _, table in self.pieces]).take(rows)
        return Sample(self.size, ((hashes[rows], table),), ceiling)

    def column(self, name: str) -> pa.Array:
        """Of a trimmed sample."""
        return self.pieces[0][1][name].combine_chunks()
