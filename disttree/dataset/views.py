"""How one of several trees sees the shards: its own rows, weights and target. No codes are copied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from disttree._native import Array, filled
from disttree.dataset.positions import Positions
from disttree.dataset.sampling import Sampling
from disttree.dataset.shard import Shard
from disttree.engines import Distributed
from disttree.engines.viewed import Viewed


@dataclass(frozen=True, kw_only=True)
class View:
    """A bootstrap sample, a subsample or a fold. A subclass may also replace the target and the weights."""

    sampling: Sampling = field(default_factory=Sampling)
    key: int = 0  # draws its rows
    seed: int = 0  # of its root, for the features that nodes draw
    is_cached: bool = True  # whether there is room to keep each row's node from one pass to the next

    def target_and_weight(self, shard: Shard) -> tuple[Array, Array | None]:
        return shard.target, shard.weight


class ShardView(Shard):
    """A shard through a view. Its rows start at that view's root."""

    def __init__(self, shard: Shard, view: View, root: int) -> None:
        super().__init__(shard.codes, *view.target_and_weight(shard))
        self.cache, self.root = shard.cache if view.is_cached else {}, root
        self._draw = partial(view.sampling.rows, shard, view.key)

    def at_root(self) -> Positions:
        rows = self._draw()
        return Positions(
            nodes=filled(len(self) if rows is None else len(rows), self.root, np.int32), rows=rows
        )


def viewed(shards: Distributed[Shard], views: Sequence[View], first_root: int = 0) -> Distributed[Shard]:
    """Each shard once for each view. Their roots count up from the first."""
    return Viewed(shards, partial(_through, views, first_root))


def _through(views: Sequence[View], first_root: int, shard: Shard) -> Iterator[Shard]:
    return (ShardView(shard, view, root) for root, view in enumerate(views, first_root))
