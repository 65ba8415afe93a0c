"""Score candidates on folds, rank them, and fit the best on all the rows."""

import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np

from disttree._io.journal import note
from disttree._io.progress import Countdown, EnsembleProgress, silent, stage
from disttree._native import Floats, Int64s
from disttree.algorithms.parameters import Parameters
from disttree.columns import value_words
from disttree.dataset import EncodedData
from disttree.dataset.folds.cutting import FoldScheme, Part, cut_folds
from disttree.ensembles.boosting import BYTES_PER_SCORE
from disttree.ensembles.stopping import may_stop_early, with_stopping_settled, without_stopping
from disttree.errors import InputError, listed, warn
from disttree.inspection.deviances import TWEEDIE, USUAL_POWER, power_of
from disttree.inspection.scoring import Scorer, check_classes, wanted_by
from disttree.model import Fitted
from disttree.training.fit import Fit, checked, train
from disttree.training.judging import judge_folds
from disttree.training.kept import KeptData, Needs, encoding_of
from disttree.training.tuning.checkpoint import SearchCheckpoint, Trial
from disttree.training.tuning.fold_models import fold_models
from disttree.training.tuning.nesting import Family, families

_USUAL_FOLDS = 10  # to set room aside for, before a column has told their number


@dataclass(frozen=True)
class Ranking:
    """By one score. A fold on which it is undefined is left out."""

    scores: Floats  # (candidates, folds)
    mean: Floats
    std: Floats
    rank: Int64s  # from 1; equal means share one

    @staticmethod
    def of(scores: Floats, greater_is_better: bool) -> "Ranking":
        defined = np.ma.masked_invalid(scores)
        mean, std = (each.filled(np.nan) for each in (defined.mean(axis=1), defined.std(axis=1)))
        cost = np.nan_to_num(-mean if greater_is_better else mean, nan=np.inf)
        return Ranking(scores, mean, std, 1 + np.searchsorted(np.sort(cost), cost))


@dataclass
class CrossValidation:
    """Some candidates, all of one algorithm and task, on the same data."""

    data: KeptData
    candidates: Sequence[Parameters]
    scheme: FoldScheme
    scorers: Mapping[str, Scorer]
    progress: EnsembleProgress = silent
    keeps_models: bool = False  # of the first candidate, in `models`
    trials: dict[int, Trial] = field(init=False, default_factory=dict)
    models: list[Fitted] = field(init=False, default_factory=list)
    parts: Sequence[tuple[int, int]] = field(init=False, default=())  # each fold's training and test rows
    _stop_early: set[int] = field(init=False, default_factory=set)  # the candidates that do

    def __post_init__(self) -> None:
        self.candidates = [checked(self.data.adopted(each)) for each in self.candidates]
        _require_one_measure(self.candidates, self.scorers)
        self._countdown = Countdown("candidates", 0, len(self.candidates))

    def run(self) -> dict[str, Ranking]:
        folder = None if self.keeps_models else self.candidates[0].checkpoint
        checkpoint, n_grown = SearchCheckpoint(folder, self.scorers), 0
        for candidates, needs in self._by_encoding():
            with self.data.encoded(next(iter(candidates.values())), needs, self.progress) as dataset:
                check_classes(self.scorers.values(), len(dataset.plan.target.classes or ()))
                parts = cut_folds(dataset, self.scheme)
                self.parts = [(part.training.plan.n_rows, int(part.tested.sum())) for part in parts]
                _warn_of_absent_classes(dataset, parts)
                self.trials |= checkpoint.begin(
                    dataset, parts, candidates, partial(self.progress, "checksum")
                )
                settled = {at: with_stopping_settled(each, dataset.plan) for at, each in candidates.items()}
                self._stop_early |= {at for at, each in settled.items() if each.n_iter_no_change}
                waiting = {at: each for at, each in settled.items() if at not in self.trials}
                for family in families(waiting, {n_rows for n_rows, _ in self.parts}):
                    with stage(name := f"candidates {(n_grown := n_grown + 1)}"):
                        self.trials |= self._try(dataset, parts, family)
                    checkpoint.save(self.trials, is_finished=len(self.trials) == len(self.candidates))
                    self.progress(name, 1.0, self._countdown.at(len(self.trials)))
        note(folds=len(self.parts), candidates=len(self.candidates), candidates_grown=n_grown)
        scores = np.array([self.trials[at].scores for at in range(len(self.candidates))])
        return {
            label: Ranking.of(scores[:, :, at], scorer.greater_is_better)
            for at, (label, scorer) in enumerate(self.scorers.items())
        }

    @property
    def stopped_rounds(self) -> Int64s | None:
        """For each candidate, the rounds that the folds' mean kept. None unless any stops early."""
        if not self._stop_early:
            return None
        return np.array([self.trials[at].n_estimators for at in range(len(self.candidates))])

    def best(self, ranking: Ranking) -> int:
        """The first of those that tie."""
        if np.isnan(ranking.mean).all():
            raise InputError(
                "The score is undefined on every fold. Choose another `scoring`, or other folds."
            )
        return int(ranking.rank.argmin())

    def refit(self, at: int) -> tuple[Fit, dict[str, Any]]:
        """On all the rows. Also gives the parameters that early stopping has settled."""
        candidate, n_rounds = self.candidates[at], self.trials[at].n_estimators
        settled = without_stopping(candidate, n_rounds) if at in self._stop_early else {}
        needs = Needs(fold_keys=frozenset([self.scheme.key]))  # so that a column of folds is still no feature
        return train(self.data, None, None, candidate.but(**settled), self.progress, needs=needs), settled

    def _by_encoding(self) -> Iterator[tuple[dict[int, Parameters], Needs]]:
        groups: dict[Hashable, dict[int, Parameters]] = defaultdict(dict)
        for at, each in enumerate(self.candidates):
            groups[encoding_of(each, self._needs(each))][at] = each
        for group in groups.values():
            yield group, reduce(operator.or_, map(self._needs, group.values()))

    def _needs(self, candidate: Parameters) -> Needs:
        n_in_step = (self.scheme.n_folds or _USUAL_FOLDS) if may_stop_early(candidate) else 0
        return Needs.of(candidate) | Needs(False, BYTES_PER_SCORE * n_in_step, frozenset([self.scheme.key]))

    def _try(self, dataset: EncodedData, parts: Sequence[Part], family: Family) -> dict[int, Trial]:
        scores, sizes = (
            np.empty((len(family.members), len(parts), len(self.scorers))),
            [0] * len(family.members),
        )
        kept: dict[int, Fitted] = {}
        for models in fold_models(dataset, parts, family, wanted_by(self.scorers), self.progress):
            judges = {parts[at].fold: model.judge for at, model in models.items()}
            results = judge_folds(dataset, judges, partial(self.progress, "score"))
            for (at, model), members in zip(models.items(), results, strict=True):
                scores[:, at] = [[scorer(sums) for scorer in self.scorers.values()] for sums in members]
                sizes = list(model.n_estimators) or sizes
                kept |= {at: model.first_member()} if self.keeps_models else {}
        self.models = [kept[at] for at in sorted(kept)]
        return dict(zip(family.members, map(Trial, scores, sizes), strict=True))


