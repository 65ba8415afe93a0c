"""The running scores of boosting: kept beside the shards, and always a function of the trees so far.

A task carries the trees since the last snapshot, and a shard remembers how far it has come. A snapshot is
made from the first shards and every tree, so a lost one costs one task however many rounds have passed.
"""

import itertools
import math
import operator
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from disttree._native import Array
from disttree.dataset import EncodedData, Shard, Span
from disttree.dataset.sampling import Sampling
from disttree.dataset.validation import Validation
from disttree.ensembles.loss_sums import LossSums, Wanted, loss_sums, merged
from disttree.ensembles.shard_scores import ShardScores, Shortcut
from disttree.model.distributions import ValueGrid, tracked
from disttree.model.routing import Router
from disttree.model.tree import Tree

_ROUNDS_A_SNAPSHOT = 25  # where shards remember: it only keeps the tasks small


class NewTrees(NamedTuple):
    """A fit's new trees."""

    trees: Sequence[Tree]
    shortcuts: Sequence[Shortcut] = ()
    routers: Sequence[Router] = ()  # if growth made them, which is quicker than from the thresholds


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


def _grid_of_scores(scorer: ShardScores, shards: Iterable[Shard]) -> ValueGrid:
    grid = ValueGrid.of(float(tracked(scorer.prior[None])[0]), np.empty(0))
    for shard in shards:
        grid = grid.merge(ValueGrid.of(grid.centre, tracked(scorer.scores(shard).T)))
    return grid


def _forget(shards: Iterable[Shard]) -> int:
    for shard in shards:
        shard.cache.clear()
    return 0


class RunningScores:
    """The driver's side, for one data set and the fits that go in step on it."""

    def __init__(
        self, dataset: EncodedData, scorers: Sequence[ShardScores], held: Validation | None = None
    ) -> None:
        """Of the training rows, or else of the `held` ones."""
        shards, self._bins, self._layout = held or (dataset.shards, dataset.plan.bins, dataset.layout)
        self.shards, self._first_shards, self._storage = shards, shards, dataset.storage
        self._is_in_memory = dataset.is_in_memory
        self.scorers, self._from_the_start = list(scorers), list(scorers)
        # They hold every score that is trained on.
        self.spans = [Span(float(each.prior.min()), float(each.prior.max())) for each in scorers]

    def measure_spans(self, samplings: Sequence[Sampling]) -> None:
        """Before any new tree is added, if the rows do not all begin at the prior."""
        tasks = (partial(_span_of_scores, *fit) for fit in zip(self.scorers, samplings, strict=True))
        self.spans = [self.shards.reduce(task, Span.merge) for task in tasks]

    def _routed(self, tree: Tree, router: Router | None = None) -> tuple[Router, Array]:
        return router or self._layout.router_of(tree, self._bins), tree.value[:, 0].copy()

    def loss_with(self, slot: int, sampling: Sampling, trees: Sequence[Tree]) -> Fraction:
        task = partial(self.scorers[slot].loss_with, sampling, list(map(self._routed, trees)))
        return Fraction(self.shards.reduce(task, operator.add))

    def add(self, rounds: Sequence[NewTrees]) -> None:
        """The same number of new trees for each fit."""
        for slot, (trees, shortcuts, routers) in enumerate(rounds):
            routed = itertools.starmap(self._routed, itertools.zip_longest(trees, routers))
            new = tuple(each if self._is_in_memory else pickle.dumps(each) for each in routed)
            scorer = self.scorers[slot]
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
        """Free what would otherwise last as long as the dataset: the snapshot, and the larger caches."""
        self._release_snapshot()
        if len(self.scorers) > 1 or self._is_in_memory:
            self._first_shards.reduce(_forget, max)

    def _release_snapshot(self) -> None:
        if self.shards is not self._first_shards:
            self.shards.release()

    def sums(self, samplings: Sequence[Sampling], wanted: Wanted) -> list[LossSums]:
        task = partial(loss_sums, list(zip(self.scorers, samplings, strict=True)), wanted)
        return self.shards.reduce(task, merged)

    def grid(self) -> ValueGrid:
        """How the scores of one fit are spread, over all the rows."""
        return self.shards.reduce(partial(_grid_of_scores, self.scorers[0]), ValueGrid.merge)

    def mean_loss(self) -> float:
        """Of one fit, over all the rows."""
        (sums,) = self.sums([Sampling()], Wanted())
        return float(sums.loss / sums.weight)
