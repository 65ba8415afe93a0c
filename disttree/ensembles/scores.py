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
from disttree.dataset.validation import Validation
from disttree.ensembles.losses.base import Loss
from disttree.histograms.fixed_point import exact_sum
from disttree.model.routing import Router
from disttree.model.tree import Tree

_SCORES = "scores"
_ROUNDS_A_SNAPSHOT = 25  # where shards remember: it only keeps the tasks small


class LossSums(NamedTuple):
    """Weighted and exact, so that early stopping is the same everywhere."""

    loss: Fraction
    weight: Fraction
    held_loss: Fraction
    held_weight: Fraction
    squared_gradient: Fraction
    hessian: Fraction


class Shortcut(NamedTuple):
    """Growing a tree left its rows just above their leaves."""

    name: str  # of the growing tree
    root: int
    node: Array  # the tree's number for each node of the growing tree; the root for one that it lacks


@dataclass(frozen=True)
class Scorer:
    loss: Loss
    prior: Array
    first_tree: int = 0  # those before it are in the shards' snapshot
    trees: tuple[bytes, ...] = ()  # each one's router and values, pickled once, since most tasks need none
    shortcuts: Mapping[int, Shortcut] = field(default_factory=dict)  # for the latest trees, by their numbers
    name: str = field(default_factory=lambda: uuid.uuid4().hex)  # of the fit, in the shards' caches

    @property
    def n_trees(self) -> int:
        return self.first_tree + len(self.trees)

    def scores(self, shard: Shard) -> Array:
        name, n_trees, scores = shard.cache.get(_SCORES, ("", 0, None))
        if name != self.name or not self.first_tree <= n_trees <= self.n_trees:
            n_trees = self.first_tree
            at_first = np.broadcast_to(self.prior[:, None], (len(self.prior), len(shard)))
            scores = shard.extras[_SCORES].T if n_trees else at_first
        elif n_trees == self.n_trees:
            return np.asarray(scores)
        earlier, scores = scores, scratch(scores.shape)  # another attempt at this task may be reading those
        scores[:] = earlier
        for index, packed in enumerate(self.trees[n_trees - self.first_tree :], n_trees):
            router, value = pickle.loads(packed)
            scores[index % len(scores)] += taken(value, self._leaves(index, router, shard))
        shard.cache[_SCORES] = (self.name, self.n_trees, scores)
        return np.asarray(scores)

    def _leaves(self, index: int, router: Router, shard: Shard) -> Array:
        if (shortcut := self.shortcuts.get(index)) is not None:
            name, _, positions = shard.cache.get(shortcut.root, ("", 0, None))
            if name == shortcut.name and positions.rows is None:
                return router.descend(shard.codes, taken(shortcut.node, positions.nodes))
        return shard.leaves(router)

    def derivatives(self, shard: Shard) -> tuple[Array, Array]:
        name, n_trees, known = shard.cache.get("derivatives", ("", 0, None))
        if (name, n_trees) != (self.name, self.n_trees):
            known = self.loss.derivatives(shard.target, self.scores(shard))
            if shard.weight is not None:
                for each in known:
                    each *= shard.weight
            shard.cache["derivatives"] = (self.name, self.n_trees, known)
        return known[0], known[1]

    def loss_sums(self, sampling: Sampling, with_noise: bool, shards: Iterable[Shard]) -> Array:
        total = np.zeros(len(LossSums._fields), object)
        for shard in shards:
            loss, weight = self.loss.row_losses(shard.target, self.scores(shard)), shard.weight
            is_held = sampling.is_held(shard) if sampling.held_share else None
            used = slice(None) if is_held is None else ~is_held
            for at, rows in [(0, used), *([] if is_held is None else [(2, is_held)])]:
                total[at] += exact_sum(loss[rows] if weight is None else (loss * weight)[rows])
                total[at + 1] += len(loss[rows]) if weight is None else exact_sum(weight[rows])
            if with_noise:
                gradient, hessian = self.derivatives(shard)
                total[4:] += [exact_sum(np.square(gradient[:, used])), exact_sum(hessian[:, used])]
        return total

    def loss_with(
        self, sampling: Sampling, trees: Sequence[tuple[Router, Array]], shards: Iterable[Shard]
    ) -> Fraction:
        """The training loss after one more round, of which no shard keeps a trace."""
        total = Fraction()
        for shard in shards:
            moves = np.array([taken(value, shard.leaves(router)) for router, value in trees])
            loss = self.loss.row_losses(shard.target, self.scores(shard) + moves)
            loss = loss if shard.weight is None else loss * shard.weight
            total += exact_sum(loss[~sampling.is_held(shard)] if sampling.held_share else loss)
        return total

    def snapshots(self, shards: Iterable[Shard]) -> Iterator[Shard]:
        for shard in shards:
            scores = np.ascontiguousarray(self.scores(shard).T)
            later = Shard(shard.codes, shard.target, shard.weight, shard.extras | {_SCORES: scores})
            later.cache = shard.cache
            yield later