def _require_one_measure(candidates: Sequence[Parameters], scorers: Mapping[str, Scorer]) -> None:
    """Scores of different rows, or of different quantiles or powers, cannot be ranked."""
    left_out, *others = {each.weightless_classes for each in candidates}
    if others:
        raise InputError(
            "A class weight of 0 leaves that class out of the scores too, so these candidates cannot be "
            "compared. Give a small weight instead."
        )
    if left_out:
        classes = listed(sorted(left_out, key=str))
        warn(f"The rows of {classes} have a weight of 0, so the scores leave them out.")
    quantiles = {each.alpha if each.loss == "quantile" else 0.5 for each in candidates}
    if len(quantiles) > 1 and "pinball_loss" in wanted_by(scorers):
        raise InputError("Pinball losses at different quantiles cannot be compared. Search each apart.")
    if len(set(map(_tweedie_power, candidates))) > 1 and TWEEDIE in wanted_by(scorers):
        raise InputError(
            "Tweedie deviances of different powers cannot be compared. Score by poisson_deviance or rmse."
        )


def _tweedie_power(candidate: Parameters) -> float:
    name = candidate.loss if candidate.is_boosting else candidate.criterion
    return power_of(f"{name}_deviance", candidate.tweedie_power if name == "tweedie" else USUAL_POWER)


def _warn_of_absent_classes(dataset: EncodedData, parts: Sequence[Part]) -> None:
    target = dataset.plan.target
    if target.classes is None:
        return
    words = np.array(value_words(target.classes, target.type), object)
    for rows, counts, effect in (
        ("training", [part.training.plan.class_rows for part in parts], "Its model cannot predict that."),
        ("test", [part.tested for part in parts], "A score that is undefined there is left out of the mean."),
    ):
        if len(lacking := np.flatnonzero((is_absent := np.array(counts) == 0).any(axis=1))):
            others = f", and {len(lacking) - 1} more of the folds lack a class" if lacking[1:].size else ""
            absent = listed(words[is_absent[lacking[0]]].tolist())
            warn(
                f"The {rows} rows of fold {lacking[0] + 1} have no {absent}{others}. {effect} "
                "Use fewer folds, or more rows of the rare classes."
            )
