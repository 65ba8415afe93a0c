"""Grow one round's boosted trees, a tree for each score, and work out how far each leaf moves its score."""

import operator
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from disttree._native import Floats
from disttree.algorithms.newton.algorithm import Newton
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, Shard, Span, viewed
from disttree.engines import Distributed
from disttree.ensembles.losses.base import Loss
from disttree.ensembles.scores import GradientView, NewTrees, Shortcut
from disttree.errors import InputError
from disttree.growth.grow import grow
from disttree.growth.quantiles import quantiles
from disttree.growth.tree import GrowingTree, Skeleton
from disttree.histograms.builder import totals_of
from disttree.histograms.gradients import Gradients
from disttree.model.tree import NONE, parents, sum_upward

_LARGEST_WEIGHT = 1e50


def gradient_statistic(dataset: EncodedData, loss: Loss, scores: Span) -> Gradients:
    heaviest = dataset.plan.heaviest
    gradient, hessian = loss.ranges(dataset.plan.target_span or Span(0.0, 1.0), scores)
    if not 1 / _LARGEST_WEIGHT < heaviest < _LARGEST_WEIGHT or heaviest * gradient > 1e152:
        raise InputError(f"The weights reach {heaviest:g}, which is too far from 1 for boosting. Scale them.")
    return Gradients(heaviest * gradient, heaviest * hessian)


class Step(NamedTuple):
    """What one fit needs for its next round."""

    dataset: EncodedData
    views: list[GradientView]  # one for each score
    scores: Span
    noise: float
    is_damped: bool  # then the L2 penalty is at least 1, and no move can raise the loss


def grow_round(steps: Sequence[Step], parameters: Parameters) -> list[NewTrees]:
    """Fits whose rules agree grow their trees in the same passes. All are on the same shards."""
    loss, rate, given = (
        steps[0].views[0].scorer.loss,
        float(parameters.learning_rate),
        parameters.max_delta_step,
    )
    max_step = np.inf if isinstance(given, str) or not given else float(given)
    alike: dict[Hashable, tuple[Newton, list[tuple[int, GradientView]]]] = {}
    for at, (dataset, views, scores, noise, is_damped) in enumerate(steps):
        statistic, bound = gradient_statistic(dataset, loss, scores), np.inf if loss.refits else max_step
        newton = Newton(
            dataset, parameters, statistic, least_l2=float(is_damped), max_step=bound, noise=noise
        )
        alike.setdefault(newton.rules, (newton, []))[1].extend((at, view) for view in views)

    dataset, trees, shortcuts = steps[0].dataset, defaultdict(list), defaultdict(list)
    for newton, own in alike.values():
        for (at, view), (tree, skeleton) in zip(own, grow(dataset, newton, [v for _, v in own]), strict=True):
            unshrunk = _refitted(skeleton, view, dataset.shards) if loss.refits else tree.value
            moves = rate * np.clip(unshrunk, -max_step, max_step)
            trees[at].append(
                replace(tree, value=loss.safe_moves(moves, rate) if steps[at].is_damped else moves)
            )
            numbers = np.zeros(len(skeleton.source), np.int32)
            numbers[skeleton.nodes] = np.arange(len(tree))
            shortcuts[at].append(Shortcut(skeleton.source.name, int(skeleton.nodes[0]), numbers))
    return [NewTrees(trees[at], shortcuts[at]) for at in range(len(steps))]


def _refitted(skeleton: Skeleton, view: GradientView, shards: Distributed[Shard]) -> Floats:
    """The loss's own step at each leaf, and at a split the mean of those below it."""
    source, n_children = skeleton.source, skeleton.branching.n_children
    is_leaf, root = n_children == 0, int(skeleton.nodes[0])
    residuals = viewed(shards, [replace(view, of_residuals=True)], root)
    # Best-first growth may have split below the tree's leaves, and then rows must walk up to them.
    above = source.parent if len(source) > len(is_leaf) else np.full(len(source), NONE)
    steps, hessian = np.zeros(len(is_leaf)), source.statistic.weights(skeleton.totals)
    of_leaves = partial(quantiles, source, skeleton.nodes[is_leaf], above, residuals)
    steps[is_leaf] = view.scorer.loss.refit(of_leaves)
    return np.where(is_leaf, steps, sum_upward(steps * hessian, parents(n_children)) / hessian)[:, None]


def root_quantiles(dataset: EncodedData, view: GradientView, quantile: float) -> Floats:
    """Of the residuals of all the view's rows."""
    statistic = gradient_statistic(dataset, view.scorer.loss, Span(0.0, 0.0))
    root, residuals = GrowingTree(dataset.layout, statistic), viewed(dataset.shards, [view])
    root.totals = residuals.reduce(partial(totals_of, statistic), operator.add)
    return quantiles(root, np.zeros(1, np.int64), root.parent, residuals, quantile)
