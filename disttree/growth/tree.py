"""The tree while it grows. Nodes are only ever added, so their numbers hold from level to level."""

import uuid
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Int64s, UInt64s, inner
from disttree.dataset import FeatureLayout, RoutingTree
from disttree.dataset.binning.sample import mix
from disttree.growth.constraints import LEAST_WEIGHT, Constraints, Inherited
from disttree.growth.splitting import OpenNodes, Splits
from disttree.histograms.statistics import Spreads, Statistic
from disttree.model.tree import NONE, Branching

_SAVED = ("depth", "totals", "parent", "gain", "share", "below", "above", "root_scores")


class GrowingTree:
    """One or more trees whose nodes share a numbering. Root i is node i, and each array has an entry a node.

    Trees that grow in the same passes have a root each, as do the subtrees that one task finishes.
    """

    def __init__(
        self,
        layout: FeatureLayout,
        statistic: Statistic,
        seeds: UInt64s | None = None,
        depths: Int64s | None = None,
        constraints: Constraints | None = None,
        inherited: Inherited | None = None,
    ) -> None:
        """By default there is one root, at depth 0. Deeper roots have `inherited` their constraints."""
        self.layout, self.statistic, self.name = layout, statistic, uuid.uuid4().hex
        self.seed = np.zeros(1, np.uint64) if seeds is None else seeds  # a child's follows from its parent's
        n_roots = len(self.seed)
        self.depth = np.zeros(n_roots, np.int64) if depths is None else depths
        self.branching, self.parent = Branching.leaves(n_roots), np.full(n_roots, NONE)
        self.totals = np.zeros((n_roots, statistic.n_groups, statistic.width), np.int64)
        self.gain, self.share = np.zeros(n_roots), np.ones(n_roots)
        self.below, self.above = np.zeros((2, n_roots), np.int64)  # as in `Splits`
        self.root_scores = np.empty((0, 0))  # what the splitter made of each feature at the first root
        self.root_rows: dict[int, Int64s] = {}  # its rows in each bin, by the first feature of each block
        self._constraints, self._inherited = constraints, inherited

    def __len__(self) -> int:
        return len(self.parent)

    def rows(self, nodes: Int64s | slice) -> Int64s:
        return self.statistic.rows(self.totals[nodes])

    def rows_by_bin(self) -> Int64s | None:
        """Of the first root, with the features end to end. None unless a search here counted them all."""
        blocks = [rows for _, rows in sorted(self.root_rows.items())]
        return np.concatenate(blocks) if sum(map(len, blocks)) == self.layout.n_codes.sum() else None

    def inherited(self, nodes: Int64s) -> Inherited | None:
        """None without constraints. A root's follows from its totals, which its search finds."""
        if self._constraints is not None and self._inherited is None:
            return self._constraints.at_roots(self.statistic.weights(self.totals[nodes]))
        return self._inherited and self._inherited.take(nodes)

    def described(self, nodes: Int64s, totals: Int64s, spreads: Spreads) -> OpenNodes:
        """Record the totals that a search found for these nodes, and give all that a splitter needs."""
        self.totals[nodes] = totals
        described = OpenNodes.of(nodes, self.seed[nodes], totals, spreads, self.statistic)
        if self._constraints is None or (inherited := self.inherited(nodes)) is None:
            return described
        inherited.limits[:, :LEAST_WEIGHT] -= self.statistic.origins(totals)[:, None]
        return described._replace(
            limits=inherited.limits, directions=self._constraints.directions_at(inherited)
        )

    def routing(self) -> RoutingTree:
        """The part of it that tasks need."""
        share = self.share if self.statistic.divides_rows else None
        router = self.layout.router(self.branching, self.below)
        return RoutingTree(name=self.name, router=router, share=share, n_narrow=self.layout.n_narrow)

    def state(self) -> dict[str, Array]:
        return self.branching._asdict() | {name: getattr(self, name) for name in _SAVED}

    def restore(self, state: Mapping[str, Array]) -> None:
        self.branching = Branching._make(state[name] for name in Branching._fields)
        vars(self).update({name: state[name] for name in _SAVED})
        self._fill_in_new_nodes()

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
            n_children=extended(old.n_children, n_children, 0),
            first_child=extended(old.first_child, n_old + np.cumsum(n_children) - n_children),
            feature=extended(old.feature, splits.feature),
            missing_branch=extended(old.missing_branch, splits.missing_branch),
            default_branch=extended(old.default_branch, splits.default_branch),
            category_start=extended(old.category_start, category_stop - splits.n_categories, 0),
            category_stop=extended(old.category_stop, category_stop, 0),
            category_code=np.append(old.category_code, splits.category_code),
            category_branch=np.append(old.category_branch, splits.category_branch),
        )
        self.gain = extended(self.gain, splits.gain, 0.0)
        self.below, self.above = extended(self.below, splits.below), extended(self.above, splits.above)
        self.totals = np.concatenate([self.totals, splits.child_totals])
        self.share = np.append(self.share, splits.child_share)
        self.parent = np.append(self.parent, np.repeat(nodes, n_children))
        self.depth = np.append(self.depth, np.zeros(n_new, np.int64))
        self._fill_in_new_nodes()

    def _fill_in_new_nodes(self) -> None:
        """All that follows from the nodes above them."""
        n_old = len(self.seed)
        self.seed = np.append(self.seed, np.zeros(len(self) - n_old, np.uint64))
        fill_from_parents(self.parent, self.branching.first_child, n_old, self.depth, self.seed)
        if self._constraints is not None and (known := self.inherited(np.arange(n_old))) is not None:
            is_ordered = self.below < self.above
            self._inherited = self._constraints.passed_down(
                known, self.branching, self.parent, is_ordered, self.totals
            )


class Skeleton(NamedTuple):
    """One tree that has stopped growing, still in codes and exact sums. It is numbered breadth first."""

    branching: Branching
    source: GrowingTree
    nodes: Int64s  # each node's number in `source`
    totals: Int64s
    below: Int64s
    above: Int64s

    @staticmethod
    def of(source: GrowingTree, root: int, is_split: Array) -> "Skeleton":
        branching, nodes = source.branching.pruned(is_split, np.array([root]))
        totals, below, above = source.totals[nodes], source.below[nodes], source.above[nodes]
        return Skeleton(
            branching=branching, source=source, nodes=nodes, totals=totals, below=below, above=above
        )


@inner
def fill_from_parents(parent: Int64s, first_child: Int64s, first: int, depth: Int64s, seed: UInt64s) -> None:
    """Set the depth and seed of the nodes from `first` on. All are by node, with parents before children."""
    for node in range(first, len(depth)):
        depth[node] = depth[parent[node]] + 1
        seed[node] = mix(~seed[parent[node]] + np.uint64(node - first_child[parent[node]]))
