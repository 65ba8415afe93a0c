"""A tree as arrays, with an entry a node. A node has any number of children, numbered consecutively."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from disttree.jit import Array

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
    default_branch: Array  # for what the node never saw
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

    def levels(self, is_split: Array | None = None) -> Iterator[Array]:
        """The nodes at each depth, going below only those that `is_split` marks."""
        level = np.zeros(1, np.int64)
        while len(level):
            yield level
            level = self.children(level if is_split is None else level[is_split[level]])

    def pruned(self, is_split: Array) -> tuple["Branching", Array]:
        """Keep only the marked splits, numbering breadth first. Also gives each node's old number."""
        kept = np.concatenate(list(self.levels(is_split)))
        splits = is_split[kept] & (self.n_children[kept] > 0)
        n_children = self.n_children[kept] * splits
        n_categories = (self.category_stop - self.category_start)[kept] * splits
        entries = runs(self.category_start[kept], n_categories)
        category_stop = np.cumsum(n_categories)
        branching = Branching(
            n_children,
            breadth_first_children(n_children),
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


def breadth_first_children(n_children: Array) -> Array:
    """Each node's first child, when nodes are numbered breadth first."""
    return np.where(n_children > 0, 1 + np.cumsum(n_children) - n_children, NONE)


@dataclass(frozen=True, eq=False)
class Tree:
    """A finished tree, numbered breadth first from the root at 0."""

    branching: Branching
    threshold: Array  # exact numbers, or None; values at or below it take branch 0
    rows: Array
    share: Array  # of the whole training weight
    impurity: Array
    value: Array  # (nodes, classes) shares of the classes, or (nodes, 1) the predicted target

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def is_leaf(self) -> Array:
        return np.asarray(self.branching.n_children == 0)

    @cached_property
    def tests_threshold(self) -> Array:
        return np.asarray(~self.is_leaf & (self.branching.category_start == self.branching.category_stop))

    @cached_property
    def parent(self) -> Array:
        return np.append(NONE, np.repeat(np.arange(len(self)), self.branching.n_children))

    @cached_property
    def depth(self) -> Array:
        sizes = [len(level) for level in self.branching.levels()]
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def gain(self) -> Array:
        """Each node's impurity less the weighted mean of its children's; 0 at a leaf."""
        parent = self.parent[1:]
        below = np.bincount(parent, self.share[1:] / self.share[parent] * self.impurity[1:], len(self))
        return np.where(self.is_leaf, 0.0, np.maximum(self.impurity - below, 0.0))
