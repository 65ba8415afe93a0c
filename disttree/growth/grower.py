"""The one grower: ask a search for the open nodes' splits, add their children, and go down a level.

The driver runs it with a search over the shards. A task that was handed some small nodes runs it again,
with a search over their rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from disttree.errors import InputError
from disttree.growth.best_first import replay_best_first
from disttree.growth.draft import Draft
from disttree.growth.rules import StoppingRule
from disttree.growth.splits import Splits
from disttree.histograms.statistics import Moments
from disttree.jit import Array
from disttree.progress import Progress, Tick, silent


class Search(Protocol):
    def split(self, nodes: Array, tick: Tick) -> Splits:
        """The best split of each of these sorted nodes that has one. Also fills in their totals."""


@dataclass
class Grower:
    draft: Draft
    stop: StoppingRule
    total_weight: float | None = None  # of all the training rows; by default, the root's
    levels: list[Splits] = field(default_factory=list)  # kept by a task, which returns them

    def grow(
        self, search: Search, sets_aside: Callable[[Array], Array] | None = None, progress: Progress = silent
    ) -> tuple[Array, Array]:
        """Fill the draft. Returns which of its splits belong in the tree, and the nodes set aside."""
        draft, stop = self.draft, self.stop
        open_nodes = searched = np.arange(len(draft))
        aside = [open_nodes[:0]]
        while len(open_nodes):
            n_before = len(draft)
            self._add(search.split(open_nodes, partial(progress, f"level {len(aside)}")))
            if stop.max_leaves is None:
                is_split, candidates = draft.branching.n_children > 0, np.arange(n_before, len(draft))
                self.check_size(len(draft))
            else:
                is_split, is_reached = replay_best_first(*draft.branching[:2], draft.gain, stop.max_leaves)
                candidates = np.setdiff1d(np.flatnonzero(is_reached), searched)
                searched = np.union1d(searched, candidates)
                self.check_size(1 + draft.branching.n_children[is_split].sum())
            open_nodes = candidates[self._may_split(candidates)]
            is_aside = np.zeros(len(open_nodes), bool) if sets_aside is None else sets_aside(open_nodes)
            aside.append(open_nodes[is_aside])
            open_nodes = open_nodes[~is_aside]
        return is_split, np.concatenate(aside)

    def _add(self, splits: Splits) -> None:
        if self.total_weight is None:
            self.total_weight = float(self.draft.statistic.weights(self.draft.totals[:1])[0])
        is_accepted = self._may_split(splits.node) & self.stop.accepts(splits.gain, self.total_weight)
        self.levels.append(splits if is_accepted.all() else splits.take(np.flatnonzero(is_accepted)))
        self.draft.add(self.levels[-1])

    def _may_split(self, nodes: Array) -> Array:
        """All that a node's totals can tell. Whether a numeric target is constant shows in the search."""
        statistic, totals = self.draft.statistic, self.draft.totals[nodes]
        allowed = self.stop.may_split(self.draft.depth[nodes], statistic.rows(totals))
        if isinstance(statistic, Moments):
            return allowed
        return np.asarray(allowed & (np.count_nonzero(totals[:, :, 0], axis=1) > 1))

    def check_size(self, n_nodes: int) -> None:
        if n_nodes > self.stop.max_nodes:
            raise InputError(
                f"The tree passed {self.stop.max_nodes:,} nodes. Limit it with `max_depth` (or, for CART, "
                "`min_samples_leaf` or `max_leaf_nodes`), or raise `max_nodes`."
            )
