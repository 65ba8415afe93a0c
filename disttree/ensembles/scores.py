"""The running scores of boosting: kept beside the shards, and always a function of the trees so far.

A task carries the trees since the last snapshot, and a shard remembers how far it has come. A snapshot is
made from the first shards and every tree, so a lost one costs one task however many rounds have passed.
"""

import math
import operator
import pickle
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, scratch, taken
from disttree.dataset import EncodedData, Shard, Span, View
from disttree.dataset.sampling import Sampling
from disttree.dataset.shard import EARLIER_SCORES, OFFSET
from disttree.dataset.validation import Validation
from disttree.ensembles.losses.base import Loss
from disttree.histograms.fixed_point import exact_sum
from disttree.model.routing import Router
from disttree.model.tree import Tree

_ROUNDS_A_SNAPSHOT = 25  # where shards remember: it only keeps the tasks small


class LossSums(NamedTuple):
    """Weighted and exact, so that early stopping is the same everywhere."""

    loss: Fraction
    weight: Fraction
    held_loss: Fraction
    held_weight: Fraction
    squared_gradient: Fraction
    hessian: Fraction
    absolute_gradient: Fraction


class _Wanted(NamedTuple):
    """Which of those, beside the loss and the weight."""

    held: bool = False
    noise: bool = False
    sizes: bool = False


class Shortcut(NamedTuple):
    """Growing a tree left its rows just above their leaves."""

    name: str  # of the growing tree
    root: int
    node: Array  # the tree's number for each node of the growing tree; the root for one that it lacks


class NewTrees(NamedTuple):
    """A fit's new trees."""

    trees: Sequence[Tree]
    shortcuts: Sequence[Shortcut] = ()


@dataclass(frozen=True)
class ShardScores:
    loss: Loss
    prior: Array
    slot: int = 0  # tells apart, in a shard, the scores of fits that go in step
    class_weights: Array | None = None
    continues: bool = False  # whether rows begin at an earlier model's scores, whose trees are not counted
    n_adaptations: int = 0  # of the loss, each of which has other derivatives
    first_tree: int = 0  # those before it are in the shards' snapshot
    trees: tuple[bytes, ...] = ()  # each one's router and values, pickled once, since most tasks need none
    shortcuts: Mapping[int, Shortcut] = field(default_factory=dict)  # for the latest trees, by their numbers
    name: str = field(default_factory=lambda: uuid.uuid4().hex)  # of the fit, in the shards' caches

    @property
    def n_trees(self) -> int:
        return self.first_tree + len(self.trees)

    @property
    def key(self) -> str:
        return f"scores {self.slot}"

    def with_loss(self, loss: Loss) -> "ShardScores":
        return replace(self, loss=loss, n_adaptations=self.n_adaptations + 1)

    def after(self, earlier_prior: Array) -> "ShardScores":
        return replace(self, prior=earlier_prior, continues=True, name=f"{self.name} continued")

    def weights(self, shard: Shard) -> Array | None:
        if self.class_weights is None:
            return shard.weight
        by_class = self.class_weights.take(shard.target)
        return by_class if shard.weight is None else by_class * shard.weight

    def _first_scores(self, shard: Shard) -> Array:
        if self.continues:
            return shard.extras[EARLIER_SCORES].T
        if OFFSET in shard.extras:
            return np.asarray(self.prior[:, None] + shard.extras[OFFSET])
        return np.broadcast_to(self.prior[:, None], (len(self.prior), len(shard)))

    def scores(self, shard: Shard) -> Array:
        name, n_trees, scores = shard.cache.get(self.key, ("", 0, None))
        if name != self.name or not self.first_tree <= n_trees <= self.n_trees:
            n_trees = self.first_tree
            scores = shard.extras[self.key].T if n_trees else self._first_scores(shard)
        elif n_trees == self.n_trees:
            return np.asarray(scores)
        earlier, scores = scores, scratch(scores.shape)  # another attempt at this task may be reading those
        scores[:] = earlier
        for index, packed in enumerate(self.trees[n_trees - self.first_tree :], n_trees):
            router, value = pickle.loads(packed)
            scores[index % len(scores)] += taken(value, self._leaves(index, router, shard))
        shard.cache[self.key] = (self.name, self.n_trees, scores)
        return np.asarray(scores)

    def _leaves(self, index: int, router: Router, shard: Shard) -> Array:
        if (shortcut := self.shortcuts.get(index)) is not None:
            name, _, positions = shard.cache.get(shortcut.root, ("", 0, None))
            if name == shortcut.name and positions.rows is None:
                return router.descend(shard.codes, taken(shortcut.node, positions.nodes))
        return shard.leaves(router)

    def derivatives(self, shard: Shard) -> tuple[Array, Array]:
        name, n_trees, known = shard.cache.get(f"derivatives {self.slot}", ("", 0, None))
        if (name, n_trees) != (stamp := (f"{self.name} {self.n_adaptations}", self.n_trees)):
            known = self.loss.derivatives(shard.target, self.scores(shard))
            if (weight := self.weights(shard)) is not None:
                for each in known:
                    each *= weight
            shard.cache[f"derivatives {self.slot}"] = (*stamp, known)
        return known[0], known[1]

    def loss_sums(self, shard: Shard, sampling: Sampling, wanted: _Wanted) -> Array:
        total = np.zeros(len(LossSums._fields), object)
        loss, weight = self.loss.row_losses(shard.target, self.scores(shard)), self.weights(shard)
        loss, is_used = loss if weight is None else loss * weight, sampling.may_draw(shard)
        for at, is_own in [(0, is_used), *([(2, sampling.is_held(shard))] if wanted.held else [])]:
            n_rows = len(loss) if is_own is None else np.count_nonzero(is_own)
            total[at : at + 2] = (
                sum_of(loss, is_own),
                int(n_rows) if weight is None else sum_of(weight, is_own),
            )
        if wanted.noise or wanted.sizes:
            gradient, hessian = self.derivatives(shard)
            total[4:] = (
                sum_of(np.square(gradient), is_used) if wanted.noise else 0,
                sum_of(hessian, is_used),
                sum_of(abs(gradient), is_used) if wanted.sizes else 0,
            )
        return total

    def loss_with(
        self, sampling: Sampling, trees: Sequence[tuple[Router, Array]], shards: Iterable[Shard]
    ) -> Fraction:
        """The training loss after one more round, of which no shard keeps a trace."""
        total = Fraction()
        for shard in shards:
            moves = np.array([taken(value, shard.leaves(router)) for router, value in trees])
            loss = self.loss.row_losses(shard.target, self.scores(shard) + moves)
            loss = loss if (weight := self.weights(shard)) is None else loss * weight
            total += sum_of(loss, sampling.may_draw(shard))
        return total


