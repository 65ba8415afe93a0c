"""Which rows a fold trains on, and which it is tested on."""

from dataclasses import dataclass

import numpy as np

from disttree._native import Bools
from disttree.dataset.shard import Shard


@dataclass(frozen=True, kw_only=True)
class Fold:
    """It is tested on the rows whose keys lie from `first` to `last`, and trains on the others."""

    key: str  # the name of the keys among a shard's extras
    first: int
    last: int
    is_forward: bool = False  # it trains only on the rows before `first`
    outer: "Fold | None" = None  # it divides only the rows that this one trains on

    def tests(self, shard: Shard) -> Bools:
        keys = shard.extras[self.key]
        return self._within_outer(shard, (keys >= self.first) & (keys <= self.last))

    def trains(self, shard: Shard) -> Bools:
        keys = shard.extras[self.key]
        is_before = keys < self.first
        return self._within_outer(shard, is_before if self.is_forward else is_before | (keys > self.last))

    def _within_outer(self, shard: Shard, is_chosen: Bools) -> Bools:
        return np.asarray(is_chosen if self.outer is None else is_chosen & self.outer.trains(shard))
