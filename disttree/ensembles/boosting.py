"""Boost round by round, keeping the loss curves and stopping when the held-out loss no longer falls."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from disttree._io.progress import Countdown, EnsembleProgress, stage
from disttree._native import Floats, Int64s
from disttree.algorithms.newton.splitter import FEW_CATEGORIES
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, Shard, View, viewed
from disttree.dataset.sampling import Sampling, keys_for
from disttree.dataset.validation import Validation
from disttree.ensembles.losses import loss_class
from disttree.ensembles.losses.base import Loss
from disttree.ensembles.rounds import Step, grow_round, root_quantiles
from disttree.ensembles.scores import GradientView, LossSums, NewTrees, RunningScores, ShardScores
from disttree.ensembles.state import EnsembleState
from disttree.errors import InputError
from disttree.histograms.builder import totals_of
from disttree.histograms.statistics import Statistic, statistic_of
from disttree.model.tree import Tree

BYTES_PER_SCORE = 40  # for each row: the score, a snapshot of it, two derivatives and a position


class Booster:
    """One fit; or a fit for each fold, all in step, which stop by the mean of their held-out losses."""

    def __init__(
        self,
        datasets: Sequence[EncodedData],
        parameters: Parameters,
        states: Sequence[EnsembleState],
        validation: Validation | None = None,
    ) -> None:
        self._datasets, self._parameters, self._states, first = datasets, parameters, states, datasets[0]
        self._loss = loss_class(parameters)(first.plan.target, parameters)
        self._seed = parameters.random_state or 0
        holds_out = parameters.n_iter_no_change and not validation and first.fold is None
        held_share = parameters.validation_fraction if holds_out else 0.0
        holdout = Sampling(held_share=held_share, held_key=int(keys_for(self._seed, 2, np.zeros(1))[0]))
        self._holdouts = [replace(holdout, fold=dataset.fold) for dataset in datasets]
        priors, self._n_rows = zip(*_baselines(self._loss, datasets, self._holdouts), strict=True)
        for state, prior in zip(states, priors, strict=True):
            state.prior = prior
        self._training = RunningScores(first, self._loss, priors)
        self._validation = validation and RunningScores(first, self._loss, priors, validation)
        self._training.add([NewTrees(state.trees) for state in states])

    @property
    def _n_rounds(self) -> int:
        return len(self._states[0].trees) // self._loss.n_outputs

    def run(self, progress: EnsembleProgress, is_tol_relative: bool) -> None:
        """Add rounds to the states until there are enough, and then keep only the best."""
        parameters, states, layout = self._parameters, self._states, self._datasets[0].layout
        with_noise = bool((layout.is_categorical & (layout.n_codes > FEW_CATEGORIES)).any())
        patience = parameters.n_iter_no_change
        curves = ["train_loss", "validation_loss"] if patience or self._validation else ["train_loss"]
        has_held_rows = bool(patience) and not self._validation
        countdown = Countdown("rounds", self._n_rounds, parameters.n_estimators, bool(patience))
        while True:
            with stage(f"loss after round {self._n_rounds}"):
                n_rounds, sums = (
                    self._n_rounds,
                    self._training.sums(self._holdouts, has_held_rows, with_noise),
                )
            if n_rounds > len(states[0].history.get("train_loss", ())):
                self._record(sums, curves)
                latest = (fmean(state.history[name][-1] for state in states) for name in curves)
                progress(f"round {n_rounds}", 1.0, countdown.at(n_rounds, *latest))
            n_best = n_rounds
            if patience:
                held_losses = mean_held_losses([state.history for state in states])
                n_best = best_rounds(held_losses, parameters.tol, is_tol_relative)
            is_finished = n_rounds == parameters.n_estimators or n_rounds - n_best >= (patience or 1)
            for state in states if n_rounds else ():
                state.save(is_finished)
            if is_finished:
                break
            with stage(f"round {n_rounds + 1}"):
                self._add_round(sums)
        for state in states:
            del state.trees[n_best * self._loss.n_outputs :]
        for scores in filter(None, [self._training, self._validation]):
            scores.release()

    def _record(self, sums: Sequence[LossSums], curves: Sequence[str]) -> None:
        for state, own in zip(self._states, sums, strict=True):
            state.history.setdefault("train_loss", []).append(float(own.loss / own.weight))
            if "validation_loss" in curves:
                state.history.setdefault("validation_loss", []).append(self._held_loss(state, own))

    def _held_loss(self, state: EnsembleState, sums: LossSums) -> float:
        if self._validation is None:
            return float(sums.held_loss / sums.held_weight)
        self._validation.add([NewTrees(state.trees[self._validation.scorers[0].n_trees :])])
        (sums,) = self._validation.sums([Sampling()], with_held=False, with_noise=False)
        return float(sums.loss / sums.weight)

    def _add_round(self, sums: Sequence[LossSums]) -> None:
        """A round that overshoots is grown again with damped steps, as are all that follow."""
        steps = [self._step(slot, own) for slot, own in enumerate(sums)]
        rounds, may_damp = grow_round(steps, self._parameters), self._parameters.max_delta_step
        for slot, step in enumerate(steps):
            if (
                may_damp
                and not step.is_damped
                and self._overshoots(slot, rounds[slot].trees, sums[slot].loss)
            ):
                self._states[slot].history["damped_from_round"] = self._n_rounds + 1
                (rounds[slot],) = grow_round([step._replace(is_damped=True)], self._parameters)
        for state, new in zip(self._states, rounds, strict=True):
            state.trees += new.trees
        self._training.add(rounds)

    def _step(self, slot: int, sums: LossSums) -> Step:
        training, state, n_rows = self._training, self._states[slot], self._n_rows[slot]
        sampling = replace(self._holdouts[slot], rate=max(self._parameters.subsample, 1 / n_rows))
        (key,) = sampling.tree_keys(training.shards, n_rows, self._seed, np.array([self._n_rounds]))
        seeds = keys_for(self._seed, 1, len(state.trees) + np.arange(self._loss.n_outputs)).tolist()
        view = partial(GradientView, sampling=sampling, key=int(key), scorer=training.scorers[slot])
        return Step(
            dataset=replace(self._datasets[slot], shards=training.shards),
            views=[view(seed=seed, output=output) for output, seed in enumerate(seeds)],
            scores=training.spans[slot],
            noise=float(sums.squared_gradient / sums.hessian) if sums.hessian else 0.0,
            is_damped="damped_from_round" in state.history,
        )

    def _overshoots(self, slot: int, trees: Sequence[Tree], loss_before: Fraction) -> bool:
        """Whether a round's Newton steps are extreme, or raise the training loss. Short ones need no pass."""
        moves = np.concatenate([tree.value[tree.is_leaf] for tree in trees])
        if np.array_equal(moves, self._loss.safe_moves(moves, float(self._parameters.learning_rate))):
            return False
        is_extreme = abs(moves).max() > self._loss.longest_move
        return bool(is_extreme or self._training.loss_with(slot, self._holdouts[slot], trees) > loss_before)


