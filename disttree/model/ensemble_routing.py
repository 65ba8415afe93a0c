"""Send coded rows down all of an ensemble's trees, and add up their leaves' values in the trees' order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Bools, Floats, Int64s, UInt32s, inlined, kernel
from disttree.model.bit_routing import BitRouter, descend_by_bits
from disttree.model.codes import Codes
from disttree.model.routing import Router, child_of
from disttree.model.tree import NONE, Branching, Tree

_BLOCK = 2048  # rows that go down a tree together, while its top is in the cache


def joined(trees: Sequence[Tree]) -> tuple[Branching, Array]:
    """The trees end to end, and where each one's root is."""
    whole = Branching._make(map(np.concatenate, zip(*(tree.branching for tree in trees), strict=True)))
    sizes = np.array([(len(tree), len(tree.branching.category_code)) for tree in trees])
    starts = np.cumsum(sizes, axis=0) - sizes
    root, first_entry = np.repeat(starts, sizes[:, 0], axis=0).T
    return whole._replace(
        first_child=np.where(whole.n_children > 0, whole.first_child + root, NONE),
        category_start=whole.category_start + first_entry,
        category_stop=whole.category_stop + first_entry,
    ), starts[:, 0].copy()


class JoinedTrees(NamedTuple):
    """CART trees with their nodes numbered end to end. Every row reaches a leaf of each."""

    router: Router
    roots: Int64s
    value: Floats
    is_split: Bools

    def add(
        self, codes: Codes, sums: Floats, first: int, stop: int, by_bits: BitRouter | None = None
    ) -> None:
        """Carry on from the `sums` of the trees before `first`, which must begin a round.

        `sums` is (rows, scores). Trees with fewer values than that take its columns in turn. `by_bits` is
        a quicker form of the same router.
        """
        _add_values(self, by_bits, codes, self.roots[first:stop], sums)

    def leaves(self, codes: Codes) -> Array:
        """(rows, trees), numbered within each tree."""
        out = np.empty((len(codes.narrow), len(self.roots)), np.intp)
        for index, root in enumerate(self.roots):
            out[:, index] = self.router.descend(codes, np.full(len(out), root, np.int32)) - root
        return out


@inlined
def _descend_together(
    trees: JoinedTrees, codes: Codes, start: int, root: int, ends: UInt32s, moving: UInt32s
) -> None:
    """Write to `ends` the leaf below `root` of each row from `start` on.

    Shapes: ends (n_rows_in_block,); moving is scratch space, at least as long. Assumes that every split has a
    branch for every row. Rows go down a level at a time, so that one row's loads do not wait for another's.
    """
    for slot in range(len(ends)):
        moving[slot], ends[slot] = slot, root
    n_moving = len(ends) * trees.is_split[root]
    while n_moving:
        n_left = np.uint64(0)
        for index in range(n_moving):
            slot = moving[index]
            row = np.uint32(start + slot)
            child = np.uint32(child_of(trees.router, codes, row, ends[slot]))  # type: ignore[arg-type]
            ends[slot], moving[n_left] = child, slot
            n_left += np.uint64(trees.is_split[child])
        n_moving = np.int64(n_left)


@kernel
def _add_values(
    trees: JoinedTrees, by_bits: BitRouter | None, codes: Codes, roots: Int64s, out: Floats
) -> None:
    """Add each root's leaf values to `out`, tree by tree, so that the rounding is always the same.

    Shapes: out (n_rows, n_scores), trees.value (n_nodes, width). Assumes that n_scores is a multiple of
    width.
    """
    value, width = trees.value, trees.value.shape[1]
    all_ends, moving = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for start in range(0, len(out), _BLOCK):
        ends = all_ends[: len(out) - start]
        for index in range(len(roots)):
            if by_bits is None:
                _descend_together(trees, codes, start, roots[index], ends, moving)
            else:
                for slot in range(len(ends)):
                    ends[slot] = roots[index]
                descend_by_bits(by_bits, codes.narrow[start:], None, ends, ends)
            for column in range(width):
                to = np.uint64(index * width % out.shape[1] + column)
                for slot in range(len(ends)):
                    out[np.uint64(start + slot), to] += value[ends[slot], column]
