"""Add up the leaves of trees that test only thresholds on one-byte codes, with one comparison a step.

A block of rows is laid out by column, each column twice. In the second the codes are one less, so that a
missing value wraps round from the lowest to the highest, and goes right with no test of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from disttree._native import Floats, Int64s, UInt8s, kernel
from disttree.model.codes import NARROW_CODES
from disttree.model.routing import Router, missing_children

_BLOCK = 256  # rows that go down together; their codes stay in the first cache
_MOST_LEVELS = 64  # every row takes as many steps as the deepest
_STEP = np.dtype([("first_child", np.uint32), ("column", np.uint16), ("cut", np.uint8)], align=True)


class ThresholdTrees(NamedTuple):
    steps: NDArray[np.void]  # a _STEP a node; a leaf is its own first child, and no code is above its cut
    roots: Int64s
    depths: Int64s

    @staticmethod
    def of(router: Router, roots: Int64s, depths: Sequence[int], n_narrow: int) -> "ThresholdTrees | None":
        """None if some split is of another kind, or a tree is too deep."""
        tree = router.branching
        is_split, missing_branch = tree.n_children > 0, missing_children(tree) - tree.first_child
        is_plain = (tree.n_children == 2) & (router.cuts > 0) & (router.places < n_narrow)
        if not (0 < n_narrow < 1 << 15 and max(depths) <= _MOST_LEVELS and is_plain[is_split].all()):
            return None
        steps, wraps = np.zeros(len(is_split), _STEP), missing_branch == 1
        steps["first_child"] = np.where(is_split, tree.first_child, np.arange(len(steps)))
        steps["column"] = (2 * router.places + wraps) * is_split
        steps["cut"] = np.where(is_split, router.cuts - wraps, NARROW_CODES - 1)
        return ThresholdTrees(steps=steps, roots=roots, depths=np.array(depths, np.int64))

    def add(self, narrow: UInt8s, value: Floats, sums: Floats) -> None:
        """Like `JoinedTrees.add`, for all the trees."""
        _add_values(self, narrow, value, sums)


@kernel
def _add_values(trees: ThresholdTrees, codes: UInt8s, value: Floats, out: Floats) -> None:
    """Add each tree's leaf values to `out`, tree by tree, so that the rounding is always the same.

    Shapes: codes (n_rows, n_narrow), value (n_nodes, width), out (n_rows, a multiple of width).
    """
    steps, width = trees.steps, value.shape[1]
    columns, nodes = np.zeros(2 * codes.shape[1] * _BLOCK, np.uint8), np.empty(_BLOCK, np.uint32)
    for start in range(0, len(out), _BLOCK):
        own, sums = codes[start : start + _BLOCK], out[start : start + _BLOCK]
        for place in range(codes.shape[1]):
            both = columns[2 * place * _BLOCK :]
            for slot in range(len(own)):
                both[slot], both[_BLOCK + slot] = own[slot, place], np.uint8(own[slot, place] - 1)
        for index in range(len(trees.roots)):
            root = steps[trees.roots[index]]  # every row takes its test, so many can at once
            first_child, tested, cut = root.first_child, columns[root.column * _BLOCK :], root.cut
            for slot in range(_BLOCK):
                nodes[slot] = first_child + (tested[slot] > cut)
            for _ in range(1, trees.depths[index]):
                for slot in range(_BLOCK):
                    step = steps[nodes[slot]]
                    code = columns[np.uint64(step.column) * np.uint64(_BLOCK) + np.uint64(slot)]
                    nodes[slot] = step.first_child + np.uint32(code > step.cut)
            for column in range(width):
                to = np.uint64(index * width % out.shape[1] + column)
                for slot in range(len(sums)):
                    sums[slot, to] += value[nodes[slot], column]
