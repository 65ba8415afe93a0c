"""A shard's scores and derivatives in boosting: functions of the trees so far, kept in its cache."""

import pickle
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int32s, inner, rows_where, scratch, taken
from disttree._native.buffers import read_only
from disttree.algorithms.newton.in_memory.trees import leaves_key
from disttree.dataset import Shard
from disttree.dataset.sampling import Sampling
from disttree.dataset.shard import COLUMNS, EARLIER_SCORES, OFFSET
from disttree.ensembles.losses.base import Loss
from disttree.histograms.fixed_point import exact_sum
from disttree.model.column_routing import leaves_by_columns
from disttree.model.routing import Router


class Shortcut(NamedTuple):
    """Growing a tree left its rows just above their leaves."""

    name: str  # of the growing tree
    root: int
    node: Array  # the tree's number for each node of the growing tree; the root for one that it lacks


@dataclass(frozen=True)
class ShardScores:
    loss: Loss
    prior: Array
    slot: int = 0  # tells apart, in a shard, the scores of fits that go in step
    class_weights: Array | None = None
    continues: bool = False  # whether rows begin at an earlier model's scores, whose trees are not counted
    n_adaptations: int = 0  # of the loss, each of which has other derivatives
    first_tree: int = 0  # those before it are in the shards' snapshot
    # Each one's router and values. For a cluster they are pickled once, since most tasks need none.
    trees: tuple[tuple[Router, Floats] | bytes, ...] = ()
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
        if self.n_trees - n_trees < len(scores) or not earlier.flags.c_contiguous:
            scores[:], earlier = earlier, scores
        for index, packed in enumerate(self.trees[n_trees - self.first_tree :], n_trees):
            router, value = pickle.loads(packed) if isinstance(packed, bytes) else packed
            output = index % len(scores)
            before = earlier if index - n_trees < len(scores) else scores
            _add_moves(read_only(before[output]), value, self._leaves(index, router, shard), scores[output])
        shard.cache[self.key] = (self.name, self.n_trees, scores)
        return np.asarray(scores)

    def _leaves(self, index: int, router: Router, shard: Shard) -> Array:
        """By the quickest way that growing the tree has left."""
        if (shortcut := self.shortcuts.get(index)) is None:
            return shard.leaves(router)
        name, n_drawn, marked = shard.cache.get(leaves_key(shortcut.root), ("", 0, None))
        if name == shortcut.name and marked is None:
            return leaves_by_columns(router, shard.cache[COLUMNS][2][0])
        if name == shortcut.name:
            leaves = taken(shortcut.node, marked)
            if n_drawn < len(shard):
                undrawn = rows_where(leaves == 0)
                leaves[undrawn] = shard.leaves(router, undrawn)
            return leaves
        name, _, positions = shard.cache.get(shortcut.root, ("", 0, None))
        if name == shortcut.name and positions.rows is None:
            return router.descend(shard.codes, taken(shortcut.node, positions.nodes))
        return shard.leaves(router)

    @property
    def stamp(self) -> tuple[str, int]:
        """Of all that the derivatives depend on."""
        return f"{self.name} {self.n_adaptations}", self.n_trees

    def losses(self, shard: Shard, with_derivatives: bool) -> Floats:
        """Each row's, times its weight. Derivatives that will be needed cost less if they are made now."""
        if with_derivatives:
            losses, *derivatives = self.loss.losses_and_derivatives(shard.target, self.scores(shard))
            self._keep(shard, derivatives)
        else:
            losses = self.loss.row_losses(shard.target, self.scores(shard))
        return losses if (weight := self.weights(shard)) is None else losses * weight

    def derivatives(self, shard: Shard) -> tuple[Array, Array]:
        """(outputs, rows) each, times the rows' weights."""
        *stamp, known = shard.cache.get(f"derivatives {self.slot}", ("", 0, None))
        if tuple(stamp) != self.stamp:
            known = self._keep(shard, self.loss.derivatives(shard.target, self.scores(shard)))
        return known[0], known[1]

    def _keep(self, shard: Shard, derivatives: Sequence[Floats]) -> Sequence[Floats]:
        if (weight := self.weights(shard)) is not None:
            for each in derivatives:
                each *= weight
        shard.cache[f"derivatives {self.slot}"] = (*self.stamp, derivatives)
        return derivatives

    def loss_with(
        self, sampling: Sampling, trees: Sequence[tuple[Router, Array]], shards: Iterable[Shard]
    ) -> Fraction:
        """The training loss after one more round, of which no shard keeps a trace."""
        total = Fraction()
        for shard in shards:
            moves = np.array([taken(value, shard.leaves(router)) for router, value in trees])
            loss = self.loss.row_losses(shard.target, self.scores(shard) + moves)
            loss = loss if (weight := self.weights(shard)) is None else loss * weight
            total += exact_sum(loss, sampling.may_draw(shard))
        return total


@inner
def _add_moves(scores: Floats, value: Floats, leaves: Int32s, out: Floats) -> None:
    """`value` is by node, and the others by row. `out` may be `scores`."""
    for row in range(len(out)):
        out[row] = scores[row] + value[np.uint32(leaves[row])]
