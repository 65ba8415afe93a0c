"""Paths, dataframes and arrays, as partitions of Arrow batches under one schema."""

import os
import sys
from collections.abc import Sequence
from typing import Any

from disttree.sources.base import Source
from disttree.sources.memory import MemorySource
from disttree.sources.parquet import ParquetSource


def is_lazy(data: object) -> bool:
    # Nobody can hold a Dask collection without having imported Dask, so there is no need to.
    return "dask" in sys.modules and bool(sys.modules["dask"].is_dask_collection(data))


def open_source(data: object) -> Source:
    """List the data and learn its column names. No rows are read."""
    if isinstance(data, Source):
        return data
    paths: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return ParquetSource([os.fspath(path) for path in paths])
    if is_lazy(data):
        from disttree.sources.lazy import DaskSource

        return DaskSource(data)
    return MemorySource(data)
