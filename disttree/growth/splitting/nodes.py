"""What a splitter is told of the open nodes, and what it writes down for each run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from disttree._native import Bools, Floats, Int64s, UInt64s
from disttree.growth.constraints import NO_LIMITS
from disttree.growth.splitting.runs import Runs
from disttree.histograms.statistics import Spreads, Statistic
from disttree.model.tree import NONE


class OpenNodes(NamedTuple):
    """Nodes that are being searched. The first axis of each array is the node."""

    number: Int64s  # in the growing tree
    seed: UInt64s  # of its own random draws
    totals: Int64s  # (nodes, groups, width)
    centres: Int64s  # (nodes, digits): the number about which a numeric target is summed
    floats: Floats  # (nodes, columns): the totals as a criterion takes them
    spread: Floats  # the range of a numeric target, in the statistic's units
    reach: Floats  # and its furthest distance from the centre
    is_mixed: Bools  # has more than one class or target
    noise: Floats  # as the statistic measures it
    limits: Floats  # (nodes, 4) as `Inherited` has them, with the bounds taken about the centre
    directions: NDArray[np.int8]  # (nodes, features) as `Constraints` gives them; no columns without any

    @property
    def is_constrained(self) -> bool:
        return bool(self.directions.shape[1])

    @staticmethod
    def of(
        number: Int64s, seed: UInt64s, totals: Int64s, spreads: Spreads, statistic: Statistic
    ) -> "OpenNodes":
        """Without constraints."""
        spread, reach, is_mixed = statistic.extents(totals, spreads)
        return OpenNodes(
            number=number,
            seed=seed,
            totals=totals,
            centres=statistic.centres(totals),
            floats=statistic.floats(totals),
            spread=spread,
            reach=reach,
            is_mixed=is_mixed,
            noise=statistic.noise(totals, spreads),
            limits=np.full((len(number), len(NO_LIMITS)), NO_LIMITS),
            directions=np.empty((len(number), 0), np.int8),
        )

    def take(self, nodes: Int64s) -> "OpenNodes":
        return OpenNodes._make(each[nodes] for each in self)


class BestCuts(NamedTuple):
    """The best split in each run. A scan that finds none better than before updates only `scores`."""

    scores: Floats  # (runs, the splitter's columns)
    cut: Int64s  # NONE for no split; for a threshold, the first entry on its right
    missing_branch: Int64s
    side: NDArray[np.int8]  # for each entry of a run that is parted by subset

    @staticmethod
    def none(runs: Runs, scores: Floats) -> "BestCuts":
        cut, missing_branch = np.full((2, len(runs.node)), NONE)
        side = np.empty(len(runs.entries), np.int8)
        return BestCuts(scores=scores, cut=cut, missing_branch=missing_branch, side=side)
