"""A sample that depends on the set of rows alone: the distinct rows with the smallest content hashes."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from disttree.buffers import filled, read_only
from disttree.columns.ordering import fit_floats, float_key, ordering_of, plain_floats
from disttree.jit import Array, inlined, inner

_NOTHING_MISSING = np.empty(0, bool)


def sample_size(max_bins: int, n_columns: int) -> int:
    """About 128 rows a bin; fewer when the data is so wide that the sample would pass 64 MB."""
    return max(4096, min(128 * max(max_bins, 256), 1 << 20, (1 << 23) // max(1, n_columns)))


def add_to_hashes(hashes: Array, name: str, tokens: Array, missing: Array | None) -> None:
    """A row's hash is a sum over its values, so the order of the columns cannot matter."""
    _add_mixed(
        hashes,
        read_only(tokens.view(np.uint64)),
        _salt(name),
        _NOTHING_MISSING if missing is None else missing,
    )


def mixed(numbers: Array) -> Array:
    """A hash of each uint64, which takes 0 to 0."""
    out = np.zeros(numbers.size, np.uint64)
    _add_mixed(out, read_only(numbers.ravel()), np.uint64(0), _NOTHING_MISSING)
    return out.reshape(numbers.shape)


def add_column_to_hashes(hashes: Array, name: str, column: pa.Array) -> int:
    """Of an ordered column. Returns how many values are missing."""
    if (floats := plain_floats(column)) is not None:
        return _add_mixed_floats(hashes, floats, _salt(name))
    keys, missing = (ordering := ordering_of(column.type)).keys(column)
    if missing is None and pa.types.is_signed_integer(column.type) and fit_floats(keys):
        return _add_mixed_floats(hashes, read_only(keys), _salt(name))
    add_to_hashes(hashes, name, ordering.tokens(keys), missing)
    return 0 if missing is None else int(np.count_nonzero(missing))


def checksum(hashes: Array) -> int:
    """Of rows in any order, modulo 2**64. Mixing again shows values that were swapped between rows."""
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
def _add_mixed(hashes: Array, tokens: Array, salt: np.uint64, missing: Array) -> None:
    if len(missing):
        for row in range(len(hashes)):
            hashes[row] += mix(tokens[row] + salt) * np.uint64(not missing[row])
    else:
        for row in range(len(hashes)):
            hashes[row] += mix(tokens[row] + salt)


@inner
def _add_mixed_floats(hashes: Array, floats: Array, salt: np.uint64) -> int:
    """Also takes integers that floats hold exactly. Returns the number of NaNs."""
    n_missing = 0
    for row in range(len(hashes)):
        value = floats[row]
        hashes[row] += mix(np.uint64(float_key(value)) + salt) * np.uint64(value == value)
        n_missing += value != value
    return n_missing


def _smallest_distinct(hashes: Array, size: int) -> Array:
    """A row for each of the smallest hashes, in row order, which makes taking them cheap."""
    ranked = np.sort(hashes)[: size + 1]
    if len(ranked) and np.all(ranked[1:] != ranked[:-1]):
        return np.flatnonzero(hashes <= ranked[:size][-1])
    return np.sort(np.unique(hashes, return_index=True)[1][:size])


@dataclass(frozen=True)
class Sample:
    """Rows wait in pieces until there are twice too many, so most batches cost a comparison a row."""

    size: int
    pieces: tuple[tuple[Array, pa.Table], ...] = ()
    ceiling: int = 2**64 - 1  # no larger hash can be among the smallest

    def add(self, hashes: Array, batch: pa.RecordBatch) -> "Sample":
        rows = np.flatnonzero(hashes <= np.uint64(self.ceiling))
        if not len(rows):
            return self
        ceiling = self.ceiling
        if 8 * len(rows) > self.size:  # it falls first, so that few rows are copied only to be dropped
            known = np.concatenate([hashes[rows], *(own for own, _ in self.pieces)])
            chosen = _smallest_distinct(known, self.size)
            rows = rows[chosen[chosen < len(rows)]]
            ceiling = int(known[chosen].max()) if len(chosen) == self.size else ceiling
        return self.merge(Sample(self.size, ((hashes[rows], pa.table(batch.take(rows))),), ceiling))

    def merge(self, other: "Sample") -> "Sample":
        merged = Sample(self.size, self.pieces + other.pieces, min(self.ceiling, other.ceiling))
        is_large = sum(len(hashes) for hashes, _ in merged.pieces) > 2 * self.size
        return merged.trimmed() if is_large or len(merged.pieces) > 64 else merged

    def trimmed(self) -> "Sample":
        if not self.pieces:
            return self
        hashes, table, rows = self.chosen()
        ceiling = int(hashes[rows].max()) if len(rows) == self.size else self.ceiling
        return Sample(self.size, ((hashes[rows], table.take(rows)),), ceiling)

    def chosen(self) -> tuple[Array, pa.Table, Array]:
        """All the hashes and rows that are here, and which of them make the sample."""
        hashes = np.concatenate([hashes for hashes, _ in self.pieces])
        return (
            hashes,
            pa.concat_tables([table for _, table in self.pieces]),
            _smallest_distinct(hashes, self.size),
        )
