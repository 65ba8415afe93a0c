"""Turn boosted scores into probabilities, or into predictions on the target's own scale."""

import numpy as np

from disttree._native import Floats, inner
from disttree._native.elementary import exp, exp_of_negative

LINKS = ("identity", "log")
LARGEST_LOG = 700.0  # `exp` holds its argument within this, either side of 0


def exponentials_of(scores: Floats) -> Floats:
    """The inverse of the log link, for scores (rows,)."""
    out = np.array(scores, np.float64)
    _exponentiate(out)
    return out


@inner
def _exponentiate(values: Floats) -> None:
    """In place. `values` is (n_rows,), and has no NaN."""
    for row in range(len(values)):
        values[row] = exp(values[row])


def probabilities_of(scores: Floats) -> Floats:
    """From (rows, outputs): the softmax, or for one output the logistic function, as (rows, classes)."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    out = np.empty(scores.shape)
    _fill_softmax(np.ascontiguousarray(scores), out)
    return out


@inner
def _fill_softmax(scores: Floats, out: Floats) -> None:
    """Write each row's softmax. Both are (n_rows, n_classes), and the scores are finite."""
    for row in range(len(scores)):
        largest, total = -np.inf, 0.0
        for score in scores[row]:
            largest = max(largest, score)
        for label in range(scores.shape[1]):
            out[row, label] = exp_of_negative(scores[row, label] - largest)
            total += out[row, label]
        for label in range(scores.shape[1]):
            out[row, label] /= total
