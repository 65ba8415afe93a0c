"""A tree as arrays, with an entry a node. A node has any number of children, numbered consecutively."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Bools, Floats, Int64s, Numbers, Objects, inner

NONE = -1
J48_ZERO = 1e-6  # C4.5 takes a smaller weight or difference for none, as J48 does


class Branching(NamedTuple):
    """The shape of a tree, and which branch each kind of value takes. Kernels accept it whole.

    A node that tests a category lists the codes that it saw, sorted, and their branches, in its slice of
    `category_code` and `category_branch`. A node with an empty slice tests a threshold.
    """

    n_children: Int64s  # 0 at a leaf
    first_child: Int64s  # NONE at a leaf, like the next three
    feature: Int64s
    missing_branch: Int64s  # also NONE if the node saw no missing value
    default_branch: Int64s  # for what the node never saw; NONE if such a row goes no further
    category_start: Int64s
    category_stop: Int64s
    category_code: Int64s
    category_branch: Int64s

    @staticmethod
    def leaves(n_nodes: int) -> "Branching":
        per_node = [np.full(n_nodes, fill, np.int64) for fill in (0, NONE, NONE, NONE, NONE, 0, 0)]
        return Branching._make([*per_node, np.empty(0, np.int64), np.empty(0, np.int64)])

    def children(self, nodes: Array) -> Array:
        """The children of all these nodes, in order."""
        return spans(self.first_child[nodes], self.n_children[nodes])

    def child_range(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    def categories_at(self, node: int) -> tuple[Int64s, Int64s]:
        """The category codes that a node lists, and the branch of each."""
        own = slice(self.category_start[node], self.category_stop[node])
        return self.category_code[own], self.category_branch[own]

    def levels(self, roots: Array | None = None) -> Iterator[Array]:
        """The nodes at each depth."""
        level = np.zeros(1, np.int64) if roots is None else roots
        while len(level):
            yield level
            level = self.children(level)

    def depths(self, n_roots: int = 1) -> Array:
        """Needs nodes that are numbered breadth first."""
        sizes = [len(level) for level in self.levels(roots=np.arange(n_roots))]
        return np.repeat(np.arange(len(sizes)), sizes)

    def pruned(self, is_split: Array, roots: Array | None = None) -> tuple["Branching", Array]:
        """Keep only the marked splits, numbering breadth first. Also gives each node's old number."""
        kept, n_roots = np.empty(len(is_split), np.int64), 1 if roots is None else len(roots)
        kept[:n_roots] = 0 if roots is None else roots
        kept = kept[: _list_breadth_first(self.n_children, self.first_child, is_split, n_roots, kept)].copy()
        splits = is_split[kept] & (self.n_children[kept] > 0)
        n_children = self.n_children[kept] * splits
        n_categories = (self.category_stop - self.category_start)[kept] * splits
        entries = spans(self.category_start[kept], n_categories)
        category_stop = np.cumsum(n_categories)
        return Branching(
            n_children=n_children,
            first_child=breadth_first_children(n_children, n_roots),
            feature=np.where(splits, self.feature[kept], NONE),
            missing_branch=np.where(splits, self.missing_branch[kept], NONE),
            default_branch=np.where(splits, self.default_branch[kept], NONE),
            category_start=category_stop - n_categories,
            category_stop=category_stop,
            category_code=self.category_code[entries],
            category_branch=self.category_branch[entries],
        ), kept


@inner
def _list_breadth_first(
    n_children: Int64s, first_child: Int64s, is_split: Bools, n_roots: int, out: Int64s
) -> int:
    """List the nodes below the roots that `out` begins with, and return how many it then has."""
    at, n_listed = 0, n_roots
    while at < n_listed:
        node, at = out[at], at + 1
        for branch in range(n_children[node] * is_split[node]):
            out[n_listed], n_listed = first_child[node] + branch, n_listed + 1
    return n_listed


