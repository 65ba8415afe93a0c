"""ID3's split rule: the largest information gain, with a branch for each category and one for missing."""

import numpy as np

from disttree.growth.cart import Cart
from disttree.growth.categories import costs_of, sum_by_value
from disttree.growth.rules import Found, OpenNodes
from disttree.growth.runs import VALUE_SHIFT, Runs
from disttree.growth.scan import Scoring, Workspace
from disttree.growth.ties import Ties
from disttree.jit import Array, kernel
from disttree.model.tree import NONE


class Id3(Cart):
    """A categorical feature has one value below its own split, so it is never tested twice on a path."""

    is_multiway = True

    def _scan_categories(
        self, runs: Runs, chosen: Array, nodes: OpenNodes, ties: Ties, work: Workspace, found: Found
    ) -> None:
        _score_categories(runs, chosen, nodes, self._scoring, self.layout.n_codes, work, found)

    def choose(self, scores: Array, nodes: OpenNodes) -> tuple[Array, Array]:
        feature, gain = super().choose(scores, nodes)
        return np.where(gain > self._ties(nodes).tolerance, feature, NONE), gain


class EveryFeature(Id3):
    """Finds each feature's own best split, not only the winner's."""

    def contenders(self, scores: Array, nodes: OpenNodes) -> Array:
        return np.ones(scores.shape[:2], bool)

    def _costs_to_beat(self, scores: Array) -> Array:
        return scores[:, :, 0]


@kernel
def _score_categories(
    runs: Runs,
    chosen: Array,
    nodes: OpenNodes,
    scoring: Scoring,
    n_codes: Array,
    work: Workspace,
    found: Found,
) -> None:
    for run in chosen:
        _, floats = sum_by_value(runs, run, nodes, scoring, work)
        if len(floats) > 1:
            found.scores[run, 0], found.cut[run] = 0.0, runs.start[run]
            for cost in costs_of(scoring.criterion, floats):
                found.scores[run, 0] += cost
            if runs.entries[runs.start[run]] >> VALUE_SHIFT == 0:
                found.missing_branch[run] = n_codes[runs.feature[run]] - 1
