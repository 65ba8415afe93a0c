"""The tree while it grows. Nodes are only ever added, so their numbers hold from level to level."""

import uuid

import numpy as np

from disttree.growth.splits import Splits
from disttree.histograms.layout import Layout
from disttree.histograms.shard import GrowingTree
from disttree.histograms.statistics import Statistic
from disttree.jit import Array
from disttree.model.routing import Router
from disttree.model.tree import NONE, Branching


class Draft:
    def __init__(self, layout: Layout, statistic: Statistic) -> None:
        self.layout, self.statistic = layout, statistic
        self._name = uuid.uuid4().hex
        self.branching = Branching.leaves(1)
        self.totals = np.zeros((1, statistic.n_groups, statistic.width), np.int64)  # the first pass fills it
        self.parent = np.full(1, NONE)
        self.depth = np.zeros(1, np.int64)
        self.gain = np.zeros(1)
        self.code_below = np.zeros(1, np.int64)
        self.code_above = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self.parent)

    def tree(self) -> GrowingTree:
        place = self.layout.place[self.branching.feature]
        return GrowingTree(self._name, Router.of(self.branching, place, self.code_below))

    def add(self, splits: Splits) -> None:
        """Every array is replaced, not changed: a task may still hold the old one."""
        old, nodes, n_children = self.branching, splits.node, splits.n_children
        n_new = int(n_children.sum())
        offsets = np.cumsum(n_children) - n_children
        category_stop = len(old.category_code) + np.cumsum(splits.n_categories)

        def extended(array: Array, at_splits: Array, at_leaves: float = NONE) -> Array:
            array = np.append(array, np.full(n_new, at_leaves, array.dtype))
            array[nodes] = at_splits
            return array

        self.branching = Branching(
            extended(old.n_children, n_children, 0),
            extended(old.first_child, len(self) + offsets),
            extended(old.feature, splits.feature),
            extended(old.missing_branch, splits.missing_branch),
            extended(
                old.default_branch, largest_branch(self.statistic.weights(splits.child_totals), n_children)
            ),
            extended(old.category_start, category_stop - splits.n_categories, 0),
            extended(old.category_stop, category_stop, 0),
            np.append(old.category_code, splits.category_code),
            np.append(old.category_branch, splits.category_branch),
        )
        self.gain = extended(self.gain, splits.gain, 0.0)
        self.code_below = extended(self.code_below, splits.code_below)
        self.code_above = extended(self.code_above, splits.code_above)
        self.totals = np.concatenate([self.totals, splits.child_totals])
        self.depth = np.append(self.depth, np.repeat(self.depth[nodes] + 1, n_children))
        self.parent = np.append(self.parent, np.repeat(nodes, n_children))


def largest_branch(sizes: Array, n_children: Array) -> Array:
    """Each family's largest child; the last of those that tie, as in scikit-learn."""
    family = np.repeat(np.arange(len(n_children)), n_children)
    stops = np.cumsum(n_children)
    return np.asarray(np.lexsort((sizes, family))[stops - 1] - (stops - n_children))
