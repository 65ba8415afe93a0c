"""Tell whether two neighbouring values are far enough apart for C4.5 to cut between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._native import Floats, Int64s, inlined
from disttree.columns.ordering import ordering_of
from disttree.columns.types import Kind
from disttree.dataset.binning.bins import Bins, ExactBins, ValueBins

_ALWAYS, _BY_CODE, _FLOAT_KEYS, _SCALED_KEYS = range(4)


class Gaps(NamedTuple):
    """How to read each feature's codes or keys as floats. The gap applies to numbers, not to times."""

    least: float
    reading: Int64s
    start: Int64s  # of its codes in `numbers`
    unit: Floats
    numbers: Floats

    @staticmethod
    def of(bins: Sequence[Bins], least: float) -> "Gaps":
        (reading, start), unit = np.zeros((2, len(bins)), np.int64), np.zeros(len(bins))
        numbers: list[float] = []
        for feature, own in enumerate(bins):
            if not isinstance(own, ValueBins | ExactBins) or own.feature.kind is not Kind.NUMBER:
                continue
            stored_as = own.key_type if isinstance(own, ExactBins) else own.feature.type
            if not pa.types.is_floating(stored_as):
                unit[feature] = 10.0 ** -getattr(stored_as, "scale", 0)
            if unit[feature] > least:  # so floats never merge the integers past 2**53
                continue
            if isinstance(own, ValueBins):
                reading[feature], start[feature] = _BY_CODE, len(numbers) - 1
                numbers += ordering_of(stored_as).exact(own.keys).astype(np.float64).tolist()
            else:
                reading[feature] = _SCALED_KEYS if unit[feature] else _FLOAT_KEYS
        return Gaps(least=float(least), reading=reading, start=start, unit=unit, numbers=np.array(numbers))


@inlined
def _number(gaps: Gaps, feature: int, key: int) -> float:
    """The value that a key or code stands for, as J48's double."""
    if gaps.reading[feature] == _FLOAT_KEYS:
        return float(np.int64(key ^ ((key >> 63) & (2**63 - 1))).view(np.float64))
    if gaps.reading[feature] == _BY_CODE:
        return float(gaps.numbers[gaps.start[feature] + key])
    return float(key * gaps.unit[feature])


@inlined
def is_clear_gap(gaps: Gaps, feature: int, below: int, above: int) -> bool:
    """Whether J48 would cut between two neighbouring keys of a feature. Needs `below < above`."""
    if gaps.reading[feature] == _ALWAYS:
        return True
    return _number(gaps, feature, below) + gaps.least < _number(gaps, feature, above)
