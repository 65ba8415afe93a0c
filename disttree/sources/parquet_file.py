"""Read one Parquet file: its footer, or a run of its row groups."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from disttree.columns.types import TEXT, plain_type
from disttree.errors import InputError, PathNotFoundError, reason
from disttree.sources.base import Partition, require_distinct
from disttree.sources.schemas import is_nameless_index, pandas_categoricals

_LAST_NANOSECOND_MS = 2**63 // 10**6
_COLUMNS_AT_ONCE, ROWS_IN_TWO_PAGES = 256, 40_000
# A page at a time: by default Arrow holds every column's whole chunk of a row group.
_STREAMING = {"pre_buffer": False, "buffer_size": 1 << 16, "page_checksum_verification": True}


@contextmanager
def _opened(path: str, **options: Any) -> Iterator[pq.ParquetFile]:
    try:
        with pa.OSFile(path) as file:
            yield pq.ParquetFile(file, **_STREAMING, **options)
    except FileNotFoundError as error:
        raise PathNotFoundError(
            f"{path} is not there. Check that nothing removed it, and that every worker has the same path."
        ) from error
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check its permissions.") from error
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError):
            raise
        raise InputError(
            f"{path} is damaged or is not Parquet: {reason(error)}. Write it again as Parquet, or remove it."
        ) from error


@dataclass(frozen=True)
class Footer:
    path: str
    types: dict[str, pa.DataType]
    group_rows: list[int]
    int96: frozenset[str]  # Spark's and Impala's timestamps, which have no unit of their own
    categorical: frozenset[str]


def read_footer(path: str) -> Footer:
    with _opened(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
        require_distinct(schema.names, path)
        types = {each.name: each.type for each in schema if not is_nameless_index(each.name)}
        has_times = any(pa.types.is_timestamp(arrow_type) for arrow_type in types.values())
        leaves = [file.schema.column(i) for i in range(metadata.num_columns)] if has_times else []
        return Footer(
            path,
            types,
            [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)],
            frozenset(leaf.path for leaf in leaves if leaf.physical_type == "INT96"),
            pandas_categoricals(schema),
        )


def holds_no_value(path: str, name: str) -> bool:
    """Reads on only while the column is all null."""
    with _opened(path) as file:
        batches = file.iter_batches(1024, columns=[name], use_threads=False)
        return all(batch.column(0).null_count == len(batch) for batch in batches)


def beyond_nanoseconds(job: tuple[str, list[str]]) -> set[str]:
    """Those of a file's INT96 columns that would wrap round if they were read in nanoseconds."""
    path, names = job
    with _opened(path, coerce_int96_timestamp_unit="ms") as file:
        return {
            name
            for batch in file.iter_batches(columns=names, use_threads=False)
            for name in names
            if np.any(np.abs(batch[name].drop_null().view(pa.int64()).to_numpy()) >= _LAST_NANOSECOND_MS)
        }


@dataclass(frozen=True)
class RowGroups:
    """What to read from one file."""

    path: str
    groups: Sequence[int]
    types: Mapping[str, pa.DataType]  # of the columns to read, as the file has them
    constants: Mapping[str, pa.Scalar]
    attached: Mapping[str, pa.Array] = field(default_factory=dict)
    int96_in_microseconds: frozenset[str] = frozenset()


class ParquetPartition(Partition):
    def __init__(self, schema: pa.Schema, batch_rows: int, piece: RowGroups) -> None:
        super().__init__(piece.path, schema, batch_rows)
        self._piece = piece

    def _read(self) -> Iterator[tuple[int, Mapping[str, pa.Array]]]:
        piece = self._piece
        coarse = [name for name in piece.types if name in piece.int96_in_microseconds]
        readers = [self._columns([name for name in piece.types if name not in coarse], "ns")]
        if coarse:  # the unit is set for a whole reader
            readers.append(self._columns(coarse, "us"))
        start = 0
        for batch in _side_by_side(readers):
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            columns |= {name: pa.repeat(value, len(batch)) for name, value in piece.constants.items()}
            columns |= {name: values.slice(start, len(batch)) for name, values in piece.attached.items()}
            start += len(batch)
            yield len(batch), columns

    def _columns(self, names: list[str], int96_unit: str) -> Iterator[pa.RecordBatch]:
        """Text is read as dictionaries, unless Arrow then fails, as it does on the delta encodings.

        The footer would tell, but Arrow aborts the process when asked about a damaged column chunk.
        """
        text, n_rows = [name for name in names if plain_type(self._piece.types[name]) == TEXT], 0
        try:
            for batch in self._decoded(names, int96_unit, text, bool(text)):
                n_rows += len(batch)
                yield batch
        except InputError:
            if not text:
                raise
            for batch in self._decoded(names, int96_unit, [], True):
                if n_rows < len(batch):
                    yield batch.slice(n_rows)
                n_rows = max(0, n_rows - len(batch))

    def _decoded(
        self, names: list[str], int96_unit: str, as_dictionaries: list[str], has_text: bool
    ) -> Iterator[pa.RecordBatch]:
        with _opened(
            self._piece.path, coerce_int96_timestamp_unit=int96_unit, read_dictionary=as_dictionaries
        ) as file:
            for group in self._piece.groups:
                n_rows = 0
                for batch in self._batches(file, group, names):
                    batch.validate(full=has_text)
                    n_rows += len(batch)
                    yield batch
                if n_rows != file.metadata.row_group(group).num_rows:
                    raise OSError("it holds another number of rows than its footer says")

    def _batches(self, file: pq.ParquetFile, group: int, names: list[str]) -> Iterator[pa.RecordBatch]:
        """Streaming holds two pages of each column, which can be more than a short, wide group has."""
        if len(names) <= _COLUMNS_AT_ONCE or file.metadata.row_group(group).num_rows > ROWS_IN_TWO_PAGES:
            yield from file.iter_batches(self.batch_rows, [group], names, use_threads=False)
            return
        parts = [names[first : first + _COLUMNS_AT_ONCE] for first in range(0, len(names), _COLUMNS_AT_ONCE)]
        columns = [
            each for part in parts for each in file.read_row_group(group, part, use_threads=False).columns
        ]
        yield from pa.table(columns, names=names).to_batches()


def _side_by_side(readers: list[Iterator[pa.RecordBatch]]) -> Iterator[pa.RecordBatch]:
    for first, *others in zip(*readers, strict=True):
        for other in others:
            for name, column in zip(other.schema.names, other.columns, strict=True):
                first = first.append_column(name, column)
        yield first
