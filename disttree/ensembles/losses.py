"""The losses that boosting lowers. Scores, gradients and Hessians have the shape (outputs, rows)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from disttree.buffers import scratch
from disttree.impurity import log2
from disttree.jit import Array, inner
from disttree.model.links import exp_of_negative

_LN2 = 0.6931471805599453


class Loss(ABC):
    n_outputs = 1
    quantile: float | None = None  # if a leaf's step is that quantile of its residuals, not Newton's

    @abstractmethod
    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array]:
        """The gradients and Hessians, for rows of weight 1."""

    @abstractmethod
    def of(self, target: Array, scores: Array) -> Array:
        """Each row's loss."""

    def largest_gradient(self, target_range: float) -> float:
        return 1.0


class SquaredError(Loss):
    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array]:
        return scores - target, np.ones(scores.shape)

    def of(self, target: Array, scores: Array) -> Array:
        return np.asarray(np.square(scores[0] - target))

    def largest_gradient(self, target_range: float) -> float:
        return 4 * target_range  # sums of steps can overshoot


@dataclass
class Pinball(Loss):
    """At a half, and doubled, it is the absolute error."""

    quantile: float = 0.5
    factor: float = 1.0

    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array]:
        return (scores > target) * (1 - self.quantile) - (scores < target) * self.quantile, np.ones(
            scores.shape
        )

    def of(self, target: Array, scores: Array) -> Array:
        residual = target - scores[0]
        return np.asarray(self.factor * np.maximum(self.quantile * residual, (self.quantile - 1) * residual))


class LogLoss(Loss):
    """Two classes have one score, the log odds of the second. More have one each."""

    def __init__(self, n_classes: int) -> None:
        self.n_outputs = n_classes if n_classes > 2 else 1

    def first_scores(self, class_weights: Array) -> Array:
        shares = np.maximum(np.append(class_weights, 0.0) / class_weights.cumsum()[-1], 1e-15)
        logs = np.array([log2(share) * _LN2 for share in shares])
        return logs[1:2] - logs[0] if self.n_outputs == 1 else logs[:-1]

    def derivatives(self, target: Array, scores: Array) -> tuple[Array, Array]:
        gradient, hessian = scratch(scores.shape), scratch(scores.shape)
        if self.n_outputs == 1:
            _fill_logistic_derivatives(target, scores[0], gradient[0], hessian[0])
        else:
            _fill_softmax_derivatives(target, scores, gradient, hessian)
        return gradient, hessian

    def of(self, target: Array, scores: Array) -> Array:
        out = scratch(len(target))
        if self.n_outputs == 1:
            _fill_logistic_losses(target, scores[0], out)
        else:
            _fill_softmax_losses(target, scores, scores.max(axis=0), out)
        return out


@inner
def _fill_logistic_derivatives(label: Array, score: Array, gradient: Array, hessian: Array) -> None:
    for row in range(len(label)):
        own, sign = score[row], 1.0 - 2.0 * label[row]
        odds = exp_of_negative(-abs(own))
        larger = 1.0 / (1.0 + odds)
        smaller = odds * larger
        gradient[row] = sign * (smaller if own * sign < 0 else larger)
        hessian[row] = smaller * larger


@inner
def _fill_logistic_losses(label: Array, score: Array, out: Array) -> None:
    for row in range(len(label)):
        out[row] = 1.0 + exp_of_negative(-abs(score[row]))
    for row in range(len(label)):  # two short loops, whose long chains of steps overlap better
        out[row] = max(score[row] * (1.0 - 2.0 * label[row]), 0.0) + _LN2 * log2(out[row])


@inner
def _fill_softmax_derivatives(label: Array, scores: Array, gradient: Array, hessian: Array) -> None:
    """Every class steps at once, so each takes (K - 1) / K of its own Newton step, as Friedman's does."""
    n_classes = len(scores)
    for row in range(len(label)):
        largest, total = -np.inf, 0.0
        for each in range(n_classes):
            largest = max(largest, scores[each, row])
        for each in range(n_classes):
            gradient[each, row] = exp_of_negative(scores[each, row] - largest)
            total += gradient[each, row]
        for each in range(n_classes):
            share = gradient[each, row] / total
            gradient[each, row] = share - (each == label[row])
            hessian[each, row] = share * (1.0 - share) * n_classes / (n_classes - 1)


@inner
def _fill_softmax_losses(label: Array, scores: Array, largest: Array, out: Array) -> None:
    for row in range(len(label)):
        out[row] = 0.0
    for each in range(len(scores)):
        for row in range(len(label)):
            out[row] += exp_of_negative(scores[each, row] - largest[row])
    for row in range(len(label)):
        out[row] = largest[row] - scores[label[row], row] + _LN2 * log2(out[row])
