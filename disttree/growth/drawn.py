"""Let each node choose among a few features, drawn by a key that depends only on its path."""

import numpy as np

from disttree.binning.sample import mixed
from disttree.growth.cart import Cart
from disttree.growth.rules import Found, OpenNodes, SplitRule
from disttree.growth.runs import Runs
from disttree.histograms.layout import Block
from disttree.jit import Array


class DrawnFeatures(SplitRule):
    """As in scikit-learn, if none of a node's features can split it, it draws on until one can."""

    chooses_among_all = False

    def __init__(self, rule: Cart, n_drawn: int) -> None:
        super().__init__(rule.layout, rule.statistic)
        self._rule, self._n_drawn, self.blank_scores = rule, n_drawn, rule.blank_scores

    def _lots(self, nodes: OpenNodes) -> tuple[Array, Array]:
        """For each node and feature: its lot, and whether that is among the lowest."""
        lots = mixed(nodes.path[:, None] + mixed(np.arange(1, self.layout.n_features + 1, dtype=np.uint64)))
        return lots, lots <= np.partition(lots, self._n_drawn - 1, axis=1)[:, self._n_drawn - 1, None]

    def scan(self, runs: Runs, nodes: OpenNodes, found: Found) -> None:
        is_drawn = self._lots(nodes)[1][runs.node, runs.feature]
        self._rule.scan(runs, nodes, found, is_drawn)
        is_settled = ~nodes.is_mixed
        is_settled[runs.node[is_drawn & (found.scores[:, 0] < np.inf)]] = True
        if (is_spare := ~is_drawn & ~is_settled[runs.node]).any():
            self._rule.scan(runs, nodes, found, is_spare)

    def _among_drawn(self, scores: Array, nodes: OpenNodes) -> tuple[Array, Array]:
        """The scores without the other features, and which of those a node may yet need."""
        is_drawn, own = self._lots(nodes)[1], scores.copy()
        own[~is_drawn, 0] = np.inf
        return own, ~is_drawn & np.isinf(own[:, :, 0].min(axis=1, keepdims=True))

    def choose(self, scores: Array, nodes: OpenNodes) -> tuple[Array, Array]:
        own, is_spare = self._among_drawn(scores, nodes)
        is_spare &= scores[:, :, 0] < np.inf
        if len(stuck := np.flatnonzero(is_spare.any(axis=1))):
            first = np.where(is_spare[stuck], self._lots(nodes.take(stuck))[0], np.uint64(2**64 - 1)).argmin(
                axis=1
            )
            own[stuck, first] = scores[stuck, first]
        return self._rule.choose(own, nodes)

    def contenders(self, scores: Array, nodes: OpenNodes) -> Array:
        own, is_spare = self._among_drawn(scores, nodes)
        return np.asarray(self._rule.contenders(own, nodes) | is_spare)

    def uncertain_bins(self, histograms: Array, block: Block, scores: Array, nodes: OpenNodes) -> Array:
        own, is_spare = self._among_drawn(scores, nodes)
        is_needed = np.repeat(
            (self._lots(nodes)[1] | is_spare)[:, block.features], np.diff(block.start), axis=1
        )
        return np.asarray(self._rule.uncertain_bins(histograms, block, own, nodes) & is_needed)
