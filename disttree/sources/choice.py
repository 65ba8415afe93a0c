"""Choose the reader for an input. Those that need another library are imported only when they are used."""

import glob
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from disttree._io import Location, is_url, storage
from disttree._io.spark_api import is_dataframe as is_spark
from disttree.errors import needing_extra
from disttree.sources.base import Run, Source
from disttree.sources.dataframes.convert import is_instance
from disttree.sources.dataframes.memory import MemorySource
from disttree.sources.dataframes.sparse import SparseSource, is_sparse
from disttree.sources.dataframes.streams import is_stream, open_stream
from disttree.sources.file_source import FileSource
from disttree.sources.files import Files
from disttree.sources.filtered import FilteredSource
from disttree.sources.listing import list_files
from disttree.sources.loose_files import LooseFiles
from disttree.sources.tables.formats import LakeFormat, format_at
from disttree.sources.tables.names import Delta, Iceberg
from disttree.sources.tables.sink import StreamingSink
from disttree.sources.tables.snapshot import TableSource
from disttree.sources.where.syntax import split_filters

__all__ = [
    "StoredInput",
    "is_lazy",
    "is_spark",
    "open_source",
    "open_split",
    "open_stored",
    "open_stored_split",
]

StoredInput = Files | Delta | Iceberg


def is_lazy(data: object) -> bool:
    # Nobody can hold a Dask collection without having imported Dask, so there is no need to.
    return "dask" in sys.modules and bool(sys.modules["dask"].is_dask_collection(data))


def open_source(data: Any, run: Run = map) -> Source:
    """List the data and learn its column names. No rows are read, and `run` reads the footers."""
    if isinstance(data, Source):
        return data
    if (stored := _as_stored(data)) is not None:
        return open_stored(stored, run)
    if is_spark(data):
        from disttree.sources.dataframes.spark import SparkSource

        return SparkSource(data)
    if is_lazy(data):
        from disttree.sources.dataframes.dask import DaskSource

        return DaskSource(data)
    if is_sparse(data):
        return SparseSource(data)
    return open_stream(data) if is_stream(data) else MemorySource(data)


def _as_stored(data: Any) -> StoredInput | None:
    if isinstance(data, StoredInput):
        return data
    if is_instance(data, "pyiceberg.table", "Table"):
        return Iceberg(data)
    if is_instance(data, "deltalake", "DeltaTable"):
        return Delta(unquote(data.table_uri), data.version())
    paths: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    return Files(paths) if paths and all(isinstance(path, str | os.PathLike) for path in paths) else None


def open_stored(data: StoredInput, run: Run = map) -> FileSource:
    return _open_each(data, [data.where], run)[0]


def open_split(data: Any, held: str, run: Run = map) -> tuple[Source, Source]:
    """The rows that fail the filter `held`, and those that pass it. Each row is on one side."""
    if (stored := _as_stored(data)) is not None:
        return open_stored_split(stored, held, run)
    rest, whole = split_filters(None, held)[0], open_source(data, run)
    return FilteredSource(whole, rest), FilteredSource(whole, held)


def open_stored_split(data: StoredInput, held: str, run: Run = map) -> tuple[FileSource, FileSource]:
    """As `open_split`. Both sides come from one listing of the files, or one version of the table."""
    rest, passing = _open_each(data, split_filters(data.where, held), run)
    return rest, passing


def _open_each(data: StoredInput, filters: Sequence[str | None], run: Run) -> Sequence[FileSource]:
    """A source for each filter, which takes the place of the input's own."""
    with storage.using(data.storage_options):
        return _open_files(data, filters, run) if isinstance(data, Files) else _open_table(data, filters, run)


def _open_files(files: Files, filters: Sequence[str | None], run: Run) -> Sequence[FileSource]:
    """One path may be a table's."""
    (path, *others), files, found = files.patterns, replace(files, where=filters[0]), None
    if path and not others and not (is_url(path) and glob.has_magic(path)):
        found = LakeFormat.ICEBERG if path.endswith(".metadata.json") else format_at(Location.of(path))
    if found in (LakeFormat.DELTA, LakeFormat.ICEBERG):
        return _open_table((Delta if found is LakeFormat.DELTA else Iceberg)(path), filters, run)
    is_sink = found is LakeFormat.SINK
    first = StreamingSink(files, run) if is_sink else LooseFiles(files, list_files(files.patterns), run)
    return [first, *(first.with_filter(where, run) for where in filters[1:])]


def _open_table(table: Delta | Iceberg, filters: Sequence[str | None], run: Run) -> Sequence[FileSource]:
    if isinstance(table, Delta):
        with needing_extra("delta", "A Delta table"):
            from disttree.sources.tables.delta import delta_snapshots
        snapshots = delta_snapshots(table, filters)
    else:
        with needing_extra("iceberg", "An Iceberg table"):
            from disttree.sources.tables.iceberg import iceberg_snapshots
        snapshots = iceberg_snapshots(table, filters)
    return [TableSource(each, where, run) for each, where in zip(snapshots, filters, strict=True)]
