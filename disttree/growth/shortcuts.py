"""Route rows down the long chains of a growing tree by bisection.

A chain follows each split to the child with more nodes below it. Its splits that cut one feature from the
same end, and send missing values the same way, make a *lane*. Each cut in a lane lies within the rows that
the one before has left, so a row that fails one fails all the later ones. It leaves the chain at its first
failure in any lane.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from disttree._native import Int64s, Ints, inner
from disttree.dataset import Positions, RoutingTree
from disttree.growth.tree import GrowingTree
from disttree.model.codes import Codes
from disttree.model.routing import Router, child_of, missing_children
from disttree.model.tree import NONE

_LONG = 256  # levels; a shorter chain is quicker to walk


class _Lanes(NamedTuple):
    heir: Int64s  # for each split, the next node of its chain
    last: Int64s  # for each node, the leaf that ends its chain
    first_lane: Int64s  # by such a leaf, its chain's lanes; (nodes + 1,), and none for a short chain
    bounds: Int64s  # of each lane in `splits`
    splits: Int64s  # by chain, by lane and from the top down


@dataclass(frozen=True, kw_only=True)
class _ChainRoutingTree(RoutingTree):
    lanes: _Lanes

    def descend(self, codes: Codes, positions: Positions) -> Positions:
        rows, leaves = positions.rows_of(np.arange(len(positions.nodes))), np.empty_like(positions.nodes)
        _descend(self.router, self.lanes, codes, rows.astype(np.int64), positions.nodes, leaves)
        return positions._replace(nodes=leaves)


def with_shortcuts(tree: GrowingTree) -> RoutingTree:
    """Like `tree.routing()`, for a tree whose splits have two branches and take every row."""
    routing, shape = tree.routing(), tree.branching
    if tree.depth.max() < _LONG:
        return routing
    heir, last, sizes = np.empty((3, len(tree)), np.int64)
    _find_chains(shape.first_child, heir, last, sizes)
    splits = np.flatnonzero((heir != NONE) & (np.bincount(last)[last] >= _LONG))
    way = 2 * (heir - shape.first_child) + (missing_children(shape) == heir)
    is_threshold = shape.category_start == shape.category_stop
    lane = np.where(is_threshold, 4 * shape.feature + way, ~np.arange(len(tree)))  # subsets need not nest
    splits = splits[np.lexsort((lane[splits], last[splits]))]
    is_first = np.ones(len(splits), bool)
    is_first[1:] = (np.diff(last[splits]) != 0) | (np.diff(lane[splits]) != 0)
    lanes = _Lanes(
        heir=heir,
        last=last,
        first_lane=np.searchsorted(last[splits[is_first]], np.arange(len(tree) + 1)),
        bounds=np.append(np.flatnonzero(is_first), len(splits)),
        splits=splits,
    )
    return _ChainRoutingTree(name=routing.name, router=routing.router, share=None, lanes=lanes)


@inner
def _find_chains(first_child: Int64s, heir: Int64s, last: Int64s, sizes: Int64s) -> None:
    """Fill in all but the first. Each is by node, with parents before children."""
    for node in range(len(heir) - 1, -1, -1):
        left = first_child[node]
        heir[node], last[node], sizes[node] = NONE, node, 1
        if left != NONE:
            heir[node] = left + (sizes[left + 1] > sizes[left])
            last[node], sizes[node] = last[heir[node]], 1 + sizes[left] + sizes[left + 1]


@inner
def _descend(router: Router, lanes: _Lanes, codes: Codes, rows: Int64s, nodes: Ints, out: Ints) -> None:
    """Write to `out` the leaf below each row's node. Shapes: rows, nodes and out (n,)."""
    for index, row in enumerate(rows):
        node = int(nodes[index])
        while lanes.heir[node] != NONE:
            last = lanes.last[node]
            for lane in range(lanes.first_lane[last], lanes.first_lane[last + 1]):
                node = last if lane == lanes.first_lane[last] else node
                low, high = lanes.bounds[lane], lanes.bounds[lane + 1]
                while low < high:
                    middle = (low + high) // 2
                    split = lanes.splits[middle]
                    if split < node and child_of(router, codes, row, np.uint32(split)) == lanes.heir[split]:
                        low = middle + 1
                    else:
                        node, high = min(node, split), middle
            if lanes.heir[node] != NONE:
                node = child_of(router, codes, row, np.uint32(node))
        out[index] = node
