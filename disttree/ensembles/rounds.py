"""Grow one round's boosted trees, a tree for each score, and work out how far each leaf moves its score."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from disttree.algorithms.newton.algorithm import Newton
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, Span
from disttree.ensembles.gradient_view import GradientView
from disttree.ensembles.light_leaves import precise_steps
from disttree.ensembles.loss_sums import LossSums
from disttree.ensembles.losses.base import Loss
from disttree.ensembles.residuals import refitted
from disttree.ensembles.scores import NewTrees
from disttree.ensembles.shard_scores import Shortcut
from disttree.errors import InputError
from disttree.growth.grow import grow
from disttree.histograms.gradients import Gradients, WideGradients

_LARGEST_GRADIENT = 1e152  # so that its square is finite


def with_room_for(targets: Span | None, first_scores: Span) -> Span:
    """The targets' span, widened if the scores begin far outside it, as with an offset."""
    if targets is None:
        return Span(0.0, 1.0)
    whole = targets.merge(first_scores)
    return targets if whole.high - whole.low <= 2 * (targets.high - targets.low) else whole


def gradient_statistic(heaviest: float, loss: Loss, ranges: tuple[float, float], sums: LossSums) -> Gradients:
    """Its units come from the loss's `ranges`, or if it has none from this round's own `sums`."""
    if (sums.absolute_gradient if loss.is_unbounded else heaviest * ranges[0]) > _LARGEST_GRADIENT:
        raise InputError(
            f"The weights reach {heaviest:g}, which with this target is too far from 1 for boosting. "
            "Scale them, or the target."
        )
    if loss.is_unbounded:
        return WideGradients(float(sums.absolute_gradient), float(sums.hessian))
    return Gradients(heaviest * ranges[0], heaviest * ranges[1])


class Step(NamedTuple):
    """What one fit needs for its next round."""

    dataset: EncodedData
    views: list[GradientView]  # one for each score
    statistic: Gradients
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
    for at, step in enumerate(steps):
        newton = _newton(step, loss, parameters, np.inf if loss.refits else max_step)
        alike.setdefault(newton.rules, (newton, []))[1].extend((at, view) for view in step.views)

    trees, shortcuts, routers = defaultdict(list), defaultdict(list), defaultdict(list)
    for newton, own in alike.values():
        all_grown = grow(steps[0].dataset, newton, [view for _, view in own])
        for (at, view), grown in zip(own, all_grown, strict=True):
            tree, skeleton = grown
            unshrunk, dataset = tree.value, steps[at].dataset
            if loss.refits:
                unshrunk = newton.constrained(skeleton, refitted(grown, view, dataset))
            elif loss.is_unbounded and not parameters.gradient_bits:
                l2 = float(parameters.l2_regularization)
                unshrunk = precise_steps(grown, steps[at].statistic, view, dataset, l2)
                unshrunk = newton.constrained(skeleton, unshrunk)
            moves = loss.moves(np.clip(unshrunk, -max_step, max_step), rate)
            trees[at].append(
                replace(tree, value=loss.safe_moves(moves, rate) if steps[at].is_damped else moves)
            )
            numbers = np.zeros(len(skeleton.source), np.int32)
            numbers[skeleton.nodes] = np.arange(len(tree))
            shortcuts[at].append(Shortcut(skeleton.source.name, int(skeleton.nodes[0]), numbers))
            last_left = dataset.plan.cuts.last_left(skeleton.branching, skeleton.below, skeleton.above)
            routers[at].append(dataset.layout.router(tree.branching, last_left))
    return [NewTrees(trees[at], shortcuts[at], routers[at]) for at in range(len(steps))]


def _newton(step: Step, loss: Loss, parameters: Parameters, max_step: float) -> Newton:
    unit = loss.hessian_unit(step.dataset.plan.target_span or Span(0.0, 1.0))
    return Newton(
        step.dataset,
        parameters.but(min_child_weight=unit * parameters.min_child_weight),
        step.statistic,
        least_l2=unit * step.is_damped,
        max_step=max_step,
        noise=step.noise,
    )
