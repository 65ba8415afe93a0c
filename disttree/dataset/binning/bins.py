"""Each feature's bins: how its values become codes, and how a cut between codes becomes a threshold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._native import Array, Int64s, Objects
from disttree.columns import Exact, Keys, ordering_of
from disttree.model import NONE, Branching, Feature
from disttree.model.codes import FeatureCoder, KeyCoder, ThresholdCoder


@dataclass(frozen=True)
class CategoryBins:
    feature: Feature

    @property
    def n_codes(self) -> int:
        return self.feature.unseen_code

    def coder(self, stored_as: object) -> FeatureCoder:
        return FeatureCoder(self.feature.name, self.n_codes, self.feature.category_coder(stored_as))


@dataclass(frozen=True)
class ValueBins:
    """A bin for each distinct value, so that every threshold is a candidate."""

    feature: Feature
    keys: Array

    @property
    def n_codes(self) -> int:
        return len(self.keys) + 1

    def coder(self, stored_as: object) -> FeatureCoder:
        cuts = Keys(self.keys[:-1], None)
        return FeatureCoder(self.feature.name, self.n_codes, ThresholdCoder(stored_as, cuts))

    def thresholds(self, below: Array, above: Array) -> Array:
        """Between a node's last code on the left and its first on the right."""
        return ordering_of(self.feature.type).midpoints(self.keys[below - 1], self.keys[above - 1])

    def midway(self, below: Array, above: Array) -> Array:
        """The last code at or below the threshold."""
        return self.last_left(self.thresholds(below, above))

    def last_left(self, thresholds: Array) -> Array:
        return np.searchsorted(self.keys, ordering_of(self.feature.type).floor(thresholds).values, "right")

    def last_values(self, codes: Array) -> Array:
        """The largest exact number that has each code."""
        return ordering_of(self.feature.type).exact(self.keys[codes - 1])


class SampledRange(NamedTuple):
    """The sample's least and greatest values, and the most of all the rows that its outer bins stand for."""

    low: Exact = -np.inf
    high: Exact = np.inf
    first_share: float = 1.0
    last_share: float = 1.0


_UNKNOWN_RANGE = SampledRange()


@dataclass(frozen=True)
class QuantileBins:
    """Bins of about equal rows. Code i holds the values above `edges[i - 2]`, up to `edges[i - 1]`."""

    feature: Feature
    edges: Objects  # exact numbers
    sampled: SampledRange = _UNKNOWN_RANGE

    @property
    def n_codes(self) -> int:
        return len(self.edges) + 2

    def coder(self, stored_as: object) -> FeatureCoder:
        cuts = ordering_of(stored_as).floor(self.edges)
        return FeatureCoder(self.feature.name, self.n_codes, ThresholdCoder(stored_as, cuts))

    def thresholds(self, below: Array, above: Array) -> Array:
        return self.last_values(self.midway(below, above))

    @staticmethod
    def midway(below: Array, above: Array) -> Array:
        """Every edge between the two codes routes the node's rows alike: take the middle one."""
        return np.asarray((below + above - 1) // 2)

    def last_values(self, codes: Array) -> Array:
        return np.asarray(self.edges[codes - 1])

    def last_left(self, thresholds: Array) -> Array:
        if pa.types.is_floating(self.feature.type):  # all are floats, which compare far faster than objects
            return np.searchsorted(self.edges.astype(np.float64), thresholds.astype(np.float64), "right")
        return np.searchsorted(self.edges, thresholds, "right")


@dataclass(frozen=True)
class ExactBins:
    """Quantile bins that only guide an exact search. Shards keep the keys too, and splits are keys."""

    feature: Feature
    key_type: pa.DataType  # the feature's type, or a narrower decimal
    cuts: Int64s  # keys
    sampled: SampledRange = _UNKNOWN_RANGE

    @staticmethod
    def of(coarse: QuantileBins, key_type: pa.DataType) -> "ExactBins":
        cuts = ordering_of(key_type).floor(coarse.edges).present()
        return ExactBins(coarse.feature, key_type, cuts, coarse.sampled)

    @property
    def n_codes(self) -> int:
        return len(self.cuts) + 2

    def coder(self, stored_as: object) -> FeatureCoder:
        name = self.feature.name
        return FeatureCoder(name, self.n_codes, KeyCoder(name, self.key_type, Keys(self.cuts, None)))

    def thresholds(self, below: Array, above: Array) -> Array:
        return ordering_of(self.key_type).midpoints(below, above)

    def midway(self, below: Array, above: Array) -> Array:
        return self.last_left(self.thresholds(below, above))

    def last_left(self, thresholds: Array) -> Array:
        return ordering_of(self.key_type).floor(thresholds).values

    def last_values(self, keys: Array) -> Array:
        return ordering_of(self.key_type).exact(keys)


OrderedBins = ValueBins | QuantileBins | ExactBins
Bins = CategoryBins | OrderedBins


def quantile_bins(feature: Feature, sample: pa.Array, max_bins: int, is_whole: bool = False) -> QuantileBins:
    """`is_whole` says that the sample has every distinct row."""
    keys, counts = np.unique(ordering_of(feature.type).keys(sample).present(), return_counts=True)
    if not len(keys):
        return QuantileBins(feature, np.empty(0, object))
    ends = _bin_ends(counts, max_bins)
    # The midpoint of a value and itself is that value, which gives the range.
    below, above = (keys[np.concatenate([each, [0, -1]])] for each in (ends, ends + 1))
    edges = ordering_of(feature.type).midpoints(below, above)
    outer = () if is_whole or not len(ends) else (counts[: ends[0] + 1], counts[ends[-1] + 1 :])
    shares = (int(each.sum()) / len(sample) for each in outer)
    return QuantileBins(feature, edges[:-2], SampledRange(*edges[-2:], *shares))


def _bin_ends(counts: Array, max_bins: int) -> Array:
    """Where to cut a run of distinct values. A value that fills many bins' worth of rows uses up just one."""
    if len(counts) <= max_bins:
        return np.arange(max(0, len(counts) - 1))
    is_heavy = np.zeros(len(counts), bool)
    while True:
        light_rows, light_bins = counts[~is_heavy].sum(), max_bins - is_heavy.sum()
        grown = counts * light_bins > light_rows
        if not np.any(grown & ~is_heavy):
            break
        is_heavy |= grown
    # In units that make a bin `light_rows` long, each value goes to the bin that its middle falls in.
    lengths = np.where(is_heavy, light_rows, counts * light_bins)
    bins = (2 * np.cumsum(lengths) - lengths) // (2 * light_rows)
    return np.flatnonzero(np.diff(bins))


def by_ordered_feature(tree: Branching, bins: Sequence[Bins]) -> Iterator[tuple[int, OrderedBins, Array]]:
    """Each ordered feature that the tree tests: its number, its bins, and the nodes that test it."""
    order = np.argsort(tree.feature, kind="stable")
    features, starts = np.unique(tree.feature[order], return_index=True)
    for feature, nodes in zip(features.tolist(), np.split(order, starts[1:]), strict=True):
        own = bins[feature]
        if feature != NONE and not isinstance(own, CategoryBins):
            yield feature, own, nodes
