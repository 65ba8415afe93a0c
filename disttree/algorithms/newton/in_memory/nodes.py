"""One tree's nodes as arrays that kernels fill in, and the choice of which to split next."""

from typing import NamedTuple

import numpy as np

from disttree._native import Bools, Floats, Int64s, UInt8s, inlined, inner
from disttree.growth.splitting import Splits
from disttree.model.tree import NONE

UNSEEN = 2  # in the place of a branch, for a category that the node lacks
NO_CODE = np.iinfo(np.int64).max
_GUESS = 12  # a step also splits this fraction of the leaves that are left, since most will be wanted


class NodeArrays(NamedTuple):
    """By node, with room to spare. A search finds a node's split; opening it then adds its two children."""

    totals: Int64s  # (nodes, 1, 4)
    parent: Int64s
    depth: Int64s
    histogram: Int64s  # its place among the histograms
    feature: Int64s  # of its best split, or NONE; this and the next five are as in `Splits`
    gain: Floats
    missing_branch: Int64s
    default_branch: Int64s
    below: Int64s
    above: Int64s
    left: Int64s  # (nodes, 4): the totals of branch 0
    branches: UInt8s  # (nodes, codes)
    first_child: Int64s  # NONE until it is opened
    arrival: Int64s  # its turn among the candidates of best-first growth; NONE if it is not yet one
    is_taken: Bools  # whether its split belongs in the tree
    counts: Int64s  # how many nodes, histograms, leaves and candidates there are

    @staticmethod
    def root(n_nodes: int, n_codes: int) -> "NodeArrays":
        parent, feature, missing_branch, default_branch, first_child, arrival = np.full((6, n_nodes), NONE)
        depth, histogram, below, above = np.zeros((4, n_nodes), np.int64)
        arrival[0] = 0
        return NodeArrays(
            totals=np.zeros((n_nodes, 1, 4), np.int64),
            parent=parent,
            depth=depth,
            histogram=histogram,
            feature=feature,
            gain=np.zeros(n_nodes),
            missing_branch=missing_branch,
            default_branch=default_branch,
            below=below,
            above=above,
            left=np.empty((n_nodes, 4), np.int64),
            branches=np.empty((n_nodes, n_codes), np.uint8),
            first_child=first_child,
            arrival=arrival,
            is_taken=np.zeros(n_nodes, bool),
            counts=np.ones(4, np.int64),
        )

    def splits(self, is_categorical: Bools, n_codes: Int64s, numbers: Int64s) -> Splits:
        """Of all the opened nodes, in the order of their children. `numbers` renames the nodes."""
        opened = np.flatnonzero(self.first_child >= 0)
        opened = opened[np.argsort(self.first_child[opened])]
        feature = self.feature[opened]
        n_listed = n_codes[feature] * is_categorical[feature]
        branches = self.branches[opened, 1 : n_listed.max(initial=0)]
        is_listed = (branches != UNSEEN) & (np.arange(1, branches.shape[1] + 1) < n_listed[:, None])
        return Splits(
            node=numbers[opened],
            feature=feature,
            gain=self.gain[opened],
            n_children=np.full(len(opened), 2),
            missing_branch=self.missing_branch[opened],
            default_branch=self.default_branch[opened],
            below=self.below[opened],
            above=self.above[opened],
            n_categories=is_listed.sum(axis=1),
            category_code=is_listed.nonzero()[1] + 1,
            category_branch=branches[is_listed].astype(np.int64),
            child_totals=self.totals[1 : 1 + 2 * len(opened)],
            child_share=np.zeros(2 * len(opened)),
        )


N_NODES, _N_HISTOGRAMS, _N_LEAVES, _N_CANDIDATES = range(4)


class GrowthLimits(NamedTuple):
    """A `StoppingRule`, as kernels take it."""

    max_depth: int
    min_rows: int
    min_gain: float  # for each unit of the root's weight
    max_leaves: int  # 0 grows level by level


