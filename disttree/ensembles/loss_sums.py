"""What a pass over the shards sums before each round: the losses, and the sizes of the derivatives."""

import operator
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from disttree._native import Bools
from disttree.dataset import Shard
from disttree.dataset.sampling import Sampling
from disttree.ensembles.shard_scores import ShardScores
from disttree.histograms.fixed_point import exact_size, exact_sum

_ZERO = Fraction()


class LossSums(NamedTuple):
    """Weighted and exact, so that early stopping is the same everywhere."""

    loss: Fraction = _ZERO
    weight: Fraction = _ZERO
    held_loss: Fraction = _ZERO
    held_weight: Fraction = _ZERO
    squared_gradient: Fraction = _ZERO
    hessian: Fraction = _ZERO
    absolute_gradient: Fraction = _ZERO
    largest_gradient: float = 0.0
    largest_hessian: float = 0.0

    def merge(self, other: "LossSums") -> "LossSums":
        sums, largest = map(operator.add, self[:-2], other[:-2]), map(max, self[-2:], other[-2:])
        return LossSums._make([*sums, *largest])


class Wanted(NamedTuple):
    """Which of those, beside the loss and the weight."""

    held: bool = False
    noise: bool = False
    sizes: bool = False
    derivatives: bool = False  # they are not summed, but left in the shards' caches for the next round


def loss_sums(
    fits: Sequence[tuple[ShardScores, Sampling]], wanted: Wanted, shards: Iterable[Shard]
) -> list[LossSums]:
    by_shard = ([_sums_of(shard, *fit, wanted) for fit in fits] for shard in shards)
    return reduce(merged, by_shard, next(by_shard, [LossSums()] * len(fits)))


def merged(first: list[LossSums], second: list[LossSums]) -> list[LossSums]:
    return list(map(LossSums.merge, first, second))


def _sums_of(shard: Shard, scorer: ShardScores, sampling: Sampling, wanted: Wanted) -> LossSums:
    loss = scorer.losses(shard, with_derivatives=wanted.derivatives or wanted.noise or wanted.sizes)
    weight, is_used = scorer.weights(shard), sampling.may_draw(shard)

    def totals(is_own: Bools | None) -> tuple[Fraction, Fraction]:
        n_rows = len(loss) if is_own is None else int(np.count_nonzero(is_own))
        return exact_sum(loss, is_own), Fraction(n_rows) if weight is None else exact_sum(weight, is_own)

    sums = LossSums(*totals(is_used))
    if wanted.held:
        held_loss, held_weight = totals(sampling.is_held(shard))
        sums = sums._replace(held_loss=held_loss, held_weight=held_weight)
    if not (wanted.noise or wanted.sizes):
        return sums
    gradient, hessian = scorer.derivatives(shard)
    total, largest = exact_size(hessian, is_used)
    sums = sums._replace(hessian=total, largest_hessian=largest)
    if wanted.noise:
        sums = sums._replace(squared_gradient=exact_sum(np.square(gradient), is_used))
    if wanted.sizes:
        total, largest = exact_size(gradient, is_used)
        sums = sums._replace(absolute_gradient=total, largest_gradient=largest)
    return sums
