"""The best split candidate so far for each open node and feature."""

import numpy as np

from disttree._native import Array
from disttree.growth.splitting import OpenNodes, Splits, Splitter
from disttree.growth.tree import GrowingTree


class Candidates:
    def __init__(self, splitter: Splitter, tree: GrowingTree, numbers: Array) -> None:
        self._splitter = splitter
        self.scores = splitter.unscanned(len(numbers), splitter.layout.n_features)
        none = tree.described(numbers[:0], tree.totals[:0], tree.statistic.no_spreads(0))
        self.nodes = OpenNodes._make(np.zeros((len(numbers), *each.shape[1:]), each.dtype) for each in none)
        self.nodes.number[:] = numbers
        self._offers = [Splits.none(tree.totals)]

    def slots(self, numbers: Array) -> Array:
        return np.searchsorted(self.nodes.number, numbers)

    def describe(self, nodes: OpenNodes) -> None:
        """Record the totals and ranges that a pass found for some nodes."""
        slots = self.slots(nodes.number)
        for name in OpenNodes._fields:
            getattr(self.nodes, name)[slots] = getattr(nodes, name)

    def offer(self, splits: Splits) -> None:
        """Each takes the place of any earlier offer for its node and feature."""
        self._offers.append(splits)

    def splits(self, slots: Array, features: Array) -> Splits:
        offers, n_features = Splits.concatenate(self._offers), self._splitter.layout.n_features
        latest = np.full(self.scores.shape[0] * n_features, -1)
        cells = self.slots(offers.node) * n_features + offers.feature
        np.maximum.at(latest, cells, np.arange(len(cells)))
        if ((wanted := latest[slots * n_features + features]) < 0).any():
            raise RuntimeError("The splitter chose a feature with no split, or one that it had ruled out.")
        return offers.take(wanted)

    def best_splits(self) -> Splits:
        feature, gain = self._splitter.choose(self.scores, self.nodes)
        slots = np.flatnonzero(feature >= 0)
        return self.splits(slots, feature[slots])._replace(gain=gain[slots])
