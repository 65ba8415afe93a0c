"""What a node inherits from the splits above it: bounds on its value, a least weight, and features to avoid.

A monotone split gives its children the two sides of the point midway between their values, as scikit-learn
and LightGBM do. Every leaf below one child then lies on the right side of every leaf below the other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from disttree._native import Bools, Floats, Int64s, inner
from disttree.model.tree import Branching, parents

LOW, HIGH, LEAST_WEIGHT, LEAST_VALUE = range(4)
NO_LIMITS = (-np.inf, np.inf, 0.0, -np.inf)
FORBIDDEN = 2  # in the place of a direction


class Inherited(NamedTuple):
    """By node."""

    limits: Floats  # (nodes, 4), on each side of its split
    is_tested: Bools  # (nodes, features) above it; without columns if any features may interact

    def take(self, nodes: Int64s) -> "Inherited":
        return Inherited(limits=self.limits[nodes], is_tested=self.is_tested[nodes])


class Interactions(NamedTuple):
    """A branch may test the features of one group; or, with no groups, a few of any."""

    groups: Bools  # (groups, features)
    most_features: int = 0

    def allowed(self, is_tested: Bools) -> Bools:
        """(nodes, features)."""
        if self.most_features:
            return np.asarray(is_tested | (is_tested.sum(axis=1, keepdims=True) < self.most_features))
        is_left = is_tested @ ~self.groups.T
        return np.asarray(~is_left @ self.groups)


@dataclass(frozen=True, kw_only=True)
class Constraints:
    directions: NDArray[np.int8]  # by feature: 1 where the value must rise, -1 where it must fall, or 0
    values_of: Callable[[Int64s], Floats]  # of nodes, from their totals, in the splitter's units
    least_value: float = -np.inf
    least_share: float = 0.0  # of a root's weight, in a leaf
    interactions: Interactions | None = None

    def at_roots(self, weights: Floats) -> Inherited:
        limits = np.tile(NO_LIMITS, (len(weights), 1))
        limits[:, LEAST_WEIGHT], limits[:, LEAST_VALUE] = self.least_share * weights, self.least_value
        n_columns = len(self.directions) if self.interactions else 0
        return Inherited(limits=limits, is_tested=np.zeros((len(weights), n_columns), bool))

    def passed_down(
        self, known: Inherited, tree: Branching, parent: Int64s, is_ordered: Bools, totals: Int64s
    ) -> Inherited:
        """Extend `known` to the later nodes. `is_ordered` marks the splits that part two values."""
        later = totals[len(known.limits) :]
        values = self.values_of(later) if self.directions.any() and len(later) else np.zeros(len(later))
        return self._extended(known, tree, parent, is_ordered, values)

    def directions_at(self, inherited: Inherited) -> NDArray[np.int8]:
        """(nodes, features), with FORBIDDEN for a feature that a node may not test."""
        directions = np.tile(self.directions, (len(inherited.limits), 1))
        if self.interactions:
            directions[~self.interactions.allowed(inherited.is_tested)] = FORBIDDEN
        return directions

    def monotone(self, tree: Branching, is_ordered: Bools, values: Floats) -> Floats:
        """A finished tree's values (nodes, outputs), moved into their bounds. Of classes, the last counts."""
        if not self.directions.any():
            return values
        root = Inherited(limits=np.array([NO_LIMITS]), is_tested=np.zeros((1, 0), bool))
        last = np.ascontiguousarray(values[:, -1])
        limits = self._extended(root, tree, parents(tree.n_children), is_ordered, last[1:]).limits
        last = np.clip(last, limits[:, LOW], limits[:, HIGH])
        return np.stack([1 - last, last][-values.shape[1] :], axis=1)

    def _extended(
        self, known: Inherited, tree: Branching, parent: Int64s, is_ordered: Bools, values: Floats
    ) -> Inherited:
        out = Inherited._make(np.pad(each, ((0, len(values)), (0, 0))) for each in known)
        _pass_down(tree, parent, self.directions[tree.feature] * is_ordered, values, out)
        return out


@inner
def _pass_down(
    tree: Branching, parent: Int64s, direction: NDArray[np.int8], values: Floats, out: Inherited
) -> None:
    """Fill in the last nodes, whose `values` are given. The rest is by node, with parents before children."""
    first, limits = len(parent) - len(values), out.limits
    for node in range(first, len(parent)):
        above = parent[node]
        for place in range(limits.shape[1]):
            limits[node, place] = limits[above, place]
        for feature in range(out.is_tested.shape[1]):
            out.is_tested[node, feature] = out.is_tested[above, feature] or feature == tree.feature[above]
        if direction[above]:
            eldest, middle = tree.first_child[above], 0.0
            for child in range(eldest, eldest + 2):
                middle += min(max(values[child - first], limits[above, LOW]), limits[above, HIGH]) / 2
            limits[node, HIGH if (node == eldest) == (direction[above] > 0) else LOW] = middle