def mean_held_losses(histories: Sequence[Mapping[str, Any]]) -> list[float]:
    """For each round, over fits that went in step."""
    return list(map(fmean, zip(*(each.get("validation_loss", ()) for each in histories), strict=True)))


def best_rounds(losses: list[float], tolerance: float, is_relative: bool) -> int:
    """How many rounds it took to make the last improvement of more than the tolerance."""
    best = 0
    for index, loss in enumerate(losses):
        best = index if loss < losses[best] - tolerance * (losses[best] if is_relative else 1) else best
    return min(best + 1, len(losses))


def _baselines(
    loss: Loss, datasets: Sequence[EncodedData], holdouts: Sequence[Sampling]
) -> Iterator[tuple[Floats, int]]:
    """For each fit, the best constant scores, and the number of rows that are not held out."""
    statistics = list(map(statistic_of, datasets))
    views = viewed(datasets[0].shards, [View(sampling=holdout) for holdout in holdouts])
    by_fit = views.reduce(partial(_totals_by_root, statistics), _added)
    at_zero = ShardScores(loss=loss, prior=np.zeros(loss.n_outputs))
    for dataset, holdout, statistic, totals in zip(datasets, holdouts, statistics, by_fit, strict=True):
        n_rows = int(statistic.rows(totals)[0])
        if holdout.held_share and n_rows in (0, dataset.plan.n_rows):
            raise InputError(
                f"`validation_fraction` holds out {'all' if not n_rows else 'none'} of the "
                f"{dataset.plan.n_rows:,} rows. Change it, or give more rows."
            )
        targets = GradientView(sampling=holdout, is_cached=False, scorer=at_zero, of_residuals=True)
        yield loss.baseline(statistic.means(totals)[0], partial(root_quantiles, dataset, targets)), n_rows


def _totals_by_root(statistics: Sequence[Statistic], shards: Iterable[Shard]) -> list[Int64s]:
    totals = [totals_of(statistic, ()) for statistic in statistics]
    for shard in shards:
        totals[shard.root] += totals_of(statistics[shard.root], [shard])
    return totals


def _added(first: list[Int64s], second: list[Int64s]) -> list[Int64s]:
    return list(map(operator.add, first, second))
