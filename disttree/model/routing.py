"""Send coded rows down a tree. Training and prediction share these kernels."""

from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int32s, Int64s, Ints, inlined, inner, kernel, scratch
from disttree.model.codes import Codes
from disttree.model.tree import NONE, Branching

_PLACE, _CUT, _FIRST_CHILD, _MISSING_CHILD = range(4)
_EVERY_ROW = np.empty(0, np.uint32)
_NO_KEY_CUTS = np.empty((0, 2), np.int64)


class Router(NamedTuple):
    """A tree's tests, in terms of one encoder's codes."""

    branching: Branching
    tests: Int32s  # (nodes, 4): place, cut, first child and missing child, together in one cache line
    key_cuts: Int64s  # for a threshold inside its code's bin: the row of `Codes.keys`, and the last key left

    @staticmethod
    def of(tree: Branching, place: Array, cut: Array, key_cuts: Array = _NO_KEY_CUTS) -> "Router":
        """For each node, `place` is where its feature's codes are, and `cut` the last code of branch 0."""
        tests = np.empty((len(place), 4), np.int32)
        tests[:, _PLACE] = np.where(tree.n_children > 0, place, NONE)
        tests[:, _CUT] = np.where(tree.category_start == tree.category_stop, cut, NONE)
        tests[:, _FIRST_CHILD] = tree.first_child
        tests[:, _MISSING_CHILD] = missing_children(tree)
        return Router(branching=tree, tests=tests, key_cuts=key_cuts)

    @property
    def places(self) -> Array:
        return self.tests[:, _PLACE]

    @property
    def cuts(self) -> Array:
        return self.tests[:, _CUT]

    def part(self, tree: Branching, root: int) -> "Router":
        """For one of several trees that were joined end to end."""
        own = slice(root, root + len(tree.feature))
        return Router.of(tree, self.places[own], self.cuts[own])

    def descend(self, codes: Codes, nodes: Array, rows: Array | None = None) -> Array:
        """Where each row stops below its node: at a leaf, or at a split that has no branch for it."""
        ends = scratch(len(nodes), nodes.dtype)
        _descend(self, codes, _EVERY_ROW if rows is None else rows, nodes, ends)
        return ends

    def blend(self, codes: Codes, rows: Array, nodes: Array, share: Array, value: Array) -> Array:
        """Mix the values of the leaves below each row's node, going down every branch where it has none.

        A split adds up share times answer over its children in order. Exports do the same, to round alike.
        """
        out = np.empty((len(rows), value.shape[1]))
        _blend(self, codes, rows, nodes, share, value, out)
        return out


def default_children(tree: Branching) -> Array:
    """Where each node sends a category that it never saw; NONE if such a row goes no further."""
    return np.where(tree.default_branch >= 0, tree.first_child + tree.default_branch, NONE)


def missing_children(tree: Branching) -> Array:
    """Where each node sends a missing value; NONE if such a row goes no further."""
    return np.where(tree.missing_branch >= 0, tree.first_child + tree.missing_branch, default_children(tree))


@inlined
def child_of(router: Router, codes: Codes, row: int, node: np.uint32) -> int:
    """The child of `node` that a row goes to, or NONE if the row has no branch there.

    Assumes that the node is a split, that the row is in `codes`, and that every branch and place is in range.
    """
    tree, tests = router.branching, router.tests
    place, n_narrow = np.uint32(tests[node, _PLACE]), np.uint32(codes.narrow.shape[1])
    code = np.int64(codes.narrow[row, place] if place < n_narrow else codes.wide[row, place - n_narrow])
    cut = tests[node, _CUT]
    if code == 0:
        branch = np.int64(tests[node, _MISSING_CHILD] - tests[node, _FIRST_CHILD])
    elif len(router.key_cuts) and code == cut and router.key_cuts[node, 0] >= 0:
        branch = np.int64(codes.keys[router.key_cuts[node, 0], row] > router.key_cuts[node, 1])
    elif cut >= 0:
        branch = np.int64(code > cut)
    else:
        start = tree.category_start[node]
        span = tree.category_stop[node] - start
        if code <= span and tree.category_code[start + code - 1] == code:  # it lists every code
            start, span = start + code - 1, 1
        while span > 1:
            half = span >> 1
            start += half * (tree.category_code[start + half] <= code)
            span -= half
        is_listed = tree.category_code[start] == code
        branch = tree.category_branch[start] if is_listed else tree.default_branch[node]
    return int(tests[node, _FIRST_CHILD] + branch if branch >= 0 else NONE)


@inlined
def _end_below(router: Router, codes: Codes, row: int, node: np.uint32) -> np.uint32:
    """The node where a row stops: a leaf, or a split with no branch for it. Assumes what `child_of` does."""
    while router.tests[node, _PLACE] >= 0:
        child = child_of(router, codes, row, node)
        if child < 0:
            break
        node = np.uint32(child)
    return node


@inner
def _descend(router: Router, codes: Codes, rows: Ints, nodes: Ints, ends: Ints) -> None:
    """Write to `ends` where each row stops below its node.

    Shapes: rows, nodes and ends (n,), where empty rows mean 0 to n. Assumes that rows and nodes are in range.
    """
    for index in range(len(nodes)):
        row, node = np.uint32(rows[index] if len(rows) else index), np.uint32(nodes[index])
        ends[index] = _end_below(router, codes, row, node)  # type: ignore[arg-type]


@kernel
def _blend(
    router: Router, codes: Codes, rows: Ints, nodes: Ints, share: Floats, value: Floats, out: Floats
) -> None:
    """Write C4.5's mix of the leaves below each row's node.

    Shapes: rows and nodes (n,), share (n_nodes,), value (n_nodes, n_classes), out (n, n_classes). `share` is
    each node's part of its parent's weight. Assumes that every one of `nodes` is a split.
    """
    tree, n_classes = router.branching, value.shape[1]
    # A stack of the splits being summed: the child that each has come to, and its sum so far.
    splits, children = np.empty(len(share), np.int64), np.empty(len(share), np.int64)
    sums = np.empty_like(value)
    for index in range(len(rows)):
        top, splits[0], children[0], sums[0] = 0, nodes[index], tree.first_child[nodes[index]], 0.0
        while True:
            if children[top] < tree.first_child[splits[top]] + tree.n_children[splits[top]]:
                end = _end_below(router, codes, rows[index], np.uint32(children[top]))
                if tree.n_children[end]:
                    top += 1
                    splits[top], children[top], sums[top] = end, tree.first_child[end], 0.0
                    continue
                for label in range(n_classes):
                    sums[top, label] += share[children[top]] * value[end, label]
            elif top:
                top -= 1
                for label in range(n_classes):
                    sums[top, label] += share[children[top]] * sums[top + 1, label]
            else:
                break
            children[top] += 1
        for label in range(n_classes):
            out[index, label] = sums[0, label]
