"""The state of growth between levels: which nodes are open, and which splits are accepted."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from disttree._io.progress import Progress, Tick, silent, stage
from disttree._native import Array, Bools, Int64s
from disttree.errors import InputError
from disttree.growth.best_first import replay_best_first
from disttree.growth.splitting import Splits
from disttree.growth.stopping import StoppingRule
from disttree.growth.tree import GrowingTree, Skeleton


class Search(Protocol):
    def split(self, nodes: Int64s, tick: Tick) -> Splits:
        """The best split of each of these sorted nodes that has one. Also fills in their totals."""


class TreeGrower:
    def __init__(self, tree: GrowingTree, stopping: StoppingRule, n_trees: int) -> None:
        """`n_trees` counts the whole trees that grow together, even if `tree` holds only subtrees."""
        self.tree, self.stopping, self.n_trees, self.n_levels = tree, stopping, n_trees, 0
        self.open_nodes = self._searched = np.arange(len(tree))
        self.handed_off = self.open_nodes[:0]  # open too, but left for tasks to finish

    def levels(
        self, search: Search, hands_off: Callable[[Int64s], Bools] | None = None, progress: Progress = silent
    ) -> Iterator[Splits]:
        """Split the open nodes, a level at a time, and give each level's splits once they are added."""
        while True:
            if self.n_levels and hands_off is not None:
                is_taken = hands_off(self.open_nodes)
                self.handed_off = np.append(self.handed_off, self.open_nodes[is_taken])
                self.open_nodes = self.open_nodes[~is_taken]
            if not len(self.open_nodes):
                return
            self.n_levels += 1
            with stage(f"level {self.n_levels}"):
                splits = search.split(self.open_nodes, partial(progress, f"level {self.n_levels}"))
            self._weigh_root()
            is_accepted = self._may_split(splits.node) & self.stopping.accepts(splits.gain)
            splits = splits if is_accepted.all() else splits.take(np.flatnonzero(is_accepted))
            children = self._add(splits)
            self.open_nodes = children[self._may_split(children)]
            yield splits

    def graft(self, splits: Splits) -> None:
        """Between levels, add splits of open nodes and of their children. Not for best-first growth."""
        nodes = np.append(self.open_nodes, self._add(splits))
        self.open_nodes = nodes[(self.tree.branching.n_children[nodes] == 0) & self._may_split(nodes)]

    def take_whole(self, splits: Splits) -> None:
        """Add all the splits below the roots, which leaves no node open."""
        self.tree.add(splits)
        self.open_nodes = self.open_nodes[:0]

    def skeletons(self) -> list[Skeleton]:
        """Each tree, with only the splits that belong in it."""
        is_split = self._best_first()[0] if self.stopping.max_leaves else self.tree.branching.n_children > 0
        skeletons = [Skeleton.of(self.tree, root, is_split) for root in range(self.n_trees)]
        self.check_size(self.n_trees * max(len(each.nodes) for each in skeletons))
        return skeletons

    def state(self) -> dict[str, Array]:
        """All that is needed to go on, between two levels or two rounds of hand-offs."""
        waiting = np.union1d(self.open_nodes, self.handed_off)
        own = {"n_levels": np.array(self.n_levels), "open_nodes": waiting, "searched": self._searched}
        return self.tree.state() | own

    def restore(self, state: Mapping[str, Array]) -> None:
        """What is handed off depends on the cluster, so that is decided again."""
        self.tree.restore(state)
        self.n_levels = int(state["n_levels"])
        self.open_nodes, self._searched = state["open_nodes"], state["searched"]
        self._weigh_root()

    def check_size(self, n_nodes: int) -> None:
        if n_nodes > self.n_trees * self.stopping.max_nodes:
            raise InputError(
                f"The tree passed {self.stopping.max_nodes:,} nodes. Limit it with `max_depth` (or, for "
                "CART, `min_samples_leaf` or `max_leaf_nodes`), or raise `max_nodes`."
            )

    def _weigh_root(self) -> None:
        if self.stopping.total_weight is None:
            weight = float(self.tree.statistic.weights(self.tree.totals[:1])[0])
            self.stopping = replace(self.stopping, total_weight=weight)

    def _add(self, splits: Splits) -> Int64s:
        """Add the splits' children, and return the ids of the nodes to search next."""
        n_before = len(self.tree)
        self.tree.add(splits)
        if self.stopping.max_leaves is None:
            self.check_size(len(self.tree))
            return np.arange(n_before, len(self.tree))
        is_split, is_reached = self._best_first()
        reached = np.setdiff1d(np.flatnonzero(is_reached), self._searched)
        self._searched = np.union1d(self._searched, reached)
        self.check_size(self.n_trees + self.tree.branching.n_children[is_split].sum())
        return reached

    def _best_first(self) -> tuple[Bools, Bools]:
        shape, max_leaves = self.tree.branching, self.stopping.max_leaves or 0
        return replay_best_first(
            shape.n_children, shape.first_child, self.tree.gain, max_leaves, self.n_trees
        )

    def _may_split(self, nodes: Int64s) -> Bools:
        """All that a node's totals can tell. Whether a numeric target is constant shows in the search."""
        allowed = self.stopping.may_split(self.tree.depth[nodes], self.tree.rows(nodes))
        return np.asarray(allowed & self.tree.statistic.may_be_mixed(self.tree.totals[nodes]))