def sum_of(values: Floats, is_chosen: Array | None) -> Fraction:
    """Of the chosen rows, or of all. To multiply is several times quicker than to select."""
    return exact_sum(values if is_chosen is None else values * is_chosen)


def _snapshots(scorers: Sequence[ShardScores], shards: Iterable[Shard]) -> Iterator[Shard]:
    for shard in shards:
        scores = {each.key: np.ascontiguousarray(each.scores(shard).T) for each in scorers}
        later = Shard(shard.codes, shard.target, shard.weight, shard.extras | scores)
        later.cache = shard.cache
        yield later


def _span_of_scores(scorer: ShardScores, sampling: Sampling, shards: Iterable[Shard]) -> Span:
    span = Span()
    for shard in shards:
        scores, is_used = scorer.scores(shard), sampling.may_draw(shard)
        if (used := scores if is_used is None else scores[:, is_used]).size:
            span = span.merge(Span(float(used.min()), float(used.max())))
    return span


def _loss_sums(
    fits: Sequence[tuple[ShardScores, Sampling]], wanted: _Wanted, shards: Iterable[Shard]
) -> Array:
    totals = np.zeros((len(fits), len(LossSums._fields)), object)
    for shard in shards:
        totals += [scorer.loss_sums(shard, sampling, wanted) for scorer, sampling in fits]
    return totals


def _forget(shards: Iterable[Shard]) -> int:
    for shard in shards:
        shard.cache.clear()
    return 0


@dataclass(frozen=True, kw_only=True)
class GradientView(View):
    """One output's gradients as the target, or else its residuals, and its Hessians as the weights."""

    scorer: ShardScores
    output: int = 0
    of_residuals: bool = False
    is_absolute: bool = False  # whether residuals lose their signs

    def target_and_weight(self, shard: Shard) -> tuple[Array, Array]:
        gradient, hessian = self.scorer.derivatives(shard)
        if self.of_residuals:
            residuals = shard.target - self.scorer.scores(shard)[self.output]
            return abs(residuals) if self.is_absolute else residuals, hessian[self.output]
        return gradient[self.output], hessian[self.output]


