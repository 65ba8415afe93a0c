"""The encoded data: a source is profiled, binned and kept as shards."""

from disttree.dataset.binning.summaries import Span
from disttree.dataset.dataset import EncodedData
from disttree.dataset.layout import Block, FeatureLayout
from disttree.dataset.positions import Positions, RoutingTree
from disttree.dataset.shard import Shard
from disttree.dataset.views import View, viewed

__all__ = [
    "Block",
    "EncodedData",
    "FeatureLayout",
    "Positions",
    "RoutingTree",
    "Shard",
    "Span",
    "View",
    "viewed",
]
