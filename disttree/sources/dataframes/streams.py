"""Input that gives Arrow batches and may be larger than memory: queries, datasets and plain streams.

A job reads its input more than once, and a stream or a query may not give the same rows twice. So their
batches are spooled: a few stay in memory, and the rest go to a temporary file.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from disttree._io import Location
from disttree._io.spill import Budget, Stored
from disttree._native.tuning import tuning
from disttree.columns import plain_type
from disttree.errors import DisttreeError, InputError, reason, warn
from disttree.sources.base import RECORDED_PATHS, Request, Rows, Source, require_few_columns
from disttree.sources.dataframes.convert import is_instance
from disttree.sources.dataframes.memory import (
    MemorySource,
    attached_column,
    compact,
    is_arrow_table,
    type_label,
)
from disttree.sources.parquet.files import runs_of
from disttree.sources.parquet.opening import BUFFER_BYTES
from disttree.sources.schemas import coalesce, is_nameless_index, pandas_categoricals, pandas_indexes
from disttree.sources.stored import FilePartition, Piece
from disttree.sources.tables.formats import tables_around, warn_of_tables

_HELD_WHOLE = [
    ("pandas", "DataFrame"),
    ("polars", "DataFrame"),
    ("pyarrow", "Table"),
    ("pyarrow", "RecordBatch"),
]


def is_stream(data: object) -> bool:
    if any(is_instance(data, *each) for each in _HELD_WHOLE):
        return False
    lazy = [("polars", "LazyFrame"), ("pyarrow.dataset", "Dataset"), ("pyarrow.dataset", "Scanner")]
    return any(is_instance(data, *each) for each in lazy) or is_arrow_table(data)


def open_stream(data: Any) -> Source:
    with _explained(type_label(data)):
        if is_instance(data, "polars", "LazyFrame"):
            empty = data.collect_schema().to_frame()
            if "Int128" in str(empty.dtypes):  # Arrow lacks it, and which type serves depends on every value
                return MemorySource(data.collect())
            return _LazyFrame(data, empty.to_arrow().schema)
        if is_instance(data, "duckdb", "DuckDBPyRelation"):
            return _Relation(data, pa.table(data.limit(0)).schema)
        if is_instance(data, "pyarrow.dataset", "Dataset"):
            return _ArrowDataset(data, data.schema)
        is_scanner = is_instance(data, "pyarrow.dataset", "Scanner")
        reader = data.to_reader() if is_scanner else pa.RecordBatchReader.from_stream(data)
        return _OneShot(data, reader)


@contextmanager
def _explained(kind: str) -> Iterator[None]:
    """The user's query fails with the errors of whichever library runs it."""
    try:
        yield
    except (DisttreeError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"Cannot read the {kind}: {reason(error)}. Check that it runs by itself.") from error


