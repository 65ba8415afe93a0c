"""What `max_features` and the constraints allow each node, worked out between steps by the usual rules."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from disttree._native import Floats, Int64s
from disttree.algorithms.newton.in_memory.nodes import N_NODES, NodeArrays
from disttree.algorithms.newton.splitter import NewtonSplitter
from disttree.growth.constraints import NO_LIMITS, Constraints
from disttree.growth.splitting.feature_sampling import FeatureSampling
from disttree.growth.tree import fill_from_parents
from disttree.model.tree import Branching


class NodeRules(NamedTuple):
    """By node. The last two have no columns if nothing restricts them."""

    bounds: Floats  # (nodes, 2), on a step
    directions: NDArray[np.int8]  # (nodes, features), as in `OpenNodes`
    turns: Int64s  # (nodes, features), as `FeatureSampling.turns` gives them


class Restrictions(NamedTuple):
    splitter: NewtonSplitter
    sampling: FeatureSampling | None
    constraints: Constraints | None


class RuleTracker:
    """Keeps `allowed` up with one tree's nodes."""

    def __init__(self, restrictions: Restrictions, nodes: NodeArrays, seed: int) -> None:
        self._splitter, self._sampling, self._constraints = restrictions
        self._nodes, self._n_known = nodes, 0
        n_nodes, n_features = len(nodes.depth), self._splitter.layout.n_features
        self._seeds = np.full(n_nodes, seed, np.uint64)
        self._inherited = self._constraints and self._constraints.at_roots(np.zeros(1))
        self.allowed = NodeRules(
            bounds=self._splitter.step_bounds(np.full((n_nodes, len(NO_LIMITS)), NO_LIMITS)),
            directions=np.empty((n_nodes, n_features if self._constraints else 0), np.int8),
            turns=np.empty((n_nodes, n_features if self._sampling else 0), np.int64),
        )

    def update(self) -> None:
        """Fill in the nodes that have been added."""
        if not (self._sampling or self._constraints):
            return
        nodes, first, stop = self._nodes, self._n_known, int(self._nodes.counts[N_NODES])
        parent, self._n_known = nodes.parent[:stop], stop
        if self._sampling:
            fill_from_parents(parent, nodes.first_child, max(first, 1), nodes.depth[:stop], self._seeds)
            self.allowed.turns[first:stop] = self._sampling.turns(self._seeds[first:stop])
        if self._constraints and self._inherited:
            tree = Branching.leaves(stop)._replace(
                first_child=nodes.first_child[:stop], feature=nodes.feature[:stop]
            )
            is_ordered, totals = nodes.below[:stop] < nodes.above[:stop], nodes.totals[:stop]
            self._inherited = self._constraints.passed_down(self._inherited, tree, parent, is_ordered, totals)
            new = self._inherited.take(np.arange(first, stop))
            self.allowed.bounds[first:stop] = self._splitter.step_bounds(new.limits)
            self.allowed.directions[first:stop] = self._constraints.directions_at(new)
