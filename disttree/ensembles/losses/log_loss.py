"""The log loss: logistic for two classes, and multinomial for more."""

import numpy as np

from disttree._native import Array, Floats, UInt8s, inner, scratch
from disttree._native.elementary import LN2, exp_of_negative, log2
from disttree.algorithms.parameters import Parameters
from disttree.ensembles.losses.base import Loss
from disttree.ensembles.losses.logarithms import logs_of, safe_lengths
from disttree.errors import InputError
from disttree.model.schema import Target


class LogLoss(Loss):
    """Two classes have one score, the log odds of the second. More have one each."""

    longest_move = 10.0

    def __init__(self, target: Target, parameters: Parameters) -> None:
        if len(target.classes or ()) < 2:
            raise InputError("The target has only one class, and boosting needs two. Check the data.")
        super().__init__(target, parameters)

    def row_losses(self, target: Array, scores: Floats) -> Floats:
        out = scratch(len(target))
        if self.n_outputs == 1:
            _fill_logistic_losses(target, scores[0], out)
        else:
            _fill_softmax_losses(target, scores, scores.max(axis=0), out)
        return out

    def derivatives(self, target: Array, scores: Floats) -> tuple[Floats, Floats]:
        gradient, hessian = scratch(scores.shape), scratch(scores.shape)
        if self.n_outputs == 1:
            _fill_logistic_derivatives(target, scores[0], gradient[0], hessian[0])
        else:
            _fill_softmax_derivatives(target, scores, gradient, hessian)
        return gradient, hessian

    def link(self, means: Floats) -> Floats:
        logs = logs_of(np.maximum(means, 1e-15))
        return logs[1:] - logs[0] if self.n_outputs == 1 else logs

    def safe_moves(self, moves: Floats, learning_rate: float) -> Floats:
        """Where all the classes move at once, half of the safe length is safe for each."""
        safe = safe_lengths(moves / learning_rate) / min(self.n_outputs, 2)
        longest = np.minimum(safe, self.longest_move)
        return np.asarray(np.clip(moves, -longest, longest))


@inner
def _fill_logistic_derivatives(label: UInt8s, score: Floats, gradient: Floats, hessian: Floats) -> None:
    """All have an entry for each row, and a label is 0 or 1."""
    for row in range(len(label)):
        own, sign = score[row], 1.0 - 2.0 * label[row]
        odds = exp_of_negative(-abs(own))
        larger = 1.0 / (1.0 + odds)
        smaller = odds * larger
        gradient[row] = sign * (smaller if own * sign < 0 else larger)
        hessian[row] = smaller * larger


@inner
def _fill_logistic_losses(label: UInt8s, score: Floats, out: Floats) -> None:
    """All have an entry for each row, and a label is 0 or 1."""
    for row in range(len(label)):
        out[row] = 1.0 + exp_of_negative(-abs(score[row]))
    for row in range(len(label)):  # two short loops, whose long chains of steps overlap better
        out[row] = max(score[row] * (1.0 - 2.0 * label[row]), 0.0) + LN2 * log2(out[row])


@inner
def _fill_softmax_derivatives(label: UInt8s, scores: Floats, gradient: Floats, hessian: Floats) -> None:
    """Every class steps at once, so each takes (K - 1) / K of its own Newton step, as Friedman's does.

    Shapes: label (rows,); the others (classes, rows).
    """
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
def _fill_softmax_losses(label: UInt8s, scores: Floats, largest: Floats, out: Floats) -> None:
    """Shapes: scores (classes, rows); the others (rows,). `largest` is each row's largest score."""
    for row in range(len(label)):
        out[row] = 0.0
    for each in range(len(scores)):
        for row in range(len(label)):
            out[row] += exp_of_negative(scores[each, row] - largest[row])
    for row in range(len(label)):
        out[row] = largest[row] - scores[label[row], row] + LN2 * log2(out[row])