@dataclass(frozen=True, kw_only=True)
class GradientView(View):
    """One output's gradients as the target, or else its residuals, and its Hessians as the weights."""

    scorer: Scorer
    output: int = 0
    of_residuals: bool = False

    def target_and_weight(self, shard: Shard) -> tuple[Array, Array]:
        gradient, hessian = self.scorer.derivatives(shard)
        if self.of_residuals:
            return shard.target - self.scorer.scores(shard)[self.output], hessian[self.output]
        return gradient[self.output], hessian[self.output]


class RunningScores:
    """The driver's side, for one data set."""

    def __init__(
        self, dataset: EncodedData, loss: Loss, prior: Floats, held: Validation | None = None
    ) -> None:
        """Of the training rows, or else of the `held` ones."""
        shards, self._bins, self._layout = held or (dataset.shards, dataset.plan.bins, dataset.layout)
        self._first_shards, self._storage = shards, dataset.storage
        self.shards, self.span = shards, Span(float(prior.min()), float(prior.max()))  # holds every score
        self.scorer = self._from_the_start = Scorer(loss=loss, prior=prior)

    def _routed(self, tree: Tree) -> tuple[Router, Array]:
        return self._layout.router_of(tree, self._bins), tree.value[:, 0].copy()

    def loss_with(self, sampling: Sampling, trees: Sequence[Tree]) -> Fraction:
        task = partial(self.scorer.loss_with, sampling, list(map(self._routed, trees)))
        return Fraction(self.shards.reduce(task, operator.add))

    def add(self, trees: Sequence[Tree], shortcuts: Sequence[Shortcut] = ()) -> None:
        new = tuple(pickle.dumps(self._routed(tree)) for tree in trees)
        lowest = sum(tree.value.min(initial=0) for tree in trees)
        highest = sum(tree.value.max(initial=0) for tree in trees)
        self.span = Span(self.span.low + lowest, self.span.high + highest)
        numbered = dict(enumerate(shortcuts, self.scorer.n_trees))
        self.scorer = replace(self.scorer, trees=self.scorer.trees + new, shortcuts=numbered)
        whole = replace(self.scorer, first_tree=0, trees=self._from_the_start.trees + new)
        self._from_the_start, n_outputs = whole, len(whole.prior)
        # Where shards forget, every pass replays the recent rounds, and a snapshot replays them all.
        spilled_interval = 1 + math.isqrt(whole.n_trees // n_outputs // 3)
        interval = _ROUNDS_A_SNAPSHOT if self._storage.is_resident else spilled_interval
        if len(self.scorer.trees) >= interval * n_outputs:
            snapshot = self._storage.keep(self._first_shards, whole.snapshots)
            self.release()
            self.shards, self.scorer = snapshot, replace(whole, first_tree=whole.n_trees, trees=())

    def release(self) -> None:
        """Free the latest snapshot, which would otherwise last as long as the dataset."""
        if self.shards is not self._first_shards:
            self.shards.release()

    def sums(self, sampling: Sampling, with_noise: bool = False) -> LossSums:
        return LossSums._make(
            self.shards.reduce(partial(self.scorer.loss_sums, sampling, with_noise), operator.add)
        )
