"""Send coded rows down a tree. Training and prediction share this one kernel."""

from typing import NamedTuple

from disttree.jit import Array, kernel
from disttree.model.codes import Codes
from disttree.model.tree import Branching


class Router(NamedTuple):
    """A tree's tests, in terms of one encoder's codes."""

    branching: Branching
    place: Array  # for each node, where its feature's codes are
    cut: Array  # for each node that tests a threshold, the last code of branch 0

    def descend(self, codes: Codes, nodes: Array) -> None:
        """Move each row from its node, in place, to the leaf below it."""
        _descend(*self, *codes, nodes)


@kernel
def _descend(tree: Branching, place: Array, cut: Array, narrow: Array, wide: Array, nodes: Array) -> None:
    """Invariants: children follow their parents, and every branch, place and node is in range."""
    n_narrow = narrow.shape[1]
    for row in range(len(nodes)):
        node = nodes[row]
        while tree.n_children[node] > 0:
            column = place[node]
            code = narrow[row, column] if column < n_narrow else wide[row, column - n_narrow]
            start, stop = tree.category_start[node], tree.category_stop[node]
            if code == 0:
                branch = tree.missing_branch[node]
            elif start == stop:
                branch = int(code > cut[node])
            else:
                span = stop - start
                while span > 1:
                    half = span >> 1
                    start += half * (tree.category_code[start + half] <= code)
                    span -= half
                branch = tree.category_branch[start] if tree.category_code[start] == code else -1
            node = tree.first_child[node] + (branch if branch >= 0 else tree.default_branch[node])
        nodes[row] = node
