"""Send the rows that reach some nodes down other subtrees, working the shares out afresh on the way.

A node's shares depend on what arrives from above. So the first pass takes every row as far as its values
go, and each later pass divides only the rows that wait at the highest level, and takes them on.
"""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from disttree._native import Array
from disttree.dataset import FeatureLayout, Positions, RoutingTree, Shard
from disttree.engines import Distributed
from disttree.histograms.builder import add_totals
from disttree.histograms.statistics import Statistic
from disttree.model.tree import J48_ZERO, NONE, Branching, parents, sum_upward

_DONE = 1 << 62


class Rerouted(NamedTuple):
    """The subtrees as one forest, numbered breadth first."""

    nodes: Array  # their numbers in the tree
    parent: Array
    totals: Array
    share: Array


@dataclass(frozen=True)
class Rerouter:
    shards: Distributed[Shard]
    layout: FeatureLayout
    statistic: Statistic

    def run(
        self, tree: Branching, cut: Array, share: Array, is_above: Array, at: Array, down: Array
    ) -> Rerouted:
        """Send the rows at each node of `at` down the subtree of its partner in `down`.

        `is_above` marks the ancestors of `at`.
        """
        name = uuid.uuid4().hex
        path, on_path = tree.pruned(is_above)
        root = np.full(len(tree.feature), NONE, np.int32)
        root[at] = np.arange(len(at))
        approach = RoutingTree(name, self.layout.router(path, cut[on_path]), share[on_path])
        forest, nodes = tree.pruned(tree.n_children > 0, down)
        router, parent = self.layout.router(forest, cut[nodes]), parents(forest.n_children, len(down))
        depth = forest.depths(len(down))

        through = np.zeros((len(nodes), self.statistic.n_groups, self.statistic.width), np.int64)
        started, fresh_share, level = through.copy(), np.zeros(len(nodes)), NONE
        task = partial(
            _RerouteRows, approach=approach, root=root[on_path], depth=depth, statistic=self.statistic
        )
        while level < _DONE:
            routing = RoutingTree(name=name, router=router, share=fresh_share)
            step = self.shards.reduce(task(forest=routing, level=level), _Moved.merge)
            # What stops in a subtree without having started in it came in by its own value.
            net = np.zeros_like(through)
            net[step.nodes] = step.stopped - step.started
            started[step.nodes] += step.started
            through += sum_upward(net, parent)
            fresh_share, level = self._shares(through, parent, forest), step.next_level
        return Rerouted(nodes=nodes, parent=parent, totals=through + started, share=fresh_share)

    def _shares(self, known: Array, parent: Array, forest: Branching) -> Array:
        """Equal where no weight has a value."""
        weight, share = self.statistic.weights(known), np.ones(len(known))
        children = np.flatnonzero(parent >= 0)
        family = np.bincount(parent[children], weight[children])[parent[children]]
        share[children] /= forest.n_children[parent[children]]
        has_weight = family >= J48_ZERO
        share[children[has_weight]] = weight[children[has_weight]] / family[has_weight]
        return share


class _Moved(NamedTuple):
    """Later steps touch few of the nodes, so only those are listed."""

    nodes: Array
    started: Array  # the totals of the entries that began this step there
    stopped: Array
    next_level: int

    def merge(self, other: "_Moved") -> "_Moved":
        nodes = np.union1d(self.nodes, other.nodes)
        sums = np.zeros((2, len(nodes), *self.started.shape[1:]), np.int64)
        for part in (self, other):
            sums[:, np.searchsorted(nodes, part.nodes)] += (part.started, part.stopped)
        next_level = min(self.next_level, other.next_level)
        return _Moved(nodes=nodes, started=sums[0], stopped=sums[1], next_level=next_level)


@dataclass(frozen=True)
class _RerouteRows:
    """Divide the entries that wait at `level`, or let them into the forest if that is NONE."""

    approach: RoutingTree
    root: Array  # for each node of the approach, the forest's root that its rows enter
    forest: RoutingTree
    depth: Array
    level: int
    statistic: Statistic

    def __call__(self, shards: Iterable[Shard]) -> _Moved:
        shape = (len(self.forest), self.statistic.n_groups, self.statistic.width)
        started, stopped, next_level = np.zeros(shape, np.int64), np.zeros(shape, np.int64), _DONE
        for shard in shards:
            if self.level == NONE:
                ended, waiting = self._go_on(shard, self._enter(shard), [])
            else:
                begun, others = self._divide(self._waiting(shard), self.level)
                add_totals(self.statistic, shard, begun, started)
                ended, waiting = self._go_on(shard, begun, [others])
            add_totals(self.statistic, shard, ended, stopped)
            shard.cache["waiting"] = (self.forest.name, self.level, waiting)
            next_level = min(next_level, int(self.depth[waiting.nodes].min(initial=_DONE)))
        nodes = np.flatnonzero(self.statistic.rows(started) + self.statistic.rows(stopped))
        return _Moved(nodes=nodes, started=started[nodes], stopped=stopped[nodes], next_level=next_level)

    def _enter(self, shard: Shard) -> Positions:
        at_root = self.approach.divisible(shard.at_root())
        arrived = self.approach.to_leaves(shard.codes, at_root, self.root >= 0)
        return arrived._replace(nodes=self.root[arrived.nodes])

    def _divide(self, waiting: Positions, level: int) -> tuple[Positions, Positions]:
        is_due = self.depth[waiting.nodes] <= level
        return self.forest.divide(waiting.take(np.flatnonzero(is_due))), waiting.take(np.flatnonzero(~is_due))

    def _go_on(self, shard: Shard, begun: Positions, others: list[Positions]) -> tuple[Positions, Positions]:
        """Where these entries end, and all that then wait."""
        ended = self.forest.descend(shard.codes, begun)
        waiting = ended.take(np.flatnonzero(self.forest.is_held_up(ended)))
        return ended, Positions.concatenate([*others, waiting])

    def _waiting(self, shard: Shard) -> Positions:
        """The entries as the step before left them, worked out again if this shard did not see it."""
        waiting: Positions
        name, level, waiting = shard.cache.get("waiting", ("", 0, None))
        if name != self.forest.name or level >= self.level:
            waiting = self._go_on(shard, self._enter(shard), [])[1]
        while (self.depth[waiting.nodes] < self.level).any():
            begun, others = self._divide(waiting, self.level - 1)
            waiting = self._go_on(shard, begun, [others])[1]
        return waiting
