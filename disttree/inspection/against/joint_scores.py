"""One class against the rest, by the probabilities that both models give it."""

from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int64s
from disttree.inspection.curves import distinct_keys, regrouped_by_key
from disttree.inspection.exact_sums import GroupSums

_HALF = 1 << 30  # of the steps of one axis
_MASKS = [sum(((1 << n) - 1) << at for at in range(0, 63, 2 * n)) for n in (32, 16, 8, 4, 2, 1)]
_SHIFTS = (16, 8, 4, 2, 1)


class JointCells(NamedTuple):
    """The occupied cells of the grid. The last two are (n_cells, 2): the other rows, then the class."""

    new: Int64s  # each cell's step on either axis, without the `lost_bits`
    old: Int64s
    lost_bits: int
    weights: Floats
    squares: Floats  # of the rows' weights


class JointScores(NamedTuple):
    """A sparse grid of both probabilities. Past `limit` occupied cells, neighbours merge.

    A key interleaves the bits of both steps, so losing its last bits coarsens both axes alike. Models that
    nearly agree occupy few cells, and so keep the fine grid that is needed to tell them apart.
    """

    keys: Int64s
    sums: GroupSums  # four for each key: the weight of the others and of the class, then the squared weights
    lost_bits: int
    limit: int

    @staticmethod
    def of(new: Array, old: Array, is_class: Array, weight: Array, limit: int) -> "JointScores":
        keys, place, n_bits = distinct_keys(_spread(step_of(new)) << 1 | _spread(step_of(old)), limit)
        cell, n_cells = 4 * place + is_class, 4 * len(keys)
        sums = GroupSums.of(cell, n_cells, weight).merge(GroupSums.of(cell + 2, n_cells, weight, weight))
        return JointScores(keys, sums, n_bits, limit)

    def merge(self, other: "JointScores") -> "JointScores":
        return JointScores(*regrouped_by_key([self, other], min(self.limit, other.limit)))

    def limited(self, limit: int) -> "JointScores":
        return JointScores(*regrouped_by_key([self], min(self.limit, limit)))

    def cells(self, unit: int) -> JointCells:
        """Weights count units of 2 ** `unit`. Both axes lose as many bits, so equal scores stay equal."""
        keys, lost_bits = self.keys << self.lost_bits, (self.lost_bits + 1) // 2
        digits = self.sums.digits.reshape(len(keys), 2, 2, -1)
        weights, squares = (
            self.sums._replace(digits=digits[:, at].reshape(2 * len(keys), -1)).floats((at + 1) * unit)
            for at in range(2)
        )
        new, old = (_gathered(each) >> lost_bits for each in (keys >> 1, keys))
        return JointCells(new, old, lost_bits, weights.reshape(-1, 2), squares.reshape(-1, 2))


def step_of(probability: Array) -> Int64s:
    """31 bits that sort as probabilities do. The fourth root keeps those of a rare class apart."""
    nearer_end = np.maximum(np.minimum(probability, 1 - probability), 0.0)
    step = (np.sqrt(np.sqrt(2 * nearer_end)) * (_HALF - 1)).astype(np.int64)
    return np.asarray(np.where(probability > 0.5, 2 * _HALF - 1 - step, step))


def probability_at(step: Array) -> Floats:
    """The lower end of each step."""
    root = np.where(step < _HALF, step, 2 * _HALF - step) / (_HALF - 1)
    nearer_end = np.minimum(np.square(np.square(root)), 1.0) / 2
    return np.where(step < _HALF, nearer_end, 1 - nearer_end)


def _spread(steps: Array) -> Array:
    """With a 0 before each bit."""
    for shift, mask in zip(_SHIFTS, _MASKS[1:], strict=True):
        steps = (steps | steps << shift) & mask
    return steps


def _gathered(keys: Array) -> Array:
    """Every other bit, which undoes `_spread`."""
    steps: Array = keys & _MASKS[-1]
    for shift, mask in zip(_SHIFTS[::-1], _MASKS[-2::-1], strict=True):
        steps = (steps | steps >> shift) & mask
    return steps
