"""Read one Parquet file: its footer, or a run of its row groups."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from disttree.columns.types import TEXT, plain_type
from disttree.errors import InputError, PathNotFoundError, StorageError, reason
from disttree.sources.base import require_distinct
from disttree.sources.schemas import is_nameless_index, pandas_categoricals
from disttree.sources.where.matching import for_statistics
from disttree.sources.where.syntax import Filter
from disttree.storage import Location

_LAST_NANOSECOND_MS = 2**63 // 10**6
_COLUMNS_AT_ONCE, ROWS_IN_TWO_PAGES = 256, 40_000
# A page at a time: by default Arrow holds every column's whole chunk of a row group.
_STREAMING = {"pre_buffer": False, "buffer_size": 1 << 16, "page_checksum_verification": True}
# From a store, where each request is slow, neighbouring chunks are fetched together.
_FETCHING = {"pre_buffer": True, "page_checksum_verification": True}
_ONE_REQUEST_BYTES = 1 << 18


@contextmanager
def _opened(path: Location, **options: Any) -> Iterator[pq.ParquetFile]:
    with _bytes_of(path) as file:
        yield pq.ParquetFile(file, **_STREAMING if path.store is None else _FETCHING, **options)


@contextmanager
def _bytes_of(path: Location) -> Iterator[pa.NativeFile]:
    try:
        if path.store is not None and (path.size or 0) <= _ONE_REQUEST_BYTES:
            yield pa.BufferReader(path.read())
            return
        with pa.OSFile(path.path) if path.store is None else pa.PythonFile(path.open(), "r") as file:
            yield file
    except FileNotFoundError as error:
        raise PathNotFoundError(
            f"{path} is not there. Check that nothing removed it, and that every worker has the same path."
        ) from error
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check its permissions.") from error
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError | StorageError):
            raise
        raise InputError(
            f"{path} is damaged or is not Parquet: {reason(error)}. Write it again as Parquet, or remove it."
        ) from error


@dataclass(frozen=True)
class Footer:
    location: Location
    types: dict[str, pa.DataType]
    group_rows: list[int]
    int96: frozenset[str]  # Spark's and Impala's timestamps, which have no unit of their own
    categorical: frozenset[str]
    flat_names: tuple[str, ...]  # if each column is one leaf


def read_footers(paths: Sequence[Location]) -> list[Footer]:
    """Neighbours mostly have one schema. It is then read once, and they share its types."""
    footers: list[Footer] = []
    last = None
    for path in paths:
        with _bytes_of(path) as source:
            reader = pq.ParquetReader()
            reader.open(source)
            metadata = reader.metadata
            group_rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
            if (
                last is not None
                and metadata.schema.equals(last.schema)
                and metadata.metadata == last.metadata
            ):
                like = footers[-1]
                footers.append(
                    Footer(path, like.types, group_rows, like.int96, like.categorical, like.flat_names)
                )
            else:
                footers.append(_footer(path, reader.schema_arrow, metadata, group_rows))
            last = metadata
    return footers


def _footer(path: Location, schema: pa.Schema, metadata: pq.FileMetaData, group_rows: list[int]) -> Footer:
    require_distinct(schema.names, str(path))
    types = {each.name: each.type for each in schema if not is_nameless_index(each.name)}
    has_times = any(pa.types.is_timestamp(arrow_type) for arrow_type in types.values())
    leaves = [metadata.schema.column(i) for i in range(metadata.num_columns)] if has_times else []
    int96 = frozenset(leaf.path for leaf in leaves if leaf.physical_type == "INT96")
    is_flat = metadata.num_columns == len(schema)
    return Footer(
        path, types, group_rows, int96, pandas_categoricals(schema), tuple(schema.names) if is_flat else ()
    )


def possible_groups(footer: Footer, where: Filter) -> list[int]:
    """The row groups whose statistics do not rule a filter out."""
    from pyarrow import dataset

    with _bytes_of(footer.location) as file:
        fragment = dataset.ParquetFileFormat().make_fragment(file)
        types = {name: each for name, each in footer.types.items() if name not in footer.int96}
        try:
            return [group.id for group in fragment.subset(for_statistics(where, types)).row_groups]
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError, pa.ArrowInvalid):  # not for every type
            return list(range(len(footer.group_rows)))


def holds_no_value(path: Location, name: str) -> bool:
    """Reads on only while the column is all null."""
    with _opened(path) as file:
        batches = file.iter_batches(1024, columns=[name], use_threads=False)
        return all(batch.column(0).null_count == len(batch) for batch in batches)


def beyond_nanoseconds(job: tuple[Location, list[str]]) -> set[str]:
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

    location: Location
    groups: Sequence[int]
    n_rows: int
    types: Mapping[str, pa.DataType]  # of the columns to read, as the file has them
    int96_in_microseconds: frozenset[str] = frozenset()
    leaves: Sequence[int] | None = None  # of those columns, if known

    def whole(self) -> pa.Table:
        """For a small file, with as little work in Python as can be."""
        with _bytes_of(self.location) as source:
            if source.size() <= _ONE_REQUEST_BYTES:
                source = pa.BufferReader(source.read_buffer())
            if self.leaves is None:
                table = pq.ParquetFile(source, **_STREAMING).read_row_groups(
                    self.groups, list(self.types), False
                )
            else:
                reader = pq.ParquetReader()
                reader.open(source, page_checksum_verification=True)
                table = reader.read_row_groups(self.groups, self.leaves, False)
            if len(table) != self.n_rows:
                raise OSError("it holds another number of rows than its footer says")
            return table

    def read(self, batch_rows: int) -> Iterator[pa.RecordBatch]:
        coarse = [name for name in self.types if name in self.int96_in_microseconds]
        readers = [self._columns([name for name in self.types if name not in coarse], "ns", batch_rows)]
        if coarse:  # the unit is set for a whole reader
            readers.append(self._columns(coarse, "us", batch_rows))
        return _side_by_side(readers)

    def _columns(self, names: list[str], int96_unit: str, batch_rows: int) -> Iterator[pa.RecordBatch]:
        """Text is read as dictionaries, unless Arrow then fails, as it does on the delta encodings.

        The footer would tell, but Arrow aborts the process when asked about a damaged column chunk.
        """
        text, n_rows = [name for name in names if plain_type(self.types[name]) == TEXT], 0
        try:
            for batch in self._decoded(names, int96_unit, text, bool(text), batch_rows):
                n_rows += len(batch)
                yield batch
        except InputError:
            if not text:
                raise
            for batch in self._decoded(names, int96_unit, [], True, batch_rows):
                if n_rows < len(batch):
                    yield batch.slice(n_rows)
                n_rows = max(0, n_rows - len(batch))

    def _decoded(
        self, names: list[str], int96_unit: str, as_dictionaries: list[str], has_text: bool, batch_rows: int
    ) -> Iterator[pa.RecordBatch]:
        with _opened(
            self.location, coerce_int96_timestamp_unit=int96_unit, read_dictionary=as_dictionaries
        ) as file:
            for group in self.groups:
                n_rows = 0
                for batch in _batches(file, group, names, batch_rows):
                    batch.validate(full=has_text)
                    n_rows += len(batch)
                    yield batch
                if n_rows != file.metadata.row_group(group).num_rows:
                    raise OSError("it holds another number of rows than its footer says")


def _batches(file: pq.ParquetFile, group: int, names: list[str], batch_rows: int) -> Iterator[pa.RecordBatch]:
    """Streaming holds two pages of each column, which can be more than a short, wide group has."""
    if len(names) <= _COLUMNS_AT_ONCE or file.metadata.row_group(group).num_rows > ROWS_IN_TWO_PAGES:
        yield from file.iter_batches(batch_rows, [group], names, use_threads=False)
        return
    parts = [names[first : first + _COLUMNS_AT_ONCE] for first in range(0, len(names), _COLUMNS_AT_ONCE)]
    columns = [each for part in parts for each in file.read_row_group(group, part, use_threads=False).columns]
    yield from pa.table(columns, names=names).to_batches()


def _side_by_side(readers: list[Iterator[pa.RecordBatch]]) -> Iterator[pa.RecordBatch]:
    for first, *others in zip(*readers, strict=True):
        for other in others:
            for name, column in zip(other.schema.names, other.columns, strict=True):
                first = first.append_column(name, column)
        yield first
