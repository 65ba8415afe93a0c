"""Turn keys into codes: 0 for missing, else one more than the number of cuts below the key.

A binary search would mispredict at every step, so a table, indexed by a key's leading bits, takes its place.
Most keys of floats are tiny numbers near zero, where no cut lies. Both kinds of table skip that gap.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from disttree._native import Array, Int32s, Int64s, Ints, Numbers, UInt32s, UInt64s, inlined, inner
from disttree._native.buffers import address_of, read_only
from disttree._native.intrinsics import array_at
from disttree.columns.ordering import Keys, float_key

MISSING = 0
_LAST_KEY = 2**63 - 1
_CELLS_PER_CUT, _MOST_CELLS_PER_CUT = 16, 128
_WIDEST_CELLS = {np.uint64: 1 << 46, np.uint32: 1 << 17}  # 64 to a float's power of two
_BLOCK = 512
_FEW_ROWS = 2048  # making a table would cost more than searching for these


class Ranker:
    """Ranks keys among sorted cuts. A key equal to a cut falls on its lower side."""

    def __init__(self, cuts: Keys) -> None:
        """A missing cut lies below every key."""
        self._cuts = cuts.present()
        self._first_code = 1 + len(cuts.values) - len(self._cuts)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("_table", "_narrow_table")}

    @cached_property
    def _table(self) -> "_Sparse | _Crowded | None":
        if self._cuts.dtype != np.int64 or not len(self._cuts):
            return None
        return _Sparse.of(self._cuts, self._first_code) or _Crowded.of(self._cuts)

    @cached_property
    def _narrow_table(self) -> "_Sparse | None":
        """For float32 values, whose keys fit twice as many to a vector."""
        cuts = _float32_floors(self._cuts) if len(self._cuts) else None
        return None if cuts is None else _Sparse.of(cuts, self._first_code, np.uint32)

    def look_up_for(self, values: Array, out: Array) -> "LookUp | None":
        """For keys, or floats if the cuts are of a float type. None if it takes more than one lookup."""
        if len(out) <= _FEW_ROWS:
            return None
        table = self._narrow_table if values.dtype == np.float32 else self._table
        return LookUp(values=values, table=table, out=out) if isinstance(table, _Sparse) else None

    def fill(self, keys: Keys, out: Array) -> None:
        table = self._table if len(out) > _FEW_ROWS else None
        if isinstance(table, _Sparse):
            look_up([LookUp(values=read_only(keys.values), table=table, out=out)])
        elif isinstance(table, _Crowded):
            _search(read_only(keys.values), table, self._first_code, np.empty(_BLOCK, np.uint64), out)
        else:
            out[:] = np.searchsorted(self._cuts, keys.values) + self._first_code
        if keys.missing is not None:
            out[keys.missing] = MISSING


def _float32_floors(keys: Array) -> Array | None:
    """For each float's key, the 32-bit key of the largest float32 that is no greater. None for a NaN's."""
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        nearest = _reordered(keys).view(np.float64).astype(np.float32) + np.float32(0)
    if np.isnan(nearest).any():
        return None
    is_above = _reordered(nearest.astype(np.float64).view(np.int64)) > keys
    return np.asarray(_reordered(nearest.view(np.int32)).astype(np.int64) - is_above)


def _reordered(bits: Array) -> Array:
    """The keys of floats' bits, or the reverse."""
    return np.asarray(np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits))


def _least_magnitude(cuts: Array) -> int:
    return int(np.abs(np.maximum(cuts[cuts != 0], -_LAST_KEY)).min(initial=_LAST_KEY))


class _Sparse(NamedTuple):
    """A table with at most one cut in a cell, so that one lookup gives a code.

    Adding a cell's offset to a key's position, and shifting, gives the code: the sum carries just when the
    key is above the cell's cut.
    """

    offsets: Ints  # unsigned, and as wide as the keys
    low: int  # keys beyond these two have the same codes
    high: int
    gap: int
    origin: int  # puts every key past cell 0, which is for NaN
    shift: int

    @staticmethod
    def of(cuts: Array, first_code: int, dtype: type[np.unsignedinteger] = np.uint64) -> "_Sparse | None":
        last_key, widest_cell = np.iinfo(dtype).max >> 1, _WIDEST_CELLS[dtype]
        low, high, nearest = int(cuts[0]), int(cuts[-1]) + 1, min(_least_magnitude(cuts), last_key)
        shift = int(np.diff(cuts).view(np.uint64).min(initial=min(nearest, widest_cell))).bit_length() - 1
        if shift < 0 or high >= last_key or low < -last_key + (1 << shift):
            return None
        gap = nearest - (1 << shift)
        closed = cuts - np.clip(cuts, -gap, gap) + (cuts > 0)
        origin = int(closed[0]) - (1 << shift)
        n_cells = ((int(closed[-1]) + 2 - origin) >> shift) + 1
        is_too_large = n_cells > max(_MOST_CELLS_PER_CUT * len(cuts), 1024)
        if is_too_large or (n_cells + first_code) << shift > last_key:
            return None
        cell, within = np.divmod(closed - origin, 1 << shift)
        cells = np.arange(n_cells)
        offsets = (first_code + np.searchsorted(cell, cells) - cells) << shift
        offsets[cell] += (1 << shift) - 1 - within
        offsets[0] = MISSING
        return _Sparse(offsets.astype(dtype), low=low, high=high, gap=gap, origin=origin, shift=shift)


@inlined
def _closed(key: Any, gap: int) -> int:
    """Move a key towards zero by up to `gap`, which closes the unused range round zero."""
    return int(key - min(max(key, -gap), gap))


