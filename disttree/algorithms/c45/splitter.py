"""C4.5's splitter, with the conventions that give J48's trees. docs/algorithms.md states them.

Comparisons have an absolute tolerance, and a *scan* keeps the best candidate so far unless a later one is
clearly better. That depends on every candidate before it, so no bin can be ruled out in advance, and
`pick_threshold`, which takes the least cost, cannot serve.
"""

import numpy as np

from disttree._native import Array, Bools, Int64s, inlined, inner, kernel
from disttree._native.elementary import log2
from disttree.algorithms.c45.gaps import Gaps, is_clear_gap
from disttree.dataset import FeatureLayout
from disttree.dataset.binning.plan import Plan
from disttree.growth.criteria import costs_of
from disttree.growth.splitting import BestCuts, OpenNodes, Splitter, scan
from disttree.growth.splitting.categories import sum_by_value
from disttree.growth.splitting.runs import VALUE_SHIFT, Runs
from disttree.growth.splitting.scan import Scoring, Workspace, measure, open_node, open_run, score_cuts
from disttree.histograms.statistics import Statistic
from disttree.model.model import clear_maximum
from disttree.model.tree import J48_ZERO, NONE

# The scores: the best gain, the admissible cuts, the gain after the MDL correction, the split information
# times the weight, the pairs of neighbouring values, and those too close to cut between.
_BEST, _CUTS, _GAIN, _SPLIT, NEIGHBOURS, TOO_CLOSE = range(6)
_MANY_VALUES_PER_ROW = 0.3
_AVERAGE_SLACK = 1e-3
_LARGEST_MINIMUM_SIDE = 25.0


