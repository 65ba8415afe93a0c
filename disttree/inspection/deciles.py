"""A regressor's predictions and targets, summed in the order of the predictions."""

from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int64s
from disttree.inspection.curves import distinct_keys, regrouped_by_key
from disttree.inspection.exact_sums import GroupSums

_LIMIT = 1 << 14
_MAGNITUDE = np.int64(2**63 - 1)


class PredictionCurve(NamedTuple):
    """Sums at each distinct prediction. Past `limit` of them, the closest are merged, as in `RocCurve`."""

    keys: Int64s
    sums: GroupSums  # five for each key: the weight, then the prediction and the target above and below 0
    lost_bits: int
    limit: int

    @staticmethod
    def of(truth: Array, predicted: Array, weight: Array) -> "PredictionCurve":
        bits = (predicted + 0.0).view(np.int64)
        # In the order of the floats, and halved so that none is negative.
        keys, place, n_bits = distinct_keys(((bits ^ ((bits >> 63) & _MAGNITUDE)) >> 1) + (1 << 62), _LIMIT)
        columns = [(0, np.ones(len(truth))), (1 + (predicted < 0), predicted), (3 + (truth < 0), truth)]
        first, second, third = (
            GroupSums.of(5 * place + column, 5 * len(keys), weight, np.abs(values))
            for column, values in columns
        )
        return PredictionCurve(keys, first.merge(second).merge(third), n_bits, _LIMIT)

    def merge(self, other: "PredictionCurve") -> "PredictionCurve":
        return PredictionCurve(*regrouped_by_key([self, other], min(self.limit, other.limit)))

    def limited(self, limit: int) -> "PredictionCurve":
        return PredictionCurve(*regrouped_by_key([self], min(self.limit, limit)))

    def means(self, n_parts: int) -> tuple[Floats, Floats]:
        """The mean prediction and target in equal parts of the weight, from the highest predictions down.

        Rows that tie across an edge are shared in proportion.
        """
        columns = self.sums.floats(self.sums.safe_unit).reshape(-1, 5)[::-1].T
        weight, *totals = (
            np.append(0.0, np.cumsum(each))
            for each in (columns[0], columns[1] - columns[2], columns[3] - columns[4])
        )
        edges = np.arange(n_parts + 1) / n_parts
        predicted, observed = (np.interp(edges, weight / weight[-1], each / weight[-1]) for each in totals)
        return np.diff(predicted) * n_parts, np.diff(observed) * n_parts
