"""The sums of the metrics for each value of a column."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns import Labels, Value, describe_type, kind_of
from disttree.errors import InputError, InputTypeError
from disttree.inspection.metrics import MetricSums

MOST_GROUPS = 1000
_GROUPS_TIMES_CLASSES = 10_000  # each pair has a curve, and a row of a confusion matrix
_SCORES = 1 << 20  # distinct probabilities that are told apart, over all groups and classes
_VALUES_AT_ONCE = 1 << 21


class GroupPart(NamedTuple):
    n_rows: int
    sums: MetricSums


@dataclass(frozen=True)
class GroupedSums:
    column: pa.Field
    most_groups: int
    parts: dict[Value | None, GroupPart] = field(default_factory=dict)  # None holds the missing values

    @staticmethod
    def empty(column: pa.Field, n_classes: int) -> "GroupedSums":
        if kind_of(column.type) is None:
            raise InputTypeError(
                f"Cannot group by {column.name!r}, which is {describe_type(column.type)}. "
                "Choose a column of strings, numbers or other plain values."
            )
        return GroupedSums(column, min(MOST_GROUPS, max(10, _GROUPS_TIMES_CLASSES // max(1, n_classes))))

    def require_room(self, n_groups: int) -> None:
        if n_groups > self.most_groups:
            raise InputError(
                f"Cannot group by {self.column.name!r}: it has over {self.most_groups:,} distinct values. "
                "Group by a coarser column, such as ranges of this one."
            )

    def merge(self, other: "GroupedSums") -> "GroupedSums":
        parts = dict(self.parts)
        for value, part in other.parts.items():
            own = parts.get(value, GroupPart(0, MetricSums()))
            parts[value] = GroupPart(own.n_rows + part.n_rows, own.sums.merge(part.sums))
        self.require_room(len(parts))
        # The limit only falls as groups are met, so the curves end the same in any order.
        n_curves = sum(len(sums.curves) + 2 * len(sums.by_prediction) for _, sums in parts.values())
        limit = _SCORES // max(1, n_curves)
        return replace(self, parts=parts).mapped(lambda sums: sums.limited(limit))

    def mapped(self, change: Callable[[MetricSums], MetricSums]) -> "GroupedSums":
        parts = {value: GroupPart(n_rows, change(sums)) for value, (n_rows, sums) in self.parts.items()}
        return replace(self, parts=parts)


class GroupAccumulator:
    """Sums a task's batches by group. Rows wait until there are many, since each group's sums cost time."""

    def __init__(self, empty: GroupedSums, summarise: Callable[..., MetricSums]) -> None:
        self._sums, self._summarise = empty, summarise
        self._labels = Labels(empty.column.type)
        self._waiting: defaultdict[Value | None, list[list[Array]]] = defaultdict(list)
        self._n_waiting = 0

    def add(self, column: pa.Array, *arrays: Array) -> None:
        """`arrays` are the arguments of `summarise`, each with an entry for each row of `column`."""
        labels, indices = self._labels.encode(column)
        counts = np.bincount(indices)
        used = np.flatnonzero(counts)
        known = labels.take(pa.array(used, mask=used == len(labels)))
        self._sums.require_room(len(known.unique()))
        present = iter(self._labels.values(known.drop_null()))
        values = [next(present) if is_valid else None for is_valid in known.is_valid().to_pylist()]
        order, stops = np.argsort(indices, kind="stable"), np.cumsum(counts[used])[:-1]
        for value, *pieces in zip(values, *(np.split(each[order], stops) for each in arrays), strict=True):
            self._waiting[value].append(pieces)
        self._sums.require_room(len(self._waiting.keys() | self._sums.parts.keys()))
        self._n_waiting += sum(each.size for each in arrays)
        if self._n_waiting > _VALUES_AT_ONCE:
            self.total()

    def total(self) -> GroupedSums:
        parts = {}
        for value, pieces in self._waiting.items():
            arrays = [np.concatenate(each) for each in zip(*pieces, strict=True)]
            parts[value] = GroupPart(len(arrays[0]), self._summarise(*arrays))
        self._sums, self._n_waiting = self._sums.merge(replace(self._sums, parts=parts)), 0
        self._waiting.clear()
        return self._sums
