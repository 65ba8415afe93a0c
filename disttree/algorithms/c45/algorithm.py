"""C4.5: gain ratios, rows that divide where a value is missing, and error-based pruning."""

from collections.abc import Sequence
from functools import partial

from disttree._io.progress import Progress
from disttree._native import Bools, Floats, Int64s, Objects
from disttree.algorithms.base import TreeAlgorithm
from disttree.algorithms.c45.pruning import Pruner
from disttree.algorithms.c45.rerouting import Rerouter
from disttree.algorithms.c45.splitter import NEIGHBOURS, TOO_CLOSE, C45Splitter
from disttree.algorithms.c45.thresholds import midpoints, training_values
from disttree.algorithms.node_values import class_values
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData
from disttree.errors import InputError, warn
from disttree.growth.algorithm import NodeValues
from disttree.growth.search.histogram_search import HistogramSearch
from disttree.growth.stopping import StoppingRule
from disttree.growth.tree import Skeleton
from disttree.histograms.statistics import FractionalCounts
from disttree.model.tree import J48_ZERO, Tree

_LARGEST_WEIGHT = 1e100


class C45Search(HistogramSearch):
    scans_upward = True

    def is_cheaper_as_rows(self, rows: Int64s, levels_left: Int64s) -> Bools:
        """No bin of an exact search can be ruled out, so each level's pass would sort all the rows again."""
        return super().is_cheaper_as_rows(rows, levels_left) | self.shuffles


class C45(TreeAlgorithm):
    search = C45Search
    shares_passes = False  # pruning sends every row of the shards down one tree

    def __init__(self, dataset: EncodedData, parameters: Parameters) -> None:
        plan, self._min_gap = dataset.plan, parameters.min_gap
        heaviest = plan.weight_span.high if plan.weight_span else 1.0
        if not 1 / _LARGEST_WEIGHT < heaviest < _LARGEST_WEIGHT:
            raise InputError(
                f"C4.5 reads weights as numbers of rows, and the largest is {heaviest:g}. Scale them."
            )
        class_weights = dataset.class_weights * (1.0 if plan.varied_weights else heaviest)
        statistic = FractionalCounts(class_weights, plan.varied_weights)
        # As a weight, it may pass the number of rows.
        min_weight = max(parameters.min_leaf_rows(plan.n_rows), parameters.min_samples_leaf)
        self.splitter = C45Splitter(dataset.layout, statistic, plan, min_weight, self._min_gap)
        self.stopping = StoppingRule(max_depth=parameters.max_depth, max_nodes=parameters.max_nodes)
        self._confidence = parameters.confidence if parameters.prune else None
        self._raises = bool(parameters.subtree_raising)

    def finish(self, skeletons: Sequence[Skeleton], dataset: EncodedData, progress: Progress) -> list[Tree]:
        """Its pruning sends rows down other branches, so it comes first, while the tree is still in codes."""
        self._warn_of_hidden_values(skeletons[0].source.root_scores, dataset)
        pruned = [self._pruned(each, dataset, progress) for each in skeletons]
        return super().finish(pruned, dataset, progress)

    def node_values(self, skeletons: Sequence[Skeleton], dataset: EncodedData) -> list[NodeValues]:
        """A node's rows are its weight, of which a trace counts as none."""
        weights = [self.splitter.statistic.weights(each.totals) for each in skeletons]
        for weight in weights:
            weight[1:] *= weight[1:] >= J48_ZERO
        return [class_values(each, "entropy", own, own) for each, own in zip(skeletons, weights, strict=True)]

    def thresholds(self, skeleton: Skeleton, dataset: EncodedData) -> Objects:
        return training_values(skeleton, dataset)

    def _pruned(self, skeleton: Skeleton, dataset: EncodedData, progress: Progress) -> Skeleton:
        rerouter = Rerouter(dataset.shards, dataset.layout, self.splitter.statistic)
        cut = midpoints(skeleton, dataset)
        pruner = Pruner(skeleton.branching, cut, rerouter, self._confidence, self._raises)
        pruner.prune(partial(progress, "prune"))
        branching, kept = pruner.tree.pruned(pruner.tree.n_children > 0)
        cut, nodes = pruner.cut[kept], skeleton.nodes[kept]
        return skeleton._replace(
            branching=branching, nodes=nodes, totals=pruner.totals[kept], below=cut, above=cut
        )

    def _warn_of_hidden_values(self, root_scores: Floats, dataset: EncodedData) -> None:
        for bins, scores in zip(dataset.plan.bins, root_scores, strict=True):
            if 2 * scores[TOO_CLOSE] > scores[NEIGHBOURS]:
                warn(
                    f"In column {bins.feature.name!r}, {scores[TOO_CLOSE] / scores[NEIGHBOURS]:.0%} of "
                    f"neighbouring values are within {self._min_gap:g} of each other, and C4.5 never cuts "
                    "between those. Lower `min_gap`, or scale the column."
                )
