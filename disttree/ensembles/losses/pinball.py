"""The pinball loss, which a quantile makes least. It has no curvature, so its leaves are refitted."""

import numpy as np

from disttree._native import Array, Floats
from disttree.algorithms.parameters import Parameters
from disttree.ensembles.losses.base import ClippedMeans, Loss, Means, Quantiles
from disttree.model.schema import Target


class Pinball(Loss):
    refits = True

    def __init__(self, target: Target, parameters: Parameters) -> None:
        super().__init__(target, parameters)
        self.quantile = float(parameters.alpha)

    def row_losses(self, target: Array, scores: Floats) -> Floats:
        residual = target - scores[0]
        return np.asarray(np.maximum(self.quantile * residual, (self.quantile - 1) * residual))

    def derivatives(self, target: Array, scores: Floats) -> tuple[Floats, Floats]:
        gradient = (scores > target) * (1 - self.quantile) - (scores < target) * self.quantile
        return gradient, np.ones(scores.shape)

    def baseline(self, means: Floats, quantiles: Quantiles) -> Floats:
        return quantiles(self.quantile)

    def baseline_with_offsets(self, means: Means, quantiles: Quantiles) -> Floats:
        return quantiles(self.quantile)

    def refit(self, quantiles: Quantiles, clipped_means: ClippedMeans) -> Floats:
        return quantiles(self.quantile)


class AbsoluteError(Pinball):
    """Twice the pinball loss of the median."""

    def __init__(self, target: Target, parameters: Parameters) -> None:
        super().__init__(target, parameters)
        self.quantile = 0.5

    def row_losses(self, target: Array, scores: Floats) -> Floats:
        return 2.0 * super().row_losses(target, scores)
