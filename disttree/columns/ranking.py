"""Turn keys into codes: 0 for missing, else one more than the number of cuts below the key."""

from functools import cached_property

import numpy as np

from disttree.columns.ordering import Keys, float_key
from disttree.jit import Array, inlined, kernel

MISSING = 0
_CELLS_PER_CUT = 16
_BLOCK = 512
_Table = tuple[Array, Array, int, int, int, int, int]


class Ranker:
    """Ranks keys among sorted cuts. A key equal to a cut falls on its lower side.

    A binary search would mispredict at every step. Instead a table, indexed by a key's leading bits,
    gives a rank that is at most a step or two short.
    """

    def __init__(self, cuts: Keys) -> None:
        """A missing cut lies below every key."""
        self._cuts = cuts.present()
        self._first_code = 1 + len(cuts.values) - len(self._cuts)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_table"}

    @cached_property
    def _table(self) -> _Table:
        cuts = self._cuts
        # The keys of floats leave a vast gap round zero. Closing it spends the cells where the cuts are.
        gap = int(np.abs(np.maximum(cuts[cuts != 0], -(2**63 - 1))).min(initial=2**63 - 1)) - 1
        squeezed = cuts - np.clip(cuts, -gap, gap)
        low, high = int(squeezed[0]), int(squeezed[-1])
        shift = max(0, (high - low).bit_length() - (len(cuts) * _CELLS_PER_CUT).bit_length())
        cells = (squeezed - squeezed[0]).view(np.uint64) >> np.uint64(shift)
        occupancy = np.bincount(cells.astype(np.intp))
        first_step = 1 << (int(occupancy.max()).bit_length() - 1)
        padded = np.concatenate([cuts, np.full(2 * first_step, 2**63 - 1)])
        return (np.cumsum(occupancy) - occupancy).astype(np.uint32), padded, gap, low, high, shift, first_step

    def fill_floats(self, floats: Array, out: Array) -> None:
        """For the cuts of a float type, without an array of the keys."""
        if len(self._cuts):
            _rank_floats(floats, self._table, self._first_code, out)
        else:
            out[:] = np.where(np.isnan(floats), MISSING, self._first_code)

    def fill(self, keys: Keys, out: Array) -> None:
        if self._cuts.dtype == np.int64 and len(self._cuts):
            _rank(keys.values, self._table, self._first_code, out)
        else:
            out[:] = np.searchsorted(self._cuts, keys.values) + self._first_code
        if keys.missing is not None:
            out[keys.missing] = MISSING


@inlined
def _rank_block(block: Array, table: _Table, ranks: Array) -> None:
    """Invariants: no cell holds 2 * first_step cuts, and `cuts` is padded by as many with the last key."""
    cuts_before_cell, cuts, gap, low, high, shift, step = table
    # One short loop a step: each has no branches, and its iterations do not wait for each other.
    for row in range(len(block)):
        squeezed = block[row] - min(max(block[row], -gap), gap)
        ranks[row] = np.uint64(min(max(squeezed, low), high) - low) >> np.uint64(shift)
    for row in range(len(block)):
        ranks[row] = cuts_before_cell[ranks[row]]
    while step:
        for row in range(len(block)):
            ranks[row] += np.uint64(step * (cuts[ranks[row] + np.uint64(step - 1)] < block[row]))
        step >>= 1


@kernel
def _rank(keys: Array, table: _Table, first_code: int, out: Array) -> None:
    ranks = np.empty(_BLOCK, np.uint64)
    for start in range(0, len(keys), _BLOCK):
        block, codes = keys[start : start + _BLOCK], out[start : start + _BLOCK]
        _rank_block(block, table, ranks)
        for row in range(len(block)):
            codes[row] = np.int64(ranks[row]) + first_code


@kernel
def _rank_floats(floats: Array, table: _Table, first_code: int, out: Array) -> None:
    keys, ranks = np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.uint64)
    for start in range(0, len(floats), _BLOCK):
        block, codes = floats[start : start + _BLOCK], out[start : start + _BLOCK]
        for row in range(len(block)):
            keys[row] = float_key(block[row])
        _rank_block(keys[: len(block)], table, ranks)
        for row in range(len(block)):
            codes[row] = (np.int64(ranks[row]) + first_code) * (block[row] == block[row])