class LookUp(NamedTuple):
    """A column of keys or floats to code, and where its codes go."""

    values: Array
    table: _Sparse
    out: Ints


def look_up(jobs: Sequence[LookUp]) -> None:
    """Code columns of one length, in one call for each pair of types."""
    alike: dict[object, list[LookUp]] = {}
    for job in jobs:
        alike.setdefault((job.values.dtype, job.out.dtype), []).append(job)
    for own in alike.values():
        rows = [
            (address_of(values), address_of(out), address_of(table.offsets), len(table.offsets), *table[1:])
            for values, table, out in own
        ]
        laid_out, values, out = np.array(rows), own[0].values, own[0].out
        if values.dtype == np.float32:
            scalars = laid_out[:, 4:].astype(np.int32)
            _look_up_narrow(laid_out, scalars, values, out, np.empty(_BLOCK, np.uint32))
        else:
            _look_up(laid_out, values, out, np.empty(_BLOCK, np.uint64))


@inner
def _look_up(jobs: Int64s, like: Numbers, like_out: Ints, positions: UInt64s) -> None:
    """Code several columns through their `_Sparse` tables.

    Shapes: jobs (n_columns, 9), as `look_up` lays them out; positions (_BLOCK,) is scratch space. Assumes
    that the addresses are of live, contiguous arrays, with the length and dtype of `like` or `like_out`.
    There are two inner loops because the first vectorises, which the lookups would prevent.
    """
    for index in range(len(jobs)):
        job = jobs[index]
        values, out = array_at(job[0], len(like), like), array_at(job[1], len(like), like_out)
        offsets, shift = array_at(job[2], job[3], positions), np.uint64(job[8])
        low, high, gap, origin = job[4], job[5], job[6], job[7]
        for start in range(0, len(values), _BLOCK):
            block, codes = values[start : start + _BLOCK], out[start : start + _BLOCK]
            for row in range(len(block)):
                value = block[row]
                key = min(max(value if isinstance(value, np.int64) else float_key(value), low), high)
                positions[row] = _closed(key, gap) + (key > 0) - origin if value == value else 0
            for row in range(len(block)):
                codes[row] = (offsets[positions[row] >> shift] + positions[row]) >> shift


@inner
def _look_up_narrow(jobs: Int64s, scalars: Int32s, like: Numbers, like_out: Ints, positions: UInt32s) -> None:
    """As `_look_up`, for float32 values and their tables. `scalars` are the jobs' last five fields.

    Those, and the casts, keep each step in 32 bits.
    """
    for index in range(len(jobs)):
        job, own = jobs[index], scalars[index]
        values, out = array_at(job[0], len(like), like), array_at(job[1], len(like), like_out)
        offsets, shift = array_at(job[2], job[3], positions), np.uint32(own[4])
        low, high, gap, origin = own[0], own[1], own[2], own[3]
        for start in range(0, len(values), _BLOCK):
            block, codes = values[start : start + _BLOCK], out[start : start + _BLOCK]
            for row in range(len(block)):
                value = block[row]
                bits = np.float32(value + np.float32(0)).view(np.int32)
                key = min(max(np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)), low), high)
                closed = key - min(max(key, np.int32(-gap)), gap)
                positions[row] = np.int32(closed + (key > 0) - origin) if value == value else np.int32(0)
            for row in range(len(block)):
                codes[row] = np.uint32(offsets[positions[row] >> shift] + positions[row]) >> shift


class _Crowded(NamedTuple):
    """A table with several cuts in a cell. A lookup gives the first, and a short binary search the rest."""

    cuts_before_cell: UInt32s
    cuts: Int64s  # padded with the last key, so that no step leaves them
    low: int
    high: int
    gap: int
    shift: int
    first_step: int

    @staticmethod
    def of(cuts: Array) -> "_Crowded":
        gap = _least_magnitude(cuts) - 1
        closed = cuts - np.clip(cuts, -gap, gap)
        low, high = int(closed[0]), int(closed[-1])
        shift = max(0, (high - low).bit_length() - (len(cuts) * _CELLS_PER_CUT).bit_length())
        occupancy = np.bincount(((closed - closed[0]).view(np.uint64) >> np.uint64(shift)).astype(np.intp))
        first_step = 1 << (int(occupancy.max()).bit_length() - 1)
        padded = np.concatenate([cuts, np.full(2 * first_step, _LAST_KEY)])
        before = (np.cumsum(occupancy) - occupancy).astype(np.uint32)
        return _Crowded(
            cuts_before_cell=before,
            cuts=padded,
            low=low,
            high=high,
            gap=gap,
            shift=shift,
            first_step=first_step,
        )


@inner
def _search(keys: Int64s, table: _Crowded, first_code: int, ranks: UInt64s, out: Ints) -> None:
    """Write each key's rank among the cuts, plus `first_code`.

    Shapes: keys and out (n_rows,); ranks (_BLOCK,) is scratch space. Assumes that the codes fit `out`. Each
    step of the search is a loop of its own, with no branches and no iteration that waits for another.
    """
    for start in range(0, len(keys), _BLOCK):
        block, codes, step = keys[start : start + _BLOCK], out[start : start + _BLOCK], table.first_step
        for row in range(len(block)):
            position = min(max(_closed(block[row], table.gap), table.low), table.high) - table.low
            ranks[row] = np.uint64(position) >> np.uint64(table.shift)
        for row in range(len(block)):
            ranks[row] = table.cuts_before_cell[ranks[row]]
        while step:
            for row in range(len(block)):
                ranks[row] += np.uint64(step * (table.cuts[ranks[row] + np.uint64(step - 1)] < block[row]))
            step >>= 1
        for row in range(len(block)):
            codes[row] = np.int64(ranks[row]) + first_code
