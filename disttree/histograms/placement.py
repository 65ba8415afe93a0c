"""Where a shard's rows are in a growing tree.

In most trees each row is at one node. In C4.5, a row that lacks the tested value goes down every branch
with a fraction of its weight, so a row may be at many.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from disttree.buffers import taken
from disttree.histograms.steps import Steps
from disttree.impurity import J48_ZERO
from disttree.jit import Array, kernel
from disttree.model.codes import Codes
from disttree.model.routing import Router
from disttree.model.tree import Branching


class Placed(NamedTuple):
    """Entries of a node, a row and a fraction. Without `rows`, entry i is the whole of row i."""

    nodes: Array
    rows: Array | None = None
    fractions: Array | None = None

    def take(self, entries: Array) -> "Placed":
        rows = entries if self.rows is None else self.rows.take(entries)
        fractions = None if self.fractions is None else self.fractions.take(entries)
        return Placed(self.nodes.take(entries), rows, fractions)

    def rows_of(self, entries: Array) -> Array:
        return entries if self.rows is None else taken(self.rows, entries)

    @staticmethod
    def concatenate(parts: Sequence["Placed"]) -> "Placed":
        return Placed._make(
            None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True)
        )


def divided(tree: Branching, share: Array, placed: Placed) -> Placed:
    """Share entries out among their nodes' children."""
    nodes, sources = _children_with_shares(placed.nodes, tree.first_child, tree.n_children, share)
    _, rows, fractions = placed.take(sources)
    return Placed(nodes, rows, fractions * share.take(nodes))


@kernel
def _children_with_shares(
    nodes: Array, first_child: Array, n_children: Array, share: Array
) -> tuple[Array, Array]:
    n_parts = 0
    for node in nodes:
        for child in range(first_child[node], first_child[node] + n_children[node]):
            n_parts += share[child] > J48_ZERO
    children, sources = np.empty(n_parts, np.int32), np.empty(n_parts, np.int64)
    n_parts = 0
    for source, node in enumerate(nodes):
        for child in range(first_child[node], first_child[node] + n_children[node]):
            if share[child] > J48_ZERO:
                children[n_parts], sources[n_parts] = child, source
                n_parts += 1
    return children, sources


@dataclass(frozen=True)
class GrowingTree:
    """A tree that only ever gains nodes, so that where a row once was is above where it is now."""

    name: str
    router: Router
    share: Array | None  # if rows divide, each node's part of the known weight at its parent
    n_narrow: int = 0  # how many features have one-byte codes, which allow quicker routing

    @cached_property
    def _steps(self) -> Steps | None:
        return Steps.of(self.router, self.n_narrow)

    def __len__(self) -> int:
        return len(self.router.tests)

    def at_root(self, n_rows: int) -> Placed:
        nodes = np.zeros(n_rows, np.int32)
        if self.share is None:
            return Placed(nodes)
        return Placed(nodes, np.arange(n_rows, dtype=np.uint32), np.ones(n_rows))

    def descend(self, codes: Codes, placed: Placed) -> Placed:
        """Move entries down until they reach a leaf or lack a value."""
        if self._steps is not None:
            return placed._replace(nodes=self._steps.descend(codes.narrow, placed.nodes, placed.rows))
        return placed._replace(nodes=self.router.descend(codes, placed.nodes, placed.rows))

    def is_held_up(self, placed: Placed) -> Array:
        return np.asarray(self.router.branching.n_children.take(placed.nodes) > 0)

    def divide(self, placed: Placed) -> Placed:
        assert self.share is not None
        return divided(self.router.branching, self.share, placed)

    def to_leaves(self, codes: Codes, placed: Placed, is_wanted: Array | None = None) -> Placed:
        """Move entries all the way down, and keep those that reach the wanted leaves."""
        placed = self.descend(codes, placed)
        if self.share is None:
            return placed
        is_wanted = self.router.branching.n_children == 0 if is_wanted is None else is_wanted
        arrived = [placed.take(np.flatnonzero(is_wanted.take(placed.nodes)))]
        while len(held_up := np.flatnonzero(self.is_held_up(placed))):
            placed = self.descend(codes, self.divide(placed.take(held_up)))
            arrived.append(placed.take(np.flatnonzero(is_wanted.take(placed.nodes))))
        return Placed.concatenate(arrived)

    def slots(self, nodes: Array) -> Array:
        """Each node's position among `nodes`; the others share a spare slot at the end."""
        slots = np.full(len(self), len(nodes), np.int32)
        slots[nodes] = np.arange(len(nodes))
        return slots
