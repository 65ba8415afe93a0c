"""Let each node choose among a few features, drawn by its own seed."""

import numpy as np

from disttree._native import Array, Bools, Int64s, Ints, UInt64s
from disttree.dataset import Block
from disttree.dataset.binning.sample import mixed
from disttree.growth.splitting.nodes import BestCuts, OpenNodes
from disttree.growth.splitting.runs import Runs
from disttree.growth.splitting.splitter import LeastCostSplitter, Splitter


def sampled(splitter: LeastCostSplitter, n_drawn: int, salt: int) -> Splitter:
    return splitter if n_drawn == splitter.layout.n_features else FeatureSampling(splitter, n_drawn, salt)


class FeatureSampling(Splitter):
    """As in scikit-learn, if none of a node's features can split it, it draws on until one can."""

    def __init__(self, splitter: LeastCostSplitter, n_drawn: int, salt: int) -> None:
        """`salt` joins each node's seed, for trees whose roots have no seeds of their own."""
        super().__init__(splitter.layout, splitter.statistic)
        self._splitter, self.n_drawn = splitter, n_drawn
        self._keys = mixed(np.arange(1, self.layout.n_features + 1, dtype=np.uint64)) + np.uint64(salt)
        self.blank_scores, self.is_multiway = splitter.blank_scores, splitter.is_multiway

    def _draws(self, seeds: UInt64s) -> tuple[Array, Array]:
        """For each node and feature: a random number, and whether it is among the node's `n_drawn` lowest."""
        draws = mixed(seeds[:, None] + self._keys)
        return draws, draws <= np.partition(draws, self.n_drawn - 1, axis=1)[:, self.n_drawn - 1, None]

    def drawn_features(self, seeds: UInt64s) -> Int64s:
        """(nodes, n_drawn), in ascending order."""
        return np.nonzero(self._draws(seeds)[1])[1].reshape(len(seeds), self.n_drawn)

    def turns(self, seeds: UInt64s) -> Int64s:
        """(nodes, features): 0 for those that are drawn, and from 1 the order in which the rest would be."""
        return np.asarray(np.maximum(self._draws(seeds)[0].argsort(1).argsort(1) - (self.n_drawn - 1), 0))

    def worth_scanning_drawn(self, histograms: Ints, block: Block, nodes: OpenNodes) -> Bools:
        """Like `worth_scanning`, where each node has its drawn features in the block's places."""
        if self.layout.is_categorical.any():  # a place then has no one kind
            return self.worth_scanning(histograms, block, nodes)
        return self._splitter.worth_scanning(histograms, block, nodes)

    def scan(self, runs: Runs, nodes: OpenNodes, best: BestCuts, among: Array | bool = True) -> None:
        is_drawn = self._draws(nodes.seed)[1][runs.node, runs.feature]
        super().scan(runs, nodes, best, among & is_drawn)
        is_settled = ~nodes.is_mixed
        is_settled[runs.node[is_drawn & (best.scores[:, 0] < np.inf)]] = True
        if (is_spare := ~is_drawn & ~is_settled[runs.node]).any():
            super().scan(runs, nodes, best, among & is_spare)

    def scan_thresholds(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        self._splitter.scan_thresholds(runs, chosen, nodes, best)

    def scan_categories(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        self._splitter.scan_categories(runs, chosen, nodes, best)

    def _among_drawn(self, scores: Array, nodes: OpenNodes) -> tuple[Array, Array]:
        """The scores without the other features, and which of those a node may yet need."""
        is_drawn, own = self._draws(nodes.seed)[1], scores.copy()
        own[~is_drawn, 0] = np.inf
        return own, ~is_drawn & np.isinf(own[:, :, 0].min(axis=1, keepdims=True))

    def choose(self, scores: Array, nodes: OpenNodes) -> tuple[Array, Array]:
        own, is_spare = self._among_drawn(scores, nodes)
        is_spare &= scores[:, :, 0] < np.inf
        if len(stuck := np.flatnonzero(is_spare.any(axis=1))):
            draws = self._draws(nodes.seed[stuck])[0]
            first = np.where(is_spare[stuck], draws, np.uint64(2**64 - 1)).argmin(axis=1)
            own[stuck, first] = scores[stuck, first]
        return self._splitter.choose(own, nodes)

    def contenders(self, scores: Array, nodes: OpenNodes) -> Array:
        own, is_spare = self._among_drawn(scores, nodes)
        return np.asarray(self._splitter.contenders(own, nodes) | is_spare)

    def uncertain_bins(self, histograms: Array, block: Block, scores: Array, nodes: OpenNodes) -> Array:
        own, is_spare = self._among_drawn(scores, nodes)
        is_wanted = (self._draws(nodes.seed)[1] | is_spare)[:, block.features]
        is_needed = np.repeat(is_wanted, np.diff(block.start), axis=1)
        return np.asarray(self._splitter.uncertain_bins(histograms, block, own, nodes) & is_needed)