def spans(starts: Array, lengths: Array) -> Array:
    """Concatenate `range(start, start + length)` for each pair."""
    offsets = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(starts - offsets, lengths) + np.arange(lengths.sum()))


def breadth_first_children(n_children: Array, n_roots: int = 1) -> Array:
    """Each node's first child, when nodes are numbered breadth first."""
    return np.where(n_children > 0, n_roots + np.cumsum(n_children) - n_children, NONE)


def parents(n_children: Array, n_roots: int = 1) -> Array:
    """Each node's parent, when nodes are numbered breadth first."""
    return np.append(np.full(n_roots, NONE), np.repeat(np.arange(len(n_children)), n_children))


def sum_upward(values: Array, parent: Array) -> Array:
    """Each node's value plus those of all the nodes below it. Parents must come before their children."""
    sums = values.reshape(len(values), -1).copy()
    _add_to_parents(sums, parent)
    return sums.reshape(values.shape)


@inner
def _add_to_parents(sums: Numbers, parent: Int64s) -> None:
    """Add each node's row of `sums` to its parent's, from the last node to the first.

    Shapes: sums (n_nodes, n_columns), parent (n_nodes,). Assumes that a parent comes before its children, and
    that a root's is negative.
    """
    for node in range(len(parent) - 1, -1, -1):
        for column in range(sums.shape[1] if parent[node] >= 0 else 0):
            sums[parent[node], column] += sums[node, column]


@inner
def _stop_early(parent: Int64s, is_split: Bools, stops: Int64s) -> None:
    """All are by node, with parents before children. Each node's stop starts as the node itself."""
    for node in range(1, len(parent)):
        if stops[parent[node]] != parent[node] or not is_split[parent[node]]:
            stops[node] = stops[parent[node]]


@dataclass(frozen=True, eq=False)
class Tree:
    """A finished tree, numbered breadth first from the root at 0."""

    branching: Branching
    threshold: Objects  # exact numbers, or None; values at or below it take branch 0
    rows: Array  # int64 counts; for C4.5, float64 weights, since it divides rows
    share: Floats  # of the whole training weight
    impurity: Floats
    value: Floats  # (nodes, classes) shares of the classes, or (nodes, 1) the predicted target

    def __len__(self) -> int:
        return len(self.rows)

    def pruned(self, is_split: Array) -> "Tree":
        branching, kept = self.branching.pruned(is_split)
        threshold = self.threshold[kept]
        threshold[branching.n_children == 0] = None
        per_node = {name: getattr(self, name)[kept] for name in ("rows", "share", "impurity", "value")}
        return Tree(branching=branching, threshold=threshold, **per_node)

    def stops(self, is_split: Array) -> Array:
        """For each node, where its rows would stop if only these splits were kept."""
        stops = np.arange(len(self))
        _stop_early(self.parent, is_split, stops)
        return stops

    def removed_by_feature(self, n_features: int) -> Array:
        splits = ~self.is_leaf
        return np.bincount(self.branching.feature[splits], (self.gain * self.share)[splits], n_features)

    @cached_property
    def is_leaf(self) -> Array:
        return np.asarray(self.branching.n_children == 0)

    @cached_property
    def tests_threshold(self) -> Array:
        return np.asarray(~self.is_leaf & (self.branching.category_start == self.branching.category_stop))

    @cached_property
    def parent(self) -> Array:
        return parents(self.branching.n_children)

    @cached_property
    def depth(self) -> Array:
        return self.branching.depths()

    @cached_property
    def branch_share(self) -> Array:
        """Each node's part of the weight that its parent passed down."""
        parent = self.parent[1:]
        return np.append(1.0, self.share[1:] / np.bincount(parent, self.share[1:])[parent])

    @cached_property
    def gain(self) -> Array:
        """Each node's impurity less the weighted mean of its children's; 0 at a leaf."""
        parent = self.parent[1:]
        below = np.bincount(parent, self.share[1:] / self.share[parent] * self.impurity[1:], len(self))
        return np.where(self.is_leaf, 0.0, np.maximum(self.impurity - below, 0.0))
