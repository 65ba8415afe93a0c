"""Count new values in the bins of a training distribution, and find their population stability index."""

import math
import sys
from fractions import Fraction

import numpy as np
import pyarrow as pa

from disttree._native import Int64s
from disttree.columns import Exact, Kind, kind_of, ordering_of
from disttree.model import Fitted, Model
from disttree.model.codes import ThresholdCoder
from disttree.model.distributions import Distribution, ValueGrid, tracked

_LEAST_SHARE = 1e-4  # the customary stand-in for an empty bin
_ROWS_A_BIN = 25  # chance alone then adds about 1 / 25 to the index, or less
_WIDEST_BIN = 0.45
_BELOW_ANY_UNIT = Fraction(1, 2**1100)
_FLOAT32_ROUNDING = 2.0**-23


class RangeCounter:
    """Counts an ordered column: the missing values, those below the range, each bin's, and those above."""

    def __init__(self, trained: Distribution, trained_type: pa.DataType, stored_as: pa.DataType) -> None:
        low, *cuts, high = trained.edges
        is_rounded = trained_type != stored_as and any(map(pa.types.is_floating, (trained_type, stored_as)))
        if is_rounded and kind_of(stored_as) is Kind.NUMBER:  # 0.1 as a float32 is not 0.1 as a double
            low, high = _moved(low, -_FLOAT32_ROUNDING), _moved(high, _FLOAT32_ROUNDING)
        self._has_no_floor, self.n_codes = low == -math.inf, len(trained.counts) + 2
        floor = [] if self._has_no_floor else [_just_below(low)]
        edges = np.array([*floor, *cuts, high], object)
        self._coder = ThresholdCoder(stored_as, ordering_of(stored_as).floor(edges))

    def __call__(self, column: pa.Array) -> Int64s:
        self._coder.fill(column, codes := np.empty(len(column), np.uint16))
        counts = np.bincount(codes, minlength=self.n_codes - self._has_no_floor)
        return np.insert(counts, 1, 0) if self._has_no_floor else counts


def _moved(number: Exact, share: float) -> Exact:
    return number if math.isinf(number) else float(number) + share * abs(float(number))


def _just_below(number: Exact) -> Exact:
    return sys.float_info.max if number == math.inf else Fraction(number) - _BELOW_ANY_UNIT


def trained_predictions(model: Fitted) -> Distribution | None:
    """None if the model did not record them."""
    if model.distributions is None or not isinstance(model, Model) or model.divides_rows:
        return model.distributions.predictions if model.distributions else None
    tree = model.tree
    values, is_reached = tracked(tree.value), tree.is_leaf & (tree.rows > 0)
    return ValueGrid.of(float(values[0]), values[is_reached], tree.rows[is_reached]).distribution()


def ordered_psi(trained: Distribution, found: Int64s) -> float:
    """`found` is from a `RangeCounter`."""
    missing, *bins = trained.counts
    return _psi(np.array([missing, 0, 0, *bins]), np.concatenate([found[[0, 1, -1]], found[2:-1]]), 3)


def categorical_psi(trained: Distribution, found: Int64s) -> float:
    """`found` is by the feature's codes, and ends with the unseen rows.

    Some of those are to be expected: as large a share as had a category to themselves in training, which is
    Good and Turing's estimate. Up to that share they add nothing.
    """
    missing, *bins = trained.counts
    if trained.bin_of_code:
        by_code, found = found, np.zeros(len(trained.counts) + 1, np.int64)
        np.add.at(found, [*trained.bin_of_code, len(trained.counts)], by_code)
    usual = min(trained.n_singletons / sum(trained.counts), found[-1] / found.sum())
    expected, found = np.array([missing, 0, *bins]), np.concatenate([found[[0, -1]], found[1:-1]])
    return _psi(expected, found, 2, usual)


def _psi(trained: Int64s, found: Int64s, n_apart: int, usually_unseen: float = 0.0) -> float:
    """The first `n_apart` bins are never joined to others. Unseen values are in the second."""
    n_trained, n_found = int(trained.sum()), int(found.sum())
    least = min(_ROWS_A_BIN * (1 / n_trained + 1 / n_found), _WIDEST_BIN)
    starts = _group_starts(trained.tolist(), n_apart, least * n_trained)
    before, now = np.add.reduceat(trained, starts) / n_trained, np.add.reduceat(found, starts) / n_found
    before *= 1 - usually_unseen
    before[1] += usually_unseen
    # With a fixed floor, bins that were always smaller than it could all empty unnoticed.
    floor = np.where(before > 0, np.minimum(before / 4, _LEAST_SHARE), _LEAST_SHARE)
    floor = np.maximum(floor, 0.5 / min(n_trained, n_found))  # half a row
    before, now = np.maximum(before, floor), np.maximum(now, floor)
    return math.fsum((now - before) * np.log(now / before))


def _group_starts(counts: list[int], n_apart: int, least: float) -> list[int]:
    """Join neighbours until they have `least` rows. A bin that has so many by itself stays alone.

    Categories go by name. In order of their counts, groups would collect those that were rare by chance.
    """
    starts, held = list(range(n_apart)), least
    for at, count in enumerate(counts[n_apart:], n_apart):
        if held >= least or count >= least:
            starts.append(at)
            held = 0
        held += count
    return starts
