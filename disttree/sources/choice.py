"""Choose the reader for an input. Those that need another library are imported only when they are used."""

import glob
import os
import sys
from collections.abc import Sequence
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
from disttree.sources.listing import list_files
from disttree.sources.loose_files import LooseFiles
from disttree.sources.tables.formats import LakeFormat, format_at
from disttree.sources.tables.names import Delta, Iceberg
from disttree.sources.tables.sink import StreamingSink
from disttree.sources.tables.snapshot import TableSource

__all__ = ["StoredInput", "is_lazy", "is_spark", "open_source", "open_stored"]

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
    with storage.using(data.storage_options):
        return _open_files(data, run) if isinstance(data, Files) else _open_table(data, run)


def _open_files(files: Files, run: Run) -> FileSource:
    """One path may be a table's."""
    path, *others = files.patterns
    if path and not others and not (is_url(path) and glob.has_magic(path)):
        found = LakeFormat.ICEBERG if path.endswith(".metadata.json") else format_at(Location.of(path))
        if found is LakeFormat.SINK:
            return StreamingSink(files, run)
        if found in (LakeFormat.DELTA, LakeFormat.ICEBERG):
            return _open_table(
                (Delta if found is LakeFormat.DELTA else Iceberg)(path, where=files.where), run
            )
    return LooseFiles(files, list_files(files.patterns), run)


def _open_table(table: Delta | Iceberg, run: Run) -> FileSource:
    if isinstance(table, Delta):
        with needing_extra("delta", "A Delta table"):
            from disttree.sources.tables.delta import delta_snapshot
        return TableSource(delta_snapshot(table), table.where, run)
    with needing_extra("iceberg", "An Iceberg table"):
        from disttree.sources.tables.iceberg import iceberg_snapshot
    return TableSource(iceberg_snapshot(table), table.where, run)