@inlined
def may_split(nodes: NodeArrays, node: int, limits: GrowthLimits) -> bool:
    """All that the depth and the totals of an existing node can tell."""
    has_rows = nodes.totals[node, 0, 0] >= max(limits.min_rows, 2)
    return bool(has_rows & (nodes.depth[node] < limits.max_depth))


@inlined
def smaller_child(nodes: NodeArrays, node: int) -> int:
    """It is counted, and its sibling is what that leaves of their parent."""
    left = nodes.first_child[node]
    return int(left + (nodes.totals[left + 1, 0, 0] < nodes.totals[left, 0, 0]))


@inner
def next_step(nodes: NodeArrays, limits: GrowthLimits, out: Int64s) -> tuple[int, int]:
    """Open some nodes, and list those whose children need a search. Returns their number, and their rows.

    Best-first growth must open the best candidate before it knows the next. To save steps it also opens some
    runners-up, which may never be taken: at most one for each leaf of the tree.
    """
    n_listed, n_wanted, counts = 0, len(out), nodes.counts
    while (counts[_N_LEAVES] != limits.max_leaves) & (n_listed < n_wanted):
        is_sure = n_listed == 0
        node = _best_candidate(nodes, limits, is_sure)
        if node < 0:
            break
        if is_sure | (limits.max_leaves == 0):
            nodes.is_taken[node] = True
            counts[_N_LEAVES] += 1
        if nodes.first_child[node] < 0 and _open(nodes, node, limits):
            out[n_listed], n_listed = node, n_listed + 1
        for branch in range(2 * nodes.is_taken[node]):
            nodes.arrival[nodes.first_child[node] + branch] = counts[_N_CANDIDATES]
            counts[_N_CANDIDATES] += 1
        if limits.max_leaves:
            n_wanted = min(len(out), 1 + (limits.max_leaves - counts[_N_LEAVES]) // _GUESS)
    n_rows = 0
    for node in out[:n_listed]:
        n_rows += nodes.totals[smaller_child(nodes, node), 0, 0]
    return n_listed, n_rows


@inlined
def _best_candidate(nodes: NodeArrays, limits: GrowthLimits, may_be_open: bool) -> int:
    """The one with the most gain, and of those the earliest; or level by level, the first. NONE if none."""
    best = NONE
    for node in range(nodes.counts[N_NODES]):
        is_waiting = nodes.feature[node] >= 0 and nodes.arrival[node] >= 0 and not nodes.is_taken[node]
        if is_waiting and (may_be_open or nodes.first_child[node] < 0):
            if not limits.max_leaves:
                return node
            gain = nodes.gain[node]
            is_tied = best >= 0 and gain == nodes.gain[best] and nodes.arrival[node] < nodes.arrival[best]
            if best < 0 or gain > nodes.gain[best] or is_tied:
                best = node
    return best


@inlined
def _open(nodes: NodeArrays, node: int, limits: GrowthLimits) -> bool:
    """Add a node's children. If they need a search, give each a histogram and return True."""
    left = nodes.first_child[node] = nodes.counts[N_NODES]
    nodes.counts[N_NODES] += 2
    nodes.parent[left] = nodes.parent[left + 1] = node
    nodes.depth[left] = nodes.depth[left + 1] = nodes.depth[node] + 1
    nodes.histogram[left] = nodes.histogram[left + 1] = NONE
    for place in range(4):
        nodes.totals[left, 0, place] = nodes.left[node, place]
        nodes.totals[left + 1, 0, place] = nodes.totals[node, 0, place] - nodes.left[node, place]
    is_full = nodes.counts[_N_LEAVES] == limits.max_leaves
    if is_full or not (may_split(nodes, left, limits) or may_split(nodes, left + 1, limits)):
        return False
    nodes.histogram[left] = nodes.histogram[left + 1] = nodes.histogram[node]
    nodes.histogram[smaller_child(nodes, node)] = nodes.counts[_N_HISTOGRAMS]
    nodes.counts[_N_HISTOGRAMS] += 1
    return True
