"""Add up the leaves of trees that test only thresholds on one-byte codes, with one comparison a step.

A block of rows is laid out by column, each column twice. In the second the codes are one less, so that a
missing value wraps round from the lowest to the highest, and goes right with no test of its own.

The top of a tree is *swept*: each split in turn tests all the rows, and moves those that are at it. That is
more tests, but on bytes in a line, which the processor takes by the dozen. Below it, each row steps alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from disttree._native import Floats, Int64s, UInt8s, inlined, kernel
from disttree.model.codes import NARROW_CODES
from disttree.model.routing import Router, missing_children

_BLOCK = 256  # rows that go down together; their codes stay in the first cache
_SWEPT_NODES = 128  # a wider level is quicker to step through; and a byte must hold their numbers
_MOST_LEVELS = 64  # every row takes as many steps as the deepest
_STEP = np.dtype([("first_child", np.uint32), ("column", np.uint16), ("cut", np.uint8)], align=True)


class ThresholdTrees(NamedTuple):
    steps: NDArray[np.void]  # a _STEP a node; a leaf is its own first child, and no code is above its cut
    roots: Int64s
    n_swept: Int64s  # for each tree, the nodes in the levels that are swept
    n_stepped: Int64s  # and the levels below those

    @staticmethod
    def of(router: Router, roots: Int64s, depths: Sequence[Int64s], n_narrow: int) -> "ThresholdTrees | None":
        """`depths` are of each tree's nodes. None if some split is of another kind, or a tree is too deep."""
        tree = router.branching
        is_split, missing_branch = tree.n_children > 0, missing_children(tree) - tree.first_child
        is_plain = (tree.n_children == 2) & (router.cuts > 0) & (router.places < n_narrow)
        if not (
            0 < n_narrow < 1 << 15
            and max(each[-1] for each in depths) <= _MOST_LEVELS
            and is_plain[is_split].all()
        ):
            return None
        steps, wraps = np.zeros(len(is_split), _STEP), missing_branch == 1
        steps["first_child"] = np.where(is_split, tree.first_child, np.arange(len(steps)))
        steps["column"] = (2 * router.places + wraps) * is_split
        steps["cut"] = np.where(is_split, router.cuts - wraps, NARROW_CODES - 1)
        swept = [each[_SWEPT_NODES] - 1 if len(each) > _SWEPT_NODES else each[-1] for each in depths]
        n_swept = np.array(list(map(np.searchsorted, depths, swept)), np.int64)
        n_stepped = np.array([each[-1] for each in depths], np.int64) - swept
        return ThresholdTrees(steps=steps, roots=roots, n_swept=n_swept, n_stepped=n_stepped)

    def add(self, narrow: UInt8s, value: Floats, sums: Floats) -> None:
        """Like `JoinedTrees.add`, for all the trees."""
        _add_values(self, narrow, value, sums)


@inlined
def _sweep(steps: NDArray[np.void], root: int, n_nodes: int, columns: UInt8s, places: UInt8s) -> None:
    """Set `places` (_BLOCK,) to each row's node, counted from the root, once past the first `n_nodes`."""
    for slot in range(_BLOCK):
        places[slot] = 0
    for node in range(n_nodes):
        step = steps[root + node]
        here, left, cut = np.uint8(node), np.uint8(step.first_child - root), step.cut
        if left != here:
            tested = columns[step.column * _BLOCK :]
            for slot in range(_BLOCK):
                child = np.uint8(left + np.uint8(tested[slot] > cut))
                places[slot] = child if places[slot] == here else places[slot]


@kernel
def _add_values(trees: ThresholdTrees, codes: UInt8s, value: Floats, out: Floats) -> None:
    """Add each tree's leaf values to `out`, tree by tree, so that the rounding is always the same.

    Shapes: codes (n_rows, n_narrow), value (n_nodes, width), out (n_rows, a multiple of width).
    """
    steps, width = trees.steps, value.shape[1]
    columns, nodes = np.zeros(2 * codes.shape[1] * _BLOCK, np.uint8), np.empty(_BLOCK, np.uint32)
    places = np.empty(_BLOCK, np.uint8)
    for start in range(0, len(out), _BLOCK):
        own, sums = codes[start : start + _BLOCK], out[start : start + _BLOCK]
        for place in range(codes.shape[1]):
            both = columns[2 * place * _BLOCK :]
            for slot in range(len(own)):
                both[slot], both[_BLOCK + slot] = own[slot, place], np.uint8(own[slot, place] - 1)
        for index in range(len(trees.roots)):
            root = trees.roots[index]
            _sweep(steps, root, trees.n_swept[index], columns, places)
            for slot in range(_BLOCK):
                nodes[slot] = root + places[slot]
            for _ in range(trees.n_stepped[index]):
                for slot in range(_BLOCK):
                    step = steps[nodes[slot]]
                    code = columns[np.uint64(step.column) * np.uint64(_BLOCK) + np.uint64(slot)]
                    nodes[slot] = step.first_child + np.uint32(code > step.cut)
            for column in range(width):
                to = np.uint64(index * width % out.shape[1] + column)
                for slot in range(len(sums)):
                    sums[slot, to] += value[nodes[slot], column]
