"""What the scans of a level have found so far, whichever pass or worker made them."""

import numpy as np

from disttree.growth.rules import OpenNodes, SplitRule
from disttree.growth.splits import Splits
from disttree.jit import Array


class Survey:
    def __init__(self, rule: SplitRule, numbers: Array) -> None:
        self._rule = rule
        self.scores = rule.unscanned(len(numbers), rule.layout.n_features)
        statistic, zeros = rule.statistic, np.zeros(len(numbers))
        totals = np.zeros((len(numbers), statistic.n_groups, statistic.width), np.int64)
        self.nodes = OpenNodes.of(
            numbers.copy(), np.zeros(len(numbers), np.uint64), totals, zeros, zeros, statistic
        )
        self._offers = [Splits.none(totals)]

    def slots(self, numbers: Array) -> Array:
        return np.searchsorted(self.nodes.number, numbers)

    def describe(self, nodes: OpenNodes) -> Array:
        """Record what a pass learnt of some nodes, and return their slots."""
        slots = self.slots(nodes.number)
        for whole, part in zip(self.nodes, nodes, strict=True):
            whole[slots] = part
        return slots

    def offer(self, splits: Splits) -> None:
        """Each takes the place of any earlier offer for its node and feature."""
        self._offers.append(splits)

    def splits(self, slots: Array, features: Array) -> Splits:
        offers, n_features = Splits.concatenate(self._offers), self._rule.layout.n_features
        latest = np.zeros(self.scores.shape[0] * n_features, np.int64)
        np.maximum.at(
            latest, self.slots(offers.node) * n_features + offers.feature, np.arange(len(offers.node))
        )
        return offers.take(latest[slots * n_features + features])

    def best_splits(self) -> Splits:
        feature, gain = self._rule.choose(self.scores, self.nodes)
        slots = np.flatnonzero(feature >= 0)
        return self.splits(slots, feature[slots])._replace(gain=gain[slots])
