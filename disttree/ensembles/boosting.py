"""Boost round by round, keeping the loss curves and stopping when the held-out loss no longer falls."""

import operator
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from disttree._io.progress import Countdown, EnsembleProgress, stage
from disttree._native import Floats
from disttree.algorithms.newton.splitter import FEW_CATEGORIES
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, View, viewed
from disttree.dataset.sampling import Sampling, keys_for
from disttree.dataset.validation import Validation
from disttree.ensembles.losses import loss_class
from disttree.ensembles.losses.base import Loss
from disttree.ensembles.rounds import grow_round, root_quantiles
from disttree.ensembles.scores import GradientView, LossSums, RunningScores, Scorer
from disttree.ensembles.state import EnsembleState
from disttree.errors import InputError
from disttree.histograms.builder import totals_of
from disttree.histograms.statistics import statistic_of
from disttree.model.tree import Tree

BYTES_PER_SCORE = 40  # for each row: the score, a snapshot of it, two derivatives and a position


class Booster:
    def __init__(
        self,
        dataset: EncodedData,
        parameters: Parameters,
        validation: Validation | None,
        state: EnsembleState,
    ) -> None:
        self._dataset, self._parameters, self._state = dataset, parameters, state
        self._loss = loss_class(parameters)(dataset.plan.target, parameters)
        self._seed = parameters.random_state or 0
        held_share = parameters.validation_fraction if parameters.n_iter_no_change and not validation else 0.0
        self._holdout = Sampling(held_share=held_share, held_key=int(keys_for(self._seed, 2, np.zeros(1))[0]))
        state.prior, self._n_rows = _baseline(dataset, self._loss, self._holdout)
        self._training = RunningScores(dataset, self._loss, state.prior)
        self._validation = validation and RunningScores(dataset, self._loss, state.prior, validation)
        self._training.add(state.trees)

    @property
    def _n_rounds(self) -> int:
        return len(self._state.trees) // self._loss.n_outputs

    def run(self, progress: EnsembleProgress, is_tol_relative: bool) -> None:
        """Add rounds to the state until there are enough, and then keep only the best."""
        parameters, state, layout = self._parameters, self._state, self._dataset.layout
        with_noise = bool((layout.is_categorical & (layout.n_codes > FEW_CATEGORIES)).any())
        losses, patience = state.history.setdefault("train_loss", []), parameters.n_iter_no_change
        has_held_rows = self._validation or self._holdout.held_share
        held_losses = state.history.setdefault("validation_loss", []) if has_held_rows else []
        countdown = Countdown("rounds", self._n_rounds, parameters.n_estimators, bool(patience))
        while True:
            with stage(f"loss after round {self._n_rounds}"):
                n_rounds, sums = self._n_rounds, self._training.sums(self._holdout, with_noise)
            if n_rounds > len(losses):
                losses.append(float(sums.loss / sums.weight))
                held_losses += [self._held_loss(sums)] if has_held_rows else []
                progress(f"round {n_rounds}", 1.0, countdown.at(n_rounds, losses[-1], *held_losses[-1:]))
            n_best = _best_rounds(held_losses, parameters.tol, is_tol_relative) if patience else n_rounds
            is_finished = n_rounds == parameters.n_estimators or n_rounds - n_best >= (patience or 1)
            if n_rounds:
                state.save(is_finished)
            if is_finished:
                del state.trees[n_best * self._loss.n_outputs :]
                self._training.release()
                return
            with stage(f"round {n_rounds + 1}"):
                self._add_round(sums)

    def _held_loss(self, sums: LossSums) -> float:
        if self._validation is None:
            return float(sums.held_loss / sums.held_weight)
        self._validation.add(self._state.trees[self._validation.scorer.n_trees :])
        sums = self._validation.sums(Sampling())
        return float(sums.loss / sums.weight)

    def _add_round(self, sums: LossSums) -> None:
        """A round that overshoots is grown again with damped steps, as are all that follow."""
        training, history, n_outputs = self._training, self._state.history, self._loss.n_outputs
        sampling = replace(self._holdout, rate=max(self._parameters.subsample, 1 / self._n_rows))
        (key,) = sampling.tree_keys(training.shards, self._n_rows, self._seed, np.array([self._n_rounds]))
        seeds = keys_for(self._seed, 1, len(self._state.trees) + np.arange(n_outputs)).tolist()
        view = partial(GradientView, sampling=sampling, key=int(key), scorer=training.scorer)
        views = [view(seed=seed, output=output) for output, seed in enumerate(seeds)]
        noise = float(sums.squared_gradient / sums.hessian) if sums.hessian else 0.0
        dataset = replace(self._dataset, shards=training.shards)
        one_round = partial(grow_round, dataset, self._parameters, views, training.span, noise)
        is_damped = "damped_from_round" in history
        trees, shortcuts = one_round(is_damped)
        if not is_damped and self._parameters.max_delta_step and self._overshoots(trees, sums.loss):
            history["damped_from_round"] = self._n_rounds + 1
            trees, shortcuts = one_round(True)
        self._state.trees += trees
        training.add(trees, shortcuts)

    def _overshoots(self, trees: list[Tree], loss_before: Fraction) -> bool:
        """Whether a round's Newton steps are extreme, or raise the training loss. Short ones need no pass."""
        moves = np.concatenate([tree.value[tree.is_leaf] for tree in trees])
        if np.array_equal(moves, self._loss.safe_moves(moves, float(self._parameters.learning_rate))):
            return False
        is_extreme = abs(moves).max() > self._loss.longest_move
        return bool(is_extreme or self._training.loss_with(self._holdout, trees) > loss_before)


def _best_rounds(losses: list[float], tolerance: float, is_relative: bool) -> int:
    """How many rounds it took to make the last improvement of more than the tolerance."""
    best = 0
    for index, loss in enumerate(losses):
        best = index if loss < losses[best] - tolerance * (losses[best] if is_relative else 1) else best
    return min(best + 1, len(losses))


def _baseline(dataset: EncodedData, loss: Loss, holdout: Sampling) -> tuple[Floats, int]:
    """The best constant scores, and the number of rows that are not held out."""
    statistic, kept = statistic_of(dataset), viewed(dataset.shards, [View(sampling=holdout)])
    totals = kept.reduce(partial(totals_of, statistic), operator.add)
    n_rows = int(statistic.rows(totals)[0])
    if holdout.held_share and n_rows in (0, dataset.plan.n_rows):
        raise InputError(
            f"`validation_fraction` holds out {'all' if not n_rows else 'none'} of the "
            f"{dataset.plan.n_rows:,} rows. Change it, or give more rows."
        )
    at_zero = Scorer(loss=loss, prior=np.zeros(loss.n_outputs))
    targets = GradientView(sampling=holdout, is_cached=False, scorer=at_zero, of_residuals=True)
    return loss.baseline(statistic.means(totals)[0], partial(root_quantiles, dataset, targets)), n_rows
