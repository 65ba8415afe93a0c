"""The one grower: ask a search for the open nodes' splits, add their children, and go down a level.

The driver runs it with a search over the shards. A task that was handed some small nodes runs it again,
with a search over their rows.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Protocol

import numpy as np

from disttree.errors import InputError
from disttree.growth.best_first import replay_best_first
from disttree.growth.draft import Draft
from disttree.growth.rules import StoppingRule
from disttree.growth.splits import Splits
from disttree.jit import Array
from disttree.model.tree import Branching
from disttree.progress import Progress, Tick, silent


class Search(Protocol):
    def split(self, nodes: Array, tick: Tick) -> Splits:
        """The best split of each of these sorted nodes that has one. Also fills in their totals."""


class Grower:
    def __init__(
        self, draft: Draft, stop: StoppingRule, total_weight: float | None = None, n_trees: int = 1
    ) -> None:
        """`total_weight` is that of all the training rows; by default, the root's."""
        self.draft, self.stop, self.total_weight = draft, stop, total_weight
        self.n_levels, self.n_trees = 0, n_trees
        self.open_nodes = self._searched = np.arange(len(draft))
        self.aside = self.open_nodes[:0]  # open too, but left for somebody else to finish

    def levels(
        self, search: Search, sets_aside: Callable[[Array], Array] | None = None, progress: Progress = silent
    ) -> Iterator[Splits]:
        """Fill the draft, giving each level's splits. Between levels, `state` holds all that is needed."""
        while True:
            if self.n_levels and sets_aside is not None:
                is_aside = sets_aside(self.open_nodes)
                self.aside = np.append(self.aside, self.open_nodes[is_aside])
                self.open_nodes = self.open_nodes[~is_aside]
            if not len(self.open_nodes):
                return
            self.n_levels += 1
            splits = self._accepted(
                search.split(self.open_nodes, partial(progress, f"level {self.n_levels}"))
            )
            candidates = self._add(splits)
            self.open_nodes = candidates[self._may_split(candidates)]
            yield splits

    def shapes(self) -> list[tuple[Branching, Array]]:
        """Each tree, with only the splits that belong in it, and its nodes' numbers in the draft."""
        branching, most = self.draft.branching, self.stop.max_leaves
        is_split = (
            replay_best_first(*branching[:2], self.draft.gain, most)[0] if most else branching.n_children > 0
        )
        shapes = [branching.pruned(is_split, np.array([root])) for root in range(self.n_trees)]
        self.check_size(self.n_trees * max(len(kept) for _, kept in shapes))
        return shapes

    def state(self) -> dict[str, Array]:
        waiting = np.union1d(self.open_nodes, self.aside)
        own = {"n_levels": np.array(self.n_levels), "open_nodes": waiting, "searched": self._searched}
        return self.draft.state() | own

    def restore(self, state: Mapping[str, Array]) -> None:
        """What is set aside depends on the cluster, so that is decided again."""
        self.draft.restore(state)
        self.n_levels, self.open_nodes, self._searched = (
            int(state["n_levels"]),
            state["open_nodes"],
            state["searched"],
        )
        self._weigh()

    def _weigh(self) -> float:
        if self.total_weight is None:
            self.total_weight = float(self.draft.statistic.weights(self.draft.totals[:1])[0])
        return self.total_weight

    def _accepted(self, splits: Splits) -> Splits:
        is_accepted = self._may_split(splits.node) & self.stop.accepts(splits.gain, self._weigh())
        return splits if is_accepted.all() else splits.take(np.flatnonzero(is_accepted))

    def _add(self, splits: Splits) -> Array:
        """Returns the nodes that come up next."""
        draft, n_before = self.draft, len(self.draft)
        draft.add(splits)
        if self.stop.max_leaves is None:
            self.check_size(len(draft))
            return np.arange(n_before, len(draft))
        is_split, is_reached = replay_best_first(*draft.branching[:2], draft.gain, self.stop.max_leaves)
        candidates = np.setdiff1d(np.flatnonzero(is_reached), self._searched)
        self._searched = np.union1d(self._searched, candidates)
        self.check_size(1 + draft.branching.n_children[is_split].sum())
        return candidates

    def _may_split(self, nodes: Array) -> Array:
        """All that a node's totals can tell. Whether a numeric target is constant shows in the search."""
        statistic, totals = self.draft.statistic, self.draft.totals[nodes]
        allowed = self.stop.may_split(self.draft.depth[nodes], statistic.rows(totals))
        return np.asarray(allowed & statistic.may_be_mixed(totals))

    def check_size(self, n_nodes: int) -> None:
        if n_nodes > self.n_trees * self.stop.max_nodes:
            raise InputError(
                f"The tree passed {self.stop.max_nodes:,} nodes. Limit it with `max_depth` (or, for CART, "
                "`min_samples_leaf` or `max_leaf_nodes`), or raise `max_nodes`."
            )
