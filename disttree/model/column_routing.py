"""Route rows down a small tree of thresholds from column-major codes, a split at a time.

Each split looks at every row, but with a byte for each code and node, one instruction takes dozens of rows.
"""

import numpy as np

from disttree._native import Bools, Int32s, Int64s, UInt8s, inner, scratch
from disttree.model.routing import Router, missing_children

_MOST_SPLITS = 127  # so that a node's number fits a byte
_BLOCK = 4096


def suits_columns(places: Int64s, is_categorical: Bools, n_narrow: int) -> bool:
    """`places` and `is_categorical` describe the feature that each of the tree's splits tests."""
    return len(places) <= _MOST_SPLITS and not is_categorical.any() and bool((places < n_narrow).all())


def leaves_by_columns(router: Router, columns: UInt8s) -> Int32s:
    """For a tree that `suits_columns`, whose splits have two branches, one of them the default."""
    tree, leaves = router.branching, scratch(columns.shape[1], np.int32)
    missing_branch = missing_children(tree) - tree.first_child
    cuts = np.minimum(router.cuts, 255).astype(np.int64)
    places = router.places.astype(np.int64)
    _descend(places, cuts, missing_branch, tree.first_child, columns, np.empty(_BLOCK, np.uint8), leaves)
    return leaves


@inner
def _descend(
    place: Int64s,
    cut: Int64s,
    missing_branch: Int64s,
    first_child: Int64s,
    columns: UInt8s,
    room: UInt8s,
    out: Int32s,
) -> None:
    """The first four are by node, with parents before children. `columns` is (features, rows).

    Where missing values go right, codes are made one less, so that 0 wraps round to the highest.
    """
    for first in range(0, len(out), len(room)):
        leaves = out[first : first + len(room)]
        for row in range(len(leaves)):
            room[row] = 0
        for node in range(len(place)):
            if place[node] >= 0:
                codes, own, wraps = (
                    columns[place[node], first:],
                    np.uint8(node),
                    np.uint8(missing_branch[node]),
                )
                last, left, right = (
                    np.uint8(cut[node] - wraps),
                    np.uint8(first_child[node]),
                    np.uint8(first_child[node] + 1),
                )
                for row in range(len(leaves)):
                    child = right if np.uint8(codes[row] - wraps) > last else left
                    room[row] = child if room[row] == own else room[row]
        for row in range(len(leaves)):
            leaves[row] = room[row]