class RunningScores:
    """The driver's side, for one data set and the fits that go in step on it."""

    def __init__(
        self, dataset: EncodedData, scorers: Sequence[ShardScores], held: Validation | None = None
    ) -> None:
        """Of the training rows, or else of the `held` ones."""
        shards, self._bins, self._layout = held or (dataset.shards, dataset.plan.bins, dataset.layout)
        self.shards, self._first_shards, self._storage = shards, shards, dataset.storage
        self.scorers, self._from_the_start = list(scorers), list(scorers)
        # They hold every score that is trained on.
        self.spans = [Span(float(each.prior.min()), float(each.prior.max())) for each in scorers]

    def measure_spans(self, samplings: Sequence[Sampling]) -> None:
        """Before any new tree is added, if the rows do not all begin at the prior."""
        tasks = (partial(_span_of_scores, *fit) for fit in zip(self.scorers, samplings, strict=True))
        self.spans = [self.shards.reduce(task, Span.merge) for task in tasks]

    def _routed(self, tree: Tree) -> tuple[Router, Array]:
        return self._layout.router_of(tree, self._bins), tree.value[:, 0].copy()

    def loss_with(self, slot: int, sampling: Sampling, trees: Sequence[Tree]) -> Fraction:
        task = partial(self.scorers[slot].loss_with, sampling, list(map(self._routed, trees)))
        return Fraction(self.shards.reduce(task, operator.add))

    def add(self, rounds: Sequence[NewTrees]) -> None:
        """The same number of new trees for each fit."""
        for slot, (trees, shortcuts) in enumerate(rounds):
            new, scorer = tuple(pickle.dumps(self._routed(tree)) for tree in trees), self.scorers[slot]
            lowest = sum(tree.value.min(initial=0) for tree in trees)
            highest = sum(tree.value.max(initial=0) for tree in trees)
            self.spans[slot] = Span(self.spans[slot].low + lowest, self.spans[slot].high + highest)
            numbered = dict(enumerate(shortcuts, scorer.n_trees))
            self.scorers[slot] = scorer = replace(scorer, trees=scorer.trees + new, shortcuts=numbered)
            every_tree = self._from_the_start[slot].trees + new
            self._from_the_start[slot] = replace(scorer, first_tree=0, trees=every_tree)
        n_trees, n_outputs = self.scorers[0].n_trees, len(self.scorers[0].prior)
        # Where shards forget, every pass replays the recent rounds, and a snapshot replays them all.
        spilled_interval = 1 + math.isqrt(n_trees // n_outputs // 3)
        interval = _ROUNDS_A_SNAPSHOT if self._storage.is_resident else spilled_interval
        if len(self.scorers[0].trees) >= interval * n_outputs:
            snapshot = self._storage.keep(
                self._first_shards, partial(_snapshots, tuple(self._from_the_start))
            )
            self._release_snapshot()
            self.shards = snapshot
            self.scorers = [replace(each, first_tree=n_trees, trees=()) for each in self.scorers]

    def release(self) -> None:
        """Free what would otherwise last as long as the dataset: the snapshot, and several fits' scores."""
        self._release_snapshot()
        if len(self.scorers) > 1:
            self._first_shards.reduce(_forget, max)

    def _release_snapshot(self) -> None:
        if self.shards is not self._first_shards:
            self.shards.release()

    def sums(self, samplings: Sequence[Sampling], with_held: bool, with_noise: bool) -> list[LossSums]:
        return self._sums(samplings, _Wanted(with_held, with_noise, self.scorers[0].loss.is_unbounded))

    def mean_loss(self) -> float:
        """Of one fit, over all the rows."""
        (sums,) = self._sums([Sampling()], _Wanted())
        return float(sums.loss / sums.weight)

    def _sums(self, samplings: Sequence[Sampling], wanted: _Wanted) -> list[LossSums]:
        task = partial(_loss_sums, list(zip(self.scorers, samplings, strict=True)), wanted)
        return list(map(LossSums._make, self.shards.reduce(task, operator.add)))
