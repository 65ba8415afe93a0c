"""Huber's loss, which is squared up to a transition and linear past it, as Friedman boosts it."""

from copy import copy

import numpy as np

from disttree._native import Array, Floats
from disttree.algorithms.parameters import Parameters
from disttree.dataset import Span
from disttree.ensembles.losses.base import ClippedMeans, Quantiles
from disttree.ensembles.losses.pinball import AbsoluteError
from disttree.model.schema import Target


class Huber(AbsoluteError):
    """Each round's transition is a quantile of the absolute residuals. At 0, it is the absolute error.

    The recorded loss keeps the first transition, or else the rounds could not be compared.
    """

    adapts = True

    def __init__(self, target: Target, parameters: Parameters) -> None:
        super().__init__(target, parameters)
        self._alpha, self._transition = float(parameters.alpha), 0.0
        self._first_transition: float | None = None

    def adapted(self, quantiles: Quantiles) -> "Huber":
        other = copy(self)
        other._transition = float(quantiles(self._alpha)[0])
        if self._first_transition is None:
            other._first_transition = other._transition
        return other

    def row_losses(self, target: Array, scores: Floats) -> Floats:
        if not self._first_transition:
            return super().row_losses(target, scores)
        size = abs(target - scores[0])
        within = np.minimum(size, self._first_transition)
        return np.asarray(within * (size - within / 2))

    def derivatives(self, target: Array, scores: Floats) -> tuple[Floats, Floats]:
        if not self._transition:
            return super().derivatives(target, scores)
        return np.clip(scores - target, -self._transition, self._transition), np.ones(scores.shape)

    def ranges(self, targets: Span, scores: Span) -> tuple[float, float]:
        return self._transition or 1.0, 1.0

    def refit(self, quantiles: Quantiles, clipped_means: ClippedMeans) -> Floats:
        """One step from the median towards the least loss."""
        medians = quantiles(0.5)
        return medians + clipped_means(medians, self._transition)
