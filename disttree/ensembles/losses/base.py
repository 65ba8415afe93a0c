"""All that boosting needs to know of a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from disttree._native import Array, Floats
from disttree.algorithms.parameters import Parameters
from disttree.dataset import Span
from disttree.model.schema import Target

Quantiles = Callable[[float], Floats]
"""Gives a weighted quantile of the residuals in each of some nodes. Each call takes passes over the data."""


class Loss(ABC):
    """Scores, gradients and Hessians have the shape (outputs, rows). Classes come as their indices.

    Use IEEE operations and `_native/elementary.py` only, or the model would differ between machines.
    """

    refits = False  # whether a leaf's step comes from `refit`, not from Newton's method
    longest_move = np.inf  # of a score in one round; past it, boosting damps its steps

    def __init__(self, target: Target, parameters: Parameters) -> None:
        """It travels with every task, so it should keep little."""
        self.n_outputs = target.n_scores

    @abstractmethod
    def row_losses(self, target: Array, scores: Floats) -> Floats:
        """Their weighted mean is the metric that is recorded each round, and that stops early."""

    @abstractmethod
    def derivatives(self, target: Array, scores: Floats) -> tuple[Floats, Floats]:
        """New arrays of the gradients and the Hessians, for rows of weight 1."""

    def ranges(self, targets: Span, scores: Span) -> tuple[float, float]:
        """The largest gradient and Hessian, in size, that rows within these spans can have.

        They set the fixed point of a round's sums. They are asked for each round, so a Hessian that grows
        with the scores needs no bound of its own.
        """
        return 1.0, 1.0

    def link(self, means: Floats) -> Floats:
        """The scores that predict this mean target, or these shares of the classes."""
        return means

    def baseline(self, means: Floats, quantiles: Quantiles) -> Floats:
        """The best constant scores."""
        return self.link(means)

    def refit(self, quantiles: Quantiles) -> Floats:
        """Each leaf's best step. Only a loss with one output may have it."""
        raise NotImplementedError

    def safe_moves(self, moves: Floats, learning_rate: float) -> Floats:
        """Shrunken Newton steps, cut to a length at which they cannot raise the loss."""
        return moves
