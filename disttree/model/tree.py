"""A tree as arrays, with an entry a node. A node has any number of children, numbered consecutively."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from disttree.jit import Array, inner

NONE = -1


class Branching(NamedTuple):
    """The shape of a tree, and which branch each kind of value takes. Kernels accept it whole.

    A node that tests a category lists the codes that it saw, sorted, and their branches, in its slice of
    `category_code` and `category_branch`. A node with an empty slice tests a threshold.
    """

    n_children: Array  # 0 at a leaf
    first_child: Array  # NONE at a leaf, like the next three
    feature: Array
    missing_branch: Array  # also NONE if the node saw no missing value
    default_branch: Array  # for what the node never saw; NONE if such a row goes no further
    category_start: Array
    category_stop: Array
    category_code: Array
    category_branch: Array

    @staticmethod
    def leaves(n_nodes: int) -> "Branching":
        per_node = [np.full(n_nodes, fill, np.int64) for fill in (0, NONE, NONE, NONE, NONE, 0, 0)]
        return Branching._make([*per_node, np.empty(0, np.int64), np.empty(0, np.int64)])

    def children(self, nodes: Array) -> Array:
        """The children of all these nodes, in order."""
        return runs(self.first_child[nodes], self.n_children[nodes])

    def levels(self, is_split: Array | None = None, roots: Array | None = None) -> Iterator[Array]:
        """The nodes at each depth, going below only those that `is_split` marks."""
        level = np.zeros(1, np.int64) if roots is None else roots
        while len(level):
            yield level
            level = self.children(level if is_split is None else level[is_split[level]])

    def depths(self, n_roots: int = 1) -> Array:
        """Needs nodes that are numbered breadth first."""
        sizes = [len(level) for level in self.levels(roots=np.arange(n_roots))]
        return np.repeat(np.arange(len(sizes)), sizes)

    def pruned(self, is_split: Array, roots: Array | None = None) -> tuple["Branching", Array]:
        """Keep only the marked splits, numbering breadth first. Also gives each node's old number."""
        kept = np.concatenate(list(self.levels(is_split, roots)))
        splits = is_split[kept] & (self.n_children[kept] > 0)
        n_children = self.n_children[kept] * splits
        n_categories = (self.category_stop - self.category_start)[kept] * splits
        entries = runs(self.category_start[kept], n_categories)
        category_stop = np.cumsum(n_categories)
        branching = Branching(
            n_children,
            breadth_first_children(n_children, 1 if roots is None else len(roots)),
            np.where(splits, self.feature[kept], NONE),
            np.where(splits, self.missing_branch[kept], NONE),
            np.where(splits, self.default_branch[kept], NONE),
            category_stop - n_categories,
            category_stop,
            self.category_code[entries],
            self.category_branch[entries],
        )
        return branching, kept


def runs(starts: Array, lengths: Array) -> Array:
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
def _add_to_parents(sums: Array, parent: Array) -> None:
    for node in range(len(parent) - 1, -1, -1):
        for column in range(sums.shape[1] if parent[node] >= 0 else 0):
            sums[parent[node], column] += sums[node, column]


@dataclass(frozen=True, eq=False)
class Tree:
    """A finished tree, numbered breadth first from the root at 0."""

    branching: Branching
    threshold: Array  # exact numbers, or None; values at or below it take branch 0
    rows: Array  # for C4.5, their weight, which may be fractional
    share: Array  # of the whole training weight
    impurity: Array
    value: Array  # (nodes, classes) shares of the classes, or (nodes, 1) the predicted target

    def __len__(self) -> int:
        return len(self.rows)

    def pruned(self, is_split: Array) -> "Tree":
        branching, kept = self.branching.pruned(is_split)
        threshold = self.threshold[kept]
        threshold[branching.n_children == 0] = None
        return Tree(
            branching, threshold, self.rows[kept], self.share[kept], self.impurity[kept], self.value[kept]
        )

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
