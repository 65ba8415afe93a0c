"""How one of several trees sees the shards: its own rows, weights and target. No codes are copied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from disttree._native import Array, filled
from disttree.dataset.positions import DistinctPositions, Positions, RoutingTree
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

    def rows(self, shard: Shard) -> Array | None:
        """Each as often as it is drawn, in a new array. None stands for every row once."""
        return self.sampling.rows(shard, self.key)

    def target_and_weight(self, shard: Shard) -> tuple[Array, Array | None]:
        return shard.target, shard.weight


class ShardView(Shard):
    """A shard through a view. Its rows start at that view's root."""

    def __init__(self, shard: Shard, view: View, root: int) -> None:
        super().__init__(shard.codes, *view.target_and_weight(shard))
        self.cache, self.root = shard.cache if view.is_cached else {}, root
        self._draw = partial(view.rows, shard)

    def at_root(self) -> Positions:
        rows = self._draw()
        return Positions(
            nodes=filled(len(self) if rows is None else len(rows), self.root, np.int32), rows=rows
        )


class BootstrapView(ShardView):
    """Rows are drawn with replacement. Each is kept and routed once, with the number of its copies.

    The tree must not divide rows.
    """

    def __init__(self, shard: Shard, view: View, root: int) -> None:
        super().__init__(shard, view, root)
        self._draw_distinct = partial(view.sampling.distinct_rows, shard, view.key)

    def positions(self, tree: RoutingTree) -> Positions:
        return self.distinct_positions(tree).repeated()

    def distinct_positions(self, tree: RoutingTree) -> DistinctPositions:
        distinct: DistinctPositions
        name, n_nodes, distinct = self.cache.get(self.root, ("", 0, None))
        if name != tree.name or n_nodes > len(tree):
            n_nodes, (rows, copies) = 1, self._draw_distinct()
            at_root = Positions(nodes=filled(len(rows), self.root, np.int32), rows=rows)
            distinct = DistinctPositions(positions=at_root, copies=copies)
        if n_nodes < len(tree) and tree.router.branching.n_children[self.root]:
            distinct = distinct._replace(positions=tree.descend(self.codes, distinct.positions))
        self.cache[self.root] = (tree.name, len(tree), distinct)
        return distinct


def viewed(shards: Distributed[Shard], views: Sequence[View], first_root: int = 0) -> Distributed[Shard]:
    """Each shard once for each view. Their roots count up from the first."""
    return Viewed(shards, partial(_through, views, first_root))


def _through(views: Sequence[View], first_root: int, shard: Shard) -> Iterator[Shard]:
    for root, view in enumerate(views, first_root):
        yield (BootstrapView if view.sampling.with_replacement else ShardView)(shard, view, root)
