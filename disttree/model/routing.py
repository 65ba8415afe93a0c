"""Send coded rows down a tree. Training and prediction share these kernels."""

from typing import NamedTuple

import numpy as np

from disttree.jit import Array, inlined, inner, kernel
from disttree.model.codes import Codes
from disttree.model.tree import NONE, Branching

_PLACE, _CUT, _FIRST_CHILD, _MISSING_CHILD = range(4)
_EVERY_ROW = np.empty(0, np.uint32)
_NO_KEY_CUTS = np.empty((0, 2), np.int64)


class Router(NamedTuple):
    """A tree's tests, in terms of one encoder's codes."""

    branching: Branching
    tests: Array  # a row a node: all that a threshold needs, in one cache line
    key_cuts: Array  # for a threshold inside its code's bin: the row of `Codes.keys`, and the last key left

    @staticmethod
    def of(tree: Branching, place: Array, cut: Array, key_cuts: Array = _NO_KEY_CUTS) -> "Router":
        """For each node, `place` is where its feature's codes are, and `cut` the last code of branch 0."""
        tests = np.empty((len(place), 4), np.int32)
        tests[:, _PLACE] = np.where(tree.n_children > 0, place, NONE)
        tests[:, _CUT] = np.where(tree.category_start == tree.category_stop, cut, NONE)
        tests[:, _FIRST_CHILD] = tree.first_child
        missing_branch = np.where(tree.missing_branch >= 0, tree.missing_branch, tree.default_branch)
        tests[:, _MISSING_CHILD] = np.where(missing_branch >= 0, tree.first_child + missing_branch, NONE)
        return Router(tree, tests, key_cuts)

    def descend(self, codes: Codes, nodes: Array, rows: Array | None = None) -> Array:
        """Where each row stops below its node: at a leaf, or at a split that has no branch for it."""
        ends = np.empty_like(nodes)
        _descend(self, codes, _EVERY_ROW if rows is None else rows, nodes, ends)
        return ends

    def blend(self, codes: Codes, rows: Array, nodes: Array, share: Array, value: Array) -> Array:
        """Mix the values of the leaves below each row's node, going down every branch where it has none."""
        out = np.zeros((len(rows), value.shape[1]))
        _blend(self, codes, rows, nodes, share, value, out)
        return out


@inlined
def _child(router: Router, codes: Codes, row: int, node: np.uint32) -> int:
    """Invariants: the node is a split, and every branch and place is in range."""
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
        branch = (
            tree.category_branch[start] if tree.category_code[start] == code else tree.default_branch[node]
        )
    return int(tests[node, _FIRST_CHILD] + branch if branch >= 0 else NONE)


@inner
def _descend(router: Router, codes: Codes, rows: Array, nodes: Array, ends: Array) -> None:
    for index in range(len(nodes)):
        row, node = np.uint32(rows[index] if len(rows) else index), np.uint32(nodes[index])
        while router.tests[node, _PLACE] >= 0:
            child = _child(router, codes, row, node)  # type: ignore[arg-type]
            if child < 0:
                break
            node = np.uint32(child)
        ends[index] = node


@kernel
def _blend(
    router: Router, codes: Codes, rows: Array, nodes: Array, share: Array, value: Array, out: Array
) -> None:
    """`share` is each node's part of its parent's weight."""
    tree = router.branching
    waiting, fractions = np.empty(len(share), np.uint32), np.empty(len(share))
    for index in range(len(rows)):
        waiting[0], fractions[0], n_waiting = nodes[index], 1.0, 1
        while n_waiting:
            n_waiting -= 1
            node, fraction = waiting[n_waiting], fractions[n_waiting]
            if tree.n_children[node] == 0:
                for label in range(value.shape[1]):
                    out[index, label] += fraction * value[node, label]
                continue
            taken = _child(router, codes, rows[index], node)
            first = taken if taken >= 0 else tree.first_child[node]
            for child in range(first, first + (1 if taken >= 0 else tree.n_children[node])):
                waiting[n_waiting] = child
                fractions[n_waiting] = fraction if taken >= 0 else fraction * share[child]
                n_waiting += int(fractions[n_waiting] > 0)
