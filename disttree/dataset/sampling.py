"""Which rows each tree of an ensemble gets. A draw is keyed by the row's identity and by the tree."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from disttree._native import Array, Int64s, UInt8s, UInt32s, UInt64s, inner, rows_where, scratch
from disttree._native.buffers import read_only
from disttree._native.elementary import exp_of_negative
from disttree.dataset.binning.sample import mix, mixed
from disttree.dataset.folds.fold import Fold
from disttree.dataset.positions import repeated_indices
from disttree.dataset.shard import IDENTITY, Shard
from disttree.engines import Distributed

_MOST_COPIES = 20  # a Poisson draw of mean 1 passes this about once in 1e19
SURELY_SOME = 60  # with this many rows expected, the chance of none is below 1e-26
_BLOCK = 256  # draws that are compared with one limit after another


def keys_for(seed: int, purpose: int, numbers: Array) -> Array:
    """Unrelated 64-bit keys, one for each number."""
    base = mixed(mixed(np.array([seed % 2**64], np.uint64)) + np.uint64(purpose + 1))
    return mixed(base + numbers.astype(np.uint64))


@dataclass(frozen=True)
class Sampling:
    rate: float = 1.0  # how often a row is drawn, on average
    with_replacement: bool = False
    held_share: float = 0.0  # of the rows, kept from every tree
    held_key: int = 0
    fold: Fold | None = None  # only its training rows are drawn

    @property
    def is_random(self) -> bool:
        return self.with_replacement or self.rate < 1 or self.held_share > 0

    def may_draw(self, shard: Shard) -> Array | None:
        """For each row, whether any tree may draw it. None stands for all."""
        if self.fold is not None:
            return self.fold.trains(shard)
        if not self.held_share:
            return None
        share, key, is_used = shard.cache.get("not held", ("", 0, None))  # each round of boosting asks again
        if (share, key) != (stamp := (repr(self.held_share), self.held_key)):
            is_used = _counts(shard, self.held_key, [self.held_share]).astype(bool)
            shard.cache["not held"] = (*stamp, is_used)
        return np.asarray(is_used)

    def is_held(self, shard: Shard) -> Array | None:
        """For each row, whether it is there to be scored. None stands for none."""
        if self.fold is not None:
            return self.fold.tests(shard)
        return None if (is_used := self.may_draw(shard)) is None else ~is_used

    def counts(self, shard: Shard, key: int) -> Array:
        if not self.with_replacement:
            drawn = _counts(shard, key, [1 - self.rate])
        else:
            chances = np.cumprod([exp_of_negative(-self.rate), *(self.rate / np.arange(1, _MOST_COPIES))])
            drawn = _counts(shard, key, np.cumsum(chances).tolist())
        return drawn if (is_used := self.may_draw(shard)) is None else drawn * is_used

    def rows(self, shard: Shard, key: int) -> Array | None:
        """Each as often as it is drawn. None stands for every row once."""
        if not self.is_random:
            return None if self.fold is None else rows_where(self.fold.trains(shard))
        return repeated_indices(self.counts(shard, key))

    def distinct_rows(self, shard: Shard, key: int) -> tuple[UInt32s, UInt8s]:
        """The rows that are drawn, and how often each is."""
        counts = self.counts(shard, key)
        n_drawn = int(np.count_nonzero(counts))
        rows, copies = scratch(n_drawn + 1, np.uint32), scratch(n_drawn + 1, np.uint8)
        _list_drawn(counts, rows, copies)
        return rows[:-1], copies[:-1]

    def tree_keys(self, shards: Distributed[Shard], n_rows: int, seed: int, trees: Array) -> Array:
        """On tiny data a tree may draw no row at all, and then draws again."""
        keys = keys_for(seed, 0, trees)
        while self.is_random and n_rows * self.rate < SURELY_SOME:
            is_empty = self.n_drawn(shards, keys) == 0
            if not is_empty.any():
                break
            keys = np.where(is_empty, mixed(keys + np.uint64(1)), keys)
        return keys

    def n_drawn(self, shards: Distributed[Shard], keys: Array) -> Array:
        """The rows that each key draws."""
        return shards.reduce(partial(self._totals, keys), operator.add)

    def _totals(self, keys: Array, shards: Iterable[Shard]) -> Array:
        totals = np.zeros(len(keys), np.int64)
        for shard in shards:
            totals += [int(self.counts(shard, key).sum()) for key in keys.tolist()]
        return totals


def _counts(shard: Shard, key: int, cumulative: list[float]) -> Array:
    """How many of these chances each row's own uniform number has passed."""
    limits = np.array([min(int(chance * 2**63), 2**63) - 1 for chance in cumulative], np.int64)
    out = np.zeros(len(shard), np.uint8)
    _count_passed(read_only(shard.extras[IDENTITY]), np.uint64(key), limits, np.empty(_BLOCK, np.int64), out)
    return out


@inner
def _count_passed(ids: UInt64s, key: np.uint64, limits: Int64s, uniform: Int64s, out: UInt8s) -> None:
    """Add to `out` how many of the ascending `limits` each row's 63-bit draw is above.

    `ids` and `out` are by row, and `uniform` is room for a block of draws.
    """
    for first in range(0, len(out), len(uniform)):
        own, counts = ids[first : first + len(uniform)], out[first : first + len(uniform)]
        highest = 0
        for row in range(len(own)):
            uniform[row] = mix(own[row] + key) >> np.uint64(1)
            highest = max(highest, uniform[row])
        for limit in limits:
            if highest <= limit:
                break
            for row in range(len(own)):
                counts[row] += uniform[row] > limit


@inner
def _list_drawn(counts: UInt8s, rows: UInt32s, copies: UInt8s) -> None:
    """List the rows whose count is not 0, with no branch. `rows` and `copies` have one spare place."""
    at = 0
    for row in range(len(counts)):
        rows[np.uint64(at)], copies[np.uint64(at)] = row, counts[row]
        at += counts[row] > 0
