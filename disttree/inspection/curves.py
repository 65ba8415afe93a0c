"""One class against the rest, by predicted probability: what ROC, lift and calibration are read from."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int64s
from disttree.inspection.exact_sums import GroupSums

CALIBRATION_EDGES = np.linspace(0.0, 1.0, 11)
_HALF = np.float64(0.5).view(np.int64)
KeyedSums = tuple[Int64s, GroupSums, int, int]  # a curve: its keys, sums, lost bits and limit


class RocCurve(NamedTuple):
    """The weight of one class, and of the others, at each predicted probability.

    Past `limit` distinct probabilities, they lose their last bits until few enough are left.
    """

    keys: Int64s
    weights: GroupSums  # two for each key: the others, then the class
    lost_bits: int
    limit: int

    @staticmethod
    def of(probability: Array, is_class: Array, weight: Array, limit: int) -> "RocCurve":
        # Mirrored about a half, so that probabilities near 1 keep as many digits as those near 0.
        nearer_end = (np.maximum(np.minimum(probability, 1 - probability), 0.0) + 0.0).view(np.int64)
        keys = np.where(probability > 0.5, 2 * _HALF - nearer_end, nearer_end)
        keys, place, n_bits = distinct_keys(keys, limit)
        return RocCurve(keys, GroupSums.of(2 * place + is_class, 2 * len(keys), weight), n_bits, limit)

    def merge(self, other: "RocCurve") -> "RocCurve":
        return RocCurve(*regrouped_by_key([self, other], min(self.limit, other.limit)))

    def limited(self, limit: int) -> "RocCurve":
        """The curve that these rows would have given with no more than this limit from the start."""
        return RocCurve(*regrouped_by_key([self], min(self.limit, limit)))

    @property
    def thresholds(self) -> Floats:
        """Falling from infinity, which flags no row. Each flags the rows of that probability or more."""
        keys = self.keys[::-1] << self.lost_bits
        nearer_end = np.minimum(keys, 2 * _HALF - keys).view(np.float64)
        upper = 1 - nearer_end
        upper = np.where(1 - upper > nearer_end, np.nextafter(upper, 1.0), upper)  # undo a rounding down
        return np.append(np.inf, np.where(keys > _HALF, upper, nearer_end))

    @property
    def flagged(self) -> tuple[Floats, Floats]:
        """The false and the true positives' weight at each of `thresholds`, in some common unit."""
        others, own = (np.append(0.0, np.cumsum(each[::-1])) for each in self._columns)
        return others, own

    @property
    def _columns(self) -> Floats:
        return self.weights.floats(self.weights.safe_unit).reshape(-1, 2).T

    @property
    def area(self) -> float | None:
        if not (weights := self._columns).any(axis=1).all():
            return None
        others, own = (each / math.fsum(each) for each in weights)
        return min(1.0, math.fsum(own * (np.cumsum(others) - others / 2)))

    @property
    def average_precision(self) -> float | None:
        others, own = (each[1:] for each in self.flagged)
        if not own.any():
            return None
        gained = self._columns[1, ::-1]
        steps = gained > 0
        return min(1.0, math.fsum(gained[steps] / own[-1] * (own[steps] / (own + others)[steps])))

    @property
    def ks(self) -> float | None:
        """The Kolmogorov-Smirnov distance between the probabilities of the class and of the others."""
        others, own = self.flagged
        return float(np.abs(own / own[-1] - others / others[-1]).max()) if own[-1] and others[-1] else None


def regrouped_by_key(curves: Sequence[KeyedSums], limit: int) -> KeyedSums:
    """Add up curves of one kind, with at most `limit` keys left."""
    all_keys, all_sums, all_lost_bits, _ = zip(*curves, strict=True)
    if len(curves) == 1 and len(all_keys[0]) <= limit:
        return all_keys[0], all_sums[0], all_lost_bits[0], limit
    lost_bits, sums = max(all_lost_bits), reduce(GroupSums.followed_by, all_sums)
    keys = np.concatenate(
        [each >> (lost_bits - lost) for each, lost in zip(all_keys, all_lost_bits, strict=True)]
    )
    width = len(sums.digits) // max(1, len(keys))
    keys, place, n_bits = distinct_keys(keys, limit)
    group = (width * place[:, None] + np.arange(width)).reshape(-1)
    return keys, sums.regrouped(group, width * len(keys)), lost_bits + n_bits, limit


def distinct_keys(keys: Array, limit: int) -> tuple[Array, Array, int]:
    """At most `limit` sorted keys, the place of each given one, and the fewest bits lost to that end."""
    keys, place = np.unique(keys, return_inverse=True)
    if len(keys) <= limit:
        return keys, place, 0
    # Neighbours merge once the last bit in which they differ is lost.
    n_bits = int(np.sort(keys[1:] ^ keys[:-1])[-limit]).bit_length()
    keys, coarse = np.unique(keys >> n_bits, return_inverse=True)
    return keys, coarse[place], n_bits


class CalibrationBins(NamedTuple):
    """Ten equal ranges of predicted probability. Each holds its upper end, as in scikit-learn."""

    weights: GroupSums  # two for each bin: the others, then the class
    expected: GroupSums  # weight times probability

    @staticmethod
    def of(probability: Array, is_class: Array, weight: Array) -> "CalibrationBins":
        place, n_bins = np.searchsorted(CALIBRATION_EDGES[1:-1], probability), len(CALIBRATION_EDGES) - 1
        return CalibrationBins(
            weights=GroupSums.of(2 * place + is_class, 2 * n_bins, weight),
            expected=GroupSums.of(place, n_bins, weight, probability),
        )

    def merge(self, other: "CalibrationBins") -> "CalibrationBins":
        return CalibrationBins(self.weights.merge(other.weights), self.expected.merge(other.expected))

    @property
    def totals(self) -> tuple[Floats, Floats, Floats]:
        """Each bin's weight, and the class's weight in it as predicted and as observed, in a common unit."""
        unit = self.weights.safe_unit
        others, own = self.weights.floats(unit).reshape(-1, 2).T
        return others + own, self.expected.floats(unit), own

    @property
    def error(self) -> float:
        """The expected calibration error: the bins' mean gap between predicted and observed."""
        weight, predicted, observed = self.totals
        return math.fsum(np.abs(predicted - observed)) / math.fsum(weight)
