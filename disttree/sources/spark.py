"""Spark dataframes, classic or Connect. Their rows are only ever read on the executors."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Column, functions
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type

from disttree.columns.types import kind_of, plain_type
from disttree.errors import InputError, InputTypeError, listed, reason
from disttree.sources.base import Partition, Request, Rows, Source, require_distinct
from disttree.sources.schemas import conform

_FLOATS = (pa.float32(), pa.float64())


@dataclass(frozen=True)
class SparkRows:
    """Stands for all of a dataframe's partitions, which only its executors can list."""

    frame: Any
    unpack: Callable[[Iterator[pa.RecordBatch]], Iterable[Partition]]


class _Arriving(Partition):
    """Can be read only once, but Spark can send it again."""

    def __init__(
        self, schema: pa.Schema, batch_rows: int, groups: list[list[str]], batches: Iterator[pa.RecordBatch]
    ) -> None:
        super().__init__("the Spark dataframe", schema, batch_rows)
        self._groups, self._batches = groups, batches

    def _read(self) -> Iterator[tuple[int, Mapping[str, pa.Array]]]:
        for batch in self._batches:
            columns: dict[str, pa.Array] = {}
            for names, column in zip(self._groups, batch.columns, strict=False):
                columns |= dict(
                    zip(names, _unzipped(column, len(names)) if names[1:] else [column], strict=True)
                )
            yield len(batch), columns


def _unzipped(lists: pa.Array, width: int) -> list[pa.Array]:
    by_row = lists.flatten().to_numpy(zero_copy_only=False).reshape(len(lists), width)  # null becomes NaN
    return list(map(pa.array, by_row.T.copy()))


def _unpack(
    schema: pa.Schema, batch_rows: int, groups: list[list[str]], batches: Iterator[pa.RecordBatch]
) -> list[Partition]:
    return [_Arriving(schema, batch_rows, groups, batches)]


class SparkSource(Source):
    def __init__(self, frame: Any) -> None:
        if frame.isStreaming:
            raise InputTypeError("A streaming dataframe has no end. Pass each batch, as in `foreachBatch`.")
        self._frame, self._names, self.spark_session = frame, list(frame.columns), frame.sparkSession
        self.columns = list(self._names)
        require_distinct(self.columns, self.label)

    def _numbered(self, attached: Mapping[str, object]) -> tuple[Any, dict[str, Any]]:
        """Spark reads dots and case in a name its own way, so columns go by their positions."""
        if others := [name for name, values in attached.items() if not isinstance(values, Column)]:
            raise InputError(
                f"A Spark dataframe's rows have no order, so {listed(others)} cannot be paired with them. "
                "Put it in the dataframe and pass its column's name."
            )
        names = [*self._names, *attached]
        try:
            frame = self._frame.select("*", *attached.values()) if attached else self._frame
            frame = frame.toDF(*(f"c{index}" for index in range(len(names))))
            return frame, dict(zip(names, frame.schema.fields, strict=True))
        except PySparkException as error:
            raise InputError(f"Cannot add {listed(attached)}: {reason(error)}. Name a column.") from error

    def select(self, request: Request) -> Rows:
        frame, fields = self._numbered(request.attached)
        chosen = {name: fields[name] for name in (*request.columns, *request.attached)}
        schema = pa.schema({name: _arrow_type(field.dataType) for name, field in chosen.items()})
        # The JVM turns an array of floats into Arrow's form faster than it does as many columns.
        groups = [[each.name for each in schema if each.type == kind] for kind in _FLOATS]
        groups = [*filter(None, groups), *([each.name] for each in schema if each.type not in _FLOATS)]
        names = [[chosen[name].name for name in group] for group in groups]
        frame = frame.selectExpr(
            [f"array({', '.join(own)}) as {own[0]}" if own[1:] else own[0] for own in names] or ["0"]
        )
        return Rows(schema, [SparkRows(frame, partial(_unpack, schema, request.batch_rows, groups))])

    def with_columns(
        self, inputs: pa.Schema, outputs: pa.Schema, compute: Callable[[pa.RecordBatch], Sequence[Any]]
    ) -> Any:
        """The dataframe with more columns, lazily. The others never leave the JVM."""
        if clash := [name for name in outputs.names if name.lower() in map(str.lower, self._names)]:
            raise InputError(f"The dataframe already has a column {listed(clash)}. Drop or rename it.")
        frame, fields = self._numbered({})
        answer = pa.struct([(f"a{index}", _storable(field.type)) for index, field in enumerate(outputs)])

        def answers(*columns: pa.Array) -> pa.Array:
            by_name = dict(zip(inputs.names, columns, strict=False))
            values = compute(conform(by_name, len(columns[0]), inputs, "the Spark dataframe"))
            stored = [pa.array(each).cast(field.type) for each, field in zip(values, answer, strict=True)]
            return pa.StructArray.from_arrays(stored, fields=list(answer))

        function = functions.arrow_udf(answers, from_arrow_type(answer, prefer_timestamp_ntz=True))
        arguments = [fields[name].name for name in inputs.names] or [functions.lit(0)]
        added = frame.withColumn("added", function(*arguments)).select(*frame.columns, "added.*")
        return added.toDF(*self._names, *outputs.names)


def _arrow_type(spark_type: Any) -> pa.DataType:
    try:
        found = to_arrow_type(spark_type, timezone="UTC")
    except PySparkException:
        return pa.binary()
    return plain_type(found) if kind_of(found) else found


def _storable(arrow_type: pa.DataType) -> pa.DataType:
    """The nearest type that Spark has."""
    if pa.types.is_unsigned_integer(arrow_type):
        return pa.decimal128(20) if arrow_type.bit_width == 64 else pa.int64()
    arrow_type = pa.float32() if pa.types.is_float16(arrow_type) else arrow_type
    return to_arrow_type(from_arrow_type(arrow_type, prefer_timestamp_ntz=True), timezone="UTC")
