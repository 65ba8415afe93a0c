"""Grow one round's boosted trees, and work out the step that each leaf takes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from disttree.binning.bins import Bins
from disttree.engines import Dataset, Engine
from disttree.engines.viewed import Viewed
from disttree.ensembles.scores import RunningScores, Shortcut, Steps
from disttree.ensembles.together import Roots, grow_together
from disttree.growth.draft import Draft
from disttree.growth.drawn import DrawnFeatures
from disttree.growth.finish import thresholds_of
from disttree.growth.medians import quantiles
from disttree.growth.newton import Limits, Newton
from disttree.growth.rules import StoppingRule
from disttree.histograms.gradients import Gradients
from disttree.histograms.layout import Layout
from disttree.histograms.shard import Shard
from disttree.jit import Array
from disttree.model.tree import NONE, Branching, Tree, parents, sum_upward


@dataclass(frozen=True)
class Booster:
    bins: tuple[Bins, ...]
    layout: Layout
    statistic: Gradients
    limits: Limits
    stop: StoppingRule
    n_drawn: int
    learning_rate: float
    threads: Engine

    def round(
        self, running: RunningScores, roots: Roots, paths: Array, noise: float
    ) -> tuple[list[Tree], list[Shortcut]]:
        """A tree for each score. They share their rows, and unless they grow best first, their passes."""
        statistic, outputs = self.statistic, list(range(len(paths)))
        noise = float(np.ldexp(noise, statistic.hessian_exponent - 2 * statistic.gradient_exponent))
        rule: Any = Newton(self.layout, statistic, self.limits._replace(noise=noise))
        rule = rule if self.n_drawn == self.layout.n_features else DrawnFeatures(rule, self.n_drawn)
        trees, shortcuts = [], []
        for own in [[each] for each in outputs] if self.stop.max_leaves else [outputs]:
            steps = Steps(running.scorer, replace(roots, keys=[*roots.keys] * len(own)), own)
            grower = grow_together(
                Viewed(running.shards, steps), paths[own], rule, self.stop, self.threads, 1.0
            )
            residuals = Viewed(running.shards, replace(steps, of_residuals=True))
            for root, (branching, kept) in enumerate(grower.shapes()):
                shortcuts.append(Shortcut(grower.draft.name, root, np.zeros(len(grower.draft), np.int32)))
                shortcuts[-1].node[kept] = np.arange(len(kept))
                trees.append(
                    self._finished(grower.draft, branching, kept, steps.scorer.loss.quantile, residuals)
                )
        return trees, shortcuts

    def _finished(
        self,
        draft: Draft,
        branching: Branching,
        kept: Array,
        quantile: float | None,
        residuals: Dataset[Shard],
    ) -> Tree:
        statistic, totals, parent = self.statistic, draft.totals[kept], parents(branching.n_children)
        (hessian, gradient), is_leaf = statistic.floats(totals).T, branching.n_children == 0
        if quantile is None:
            in_units = -gradient / np.maximum(hessian + self.limits.l2, self.limits.min_hessian)
            step = np.ldexp(in_units, statistic.gradient_exponent - statistic.hessian_exponent)
        else:
            # Best-first growth leaves splits in the draft below the tree's leaves, so rows must walk up.
            above = draft.parent if self.stop.max_leaves else np.full(len(draft), NONE)
            step = np.zeros(len(kept))
            step[is_leaf] = quantiles(draft, kept[is_leaf], above, quantile, residuals)
            step = np.where(is_leaf, step, sum_upward(step * hessian, parent) / hessian)
        # A tree's gains are read off its impurities, so each node gets what its splits remove, by Hessian.
        removed = sum_upward(draft.gain[kept] * ~is_leaf, parent) / hessian
        impurity = np.ldexp(removed, 2 * (statistic.gradient_exponent - statistic.hessian_exponent))
        return Tree(
            branching,
            thresholds_of(draft, branching, kept, self.bins),
            statistic.rows(totals),
            hessian / hessian[0],
            impurity,
            self.learning_rate * step[:, None],
        )
