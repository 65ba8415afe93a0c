"""Shards: the immutable blocks of encoded rows that every level reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from disttree.binning.sample import add_to_hashes
from disttree.buffers import taken
from disttree.errors import InputError
from disttree.histograms.placement import GrowingTree, Placed
from disttree.jit import Array
from disttree.model.codes import Codes

IDENTITY = "identity"


class Outcomes(NamedTuple):
    """All that a statistic needs of some rows."""

    target: Array
    weight: Array | None
    fraction: Array | None

    def take(self, rows: Array) -> "Outcomes":
        return Outcomes._make(None if each is None else each.take(rows) for each in self)


class Shard:
    purpose = "growth"

    def __init__(
        self, codes: Codes, target: Array, weight: Array | None, extras: dict[str, Array] | None = None
    ) -> None:
        self.codes = codes
        self.target = target  # class indices, or floats
        self.weight = weight
        self.extras = extras or {}  # more for each row, which only ensembles need
        # The latest placement for each purpose, under a name and a step. It is only ever a head start, so
        # a task may run again anywhere.
        self.head_starts: dict[str, tuple[str, int, Any]] = {}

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

    def placed(self, tree: GrowingTree) -> Placed:
        """The rows at the tree's leaves."""
        placed: Placed
        name, n_nodes, placed = self.head_starts.get(self.purpose, ("", 0, tree.at_root(0)))
        if name != tree.name or n_nodes > len(tree):
            n_nodes, placed = 1, self.at_root(tree)
        if n_nodes < len(tree):
            placed = tree.to_leaves(self.codes, placed)
        self.head_starts[self.purpose] = (tree.name, len(tree), placed)
        return placed

    def at_root(self, tree: GrowingTree) -> Placed:
        return tree.at_root(len(self))

    def row_hashes(self) -> Array:
        """Of all that the shard holds of each row."""
        hashes, (narrow, wide, keys) = np.zeros(len(self), np.uint64), self.codes
        for index, column in enumerate((*narrow.T, *wide.T, *keys, *self.outcome_bits())):
            add_to_hashes(hashes, str(index), column.astype(np.int64), None)
        return hashes

    def outcome_bits(self) -> list[Array]:
        return [(each + 0.0).view(np.int64) for each in (self.target, self.weight) if each is not None]

    def targets_of(self, placed: Placed) -> Array:
        return self.target if placed.rows is None else taken(self.target, placed.rows)

    def outcomes(self, placed: Placed, entries: Array) -> Outcomes:
        whole = Outcomes(self.target, self.weight, None).take(placed.rows_of(entries))
        return whole if placed.fractions is None else whole._replace(fraction=placed.fractions.take(entries))

    def take(self, rows: Array) -> "Shard":
        target, weight, _ = Outcomes(self.target, self.weight, None).take(rows)
        return Shard(
            self.codes.take(rows), target, weight, {k: v.take(rows, 0) for k, v in self.extras.items()}
        )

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