class _BatchSource(Source):
    is_local = True
    _is_one_shot = False
    _rows_held = 0  # by the reader of a partition, however small its batches

    def __init__(self, data: Any, schema: pa.Schema) -> None:
        self._data, self._types = data, {field.name: field.type for field in schema}
        self.columns = [name for name in schema.names if not is_nameless_index(name)]
        require_few_columns(len(self.columns), self.label)
        self._categorical, self.stored_indexes = pandas_categoricals(schema), pandas_indexes(schema)
        self._stored_names = list(self.columns)
        self._spool: list[_Spooled] = []
        self._spooled_names: set[str] = set()

    def lineage(self) -> dict[str, Any]:
        return {"format": type_label(self._data)}

    def nested_type(self, name: str) -> pa.DataType | None:
        return self._types[self._stored_names[self.columns.index(name)]]

    @abstractmethod
    def _batches(self, names: list[str], batch_rows: int) -> Iterable[pa.RecordBatch]:
        """With at least these columns."""

    def _pieces(self, names: dict[str, str], batch_rows: int) -> Sequence[Piece]:
        """`names` has the job's name for each stored column."""
        if not self._spooled_names.issuperset(names):
            with _explained(type_label(self._data)):
                self._spool = list(self._spooled(self._batches(list(names), batch_rows), batch_rows))
            self._spooled_names = set(self._stored_names if self._is_one_shot else names)
        runs = runs_of(range(len(self._spool)), [each.n_rows for each in self._spool])
        return [
            _SpooledRun([self._spool[index].batch for index in run], n_rows, names) for run, n_rows in runs
        ]

    def _spooled(self, batches: Iterable[pa.RecordBatch], batch_rows: int) -> Iterator["_Spooled"]:
        """Pickling a slice would write all of the batch that it was cut from, so each is copied."""
        budget = Budget(tuning().reused_bytes // 2, "the stream")
        for batch in coalesce(batches, batch_rows):
            for start in range(0, len(batch), batch_rows):
                columns = [
                    compact(_without_views(column[start : start + batch_rows])) for column in batch.columns
                ]
                part = pa.record_batch(columns, names=batch.schema.names)
                yield _Spooled(Stored(budget, part), len(part))

    def _select(self, request: Request) -> Rows:
        self.require_single(request.columns)
        stored_name = dict(zip(self.columns, self._stored_names, strict=True))
        read = request.columns or self.columns[:1]  # with none, nothing would count the rows
        names = {stored_name[name]: name for name in read}
        pieces = self._pieces(names, request.batch_rows)
        n_rows = sum(piece.n_rows for piece in pieces)
        attached = {name: attached_column(values, name, n_rows) for name, values in request.attached.items()}
        types = {name: self._types[stored_name[name]] for name in request.columns}
        types |= {name: values.type for name, values in attached.items()}
        schema, partitions, start = pa.schema({name: plain_type(each) for name, each in types.items()}), [], 0
        for piece in pieces:
            aligned = {name: compact(values.slice(start, piece.n_rows)) for name, values in attached.items()}
            partitions.append(FilePartition(self.label, schema, request.batch_rows, piece, {}, aligned))
            start += piece.n_rows
        declared = frozenset(name for name, each in types.items() if pa.types.is_dictionary(each))
        return Rows(schema, partitions, declared | self._categorical, 8 * len(names) * self._rows_held)


def _without_views(column: pa.Array) -> pa.Array:
    """A slice of string views keeps every buffer of the whole."""
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


class _OneShot(_BatchSource):
    _is_one_shot = True

    def __init__(self, data: Any, reader: pa.RecordBatchReader) -> None:
        super().__init__(data, reader.schema)
        self._reader = reader

    def _batches(self, names: list[str], batch_rows: int) -> Iterable[pa.RecordBatch]:
        """All the columns, since a later step cannot ask for more."""
        if (first := next(batches := iter(self._reader), None)) is None:
            warn("The stream gave no rows. If it was read before, make a new one: a stream gives them once.")
            return
        yield first
        yield from batches


class _LazyFrame(_BatchSource):
    def _batches(self, names: list[str], batch_rows: int) -> Iterable[pa.RecordBatch]:
        from polars.selectors import by_name

        for frame in self._data.select(by_name(names)).collect_batches(chunk_size=batch_rows):
            yield from frame.to_arrow().to_batches()


class _Relation(_BatchSource):
    def _batches(self, names: list[str], batch_rows: int) -> Iterable[pa.RecordBatch]:
        chosen = self._data.project(", ".join(f"#{self._stored_names.index(name) + 1}" for name in names))
        return (batch.rename_columns(names) for batch in chosen.to_arrow_reader(batch_rows))


class _ArrowDataset(_BatchSource):
    """Parquet files can be read again, and by any worker, so they need no spool."""

    def __init__(self, data: Any, schema: pa.Schema) -> None:
        super().__init__(data, schema)
        self._fragments = None
        self._is_parquet = is_instance(getattr(data, "format", None), "pyarrow.dataset", "ParquetFileFormat")
        if self._is_parquet:
            with suppress(ValueError):  # one with a filter does not give them
                self._fragments = list(data.get_fragments())
        self.is_local, self._paths = self._fragments is None, getattr(data, "files", [])
        if is_instance(getattr(data, "filesystem", None), "pyarrow.fs", "LocalFileSystem"):
            warn_of_tables(tables_around({Location.of(path).parent for path in self._paths}, {}).values())

    def lineage(self) -> dict[str, Any]:
        if not self._paths:
            return super().lineage()
        return super().lineage() | {"paths": self._paths[:RECORDED_PATHS], "files": len(self._paths)}

    def _batches(self, names: list[str], batch_rows: int) -> Iterable[pa.RecordBatch]:
        return _scanned(self._data.to_batches, self._is_parquet, names, batch_rows)

    def _pieces(self, names: dict[str, str], batch_rows: int) -> Sequence[Piece]:
        if self._fragments is None:
            return super()._pieces(names, batch_rows)
        pieces = []
        with _explained(type_label(self._data)):
            for file in self._fragments:
                sizes = {group.id: group.num_rows for group in file.row_groups}
                self._rows_held = max([self._rows_held, *sizes.values()])  # Arrow decodes a group whole
                for run, n_rows in runs_of(list(sizes), sizes):  # type: ignore[arg-type]
                    pieces.append(_Fragment(file.subset(row_group_ids=run), self._data.schema, n_rows, names))
        return pieces


def _scanned(
    to_batches: Any, is_parquet: bool, names: list[str], batch_rows: int
) -> Iterator[pa.RecordBatch]:
    """Left to itself, Arrow reads ahead by several files, and also holds their undecoded bytes."""
    from pyarrow.dataset import ParquetFragmentScanOptions

    paged = {"use_buffered_stream": True, "buffer_size": BUFFER_BYTES} if BUFFER_BYTES else {}
    options = ParquetFragmentScanOptions(pre_buffer=False, **paged) if is_parquet else None
    one_at_a_time = {"batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}
    yield from to_batches(
        columns=names, batch_size=batch_rows, fragment_scan_options=options, **one_at_a_time
    )


class _Fragment(NamedTuple):
    fragment: Any
    schema: pa.Schema  # the dataset's, with the columns that its folders give
    n_rows: int
    names: Mapping[str, str]

    def read(self, batch_rows: int) -> Iterator[pa.RecordBatch]:
        with _explained(f"file {self.fragment.path}"):
            for batch in _scanned(
                partial(self.fragment.to_batches, self.schema), True, list(self.names), batch_rows
            ):
                yield batch.rename_columns(list(self.names.values()))


class _Spooled(NamedTuple):
    batch: Stored
    n_rows: int


class _SpooledRun(NamedTuple):
    batches: Sequence[Stored]
    n_rows: int
    names: Mapping[str, str]

    def read(self, batch_rows: int) -> Iterator[pa.RecordBatch]:
        for stored in self.batches:
            batch = stored.load().select(list(self.names)).rename_columns(list(self.names.values()))
            yield from (batch.slice(start, batch_rows) for start in range(0, len(batch), batch_rows))
