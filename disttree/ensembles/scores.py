"""The running scores of boosting: kept beside the shards, and always a function of the trees so far.

A task carries the trees since the last snapshot, and a shard remembers how far it has come. A snapshot is
made from the first shards and every tree, so a lost one costs one task however many rounds have passed.
"""

import math
import pickle
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from disttree.binning.bins import Bins
from disttree.buffers import scratch, taken
from disttree.engines import Dataset
from disttree.engines.spill import Keeper
from disttree.ensembles.losses import Loss
from disttree.ensembles.together import Roots, leaves_of, router_of
from disttree.histograms.draws import Sampling, TreeRows, purpose_of
from disttree.histograms.fixed_point import exact_sum
from disttree.histograms.layout import Layout
from disttree.histograms.shard import Shard
from disttree.histograms.tasks import added
from disttree.jit import Array
from disttree.model.routing import Router
from disttree.model.tree import Tree

_SCORES = "scores"
_ROUNDS_A_SNAPSHOT = 25  # where shards remember: it only keeps the tasks small


class Sums(NamedTuple):
    """Weighted and exact, so that early stopping is the same everywhere."""

    loss: Fraction
    weight: Fraction
    held_loss: Fraction
    held_weight: Fraction
    squared_gradient: Fraction
    hessian: Fraction


class Shortcut(NamedTuple):
    """Growing a tree left its rows just above their leaves."""

    draft: str
    root: int
    node: Array  # the tree's number for each of the draft's; the root for one that it lacks


@dataclass(frozen=True)
class Scorer:
    name: str
    loss: Loss
    prior: Array
    first_tree: int  # those before it are in the shards' snapshot
    trees: tuple[bytes, ...]  # each one's router and values, pickled once, since most tasks need none
    shortcuts: Mapping[int, Shortcut] = field(default_factory=dict)  # for the latest trees, by their numbers

    @property
    def n_trees(self) -> int:
        return self.first_tree + len(self.trees)

    def scores(self, shard: Shard) -> Array:
        name, n_trees, scores = shard.head_starts.get(_SCORES, ("", 0, None))
        if name != self.name or not self.first_tree <= n_trees <= self.n_trees:
            n_trees = self.first_tree
            scores = (
                shard.extras[_SCORES].T
                if n_trees
                else np.broadcast_to(self.prior[:, None], (len(self.prior), len(shard)))
            )
        elif n_trees == self.n_trees:
            return np.asarray(scores)
        earlier, scores = scores, scratch(scores.shape)  # another attempt at this task may be reading those
        scores[:] = earlier
        for index, packed in enumerate(self.trees[n_trees - self.first_tree :], n_trees):
            router, value = pickle.loads(packed)
            scores[index % len(scores)] += taken(value, self._leaves(index, router, shard))
        shard.head_starts[_SCORES] = (self.name, self.n_trees, scores)
        return np.asarray(scores)

    def _leaves(self, index: int, router: Router, shard: Shard) -> Array:
        if (shortcut := self.shortcuts.get(index)) is not None:
            name, _, placed = shard.head_starts.get(purpose_of(shortcut.root), ("", 0, None))
            if name == shortcut.draft and placed.rows is None:
                return router.descend(shard.codes, taken(shortcut.node, placed.nodes))
        return leaves_of(router, shard)

    def derivatives(self, shard: Shard) -> tuple[Array, Array]:
        name, n_trees, known = shard.head_starts.get("derivatives", ("", 0, None))
        if (name, n_trees) != (self.name, self.n_trees):
            known = self.loss.derivatives(shard.target, self.scores(shard))
            for each in known if shard.weight is not None else ():
                each *= shard.weight
            shard.head_starts["derivatives"] = (self.name, self.n_trees, known)
        return known[0], known[1]

    def sums(self, sampling: Sampling, with_noise: bool, shards: Iterable[Shard]) -> Array:
        total = np.zeros(len(Sums._fields), object)
        for shard in shards:
            loss, weight = self.loss.of(shard.target, self.scores(shard)), shard.weight
            is_held = sampling.is_held(shard) if sampling.held_share else None
            used = slice(None) if is_held is None else ~is_held
            for at, rows in [(0, used), *([] if is_held is None else [(2, is_held)])]:
                total[at] += exact_sum(loss[rows] if weight is None else (loss * weight)[rows])
                total[at + 1] += len(loss[rows]) if weight is None else exact_sum(weight[rows])
            if with_noise:
                gradient, hessian = self.derivatives(shard)
                total[4:] += [exact_sum(np.square(gradient[:, used])), exact_sum(hessian[:, used])]
        return total

    def snapshots(self, shards: Iterable[Shard]) -> Iterator[Shard]:
        for shard in shards:
            scores = np.ascontiguousarray(self.scores(shard).T)
            later = Shard(shard.codes, shard.target, shard.weight, shard.extras | {_SCORES: scores})
            later.head_starts = shard.head_starts
            yield later


@dataclass(frozen=True)
class Steps:
    """The view of a shard for each of a round's trees: its gradients, or else its residuals."""

    scorer: Scorer
    roots: Roots
    outputs: Sequence[int]
    of_residuals: bool = False

    def __call__(self, shard: Shard) -> Iterator[TreeRows]:
        gradient, hessian = self.scorer.derivatives(shard)
        for output, view in zip(self.outputs, self.roots(shard), strict=True):
            view.target = (
                shard.target - self.scorer.scores(shard)[output] if self.of_residuals else gradient[output]
            )
            view.weight = hessian[output]
            yield view


class RunningScores:
    """The driver's side, for one data set."""

    def __init__(
        self,
        shards: Dataset[Shard],
        bins: Sequence[Bins],
        layout: Layout,
        keeper: Keeper,
        loss: Loss,
        prior: Array,
    ) -> None:
        self._first_shards, self._bins, self._layout, self._keeper = shards, bins, layout, keeper
        self.shards = shards
        self.scorer = self._from_the_start = Scorer(uuid.uuid4().hex, loss, prior, 0, ())

    def add(self, trees: Sequence[Tree], shortcuts: Sequence[Shortcut] = ()) -> None:
        new = tuple(
            pickle.dumps((router_of(tree, self._bins, self._layout), tree.value[:, 0].copy()))
            for tree in trees
        )
        numbered = dict(enumerate(shortcuts, self.scorer.n_trees))
        self.scorer = replace(self.scorer, trees=self.scorer.trees + new, shortcuts=numbered)
        self._from_the_start = whole = replace(
            self.scorer, first_tree=0, trees=self._from_the_start.trees + new
        )
        n_outputs = len(whole.prior)
        # Where shards forget, every pass replays the recent rounds, and a snapshot replays them all.
        interval = (
            _ROUNDS_A_SNAPSHOT
            if self._keeper.is_resident
            else 1 + math.isqrt(whole.n_trees // n_outputs // 3)
        )
        if len(self.scorer.trees) >= interval * n_outputs:
            earlier, self.shards = self.shards, self._keeper.keep(self._first_shards, whole.snapshots)
            self.scorer = replace(whole, first_tree=whole.n_trees, trees=())
            if earlier is not self._first_shards:
                earlier.release()

    def sums(self, sampling: Sampling, with_noise: bool = False) -> Sums:
        return Sums(*self.shards.reduce(partial(self.scorer.sums, sampling, with_noise), added))
