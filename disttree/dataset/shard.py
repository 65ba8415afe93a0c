"""Shards: the immutable blocks of encoded rows that every level reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from disttree._native import Array, filled, taken
from disttree.dataset.binning.sample import add_to_hashes
from disttree.dataset.positions import DistinctPositions, Positions, RoutingTree
from disttree.errors import InputError
from disttree.model.bit_routing import BitRouter
from disttree.model.codes import Codes
from disttree.model.routing import Router

IDENTITY, OFFSET, EARLIER_SCORES = "identity", "offset", "earlier scores"  # among the extras
COLUMNS = "columns"  # in the cache: `Codes.column_major`
_ROWS_A_NODE = 64  # with fewer, making the quicker router costs more than it saves


class Targets(NamedTuple):
    """All that a statistic needs of some rows."""

    target: Array
    weight: Array | None
    fraction: Array | None

    def take(self, rows: Array) -> "Targets":
        return Targets._make(None if each is None else each.take(rows) for each in self)


class Shard:
    root = 0  # where its rows start in a growing tree

    def __init__(
        self, codes: Codes, target: Array, weight: Array | None, extras: dict[str, Array] | None = None
    ) -> None:
        self.codes = codes
        self.target = target  # class indices, or floats
        self.weight = weight
        self.extras = extras or {}  # more for each row, which only ensembles and folds need
        # The rows' latest positions under each root, or their scores, each with a tree's name and size.
        # A task can work out all of it afresh, so it may run again anywhere.
        self.cache: dict[str | int, tuple[str, int, Any]] = {}

    def __len__(self) -> int:
        return len(self.target)

    def __sizeof__(self) -> int:
        """Dask spills by this."""
        return 4 * len(self) + sum(array.nbytes for array in (*self.codes, *self.by_row()))

    def by_row(self) -> list[Array]:
        """All but the codes."""
        return [each for each in (self.target, self.weight, *self.extras.values()) if each is not None]

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.codes, self.target, self.weight, self.extras)

    def positions(self, tree: RoutingTree) -> Positions:
        """The rows at the tree's leaves."""
        positions: Positions
        name, n_nodes, positions = self.cache.get(self.root, ("", 0, None))
        if name != tree.name or n_nodes > len(tree):
            n_nodes, positions = 1, tree.divisible(self.at_root())
        if n_nodes < len(tree):
            positions = tree.to_leaves(self.codes, positions)
        self.cache[self.root] = (tree.name, len(tree), positions)
        return positions

    def distinct_positions(self, tree: RoutingTree) -> DistinctPositions:
        """The same rows, for sums that can take all of a row's copies at once."""
        return DistinctPositions(self.positions(tree))

    def at_root(self) -> Positions:
        return Positions(nodes=np.zeros(len(self), np.int32))

    def leaves(self, router: Router, rows: Array | None = None) -> Array:
        """The leaf of a finished tree that each row, or each of these rows, reaches."""
        at_root = filled(len(self if rows is None else rows), 0, np.int32)
        if len(at_root) >= _ROWS_A_NODE * len(router.tests):
            by_bits = BitRouter.of(router, self.codes.narrow.shape[1])
            if by_bits is not None:
                return by_bits.descend(self.codes.narrow, at_root, rows)
        return router.descend(self.codes, at_root, rows)

    def row_hashes(self) -> Array:
        """Of all that the shard holds of each row."""
        hashes, (narrow, wide, keys) = np.zeros(len(self), np.uint64), self.codes
        for index, column in enumerate((*narrow.T, *wide.T, *keys, *self.outcome_bits())):
            add_to_hashes(hashes, str(index), column.astype(np.int64), None)
        return hashes

    def outcome_bits(self) -> list[Array]:
        outcomes = (self.target, self.weight, self.extras.get(OFFSET))
        return [(each + 0.0).view(np.int64) for each in outcomes if each is not None]

    def targets_of(self, positions: Positions) -> Array:
        return self.target if positions.rows is None else taken(self.target, positions.rows)

    def outcomes(self, positions: Positions, entries: Array) -> Targets:
        rows, fractions = positions.rows_of(entries), positions.fractions
        weight = None if self.weight is None else self.weight.take(rows)
        fraction = None if fractions is None else fractions.take(entries)
        return Targets(target=self.target.take(rows), weight=weight, fraction=fraction)

    def take(self, rows: Array) -> "Shard":
        weight = None if self.weight is None else self.weight.take(rows)
        extras = {name: each.take(rows, 0) for name, each in self.extras.items()}
        return Shard(self.codes.take(rows), self.target.take(rows), weight, extras)

    @staticmethod
    def concatenate(shards: Sequence["Shard"]) -> "Shard":
        weights = [shard.weight for shard in shards if shard.weight is not None]
        return Shard(
            Codes.concatenate([shard.codes for shard in shards]),
            np.concatenate([shard.target for shard in shards]),
            np.concatenate(weights) if weights else None,
            {name: np.concatenate([shard.extras[name] for shard in shards]) for name in shards[0].extras},
        )


def data_changed() -> InputError:
    return InputError(
        "The data changed between two passes over it. Train on files that nothing is writing to, or "
        "`.persist()` a Dask collection that gives other rows each time."
    )
