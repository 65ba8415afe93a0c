"""Boost round by round, keeping the loss curves and stopping when the held-out loss no longer falls."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from statistics import fmean

import numpy as np

from disttree._io.progress import Countdown, EnsembleProgress, stage
from disttree.algorithms.newton.splitter import FEW_CATEGORIES
from disttree.algorithms.parameters import HIST, Parameters
from disttree.dataset import EncodedData
from disttree.dataset.coalescing import coalesced
from disttree.dataset.sampling import Sampling, keys_for
from disttree.dataset.validation import Validation
from disttree.ensembles.baseline import baselines
from disttree.ensembles.gradient_draws import planned_draw
from disttree.ensembles.gradient_view import GradientView
from disttree.ensembles.loss_sums import LossSums, Wanted
from disttree.ensembles.losses import loss_class
from disttree.ensembles.losses.base import Loss
from disttree.ensembles.residuals import root_quantiles
from disttree.ensembles.rounds import Step, gradient_statistic, grow_round, with_room_for
from disttree.ensembles.scores import NewTrees, RunningScores
from disttree.ensembles.shard_scores import ShardScores
from disttree.ensembles.state import EnsembleState
from disttree.ensembles.stopping import best_rounds, mean_held_losses
from disttree.errors import InputError
from disttree.model.tree import Tree

BYTES_PER_SCORE = 40  # for each row: the score, a snapshot of it, two derivatives and a position
BYTES_PER_DRAW = 17  # more, if derivatives are sampled or quantized
_MOST_NOISE = Fraction(1e308)  # that a float holds


def loss_for(dataset: EncodedData, parameters: Parameters, validation: Validation | None = None) -> Loss:
    """Refuses data that the loss cannot take."""
    loss = loss_class(parameters)(dataset.plan.target, parameters)
    if dataset.offset is not None and loss.n_outputs > 1:
        raise InputError(
            f"An offset is added to one score, but {loss.n_outputs} classes have one each. "
            "Leave it out, or make it a feature."
        )
    loss.check(dataset, validation)
    return loss


class Booster:
    """One fit; or a fit for each fold, all in step, which stop by the mean of their held-out losses."""

    def __init__(
        self,
        datasets: Sequence[EncodedData],
        parameters: Parameters,
        states: Sequence[EnsembleState],
        validation: Validation | None = None,
    ) -> None:
        """`n_iter_no_change` alone says whether to stop early: see `with_stopping_settled`."""
        shards = coalesced(datasets[0])
        datasets = [replace(each, shards=shards) for each in datasets]
        self._parameters, self._states, first = parameters, states, datasets[0]
        self._loss, self._seed = loss_for(first, parameters, validation), parameters.random_state or 0
        holds_out = parameters.n_iter_no_change and not validation and first.fold is None
        held_share = parameters.validation_fraction if holds_out else 0.0
        holdout = Sampling(held_share=held_share, held_key=int(keys_for(self._seed, 2, np.zeros(1))[0]))
        self._holdouts = [replace(holdout, fold=dataset.fold) for dataset in datasets]
        begun = baselines(self._loss, datasets, self._holdouts, parameters)
        self._datasets, scorers, self._n_rows = zip(*begun, strict=True)
        if self._loss.adapts:
            scorers = tuple(map(self._adapted, self._datasets, scorers))
        if (earlier := states[0].earlier) is not None:
            scorers = tuple(scorer.after(earlier.prior) for scorer in scorers)
        for state, scorer in zip(states, scorers, strict=True):
            state.prior = scorer.prior
        if earlier is None or earlier.fingerprint == first.scored_by:
            self._training = RunningScores(first, scorers)
        else:  # shards that were encoded without its scores serve only if its trees lie on their bins
            self._training = RunningScores(first, [replace(each, continues=False) for each in scorers])
            self._training.add([NewTrees(earlier.trees)])
        if first.offset is not None or earlier is not None:
            self._training.measure_spans(self._holdouts)
        self._targets = [
            with_room_for(each.plan.target_span, span)
            for each, span in zip(self._datasets, self._training.spans, strict=True)
        ]
        # As in scikit-learn, separate validation data has only its own weights.
        unweighted = [replace(scorer, class_weights=None) for scorer in scorers]
        self._validation = validation and RunningScores(first, unweighted, validation)
        self._training.add([NewTrees(state.new_trees) for state in states])

    @property
    def _n_rounds(self) -> int:
        return len(self._states[0].trees) // self._loss.n_outputs

    def run(self, progress: EnsembleProgress, is_tol_relative: bool) -> None:
        """Add rounds to the states until there are enough, and then keep only the best."""
        parameters, states, layout = self._parameters, self._states, self._datasets[0].layout
        with_noise = bool((layout.is_categorical & (layout.n_codes > FEW_CATEGORIES)).any())
        patience = parameters.n_iter_no_change
        curves = ["train_loss", "validation_loss"] if patience or self._validation else ["train_loss"]
        wanted = Wanted(
            held=bool(patience) and not self._validation,
            noise=with_noise,
            sizes=self._loss.is_unbounded or parameters.draws_gradients,
            derivatives=self._datasets[0].storage.is_resident,
        )
        countdown = Countdown("rounds", self._n_rounds, parameters.n_estimators, bool(patience))
        n_settled = max(states[0].n_earlier // self._loss.n_outputs - 1, 0)  # an earlier model is never cut
        while True:
            with stage(f"loss after round {(n_rounds := self._n_rounds)}"):
                self._adapt()
                sums = self._training.sums(self._holdouts, wanted)
            if parameters.algorithm == HIST:
                self._record_beginning(sums, curves)
            if n_rounds > len(states[0].history.get(curves[-1], ())):
                self._record(sums, curves)
                latest = (fmean(state.history[name][-1] for state in states) for name in curves)
                progress(f"round {n_rounds}", 1.0, countdown.at(n_rounds, *latest))
            n_best = n_rounds
            if patience:
                held_losses = mean_held_losses([state.history for state in states], n_settled)
                n_best = n_settled + best_rounds(held_losses, parameters.tol, is_tol_relative)
            is_finished = n_rounds == parameters.n_estimators or n_rounds - n_best >= (patience or 1)
            for state in states if n_rounds else ():
                state.save(is_finished)
            if is_finished:
                break
            with stage(f"round {n_rounds + 1}"):
                self._add_round(sums)
        if n_best == n_rounds and self._datasets[0].fold is None:
            states[0].scores = self._training.grid()
        for state in states:
            del state.trees[n_best * self._loss.n_outputs :]
        for scores in filter(None, [self._training, self._validation]):
            scores.release()

    def _adapt(self) -> None:
        training = self._training
        if self._loss.adapts and self._n_rounds < self._parameters.n_estimators:
            datasets = (replace(each, shards=training.shards) for each in self._datasets)
            training.scorers = list(map(self._adapted, datasets, training.scorers))

    def _adapted(self, dataset: EncodedData, scorer: ShardScores) -> ShardScores:
        view = GradientView(
            sampling=self._holdouts[scorer.slot],
            is_cached=False,
            scorer=scorer,
            of_residuals=True,
            is_absolute=True,
        )
        return scorer.with_loss(scorer.loss.adapted(partial(root_quantiles, dataset, view)))

    def _record(self, sums: Sequence[LossSums], curves: Sequence[str]) -> None:
        for state, own in zip(self._states, sums, strict=True):
            state.record("train_loss", self._n_rounds, float(own.loss / own.weight))
            if "validation_loss" in curves:
                state.record("validation_loss", self._n_rounds, self._held_loss(state, own))

    def _record_beginning(self, sums: Sequence[LossSums], curves: Sequence[str]) -> None:
        """scikit-learn's histogram boosting also reports the losses before the first round."""
        for state, own in zip(self._states, sums, strict=True):
            state.history["stops_early"] = bool(self._parameters.n_iter_no_change)
            if not self._n_rounds:
                state.history["initial_train_loss"] = float(own.loss / own.weight)
                if "validation_loss" in curves:
                    state.history["initial_validation_loss"] = self._held_loss(state, own)

    def _held_loss(self, state: EnsembleState, sums: LossSums) -> float:
        if self._validation is None:
            return float(sums.held_loss / sums.held_weight)
        self._validation.add([NewTrees(state.new_trees[self._validation.scorers[0].n_trees :])])
        return self._validation.mean_loss()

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
        dataset, scorer = replace(self._datasets[slot], shards=training.shards), training.scorers[slot]
        sampling = replace(self._holdouts[slot], rate=max(self._parameters.subsample, 1 / n_rows))
        (key,) = sampling.tree_keys(training.shards, n_rows, self._seed, np.array([self._n_rounds]))
        numbers = len(state.trees) + np.arange(self._loss.n_outputs)
        seeds = keys_for(self._seed, 1, numbers).tolist()
        view = partial(GradientView, sampling=sampling, key=int(key), scorer=scorer)
        ranges = scorer.loss.ranges(self._targets[slot], training.spans[slot])
        statistic = gradient_statistic(dataset.plan.heaviest, scorer.loss, ranges, sums)
        views = [view(seed=seed, output=output) for output, seed in enumerate(seeds)]
        if self._parameters.draws_gradients:
            draw, statistic = planned_draw(self._parameters, scorer.loss, sums, n_rows)
            keys = keys_for(self._seed, 3, numbers).tolist()
            views = [replace(each, draw=draw, draw_key=own) for each, own in zip(views, keys, strict=True)]
        return Step(
            dataset=dataset,
            views=views,
            statistic=statistic,
            noise=float(min(sums.squared_gradient / sums.hessian, _MOST_NOISE)) if sums.hessian else 0.0,
            is_damped="damped_from_round" in state.history,
        )

    def _overshoots(self, slot: int, trees: Sequence[Tree], loss_before: Fraction) -> bool:
        """Whether a round's Newton steps are extreme, or raise the training loss. Short ones need no pass."""
        moves = np.concatenate([tree.value[tree.is_leaf] for tree in trees])
        if np.array_equal(moves, self._loss.safe_moves(moves, float(self._parameters.learning_rate))):
            return False
        is_extreme = abs(moves).max() > self._loss.longest_move
        return bool(is_extreme or self._training.loss_with(slot, self._holdouts[slot], trees) > loss_before)
