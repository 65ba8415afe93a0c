"""The tree while it grows. Nodes are only ever added, so their numbers hold from level to level."""

import uuid
from collections.abc import Mapping

import numpy as np

from disttree.binning.sample import mix
from disttree.growth.splits import Splits
from disttree.histograms.layout import Layout
from disttree.histograms.placement import GrowingTree
from disttree.histograms.statistics import Statistic
from disttree.jit import Array, inner
from disttree.model.tree import NONE, Branching

_BY_NODE = ("depth", "totals", "parent", "gain", "share", "below", "above")


class Draft:
    def __init__(
        self,
        layout: Layout,
        statistic: Statistic,
        root_depths: Array | None = None,
        root_paths: Array | None = None,
    ) -> None:
        """Trees that grow together have a root each, as do the subtrees that one task finishes."""
        self.layout, self.statistic = layout, statistic
        self.name = uuid.uuid4().hex
        self.depth = np.zeros(1, np.int64) if root_depths is None else root_depths
        n_roots = len(self.depth)
        self.branching = Branching.leaves(n_roots)
        self.totals = np.zeros(
            (n_roots, statistic.n_groups, statistic.width), np.int64
        )  # the search fills them
        # A key for each node that depends only on its root's and on the branches that lead to it.
        self.path = np.zeros(n_roots, np.uint64) if root_paths is None else root_paths
        self.parent = np.full(n_roots, NONE)
        self.gain, self.share = np.zeros(n_roots), np.ones(n_roots)
        self.below, self.above = np.zeros((2, n_roots), np.int64)

    def __len__(self) -> int:
        return len(self.parent)

    def tree(self) -> GrowingTree:
        share = self.share if self.statistic.has_fractions else None
        return GrowingTree(
            self.name, self.layout.router(self.branching, self.below), share, self.layout.n_narrow
        )

    def state(self) -> dict[str, Array]:
        return self.branching._asdict() | {name: getattr(self, name) for name in _BY_NODE}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.branching = Branching._make(state[name] for name in Branching._fields)
        for name in _BY_NODE:
            setattr(self, name, state[name])
        self.path = np.zeros(len(self), np.uint64)  # a single tree draws nothing

    def add(self, splits: Splits) -> None:
        """Children are numbered in the order of the splits, and a later split may be of one of them.

        Every array is replaced, not changed: a task may still hold the old one.
        """
        old, n_old, nodes, n_children = self.branching, len(self), splits.node, splits.n_children
        n_new = int(n_children.sum())
        category_stop = len(old.category_code) + np.cumsum(splits.n_categories)

        def extended(array: Array, at_splits: Array, at_leaves: float = NONE) -> Array:
            array = np.concatenate([array, np.full(n_new, at_leaves, array.dtype)])
            array[nodes] = at_splits
            return array

        self.branching = Branching(
            extended(old.n_children, n_children, 0),
            extended(old.first_child, n_old + np.cumsum(n_children) - n_children),
            extended(old.feature, splits.feature),
            extended(old.missing_branch, splits.missing_branch),
            extended(old.default_branch, splits.default_branch),
            extended(old.category_start, category_stop - splits.n_categories, 0),
            extended(old.category_stop, category_stop, 0),
            np.append(old.category_code, splits.category_code),
            np.append(old.category_branch, splits.category_branch),
        )
        self.gain = extended(self.gain, splits.gain, 0.0)
        self.below, self.above = extended(self.below, splits.below), extended(self.above, splits.above)
        self.totals = np.concatenate([self.totals, splits.child_totals])
        self.share = np.append(self.share, splits.child_share)
        self.parent = np.append(self.parent, np.repeat(nodes, n_children))
        self.depth = np.append(self.depth, np.zeros(n_new, np.int64))
        self.path = np.append(self.path, np.zeros(n_new, np.uint64))
        _fill_from_parents(self.parent, self.branching.first_child, n_old, self.depth, self.path)


@inner
def _fill_from_parents(parent: Array, first_child: Array, first: int, depth: Array, path: Array) -> None:
    for node in range(first, len(depth)):
        depth[node] = depth[parent[node]] + 1
        path[node] = mix(~path[parent[node]] + np.uint64(node - first_child[parent[node]]))
