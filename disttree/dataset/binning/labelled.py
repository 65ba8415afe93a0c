"""Read the rows that have a target and a weight, and refuse values that neither may take."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from disttree._io import note
from disttree._native import Array
from disttree.columns import Kind, LabelCoder, Value, describe_type, kind_of
from disttree.errors import InputError, InputTypeError
from disttree.model.offsets import can_be_offset
from disttree.sources import Partition
from disttree.sources.schemas import coalesce

LARGEST_TARGET = 1e150  # so that a variance is a finite float

NO_TARGET, NO_WEIGHT, FILTERED = "missing_target", "zero_weight", "where"


@dataclass(frozen=True)
class Labelling:
    """Which columns hold the target, the weight and the offset."""

    target: str
    weight: str | None
    is_regression: bool
    ignored_classes: tuple[Value, ...] = ()  # those with a class weight of 0
    offset: str | None = None

    def check(self, schema: pa.Schema) -> None:
        numeric = (Kind.NUMBER, Kind.BOOLEAN, Kind.EMPTY)
        stored_as = schema.field(self.target).type
        if kind_of(stored_as) is None:
            raise InputTypeError(
                f"The target {self.target!r} is {describe_type(stored_as)}, which a tree cannot predict. "
                "Choose a column of numbers, strings or other plain values."
            )
        if self.is_regression and kind_of(stored_as) not in numeric:
            raise InputTypeError(
                f"The target {self.target!r} is {describe_type(stored_as)}, but regression needs numbers. "
                "Use classification, or convert the column."
            )
        if self.weight is not None and kind_of(schema.field(self.weight).type) not in numeric:
            found = describe_type(schema.field(self.weight).type)
            raise InputTypeError(f"The weight {self.weight!r} is {found}. Give a column of numbers.")
        if self.offset is not None and not can_be_offset(schema.field(self.offset).type):
            found = describe_type(schema.field(self.offset).type)
            raise InputTypeError(f"The offset {self.offset!r} is {found}. Give a column of numbers.")

    def schema_of_batches(self, schema: pa.Schema) -> pa.Schema:
        floats = (self.weight, self.offset, self.target if self.is_regression else None)
        return pa.schema([each.with_type(pa.float64()) if each.name in floats else each for each in schema])

    def batches(self, partitions: Iterable[Partition], left_out: Counter[str]) -> Iterator[pa.RecordBatch]:
        """The usable rows, counting the others in `left_out`. All but classes come as floats."""
        remaining = iter(partitions)
        for first in remaining:
            batches = (
                self._usable(batch, partition.label, left_out)
                for source in ([first], remaining)
                for partition in source
                for batch in partition.batches()
            )
            yield from coalesce(batches, first.batch_rows)

    def _usable(self, batch: pa.RecordBatch, where: str, left_out: Counter[str]) -> pa.RecordBatch:
        if self.is_regression:
            batch = _with_floats(batch, self.target)
        target = batch.column(self.target)
        if self.weight is not None or self.ignored_classes or _has_missing(target):
            batch = self._kept(batch, where, left_out)
        if pa.types.is_floating(target.type):
            self._check_targets(batch.column(self.target).to_numpy(), where)
        if self.offset is not None:
            batch = _with_floats(batch, self.offset)
            self._check_offsets(batch.column(self.offset).to_numpy(zero_copy_only=False), where)
        return batch

    def _check_offsets(self, offsets: Array, where: str) -> None:
        if len(faulty := offsets[~(abs(offsets) <= LARGEST_TARGET)]):
            value = faulty[0]
            what = (
                "missing" if np.isnan(value) else "infinite" if np.isinf(value) else f"too large ({value:g})"
            )
            raise InputError(
                f"In {where}, the offset {self.offset!r} has a value that is {what}. Make every offset a "
                "finite number, or leave those rows out. An exposure of 0 has no logarithm."
            )

    def _kept(self, batch: pa.RecordBatch, where: str, left_out: Counter[str]) -> pa.RecordBatch:
        target = batch.column(self.target)
        has_target = ~target.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
        keep = has_target
        if self.weight is not None:
            batch = _with_floats(batch, self.weight)
            weight = batch.column(self.weight).to_numpy(zero_copy_only=False)
            self._check_weights(weight[has_target], where)
            keep = keep & (weight > 0)
        if self.ignored_classes:
            zeros = np.zeros(len(self.ignored_classes))
            is_used = LabelCoder(target.type, self.ignored_classes, zeros, missing=1, unknown=1)
            keep = keep & (is_used(target) > 0)
        n_with_target, n_kept = int(np.count_nonzero(has_target)), int(np.count_nonzero(keep))
        left_out.update({NO_TARGET: len(batch) - n_with_target, NO_WEIGHT: n_with_target - n_kept})
        return batch.filter(keep) if n_kept < len(batch) else batch

    def _check_weights(self, weights: Array, where: str) -> None:
        faulty = weights[~((weights >= 0) & (weights < np.inf))]
        if len(faulty):
            value = faulty[0]
            what = "missing" if np.isnan(value) else f"negative ({value:g})" if value < 0 else "infinite"
            raise InputError(
                f"In {where}, the weight {self.weight!r} has a value that is {what}. "
                "Make every weight a finite number, or 0 to leave its row out."
            )

    def _check_targets(self, targets: Array, where: str) -> None:
        largest = max(float(targets.max(initial=0)), -float(targets.min(initial=0)))
        if largest == np.inf:
            raise InputError(
                f"In {where}, the target {self.target!r} has an infinite value. "
                "Replace it with a finite one, or with null to leave its row out."
            )
        if self.is_regression and largest > LARGEST_TARGET:
            raise InputError(
                f"In {where}, the target {self.target!r} reaches {largest:g}, and the limit is "
                f"{LARGEST_TARGET:g}. Scale it down."
            )


def account(n_used: int, left_out: Counter[str], reading: Mapping[str, int]) -> dict[str, int]:
    """Count the rows left out, by reason, and note those and the rows read in the run's report."""
    n_read = reading.get("rows_read", n_used + left_out.total())
    reasons = dict(left_out + Counter({FILTERED: n_read - n_used - left_out.total()}))
    note(**{**reading, "rows_read": n_read}, rows=n_used, rows_left_out=reasons)
    return reasons


def _has_missing(column: pa.Array) -> bool:
    is_float = pa.types.is_floating(column.type)
    return bool(column.null_count or (is_float and np.isnan(column.to_numpy()).any()))


def _with_floats(batch: pa.RecordBatch, name: str) -> pa.RecordBatch:
    column = batch.column(name)
    if column.type == pa.float64():
        return batch
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # Arrow's direct cast rounds differently for each scale
    return batch.set_column(batch.schema.get_field_index(name), name, column.cast(pa.float64(), safe=False))
