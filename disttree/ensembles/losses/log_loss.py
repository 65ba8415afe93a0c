"""The log loss: logistic for two classes, and multinomial for more."""

import numpy as np

from disttree._native import Array, Floats, UInt8s, inner, scratch
from disttree._native.elementary import LN2, exp_of_negative, log2
from disttree.algorithms.parameters import Parameters
from disttree.ensembles.losses.base import Loss
from disttree.ensembles.losses.logarithms import logs_of, safe_lengths
from disttree.errors import InputError
from disttree.model.schema import Target

_BLOCK = 1024
_UNWANTED = np.empty(0)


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
            _fill_logistic(target, scores[0], np.empty(_BLOCK), out, _UNWANTED, _UNWANTED)
        else:
            _fill_softmax_losses(target, scores, scores.max(axis=0), out)
        return out

    def derivatives(self, target: Array, scores: Floats) -> tuple[Floats, Floats]:
        gradient, hessian = scratch(scores.shape), scratch(scores.shape)
        if self.n_outputs == 1:
            _fill_logistic(target, scores[0], np.empty(_BLOCK), _UNWANTED, gradient[0], hessian[0])
        else:
            _fill_softmax_derivatives(target, scores, gradient, hessian)
        return gradient, hessian

    def losses_and_derivatives(self, target: Array, scores: Floats) -> tuple[Floats, Floats, Floats]:
        if self.n_outputs > 1:
            return super().losses_and_derivatives(target, scores)
        losses, gradient, hessian = scratch(len(target)), scratch(scores.shape), scratch(scores.shape)
        _fill_logistic(target, scores[0], np.empty(_BLOCK), losses, gradient[0], hessian[0])
        return losses, gradient, hessian

    def link(self, means: Floats) -> Floats:
        logs = logs_of(np.maximum(means, 1e-15))
        return logs[1:] - logs[0] if self.n_outputs == 1 else logs

    def safe_moves(self, moves: Floats, learning_rate: float) -> Floats:
        """Where all the classes move at once, half of the safe length is safe for each."""
        safe = safe_lengths(moves / learning_rate) / min(self.n_outputs, 2)
        longest = np.minimum(safe, self.longest_move)
        return np.asarray(np.clip(moves, -longest, longest))


@inner
def _fill_logistic(
    labels: UInt8s, scores: Floats, odds: Floats, losses: Floats, gradients: Floats, hessians: Floats
) -> None:
    """All but the room for `odds` have an entry for each row, or none if unwanted. A label is 0 or 1.

    The loops are short, so that their long chains of steps overlap.
    """
    for first in range(0, len(labels), len(odds)):
        label, score = labels[first : first + len(odds)], scores[first:]
        loss, gradient, hessian = losses[first:], gradients[first:], hessians[first:]
        for row in range(len(label)):
            odds[row] = exp_of_negative(-abs(score[row]))
        for row in range(len(label) if len(gradients) else 0):
            sign, larger = 1.0 - 2.0 * label[row], 1.0 / (1.0 + odds[row])
            smaller = odds[row] * larger
            gradient[row] = sign * (smaller if score[row] * sign < 0 else larger)
            hessian[row] = smaller * larger
        for row in range(len(label) if len(losses) else 0):
            loss[row] = max(score[row] * (1.0 - 2.0 * label[row]), 0.0) + LN2 * log2(1.0 + odds[row])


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
