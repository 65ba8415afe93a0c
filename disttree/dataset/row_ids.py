"""Give every row a number of its own that depends on the set of rows alone, for ensembles to draw by.

It is the hash of the row's values and, among identical rows, of which copy it is. Copies can be numbered in
any order, since nothing tells them apart, but only once they have been brought together.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from disttree._io.progress import stage
from disttree._native import Array
from disttree._native.tuning import tuning
from disttree.dataset.binning.sample import mixed
from disttree.dataset.shard import EARLIER_SCORES, IDENTITY, Shard
from disttree.engines import Distributed
from disttree.engines.spill import StorageLevel


@stage("copies")
def with_numbered_copies(
    shards: Distributed[Shard], n_rows: int, row_bytes: int, storage: StorageLevel
) -> Distributed[Shard]:
    """Only the hashes are shuffled, unless they show that some row has a copy."""
    for scatter, n_tasks in _rounds(shards, n_rows // tuning().exchange_values):
        if any(shards.exchange(scatter.hashes, [_has_repeats] * n_tasks)):
            break
    else:
        return shards
    rounds = _rounds(shards, n_rows * row_bytes // (8 * tuning().exchange_values))
    number = partial(_number_copies, max(1, tuning().shard_bytes // row_bytes))
    regrouped = storage.regroup(shards, [(each.rows, [number] * n_tasks) for each, n_tasks in rounds])
    shards.release()
    return regrouped


@dataclass(frozen=True)
class _Scatter:
    """Cuts the range of hashes into parts, and takes a few of them."""

    n_parts: int
    first: int
    stop: int

    def _rows_by_part(self, shard: Shard) -> list[Array]:
        part = (shard.extras[IDENTITY] >> np.uint64(32)) * np.uint64(self.n_parts) >> np.uint64(32)
        rows = np.flatnonzero((part >= self.first) & (part < self.stop))
        own = (part[rows] - np.uint64(self.first)).astype(np.min_scalar_type(self.n_parts))
        sizes = np.bincount(own, minlength=self.stop - self.first)
        return np.split(rows[np.argsort(own, kind="stable")], np.cumsum(sizes)[:-1])

    def _pieces(self, shards: Iterable[Shard], take: Any) -> list[list[Any]]:
        pieces: list[list[Any]] = [[] for _ in range(self.first, self.stop)]
        for shard in shards:
            for piece, rows in zip(pieces, self._rows_by_part(shard), strict=True):
                piece += [take(shard, rows)] if len(rows) else []
        return pieces

    def hashes(self, shards: Iterable[Shard]) -> list[list[Array]]:
        return self._pieces(shards, lambda shard, rows: shard.extras[IDENTITY][rows])

    def rows(self, shards: Iterable[Shard]) -> list[list[Shard]]:
        return self._pieces(shards, Shard.take)


def _rounds(shards: Distributed[Shard], n_full_tasks: int) -> list[tuple[_Scatter, int]]:
    at_once = shards.parallelism
    n_parts = (n_full_tasks // at_once + 1) * at_once
    step = max(2 * at_once, -(-n_parts // tuning().most_rounds))
    scatters = [_Scatter(n_parts, first, min(first + step, n_parts)) for first in range(0, n_parts, step)]
    return [(each, each.stop - each.first) for each in scatters]


def _has_repeats(pieces: Sequence[list[Array]]) -> bool:
    hashes = np.sort(np.concatenate([np.empty(0, np.uint64), *(each for piece in pieces for each in piece)]))
    return bool((hashes[1:] == hashes[:-1]).any())


def _number_copies(shard_rows: int, pieces: Sequence[list[Shard]]) -> Iterator[Shard]:
    if not (parts := [shard for piece in pieces for shard in piece]):
        return
    whole = Shard.concatenate(parts)
    hashes, content = whole.extras[IDENTITY], whole.row_hashes()  # rows that only share a hash are no copies
    # Copies that lie in different folds can be told apart, so their order must not be left to chance.
    fold_keys = [
        each for name, each in sorted(whole.extras.items()) if name not in (IDENTITY, EARLIER_SCORES)
    ]
    order = np.lexsort((*fold_keys, content, hashes))
    is_first = np.append(True, (np.diff(hashes[order]) != 0) | (np.diff(content[order]) != 0))
    position = np.arange(len(order))
    copy = np.empty(len(order), np.uint64)
    copy[order] = position - np.maximum.accumulate(position * is_first)
    whole.extras[IDENTITY] = hashes + mixed(copy)  # which leaves a first copy as it is
    for first in range(0, len(order), shard_rows):
        yield whole.take(position[first : first + shard_rows])
