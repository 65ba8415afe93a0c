"""Boost round by round, keeping the loss curves and stopping when the held-out loss no longer falls."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from disttree.engines import Dataset
from disttree.engines.viewed import Viewed
from disttree.ensembles.losses import LogLoss, Loss, Pinball, SquaredError
from disttree.ensembles.scores import RunningScores, Steps
from disttree.ensembles.steps import Booster
from disttree.ensembles.together import Roots
from disttree.errors import InputError
from disttree.growth.draft import Draft
from disttree.growth.medians import quantiles
from disttree.growth.newton import FEW_CATEGORIES, Limits
from disttree.histograms.draws import Sampling, keys_for
from disttree.histograms.gradients import Gradients
from disttree.histograms.shard import Shard
from disttree.histograms.statistics import Moments
from disttree.histograms.tasks import added, totals_of
from disttree.jit import Array
from disttree.jobs.encoding import Encoded
from disttree.jobs.grove import Grove
from disttree.jobs.parameters import Parameters, row_count
from disttree.jobs.rules import stopping_rule
from disttree.jobs.validation import Validation
from disttree.progress import Progress

_LEAST_HESSIAN = 1e-3  # of a leaf, as in LightGBM: less would let its step explode
_LARGEST_WEIGHT = 1e50


def boost(
    job: Encoded, parameters: Parameters, validation: Validation | None, grove: Grove, progress: Progress
) -> None:
    seed, loss, patience = parameters.random_state or 0, _loss(job, parameters), parameters.n_iter_no_change
    held_share = parameters.validation_fraction if patience and validation is None else 0.0
    holding = Sampling(held_share=held_share, held_key=int(keys_for(seed, 2, np.zeros(1))[0]))
    booster, n_outputs = _booster(job, parameters, loss), loss.n_outputs
    grove.prior, n_rows = _prior(job, loss, booster.statistic, holding)
    sampling = replace(holding, rate=max(parameters.subsample, 1 / n_rows))
    training = RunningScores(job.shards, job.plan.bins, job.layout, job.keeper, loss, grove.prior)
    held = None if validation is None else RunningScores(*validation, job.keeper, loss, grove.prior)
    with_noise = bool((job.layout.is_categorical & (job.layout.n_codes > FEW_CATEGORIES)).any())

    training.add(grove.trees)
    losses = grove.history.setdefault("train_loss", [])
    held_losses = grove.history.setdefault("validation_loss", []) if held or held_share else []
    while True:
        n_rounds = len(grove.trees) // n_outputs
        sums = training.sums(holding, with_noise)
        if n_rounds > len(losses):
            losses.append(float(sums.loss / sums.weight))
            if held is not None:
                held.add(grove.trees[held.scorer.n_trees :])
                held_losses.append(float((found := held.sums(Sampling())).loss / found.weight))
            elif held_share:
                held_losses.append(float(sums.held_loss / sums.held_weight))
            progress(f"round {n_rounds}", 1.0)
        n_best = _best_rounds(held_losses, parameters.tol) if patience else n_rounds
        is_finished = n_rounds == parameters.n_estimators or n_rounds - n_best >= (patience or 1)
        if n_rounds:
            grove.save(is_finished)
        if is_finished:
            del grove.trees[n_best * n_outputs :]
            return
        keys = sampling.tree_keys(training.shards, n_rows, seed, np.array([n_rounds])).tolist()
        paths = keys_for(seed, 1, n_rounds * n_outputs + np.arange(n_outputs))
        noise = float(sums.squared_gradient / sums.hessian) if sums.hessian else 0.0
        new, shortcuts = booster.round(training, Roots(sampling, keys, True), paths, noise)
        grove.trees += new
        training.add(new, shortcuts)


def _best_rounds(losses: list[float], tolerance: float) -> int:
    """How many rounds it took to make the last improvement of more than the tolerance."""
    best = 0
    for index, loss in enumerate(losses):
        best = index if loss < losses[best] - tolerance else best
    return min(best + 1, len(losses))


def _loss(job: Encoded, parameters: Parameters) -> Loss:
    if (classes := job.plan.target.classes) is not None:
        if len(classes) < 2:
            raise InputError("The target has only one class, and boosting needs two. Check the data.")
        return LogLoss(len(classes))
    if parameters.loss == "squared_error":
        return SquaredError()
    return Pinball(0.5, 2.0) if parameters.loss == "absolute_error" else Pinball(float(parameters.alpha))


def _booster(job: Encoded, parameters: Parameters, loss: Loss) -> Booster:
    span, weights = job.plan.target_span, job.plan.weight_span
    heaviest = weights.high if weights is not None and weights.low < weights.high else 1.0
    largest = heaviest * loss.largest_gradient(span.high - span.low if span else 1.0)
    if not 1 / _LARGEST_WEIGHT < heaviest < _LARGEST_WEIGHT or largest > 1e152:
        raise InputError(f"The weights reach {heaviest:g}, which is too far from 1 for boosting. Scale them.")
    statistic = Gradients(largest, heaviest)
    l2, min_hessian = np.ldexp(
        [parameters.l2_regularization, _LEAST_HESSIAN * min(1.0, heaviest)], -statistic.hessian_exponent
    ).tolist()
    limits = Limits(l2, min_hessian, row_count(parameters.min_samples_leaf, job.plan.n_rows), 0.0)
    stop, n_drawn = stopping_rule(job, parameters), parameters.n_drawn(job.layout.n_features)
    rate = float(parameters.learning_rate)
    return Booster(job.plan.bins, job.layout, statistic, limits, stop, n_drawn, rate, job.driver_threads)


def _prior(job: Encoded, loss: Loss, gradients: Gradients, holding: Sampling) -> tuple[Array, int]:
    """The best constant scores, and the number of rows that are not held out."""
    used: Dataset[Shard] = (
        Viewed(job.shards, partial(_without_held, holding)) if holding.held_share else job.shards
    )
    totals = used.reduce(partial(totals_of, job.statistic), added)
    n_rows = int(job.statistic.rows(totals)[0])
    if holding.held_share and n_rows in (0, job.plan.n_rows):
        raise InputError(
            f"`validation_fraction` holds out {'all' if not n_rows else 'none'} of the {job.plan.n_rows:,} "
            "rows. Change it, or give more rows."
        )
    if isinstance(loss, LogLoss):
        return loss.first_scores(job.statistic.floats(totals)[0]), n_rows
    if loss.quantile is None:
        assert isinstance(job.statistic, Moments)
        return job.statistic.means(totals), n_rows
    at_zero = RunningScores(used, job.plan.bins, job.layout, job.keeper, loss, np.zeros(1)).scorer
    targets = Viewed(used, Steps(at_zero, Roots(Sampling(), [0], False), [0], of_residuals=True))
    root = Draft(job.layout, gradients)
    root.totals = targets.reduce(partial(totals_of, gradients), added)
    return quantiles(root, np.zeros(1, np.int64), root.parent, loss.quantile, targets), n_rows


def _without_held(holding: Sampling, shard: Shard) -> Iterable[Shard]:
    return [shard.take(np.flatnonzero(~holding.is_held(shard)))]
