"""Send coded rows down a tree. Training and prediction share these kernels."""

from typing import NamedTuple

import numpy as np

from disttree.jit import Array, kernel
from disttree.model.codes import Codes
from disttree.model.tree import NONE, Branching

_PLACE, _CUT, _FIRST_CHILD, _MISSING_CHILD = range(4)


class Router(NamedTuple):
    """A tree's tests, in terms of one encoder's codes."""

    branching: Branching
    tests: Array  # a row a node: all that a threshold needs, in one cache line

    @staticmethod
    def of(tree: Branching, place: Array, cut: Array) -> "Router":
        """For each node, `place` is where its feature's codes are, and `cut` the last code of branch 0."""
        tests = np.empty((len(place), 4), np.int32)
        tests[:, _PLACE] = np.where(tree.n_children > 0, place, NONE)
        tests[:, _CUT] = np.where(tree.category_start == tree.category_stop, cut, NONE)
        tests[:, _FIRST_CHILD] = tree.first_child
        missing_branch = np.where(tree.missing_branch >= 0, tree.missing_branch, tree.default_branch)
        tests[:, _MISSING_CHILD] = tree.first_child + missing_branch
        return Router(tree, tests)

    def descend(self, codes: Codes, nodes: Array) -> Array:
        """The leaf that each row reaches from its node."""
        leaves = np.empty_like(nodes)
        _descend(*self, *codes, nodes, leaves)
        return leaves


@kernel
def _descend(tree: Branching, tests: Array, narrow: Array, wide: Array, nodes: Array, leaves: Array) -> None:
    """Invariants: children follow their parents, and every branch, place and node is in range."""
    n_narrow = np.uint32(narrow.shape[1])
    for row in range(len(nodes)):
        node = np.uint32(nodes[row])
        while tests[node, _PLACE] >= 0:
            place = np.uint32(tests[node, _PLACE])
            code = np.int64(narrow[row, place] if place < n_narrow else wide[row, place - n_narrow])
            if code == 0:
                child = tests[node, _MISSING_CHILD]
            elif tests[node, _CUT] >= 0:
                child = tests[node, _FIRST_CHILD] + (code > tests[node, _CUT])
            else:
                start = tree.category_start[node]
                span = tree.category_stop[node] - start
                while span > 1:
                    half = span >> 1
                    start += half * (tree.category_code[start + half] <= code)
                    span -= half
                is_listed = tree.category_code[start] == code
                branch = tree.category_branch[start] if is_listed else tree.default_branch[node]
                child = tests[node, _FIRST_CHILD] + branch
            node = np.uint32(child)
        leaves[row] = node
