"""Put predictions into a Delta table, in one commit."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake

from disttree._io import Location
from disttree._io.delta_tables import address_of, failing_as
from disttree.columns.nested import with_leaves
from disttree.errors import InputError, OutputError, reason

Mode = Literal["append", "overwrite"]


@contextmanager
def committing(table: Location, mode: Mode) -> Iterator[Path]:
    """Gives a Parquet file to fill. Only if the block ends well does the table take its rows."""
    with tempfile.TemporaryDirectory(prefix="disttree-") as folder:
        yield (staging := Path(folder, "predictions.parquet"))
        fix = "It is as it was. Check that the predictions' columns suit it"
        with pq.ParquetFile(staging) as file, failing_as(OutputError, table, "write to", fix):
            uri, options = address_of(table)
            schema = pa.schema(
                [field.with_type(with_leaves(field.type, _storable)) for field in file.schema_arrow]
            )
            rows = pa.RecordBatchReader.from_batches(
                schema, (_cast(each, schema) for each in file.iter_batches())
            )
            if mode == "append":
                write_deltalake(uri, rows, mode="append", storage_options=options)
            else:
                write_deltalake(uri, rows, mode="overwrite", schema_mode="overwrite", storage_options=options)


def _storable(arrow_type: pa.DataType) -> pa.DataType:
    """Delta has no unsigned integers, and only microseconds. `deltalake` would drop the rest unasked."""
    if pa.types.is_timestamp(arrow_type):
        return pa.timestamp("us", arrow_type.tz and "UTC")
    return pa.int64() if pa.types.is_unsigned_integer(arrow_type) else arrow_type


def _cast(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = []
    for column, field in zip(batch.columns, schema, strict=True):
        try:
            columns.append(column.cast(field.type))
        except pa.ArrowInvalid as error:
            raise InputError(f"Delta cannot hold the values of {field.name!r}: {reason(error)}") from None
    return pa.record_batch(columns, schema=schema)
