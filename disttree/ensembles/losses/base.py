"""All that boosting needs to know of a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from disttree._native import Array, Floats
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, Span
from disttree.dataset.validation import Validation
from disttree.model.schema import Target

Quantiles = Callable[[float], Floats]
"""Gives a weighted quantile of the residuals in each of some nodes. Each call takes passes over the data."""
ClippedMeans = Callable[[Floats, float], Floats]
"""From a centre for each leaf and a limit, the weighted means of the clipped residuals about those."""
RowTerms = Callable[[Array, Floats], tuple[Floats, Floats]]
Means = Callable[[RowTerms, float], Floats]
"""Gives the weighted means of two terms of the targets and the scores, with a constant added to those."""

_MOST_STEPS = 100


class Loss(ABC):
    """Scores, gradients and Hessians have the shape (outputs, rows). Classes come as their indices.

    Use IEEE operations and `_native/elementary.py` only, or the model would differ between machines.
    """

    link_name = "identity"  # as a model holds it
    is_unbounded = False  # whether the derivatives are measured each round, since `ranges` would be too wide
    adapts = False  # whether each round takes its own loss from `adapted`
    refits = False  # whether a leaf's step comes from `refit`, not from Newton's method
    longest_move = np.inf  # of a score in one round; past it, boosting damps its steps

    def __init__(self, target: Target, parameters: Parameters) -> None:
        """It travels with every task, so it should keep little."""
        self.n_outputs = target.n_scores

    def check(self, dataset: EncodedData, validation: Validation | None = None) -> None:  # noqa: B027
        """Refuse targets and offsets that the loss cannot take."""

    def adapted(self, quantiles: Quantiles) -> "Loss":
        """The next round's loss, from quantiles of the absolute residuals. Its `row_losses` are the same."""
        return self

    @abstractmethod
    def row_losses(self, target: Array, scores: Floats) -> Floats:
        """Their weighted mean is the metric that is recorded each round, and that stops early."""

    @abstractmethod
    def derivatives(self, target: Array, scores: Floats) -> tuple[Floats, Floats]:
        """New arrays of the gradients and the Hessians, for rows of weight 1."""

    def losses_and_derivatives(self, target: Array, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """Both of the above, for a loss that can share work between them."""
        return self.row_losses(target, scores), *self.derivatives(target, scores)

    def ranges(self, targets: Span, scores: Span) -> tuple[float, float]:
        """The largest gradient and Hessian, in size, that rows within these spans can have.

        They set the fixed point of a round's sums, and are asked for each round.
        """
        return 1.0, 1.0

    def hessian_unit(self, targets: Span) -> float:
        """What `min_child_weight` counts in: less than 1 if small targets make every Hessian small."""
        return 1.0

    def link(self, means: Floats) -> Floats:
        """The scores that predict this mean target, or these shares of the classes."""
        return means

    def baseline(self, means: Floats, quantiles: Quantiles) -> Floats:
        """The best constant scores."""
        return self.link(means)

    def baseline_with_offsets(self, means: Means, quantiles: Quantiles) -> Floats:
        """The best constant to add to them: by Newton's method, and by bisection where that leaps too far."""
        score, low, high, reach = 0.0, -np.inf, np.inf, self.longest_move
        for _ in range(_MOST_STEPS):
            gradient, hessian = means(self.derivatives, score).tolist()
            step = min(max(-gradient / max(hessian, 1e-300), -reach), reach)
            if abs(step) <= 1e-12 * (1 + abs(score)):
                break
            low, high = (score, high) if gradient < 0 else (low, score)
            score, reach = score + step if low < score + step < high else low / 2 + high / 2, 2 * reach
        return np.array([score])

    def refit(self, quantiles: Quantiles, clipped_means: ClippedMeans) -> Floats:
        """Each leaf's best step. Only a loss with one output may have it."""
        raise NotImplementedError

    def moves(self, steps: Floats, learning_rate: float) -> Floats:
        """How far leaves with these steps move their scores. It keeps their order, as `safe_moves` does."""
        return learning_rate * steps

    def safe_moves(self, moves: Floats, learning_rate: float) -> Floats:
        """Shrunken Newton steps, cut to a length at which they cannot raise the loss."""
        return moves
