"""Where each feature's bins lie in a histogram, and its codes in a shard.

A histogram has the shape (nodes, groups, bins, width). The bins of a block of features lie end to end, a
group is a class (regression has one), and the last axis holds a row count and then fixed-point digits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disttree._native import Array
from disttree.dataset.binning.bins import Bins, ExactBins, by_ordered_feature
from disttree.model.codes import Encoder
from disttree.model.ensemble_routing import JoinedTrees, joined
from disttree.model.routing import Router
from disttree.model.tree import NONE, Branching, Tree


class Block(NamedTuple):
    """Consecutive features whose histograms are filled in one pass."""

    features: Array
    start: Array  # of each feature's bins, and then their end
    place: Array

    @property
    def n_bins(self) -> int:
        return int(self.start[-1])


class FeatureLayout(NamedTuple):
    """Each array has an entry a feature, in the order of their names.

    A split speaks of a feature's values by their codes, or by their keys if shards keep them.
    """

    n_codes: Array
    is_categorical: Array
    place: Array  # where a shard keeps the feature's codes
    key_row: Array  # and its keys; NONE unless thresholds may fall inside its bins
    last_keys: Array  # (key rows, codes) the last key of each code
    n_narrow: int  # the first places hold one-byte codes

    @staticmethod
    def of(bins: Sequence[Bins], encoder: Encoder) -> "FeatureLayout":
        has_keys = np.array([isinstance(each, ExactBins) for each in bins])
        cuts = [each.cuts for each in bins if isinstance(each, ExactBins)]
        last_keys = np.full((len(cuts), max(map(len, cuts), default=0) + 2), np.iinfo(np.int64).max)
        last_keys[:, 0] = np.iinfo(np.int64).min
        for row, own in zip(last_keys, cuts, strict=True):
            row[1 : 1 + len(own)] = own
        return FeatureLayout(
            n_codes=np.array([each.n_codes for each in bins], np.int64),
            is_categorical=np.array([each.feature.is_categorical for each in bins]),
            place=encoder.place,
            key_row=np.where(has_keys, np.cumsum(has_keys) - 1, NONE),
            last_keys=last_keys,
            n_narrow=encoder.n_narrow,
        )

    @property
    def n_features(self) -> int:
        return len(self.n_codes)

    def blocks(self, most_bins: int) -> list[Block]:
        """Blocks of about this many bins, each with at least one feature."""
        starts = np.cumsum(self.n_codes) - self.n_codes
        parts = np.split(np.arange(self.n_features), np.flatnonzero(np.diff(starts // max(1, most_bins))) + 1)
        return [self.block(part) for part in parts]

    def block(self, features: Array) -> Block:
        return Block(
            features=features,
            start=np.append(0, np.cumsum(self.n_codes[features])),
            place=self.place[features],
        )

    def router_of(self, tree: Tree, bins: Sequence[Bins]) -> Router:
        """For a finished tree. It sends each encoded row where the model sends the raw one."""
        return self._router_by(tree.branching, tree.threshold, bins)

    def joined(self, trees: Sequence[Tree], bins: Sequence[Bins]) -> JoinedTrees:
        """The same, for all of an ensemble's trees."""
        branching, roots = joined(trees)
        router = self._router_by(branching, np.concatenate([tree.threshold for tree in trees]), bins)
        value = np.concatenate([tree.value for tree in trees])
        return JoinedTrees(router=router, roots=roots, value=value, is_split=router.places >= 0)

    def _router_by(self, tree: Branching, threshold: Array, bins: Sequence[Bins]) -> Router:
        last_left = np.full(len(threshold), np.iinfo(np.int64).max)
        for _, own, nodes in by_ordered_feature(tree, bins):
            finite = nodes[threshold[nodes] != np.inf]
            last_left[finite] = own.last_left(threshold[finite])
        return self.router(tree, last_left)

    def router(self, tree: Branching, last_left: Array) -> Router:
        """`last_left` is the last code or key that each threshold sends to branch 0."""
        place, cut = self.place[tree.feature], np.clip(last_left, 0, self.n_codes.max())
        if not len(self.last_keys):
            return Router.of(tree, place, cut)
        key_row = np.where(tree.n_children > 0, self.key_row[tree.feature], NONE)
        for row in np.unique(key_row[key_row >= 0]):
            own = key_row == row
            cut[own] = np.searchsorted(self.last_keys[row][1:], last_left[own]) + 1
        return Router.of(tree, place, cut, np.stack([key_row, last_left], axis=1))
