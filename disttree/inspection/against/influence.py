"""How fast the metrics of probabilities move with one row's weight: their influence functions.

The variance of a difference in a metric is the sum, over the rows, of the squared weight times the squared
difference in influence. That is the delta method, and for the AUC it is DeLong's.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int64s
from disttree.inspection.against.joint_scores import JointCells, probability_at, step_of
from disttree.inspection.curves import CALIBRATION_EDGES, CalibrationBins


class ScoreInfluence(NamedTuple):
    """One model's, for one class against the rest. A metric that is undefined is left out."""

    steps: Int64s  # the occupied ones, rising
    lost_bits: int
    by_metric: dict[str, Floats]  # (n_steps, 2): of another row, and of a row of the class

    @staticmethod
    def of(steps: Int64s, cells: JointCells, bins: CalibrationBins) -> "ScoreInfluence":
        """`steps` are this model's axis of the cells."""
        steps, place = np.unique(steps, return_inverse=True)
        others, own = (np.bincount(place, each).astype(np.float64) for each in cells.weights.T)
        found = {"calibration_error": _of_calibration(steps, cells.lost_bits, others, own, bins)}
        if own.any():
            found["average_precision"] = _of_average_precision(others, own)
        if own.any() and others.any():
            found |= {"auc": _of_auc(others, own), "ks": _of_ks(others, own)}
        return ScoreInfluence(steps, cells.lost_bits, found)

    def at_steps(self, metric: str, steps: Array) -> Floats:
        return self.by_metric[metric][np.searchsorted(self.steps, steps)]

    def of_rows(self, metric: str, probability: Array, is_class: Array) -> Floats:
        both = self.at_steps(metric, step_of(probability) >> self.lost_bits)
        return np.where(is_class, both[:, 1], both[:, 0])


def _from_top(values: Floats) -> Floats:
    """The sum of each value and all that follow it."""
    return np.cumsum(values[::-1])[::-1]


def _centred(values: Sequence[Floats], weights: Sequence[Floats]) -> Floats:
    """For a metric that is a mean over the other rows, and also one over the class."""
    pairs = ((each, weight, math.fsum(weight)) for each, weight in zip(values, weights, strict=True))
    return np.column_stack(
        [(each - math.fsum(each * weight) / whole) / whole for each, weight, whole in pairs]
    )


def _of_auc(others: Floats, own: Floats) -> Floats:
    above = (_from_top(own) - own / 2) / math.fsum(own)
    below = (np.cumsum(others) - others / 2) / math.fsum(others)
    return _centred([above, below], [others, own])


def _of_ks(others: Floats, own: Floats) -> Floats:
    gaps = _from_top(own) / math.fsum(own) - _from_top(others) / math.fsum(others)
    widest = int(np.argmax(np.abs(gaps)))
    flagged = np.sign(gaps[widest]) * (np.arange(len(gaps)) >= widest)
    return _centred([-flagged, flagged], [others, own])


def _of_average_precision(others: Floats, own: Floats) -> Floats:
    flagged = _from_top(others + own)
    precision, whole = _from_top(own) / flagged, math.fsum(own)
    # A row moves the precision at its own score and at each lower one.
    lowered, raised = (np.cumsum(own / flagged * each) for each in (precision, 1 - precision))
    return np.column_stack([-lowered, raised + precision - math.fsum(own * precision) / whole]) / whole


def _of_calibration(
    steps: Int64s, lost_bits: int, others: Floats, own: Floats, bins: CalibrationBins
) -> Floats:
    low, high = (probability_at(each << lost_bits) for each in (steps, steps + 1))
    _, predicted, observed = bins.totals
    sign = np.sign(predicted - observed)[np.searchsorted(CALIBRATION_EDGES[1:-1], low)]
    gaps = sign[:, None] * ((low + high)[:, None] / 2 - [0, 1])
    whole = math.fsum(others + own)
    return np.asarray((gaps - math.fsum(gaps[:, 0] * others + gaps[:, 1] * own) / whole) / whole)
