"""Put predictions into a Delta table, in one commit."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from disttree._io import Location
from disttree._io.delta_tables import address_of, failing_as
from disttree.columns.nested import with_leaves
from disttree.errors import InputError, OutputError, reason
from disttree.inference.destinations import other_layout
from disttree.inference.value_text import as_text
from disttree.sources.tables.formats import LakeFormat, format_at

Mode = Literal["append", "overwrite"]
_Values = tuple[str | None, ...]  # of one partition, as SQL literals


@contextmanager
def committing(table: Location, mode: Mode, partition_by: Sequence[str]) -> Iterator[Path]:
    """Gives a Parquet file to fill. Only if the block ends well does the table take its rows.

    With `partition_by`, "overwrite" replaces only the partitions that those rows are in.
    """
    fix = "It is as it was. Check that the predictions' columns suit it"
    with failing_as(OutputError, table, "write to", fix):
        uri, options = address_of(table)
        if partition_by and format_at(table) is LakeFormat.DELTA:
            own = DeltaTable(uri, storage_options=options).metadata().partition_columns
            if own != list(partition_by):
                raise other_layout(table, own)
    with tempfile.TemporaryDirectory(prefix="disttree-") as folder:
        yield (staging := Path(folder, "predictions.parquet"))
        with pq.ParquetFile(staging) as file, failing_as(OutputError, table, "write to", fix):
            schema = pa.schema(
                [field.with_type(with_leaves(field.type, _storable)) for field in file.schema_arrow]
            )
            _require_storable(file, schema)
            rows = pa.RecordBatchReader.from_batches(
                schema, (each.cast(schema) for each in file.iter_batches())
            )
            write = partial(
                write_deltalake, uri, rows, partition_by=list(partition_by) or None, storage_options=options
            )
            if mode == "overwrite" and not partition_by:
                write(mode="overwrite", schema_mode="overwrite")
            elif mode == "overwrite" and file.metadata.num_rows:
                write(mode="overwrite", predicate=_among(partition_by, _partitions_in(file, partition_by)))
            else:
                write(mode="append")


def _partitions_in(file: pq.ParquetFile, columns: Sequence[str]) -> list[_Values]:
    found: set[_Values] = set()
    for batch in file.iter_batches(columns=columns):
        keys = pa.table({f"key{index}": batch.column(name) for index, name in enumerate(columns)})
        distinct = keys.group_by(keys.column_names).aggregate([])
        found.update(zip(*(_literals(each.combine_chunks()) for each in distinct.columns), strict=True))
    return sorted(found, key=lambda values: [each or "" for each in values])


def _literals(column: pa.Array) -> list[str | None]:
    is_bare = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    texts = as_text(column).to_pylist()
    return [text if text is None or is_bare else "'" + text.replace("'", "''") + "'" for text in texts]


def _among(columns: Sequence[str], partitions: Sequence[_Values]) -> str:
    """SQL for the rows of just these partitions, which are sorted."""
    name = '"' + columns[0].replace('"', '""') + '"'
    if columns[1:]:
        tests = [
            f"({_among(columns[:1], [first])} AND {_among(columns[1:], [each[1:] for each in group])})"
            for first, group in groupby(partitions, lambda values: values[:1])
        ]
    else:
        present = [value for (value,) in partitions if value is not None]
        tests = [f"{name} IN ({', '.join(present)})"] * bool(present)
        tests += [f"{name} IS NULL"] * (len(present) < len(partitions))
    return _either(tests)


def _either(tests: Sequence[str]) -> str:
    """Balanced, since a long chain of ORs is too deep for the parser."""
    half = len(tests) // 2
    return f"({_either(tests[:half])} OR {_either(tests[half:])})" if half else tests[0]


def _storable(arrow_type: pa.DataType) -> pa.DataType:
    """Delta has no unsigned integers, and only microseconds. `deltalake` would drop the rest unasked."""
    if pa.types.is_timestamp(arrow_type):
        return pa.timestamp("us", arrow_type.tz and "UTC")
    return pa.int64() if pa.types.is_unsigned_integer(arrow_type) else arrow_type


def _require_storable(file: pq.ParquetFile, schema: pa.Schema) -> None:
    """Beforehand, since `deltalake` would bury an error that is raised while it reads."""
    for field, own in zip(schema, file.schema_arrow, strict=True):
        for batch in file.iter_batches(columns=[field.name]) if field.type != own.type else ():
            try:
                batch.column(field.name).cast(field.type)
            except pa.ArrowInvalid as error:
                raise InputError(
                    f"Delta cannot hold the values of {field.name!r}: {reason(error)}. "
                    "Leave the column out, or write Parquet instead."
                ) from None
