"""Where a shard's rows are in a growing tree.

In most trees each row is at one node. In C4.5, a row that lacks the tested value goes down every branch
with a fraction of its weight, so a row may be at many.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int64s, Ints, UInt8s, UInt32s, inner, kernel, scratch, taken
from disttree.model.bit_routing import BitRouter
from disttree.model.codes import Codes
from disttree.model.routing import Router
from disttree.model.tree import J48_ZERO, Branching

ONCE_EACH: UInt8s = np.empty(0, np.uint8)  # stands for copies that are all 1
_FEW_COPIES = 4


class Positions(NamedTuple):
    """Entries of a node, a row and a fraction. Without `rows`, entry i is the whole of row i."""

    nodes: Array
    rows: Array | None = None
    fractions: Array | None = None

    def take(self, entries: Array) -> "Positions":
        rows = entries if self.rows is None else self.rows.take(entries)
        fractions = None if self.fractions is None else self.fractions.take(entries)
        return Positions(nodes=self.nodes.take(entries), rows=rows, fractions=fractions)

    def rows_of(self, entries: Array) -> Array:
        return entries if self.rows is None else taken(self.rows, entries)

    @staticmethod
    def concatenate(parts: Sequence["Positions"]) -> "Positions":
        fields = zip(*parts, strict=True)
        return Positions._make(None if each[0] is None else np.concatenate(each) for each in fields)


class DistinctPositions(NamedTuple):
    """A row that was drawn several times has one entry, which stands for all its copies."""

    positions: Positions
    copies: UInt8s = ONCE_EACH

    def repeated(self) -> Positions:
        """An entry for each copy."""
        if not len(self.copies):
            return self.positions
        entries = repeated_indices(self.copies)
        return Positions(nodes=taken(self.positions.nodes, entries), rows=self.positions.rows_of(entries))


def repeated_indices(counts: UInt8s) -> UInt32s:
    """Each index, as often as its count says."""
    out = scratch(int(counts.sum()) + _FEW_COPIES, np.uint32)
    _repeat_indices(counts, out)
    return out[:-_FEW_COPIES]


@inner
def _repeat_indices(counts: UInt8s, out: UInt32s) -> None:
    """`out` has `_FEW_COPIES` spare places. Writing so many each time saves a branch that is a coin toss."""
    at = 0
    for index in range(len(counts)):
        for copy in range(_FEW_COPIES):
            out[np.uint64(at + copy)] = index
        for copy in range(_FEW_COPIES, counts[index]):
            out[np.uint64(at + copy)] = index
        at += counts[index]


def divided(tree: Branching, share: Array, positions: Positions) -> Positions:
    """Share entries out among their nodes' children."""
    nodes, sources = _children_with_shares(positions.nodes, tree.first_child, tree.n_children, share)
    _, rows, fractions = positions.take(sources)
    return Positions(nodes=nodes, rows=rows, fractions=fractions * share.take(nodes))


@kernel
def _children_with_shares(
    nodes: Ints, first_child: Int64s, n_children: Int64s, share: Floats
) -> tuple[Ints, Ints]:
    """Each child that takes a share of `nodes`, and its parent's index there. The rest are by tree node."""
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
class RoutingTree:
    """A tree that only ever gains nodes, so that where a row once was is above where it is now."""

    name: str
    router: Router
    share: Array | None  # if rows divide, each node's part of the known weight at its parent
    n_narrow: int = 0  # how many features have one-byte codes, which allow quicker routing

    @cached_property
    def _bit_router(self) -> BitRouter | None:
        return BitRouter.of(self.router, self.n_narrow)

    def __len__(self) -> int:
        return len(self.router.tests)

    def divisible(self, whole: Positions) -> Positions:
        """The same entries of whole rows, each with a fraction of 1 if this tree divides rows."""
        if self.share is None:
            return whole
        rows = whole.rows_of(np.arange(len(whole.nodes), dtype=np.uint32))
        return Positions(nodes=whole.nodes, rows=rows, fractions=np.ones(len(rows)))

    def descend(self, codes: Codes, positions: Positions) -> Positions:
        """Move entries down until they reach a leaf or lack a value."""
        nodes, rows, _ = positions
        if self._bit_router is not None:
            return positions._replace(nodes=self._bit_router.descend(codes.narrow, nodes, rows))
        return positions._replace(nodes=self.router.descend(codes, nodes, rows))

    def is_held_up(self, positions: Positions) -> Array:
        return np.asarray(self.router.branching.n_children.take(positions.nodes) > 0)

    def divide(self, positions: Positions) -> Positions:
        assert self.share is not None
        return divided(self.router.branching, self.share, positions)

    def to_leaves(self, codes: Codes, positions: Positions, is_wanted: Array | None = None) -> Positions:
        """Move entries all the way down, and keep those that reach the wanted leaves."""
        positions = self.descend(codes, positions)
        if self.share is None:
            return positions
        is_wanted = self.router.branching.n_children == 0 if is_wanted is None else is_wanted
        arrived = [positions.take(np.flatnonzero(is_wanted.take(positions.nodes)))]
        while len(held_up := np.flatnonzero(self.is_held_up(positions))):
            positions = self.descend(codes, self.divide(positions.take(held_up)))
            arrived.append(positions.take(np.flatnonzero(is_wanted.take(positions.nodes))))
        return Positions.concatenate(arrived)

    def slots(self, nodes: Array) -> Array:
        """Each node's position among `nodes`; the others share a spare slot at the end."""
        slots = np.full(len(self), len(nodes), np.int32)
        slots[nodes] = np.arange(len(nodes))
        return slots
