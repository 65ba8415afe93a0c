"""What each node of a tree would lose on held-out rows, if it were a leaf."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from disttree._native import Array, Floats
from disttree.inspection.exact_sums import GroupSums
from disttree.model.tree import Tree

ROUNDING = 1e-12  # of a running total over the subtrees
_TERMS_AT_ONCE = 1 << 18

LossName = Literal["wrong class", "squared shares", "squared error", "absolute error"]


@dataclass(frozen=True)
class NodeLosses:
    """A `Measure`. It sums the weight, and for each node the weighted loss and, if asked, its square."""

    tree: Tree
    loss: LossName
    n_powers: int = 1
    unit: float = 1.0  # of a numeric target; it keeps a fourth power in range
    class_weights: Floats | None = None

    def __call__(self, nodes: Array, truth: Array, weight: Array) -> GroupSums:
        n_sums = 1 + self.n_powers * len(self.tree)
        weight = weight if self.class_weights is None else weight * self.class_weights[truth]
        sums = GroupSums.of(np.zeros(len(nodes)), n_sums, weight)
        for terms in self._terms(nodes, truth, weight):
            places, weights, losses = map(np.concatenate, zip(*terms, strict=True))
            for power in range(self.n_powers):
                own = 1 + power * len(self.tree) + places
                sums = sums.merge(GroupSums.of(own, n_sums, weights, *[losses] * (power + 1)))
        return sums

    def means(self, sums: GroupSums) -> Floats:
        """(powers, nodes), for each unit of all the rows' weight."""
        floats = sums.floats(sums.safe_unit)
        return np.asarray(floats[1:] / floats[0]).reshape(self.n_powers, -1)

    def _terms(self, nodes: Array, truth: Array, weight: Array) -> Iterator[list[tuple[Array, Array, Array]]]:
        """Each row's node, weight and loss on its way up to the root, several levels at a time."""
        terms, n_terms = [], 0
        while len(nodes):
            terms.append((nodes, weight, self._losses(nodes, truth)))
            n_terms, goes_on = n_terms + len(nodes), nodes > 0
            nodes, truth, weight = self.tree.parent[nodes[goes_on]], truth[goes_on], weight[goes_on]
            if not len(nodes) or n_terms > max(_TERMS_AT_ONCE, len(self.tree)):
                yield terms
                terms, n_terms = [], 0

    def _losses(self, nodes: Array, truth: Array) -> Array:
        value = self.tree.value
        if self.loss == "wrong class":
            return np.asarray(value[nodes].argmax(axis=1) != truth, np.float64)
        if self.loss == "squared shares":
            return np.asarray(squared_length(value[nodes]) - 2 * value[nodes, truth] * (truth >= 0) + 1)
        miss = np.abs(truth - value[nodes, 0]) / self.unit
        return np.asarray(miss * miss if self.loss == "squared error" else miss)


def squared_length(shares: Floats) -> Floats:
    return np.asarray(np.square(shares).cumsum(axis=1)[:, -1])  # adds in a fixed order
