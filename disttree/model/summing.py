"""Send coded rows down all of an ensemble's trees, and add up what they find in the trees' order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disttree.jit import Array, inlined, kernel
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


class Grove(NamedTuple):
    """Joined CART trees, in which every row reaches a leaf."""

    router: Router
    roots: Array
    value: Array
    is_split: Array

    def sums(self, codes: Codes, start: Array) -> Array:
        """Trees that have fewer values than `start` take its columns in turn."""
        out = np.tile(start, (len(codes.narrow), 1))
        _add_values(self, codes, out)
        return out

    def leaves(self, codes: Codes) -> Array:
        """(rows, trees), numbered within each tree."""
        out = np.empty((len(codes.narrow), len(self.roots)), np.intp)
        for index, root in enumerate(self.roots):
            out[:, index] = self.router.descend(codes, np.full(len(out), root, np.int32)) - root
        return out


@inlined
def _descend_together(grove: Grove, codes: Codes, start: int, root: int, ends: Array, moving: Array) -> None:
    """A level at a time, so that one row's loads do not wait for another's."""
    for slot in range(len(ends)):
        moving[slot], ends[slot] = slot, root
    n_moving = len(ends) * grove.is_split[root]
    while n_moving:
        n_left = np.uint64(0)
        for index in range(n_moving):
            slot = moving[index]
            row = np.uint32(start + slot)
            child = np.uint32(child_of(grove.router, codes, row, ends[slot]))  # type: ignore[arg-type]
            ends[slot], moving[n_left] = child, slot
            n_left += np.uint64(grove.is_split[child])
        n_moving = np.int64(n_left)


@kernel
def _add_values(grove: Grove, codes: Codes, out: Array) -> None:
    """Invariant: the columns of `out` are a multiple of those of `grove.value`."""
    width = grove.value.shape[1]
    all_ends, moving = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for start in range(0, len(out), _BLOCK):
        ends = all_ends[: len(out) - start]
        for index in range(len(grove.roots)):
            _descend_together(grove, codes, start, grove.roots[index], ends, moving)
            first = index * width % out.shape[1]
            for slot in range(len(ends)):
                for column in range(width):
                    out[np.uint64(start + slot), np.uint64(first + column)] += grove.value[ends[slot], column]
