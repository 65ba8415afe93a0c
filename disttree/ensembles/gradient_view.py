"""How a boosted tree sees the shards: the rows that it draws, with their gradients and Hessians."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from disttree._native import Array, Bools, Floats, rows_where
from disttree.dataset import Shard, View
from disttree.dataset.shard import IDENTITY
from disttree.ensembles.gradient_draws import GradientDraw
from disttree.ensembles.shard_scores import ShardScores


@dataclass(frozen=True, kw_only=True)
class GradientView(View):
    """One output's gradients as the target, or else its residuals, and its Hessians as the weights."""

    scorer: ShardScores
    output: int = 0
    of_residuals: bool = False
    is_absolute: bool = False  # whether residuals lose their signs
    draw: GradientDraw | None = None
    draw_key: int = 0

    def rows(self, shard: Shard) -> Array | None:
        masks = [self.sampling.may_draw(shard)]
        if self.sampling.rate < 1:
            masks.append(replace(self.sampling, held_share=0.0, fold=None).counts(shard, self.key).view(bool))
        if self.draw is not None and self.draw.least_chance < 1:
            masks.append(self._drawn(shard, self.draw)[2])
        present = [mask for mask in masks if mask is not None]
        return rows_where(reduce(np.logical_and, present)) if present else None

    def target_and_weight(self, shard: Shard) -> tuple[Array, Array]:
        gradient, hessian = (
            self._derivatives(shard) if self.draw is None else self._drawn(shard, self.draw)[:2]
        )
        if self.of_residuals:
            residuals = shard.target - self.scorer.scores(shard)[self.output]
            return abs(residuals) if self.is_absolute else residuals, hessian
        return gradient, hessian

    def _derivatives(self, shard: Shard) -> tuple[Floats, Floats]:
        gradient, hessian = self.scorer.derivatives(shard)
        return gradient[self.output], hessian[self.output]

    def _drawn(self, shard: Shard, draw: GradientDraw) -> tuple[Floats, Floats, Bools]:
        key = f"drawn {self.scorer.slot} {self.output}"
        *stamp, drawn = shard.cache.get(key, ("", 0, None))
        if tuple(stamp) != self.scorer.stamp:
            drawn = draw.applied(shard.extras[IDENTITY], self.draw_key, *self._derivatives(shard))
            shard.cache[key] = (*self.scorer.stamp, drawn)
        return drawn[0], drawn[1], drawn[2]
