"""Spark dataframes, classic or Connect. Their rows are only ever read on the executors."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql.types import StructField, StructType

from disttree._io import spark_api
from disttree._io.shipping import shipped
from disttree.columns.nested import has_fields
from disttree.columns.types import describe_type, plain_type
from disttree.errors import InputError, InputTypeError, listed, reason
from disttree.sources.base import Partition, Request, Rows, Source, require_distinct, require_order
from disttree.sources.nested import Extraction
from disttree.sources.schemas import conform

_FLOATS = (pa.float32(), pa.float64())
_LABEL = "the Spark dataframe"

Unpack = Callable[[Iterator[pa.RecordBatch]], Iterable[Partition]]


@dataclass(frozen=True)
class SparkRows:
    """Stands for all of a dataframe's partitions, which only its executors can list."""

    frame: Any
    unpack: Unpack


class _Arriving(Partition):
    """Can be read only once, but Spark can send it again."""

    def __init__(
        self, schema: pa.Schema, batch_rows: int, groups: list[list[str]], batches: Iterator[pa.RecordBatch]
    ) -> None:
        super().__init__(_LABEL, schema, batch_rows)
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


def _wrapping(unpack: Unpack, wrap: Callable[[Partition], Partition], batches: Any) -> Iterable[Partition]:
    return map(wrap, unpack(batches))


class _Expression(NamedTuple):
    sql: str
    type: pa.DataType


def _expressions(name: str, sql: str, of_spark: Any) -> Iterator[tuple[str, _Expression]]:
    """For a column, and then for each of its fields, which Spark can read without their siblings."""
    yield name, (own := _Expression(sql, plain_type(spark_api.arrow_type(of_spark))))
    for field in of_spark if isinstance(of_spark, StructType) and has_fields(own.type) else ():
        quoted = field.name.replace("`", "``")
        yield from _expressions(f"{name}.{field.name}", f"{sql}.`{quoted}`", field.dataType)


class SparkSource(Source):
    def __init__(self, frame: Any) -> None:
        if frame.isStreaming:
            raise InputTypeError("A streaming dataframe has no end. Pass each batch, as in `foreachBatch`.")
        self._frame, self.columns, self.spark_session = frame, list(frame.columns), frame.sparkSession
        require_distinct(self.columns, self.label)
        self.fields = self._known = self._numbered({})[1]

    def lineage(self) -> dict[str, Any]:
        return {"format": "pyspark.DataFrame"}

    def nested_type(self, name: str) -> pa.DataType | None:
        return self._known[name].type

    def _numbered(self, attached: Mapping[str, object]) -> tuple[Any, dict[str, _Expression]]:
        """The dataframe with its columns numbered, and how to ask it for each column and field."""
        others = (name for name, values in attached.items() if not spark_api.is_column(values))
        require_order(others, "A Spark dataframe's")
        try:
            frame = spark_api.numbered(
                self._frame.select("*", *attached.values()) if attached else self._frame
            )
            pairs = zip([*self.columns, *attached], frame.schema, strict=True)
        except PySparkException as error:
            raise InputError(f"Cannot add {listed(attached)}: {reason(error)}. Name a column.") from error
        found = [list(_expressions(name, field.name, field.dataType)) for name, field in pairs]
        return frame, dict(each for own in found for each in own[1:]) | dict(own[0] for own in found)

    def _wrapped(self, partitions: Sequence[Any], wrap: Callable[[Partition], Partition]) -> Sequence[Any]:
        return [replace(each, unpack=partial(_wrapping, each.unpack, wrap)) for each in partitions]

    def _select(self, request: Request) -> Rows:
        frame, known = self._numbered(request.attached)
        schema = pa.schema({name: known[name].type for name in (*request.columns, *request.attached)})
        # The JVM turns an array of floats into Arrow's form faster than it does as many columns.
        groups = [[each.name for each in schema if each.type == kind] for kind in _FLOATS]
        groups = [*filter(None, groups), *([each.name] for each in schema if each.type not in _FLOATS)]
        sql = [[known[name].sql for name in group] for group in groups]
        joined = [f"array({', '.join(own)})" if own[1:] else own[0] for own in sql]
        frame = frame.selectExpr([f"{each} as g{index}" for index, each in enumerate(joined)] or ["0"])
        return Rows(schema, [SparkRows(frame, partial(_unpack, schema, request.batch_rows, groups))])

    def with_columns(
        self, request: Request, outputs: pa.Schema, compute: Callable[[pa.RecordBatch], Sequence[Any]]
    ) -> Any:
        """The dataframe with more columns, lazily. `compute` is given the requested ones."""
        if clash := [name for name in outputs.names if name.lower() in map(str.lower, self.columns)]:
            raise InputError(f"The dataframe already has a column {listed(clash)}. Drop or rename it.")
        frame, holders = spark_api.numbered(self._frame), self.holders(request.columns)
        stored = pa.schema({name: self._known[name].type for name in holders.values()})
        extraction = Extraction(holders, stored, request.lengths)
        struct = StructType([StructField(f"a{index}", _storable(each)) for index, each in enumerate(outputs)])
        answer = spark_api.arrow_type(struct)

        def answers(*columns: pa.Array) -> pa.Array:
            n_rows = len(columns[0])
            batch = conform(dict(zip(stored.names, columns, strict=False)), n_rows, stored, _LABEL)
            values = compute(conform(extraction(batch, _LABEL), n_rows, extraction.schema, _LABEL))
            arrays = [pa.array(each).cast(field.type) for each, field in zip(values, answer, strict=True)]
            return pa.StructArray.from_arrays(arrays, fields=list(answer))

        inputs = {f"i{index}": self._known[name].sql for index, name in enumerate(stored.names)}
        widened = frame.selectExpr("*", *(f"{sql} as {alias}" for alias, sql in inputs.items()))
        added = spark_api.with_struct(
            widened, "added", struct, shipped(frame.sparkSession, answers), [*inputs]
        )
        return added.select(*frame.columns, "added.*").toDF(*self.columns, *outputs.names)


def _storable(output: pa.Field) -> Any:
    if (found := spark_api.spark_type(output.type)) is None:
        raise InputTypeError(
            f"The column {output.name!r} would be {describe_type(output.type)}, which this version of Spark "
            "lacks. Train on a target of another type, such as a string."
        )
    return found
