"""The squared error, which the mean makes least."""

import numpy as np

from disttree._native import Array, Floats
from disttree.dataset import Span
from disttree.ensembles.losses.base import Loss, Means, Quantiles


class SquaredError(Loss):
    def row_losses(self, target: Array, scores: Floats) -> Floats:
        return np.asarray(np.square(scores[0] - target))

    def derivatives(self, target: Array, scores: Floats) -> tuple[Floats, Floats]:
        return scores - target, np.ones(scores.shape)

    def ranges(self, targets: Span, scores: Span) -> tuple[float, float]:
        return 4 * (targets.high - targets.low), 1.0  # sums of steps can overshoot the targets

    def baseline_with_offsets(self, means: Means, quantiles: Quantiles) -> Floats:
        return -means(self.derivatives, 0.0)[:1]
