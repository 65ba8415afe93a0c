"""Where a tree's splits cut their features: as thresholds for a model, and as codes for routing."""

from collections.abc import Callable, Sequence

import numpy as np

from disttree._native import Array, Int64s, Objects
from disttree.dataset.binning.bins import Bins, CategoryBins, OrderedBins, QuantileBins
from disttree.model import NONE, Branching


class CutTable:
    """`below` and `above` are by node, as in `Splits`. Features with quantile bins are all done at once."""

    def __init__(self, bins: Sequence[Bins]) -> None:
        edges = [each.edges if isinstance(each, QuantileBins) else np.empty(0, object) for each in bins]
        lengths = np.array([len(each) for each in edges], np.int64)
        self._bins, self._edges = bins, np.concatenate([np.empty(0, object), *edges])
        self._first_edge = np.where(lengths > 0, np.cumsum(lengths) - lengths, NONE)
        # With one more for a leaf, whose feature is NONE.
        self._is_ordered = np.array([*(not isinstance(each, CategoryBins) for each in bins), False])

    def thresholds(self, tree: Branching, below: Int64s, above: Int64s) -> Objects:
        """Each lies between the values on its two sides. A node that tests no threshold has None."""
        out = np.full(len(below), None, object)
        out[self._is_ordered[tree.feature]] = np.inf  # every value, against the missing ones
        nodes = self._fill_others(tree, below, above, lambda bins: bins.thresholds, out)
        codes = QuantileBins.midway(below[nodes], above[nodes])
        out[nodes] = self._edges[self._first_edge[tree.feature[nodes]] + codes - 1]
        return out

    def last_left(self, tree: Branching, below: Int64s, above: Int64s) -> Int64s:
        """The last code or key that each of those thresholds sends to branch 0."""
        out = np.full(len(below), np.iinfo(np.int64).max)
        nodes = self._fill_others(tree, below, above, lambda bins: bins.midway, out)
        out[nodes] = QuantileBins.midway(below[nodes], above[nodes])
        return out

    def _fill_others(
        self,
        tree: Branching,
        below: Int64s,
        above: Int64s,
        cut_by: Callable[[OrderedBins], Callable[[Array, Array], Array]],
        out: Array,
    ) -> Int64s:
        """Returns the nodes that are left, which part two quantile bins."""
        nodes = np.flatnonzero(self._is_ordered[tree.feature] & (below < above))
        has_edges = self._first_edge[tree.feature[nodes]] >= 0
        others = nodes[~has_edges]
        features = tree.feature[others]
        for feature in set(features.tolist()):
            own, bins = others[features == feature], self._bins[feature]
            assert not isinstance(bins, CategoryBins)
            out[own] = cut_by(bins)(below[own], above[own])
        return np.asarray(nodes[has_edges])
