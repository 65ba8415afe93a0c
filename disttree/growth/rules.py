"""An algorithm is a split rule and a stopping rule, handed to the one grower."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from disttree.growth.runs import Runs
from disttree.histograms.layout import Block, Layout
from disttree.histograms.statistics import Moments, Statistic
from disttree.jit import Array
from disttree.model.tree import NONE


class OpenNodes(NamedTuple):
    number: Array  # in the draft
    path: Array
    totals: Array
    centres: Array
    floats: Array
    spread: Array  # the range of a numeric target, in the statistic's units
    reach: Array  # and its furthest distance from the centre
    is_mixed: Array  # has more than one class or target

    @staticmethod
    def of(
        number: Array, path: Array, totals: Array, low: Array, high: Array, statistic: Statistic
    ) -> "OpenNodes":
        """`low` and `high` bound a numeric target."""
        spread, reach = np.zeros((2, len(number)))
        is_mixed = statistic.may_be_mixed(totals)
        if isinstance(statistic, Moments):
            spread, is_mixed = statistic.target.units(high - low), low < high
            centre = statistic.centre_units(totals)
            reach = np.maximum(statistic.target.units(high) - centre, centre - statistic.target.units(low))
        return OpenNodes(
            number, path, totals, statistic.centres(totals), statistic.floats(totals), spread, reach, is_mixed
        )

    def take(self, nodes: Array) -> "OpenNodes":
        return OpenNodes._make(each[nodes] for each in self)


class Found(NamedTuple):
    """The best split in each run. A scan that finds none better than before updates only `scores`."""

    scores: Array  # (runs, the rule's columns)
    cut: Array  # NONE for no split; for a threshold, the first entry on its right
    missing_branch: Array
    side: Array  # for each entry of a run that is parted by subset

    @staticmethod
    def nothing(runs: Runs, scores: Array) -> "Found":
        cut, missing_branch = np.full((2, len(runs.node)), NONE)
        return Found(scores, cut, missing_branch, np.empty(len(runs.entries), np.int8))


class SplitRule(ABC):
    """Each answer must depend on the node's own rows alone. Methods run on several threads at once."""

    blank_scores: tuple[float, ...]  # of a feature that has not been scanned
    is_multiway = False  # a branch for each category, and none for what a node never saw
    scans_every_value = False  # no bin of a feature with keys can be ruled out
    chooses_among_all = True  # so one feature's cost can rule another out
    scans_upward = False  # the order in which a long run's ranges must come

    def __init__(self, layout: Layout, statistic: Statistic) -> None:
        self.layout, self.statistic = layout, statistic

    def unscanned(self, *shape: int) -> Array:
        return np.tile(self.blank_scores, (*shape, 1))

    def worth_scanning(self, histograms: Array, block: Block, nodes: OpenNodes) -> Array:
        """(nodes, the block's features): false only where a scan could not change a node's choice."""
        return np.ones((len(histograms), len(block.features)), bool)

    @abstractmethod
    def scan(self, runs: Runs, nodes: OpenNodes, found: Found) -> None:
        """Search each run, going on from the scores of its feature's earlier ranges."""

    @abstractmethod
    def choose(self, scores: Array, nodes: OpenNodes) -> tuple[Array, Array]:
        """From (nodes, features, columns): each node's feature or NONE, and its gain times its weight."""

    def contenders(self, scores: Array, nodes: OpenNodes) -> Array:
        """The features that could yet be chosen with the scores that they have now."""
        return np.ones(scores.shape[:2], bool)

    @abstractmethod
    def uncertain_bins(self, histograms: Array, block: Block, scores: Array, nodes: OpenNodes) -> Array:
        """(nodes, bins): which bins of the features with keys could hide the best threshold."""


@dataclass(frozen=True)
class StoppingRule:
    max_depth: int | None = None
    min_rows: int = 2  # that a node needs to be split
    min_gain: float = 0.0  # per unit of the whole training weight, in the units of the rule's gains
    max_leaves: int | None = None  # grows the best-first tree
    max_nodes: int = 1 << 30

    def levels_left(self, depth: Array) -> Array:
        return np.asarray(min(self.max_depth or np.inf, 1 << 62) - depth)

    def may_split(self, depth: Array, rows: Array) -> Array:
        return np.asarray((self.levels_left(depth) > 0) & (rows >= self.min_rows))

    def accepts(self, gain: Array, total_weight: float) -> Array:
        # The slack keeps a gain that equals the limit but for rounding.
        return gain >= self.min_gain * total_weight * (1 - 1e-12)
