"""MAE differs from CART in its sums, its search, and the medians that its nodes predict."""

from collections.abc import Sequence
from functools import partial

from disttree.algorithms.cart import Cart
from disttree.algorithms.mae.chains import ChainSearch
from disttree.algorithms.mae.search import BracketedSearch, ChainAwareSearch, MedianSearch
from disttree.algorithms.mae.splitter import MaeSplitter
from disttree.algorithms.node_values import target_values
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData
from disttree.growth.algorithm import NodeValues
from disttree.growth.quantiles import medians_and_deviations
from disttree.growth.tree import Skeleton
from disttree.histograms.statistics import Medians


class Mae(Cart):
    def __init__(self, dataset: EncodedData, parameters: Parameters) -> None:
        assert dataset.plan.target_span is not None
        self._medians = Medians(dataset.plan.target_span, dataset.plan.varied_weights)
        super().__init__(dataset, parameters)
        # One feature's cost rules another out only if each node takes the least cost among them all.
        can_rule_out = isinstance(self.splitter, MaeSplitter) and self.splitter.skips_losers
        self.search = BracketedSearch if can_rule_out else MedianSearch
        if can_rule_out and self.constraints is None and not self.stopping.min_gain:
            self.search, self.subtree_search = ChainAwareSearch, ChainSearch

    def make_splitter(self, dataset: EncodedData, parameters: Parameters) -> MaeSplitter:
        return MaeSplitter(dataset.layout, self._medians, parameters.min_leaf_rows(dataset.plan.n_rows))

    def node_values(self, skeletons: Sequence[Skeleton], dataset: EncodedData) -> list[NodeValues]:
        return target_values(skeletons, partial(medians_and_deviations, self._medians, dataset.shards))