class C45Splitter(Splitter):
    blank_scores = (0.0,) * 6
    is_multiway = True

    def __init__(
        self, layout: FeatureLayout, statistic: Statistic, plan: Plan, min_weight: float, min_gap: float
    ) -> None:
        super().__init__(layout, statistic)
        self._scoring = Scoring.of("j48_entropy", 1, statistic.packing)
        self._min_weight, self._gaps = float(min_weight), Gaps.of(plan.bins, min_gap)
        many = _MANY_VALUES_PER_ROW * plan.n_rows
        has_many = layout.is_categorical & (many - (layout.n_codes - 1) < J48_ZERO)
        self._is_averaged = ~has_many | has_many.all()

    def may_split(self, nodes: OpenNodes) -> Array:
        weight = nodes.floats.cumsum(axis=1)[:, -1]
        return np.asarray((2 * self._min_weight - weight <= J48_ZERO) & (errors(nodes.floats) >= J48_ZERO))

    def scan(self, runs: Runs, nodes: OpenNodes, best: BestCuts, among: Bools | bool = True) -> None:
        """A feature with keys waits for the sorted search, or its cuts would be counted twice."""
        super().scan(runs, nodes, best, among & ~(runs.is_coarse & (self.layout.key_row[runs.feature] >= 0)))

    def scan_thresholds(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        work = Workspace.of(runs, self._scoring, with_weights=True)
        _scan_thresholds(runs, chosen, self._gaps, nodes, self._min_weight, work, best)

    def scan_categories(self, runs: Runs, chosen: Int64s, nodes: OpenNodes, best: BestCuts) -> None:
        work = Workspace.of(runs, self._scoring, with_weights=True)
        _scan_categories(runs, chosen, nodes, self._min_weight, work, best)

    def choose(self, scores: Array, nodes: OpenNodes) -> tuple[Array, Array]:
        gain, split, weight = scores[:, :, _GAIN], scores[:, :, _SPLIT], nodes.floats.cumsum(axis=1)[:, -1:]
        is_usable = (scores[:, :, _CUTS] > 0) & (self.layout.is_categorical | (gain >= J48_ZERO))
        n_averaged = (is_usable & self._is_averaged).sum(axis=1, keepdims=True)
        total = np.where(is_usable & self._is_averaged, gain, 0.0).cumsum(axis=1)[:, -1:]
        is_good = is_usable & (n_averaged > 0) & (gain >= total / np.maximum(n_averaged, 1) - _AVERAGE_SLACK)
        ratio = np.divide(gain * weight, split, np.zeros_like(gain), where=is_good & (split >= J48_ZERO))
        feature = clear_maximum(ratio, J48_ZERO)
        at_best = (np.arange(len(feature)), feature)
        feature = np.where(ratio[at_best] > J48_ZERO, feature, NONE)
        return feature, np.maximum(gain[at_best], 0.0) * weight[:, 0]


def errors(class_weights: Array) -> Array:
    """Each node's weight outside its majority class."""
    majority = class_weights[np.arange(len(class_weights)), clear_maximum(class_weights, J48_ZERO)]
    return np.asarray(class_weights.cumsum(axis=1)[:, -1] - majority)


@inlined
def _x_log_x(x: float) -> float:
    return x * log2(x) if x >= J48_ZERO else 0.0


@inlined
def _gain(removed: float, known: float, weight: float) -> float:
    """The entropy that a split removes from the rows with a value, spread over all of the node's weight."""
    return 0.0 if abs(removed * known / weight) < J48_ZERO else removed / weight


@inner
def _scan_thresholds(
    runs: Runs,
    chosen: Int64s,
    gaps: Gaps,
    nodes: OpenNodes,
    min_weight: float,
    work: Workspace,
    best: BestCuts,
) -> None:
    """Update `best` for the runs that `chosen` lists. Needs a workspace with side weights."""
    for run in chosen:
        node, scores = runs.node[run], best.scores[run]
        n_groups, centre = open_node(nodes.totals[node], work), nodes.centres[node]
        first = open_run(runs, run, n_groups, work)
        weight = measure(scan.WHOLE, n_groups, centre, work)[1]
        n_known, known, unsplit = measure(scan.KNOWN, n_groups, centre, work)
        least_side = 0.1 * known / nodes.totals.shape[1]
        if least_side - min_weight < J48_ZERO:
            least_side = min_weight
        elif least_side - _LARGEST_MINIMUM_SIDE > J48_ZERO:
            least_side = _LARGEST_MINIMUM_SIDE
        if 2 * least_side - n_known > J48_ZERO:
            continue
        n_cuts = score_cuts(runs, first, runs.stop[run], scan.MISSING_APART, n_groups, centre, work)
        best_gain, n_admissible, n_close, winner = scores[_BEST], 0, 0, NONE
        for cut in range(n_cuts):
            at = work.position[cut]
            below, above = runs.entries[at - 1] >> VALUE_SHIFT, runs.entries[at] >> VALUE_SHIFT
            if not is_clear_gap(gaps, runs.feature[run], runs.keys[below], runs.keys[above]):
                n_close += 1
            elif least_side - min(work.side_weights[0, cut], work.side_weights[1, cut]) < J48_ZERO:
                n_admissible += 1
                gain = _gain(unsplit - work.costs[0, cut], known, weight)
                if gain - best_gain > J48_ZERO:
                    best_gain, winner = gain, cut
        if winner >= 0:
            left, right = work.side_weights[0, winner], work.side_weights[1, winner]
            best.cut[run], scores[_BEST] = work.position[winner], best_gain
            scores[_SPLIT] = _x_log_x(weight) - _x_log_x(left) - _x_log_x(right) - _x_log_x(weight - known)
        scores[_CUTS] += n_admissible
        scores[NEIGHBOURS] += n_cuts
        scores[TOO_CLOSE] += n_close
        scores[_GAIN] = best_gain - log2(max(scores[_CUTS], 1.0)) / weight


@kernel
def _scan_categories(
    runs: Runs, chosen: Int64s, nodes: OpenNodes, min_weight: float, work: Workspace, best: BestCuts
) -> None:
    """Score a branch for each category, for the runs that `chosen` lists."""
    for run in chosen:
        _, floats = sum_by_value(runs, run, nodes, work)
        costs, pooled = costs_of(work.scoring.criterion, floats), np.zeros((1, floats.shape[1]))
        has_missing = runs.entries[runs.start[run]] >> VALUE_SHIFT == 0
        weight = known = left_over = spread = 0.0
        n_heavy = 0
        for value in range(len(floats)):
            is_known, own = value > 0 or not has_missing, 0.0
            for label in range(floats.shape[1]):
                own += floats[value, label]
                pooled[0, label] += floats[value, label] * is_known
            weight += own
            spread += _x_log_x(own)
            if is_known:
                known += own
                left_over += costs[value]
                n_heavy += min_weight - own < J48_ZERO
        if n_heavy >= 2:
            scores, best.cut[run] = best.scores[run], runs.start[run]
            scores[_GAIN] = _gain(costs_of(work.scoring.criterion, pooled)[0] - left_over, known, weight)
            scores[_CUTS], scores[_SPLIT] = 1.0, _x_log_x(weight) - spread
