"""Tell whether two neighbouring values are far enough apart for C4.5 to cut between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree.binning.bins import Bins, ExactBins, ValueBins
from disttree.columns.ordering import ordering_of
from disttree.columns.types import Kind
from disttree.jit import Array, inlined

_ALWAYS, _BY_CODE, _FLOAT_KEYS, _SCALED_KEYS = range(4)


class Gaps(NamedTuple):
    """How to read each feature's codes or keys as floats. The gap applies to numbers, not to times."""

    least: float
    reading: Array
    start: Array  # of its codes in `numbers`
    unit: Array
    numbers: Array

    @staticmethod
    def of(bins: Sequence[Bins], least: float) -> "Gaps":
        reading, start, unit = (
            np.zeros(len(bins), np.int64),
            np.zeros(len(bins), np.int64),
            np.zeros(len(bins)),
        )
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
        return Gaps(float(least), reading, start, unit, np.array(numbers, np.float64))


@inlined
def _number(gaps: Gaps, feature: int, key: int) -> float:
    if gaps.reading[feature] == _FLOAT_KEYS:
        return float(np.int64(key ^ ((key >> 63) & (2**63 - 1))).view(np.float64))
    if gaps.reading[feature] == _BY_CODE:
        return float(gaps.numbers[gaps.start[feature] + key])
    return float(key * gaps.unit[feature])


@inlined
def is_clear_gap(gaps: Gaps, feature: int, below: int, above: int) -> bool:
    if gaps.reading[feature] == _ALWAYS:
        return True
    return _number(gaps, feature, below) + gaps.least < _number(gaps, feature, above)
