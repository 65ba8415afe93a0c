"""Search a level for nodes that each draw a few of the features, as in a forest.

A node's histogram holds only the features that it drew, side by side. That forgoes subtraction, which needs
a parent and its children to count the same ones. If none of them can split it, all the features are counted.
"""

from functools import cached_property

import numpy as np

from disttree._io.progress import Tick, silent
from disttree._native import Bools, Int64s, Ints
from disttree._native.tuning import tuning
from disttree.dataset import Block, FeatureLayout, RoutingTree
from disttree.engines.viewed import Viewed
from disttree.growth.search.candidates import Candidates
from disttree.growth.search.histogram_search import HistogramSearch
from disttree.growth.search.subtraction import Batch
from disttree.growth.splitting import OpenNodes, Splitter
from disttree.growth.splitting.feature_sampling import FeatureSampling
from disttree.growth.splitting.runs import Runs, from_histograms
from disttree.histograms.builder import HistogramBuilder
from disttree.histograms.drawn import DrawnBuilder

_LEAST_SAVING = 2  # in features counted and in bins; subtraction saves as much


class DrawnSearch(HistogramSearch):
    splitter: FeatureSampling

    @staticmethod
    def suits(splitter: Splitter, layout: FeatureLayout) -> bool:
        """Every feature's codes must be bytes, and decide its splits."""
        return (
            isinstance(splitter, FeatureSampling)
            and layout.n_narrow == layout.n_features
            and not len(layout.last_keys)
            and _LEAST_SAVING * splitter.n_drawn * int(layout.n_codes.max()) <= int(layout.n_codes.sum())
        )

    @cached_property
    def _drawn(self) -> Block:
        """Its feature i stands for each node's i-th."""
        slots, n_codes = np.arange(self.splitter.n_drawn + 1), self.tree.layout.n_codes.max()
        return Block(features=slots[:-1], start=slots * n_codes, place=slots[:-1])

    def is_cheaper_as_rows(self, rows: Int64s, levels_left: Int64s) -> Bools:
        """As rows, a node has all its features sorted."""
        return super().is_cheaper_as_rows(
            rows * self.tree.layout.n_features // self.splitter.n_drawn, levels_left
        )

    def _search(self, nodes: Int64s, routing: RoutingTree, candidates: Candidates, tick: Tick) -> None:
        if self._drawn.n_bins > self._most_bins():
            super()._search(nodes, routing, candidates, tick)
            return
        none = self._room_for(nodes[:0], self._drawn)
        self._search_block(self._drawn, nodes, routing, candidates, none, none, tick)
        is_stuck = candidates.nodes.is_mixed & np.isinf(candidates.scores[:, :, 0].min(axis=1))
        if is_stuck.any():
            super()._search(nodes[is_stuck], routing, candidates, silent)

    def _builder(self, routing: RoutingTree, block: Block, batch: Batch) -> HistogramBuilder:
        builder = super()._builder(routing, block, batch)
        if block is not self._drawn:
            return builder
        features = self.splitter.drawn_features(self.tree.seed[batch.counted])
        return DrawnBuilder(**vars(builder), columns=self.tree.layout.place[features].astype(np.uint32))

    def _can_hold_rows(self, builder: HistogramBuilder) -> bool:
        """Rows that are dealt out need their view no longer. They may take the room that histograms would."""
        if not isinstance(builder, DrawnBuilder):
            return super()._can_hold_rows(builder)
        shards = self.shards.base if isinstance(self.shards, Viewed) else self.shards
        n_bytes = self.tree.rows(builder.counted).sum() * builder.row_bytes
        return shards.is_shared and bool(n_bytes <= (1 + self.threads.parallelism) * tuning().histogram_bytes)

    def _runs(self, histograms: Ints, block: Block, nodes: OpenNodes) -> Runs:
        if block is not self._drawn:
            return super()._runs(histograms, block, nodes)
        runs = from_histograms(
            histograms, block, self.splitter.worth_scanning_drawn(histograms, block, nodes)
        )
        return runs._replace(feature=self.splitter.drawn_features(nodes.seed)[runs.node, runs.feature])
