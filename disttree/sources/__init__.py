"""Paths, dataframes and arrays, as partitions of Arrow batches under one schema."""

import os
import sys
from collections.abc import Sequence
from typing import Any

from disttree.sources.base import Source
from disttree.sources.files import Files, FileSource
from disttree.sources.memory import MemorySource

__all__ = ["Files", "is_lazy", "is_spark", "open_source"]


def is_lazy(data: object) -> bool:
    # Nobody can hold a Dask collection without having imported Dask, so there is no need to.
    return "dask" in sys.modules and bool(sys.modules["dask"].is_dask_collection(data))


def is_spark(data: object) -> bool:
    return "pyspark.sql" in sys.modules and isinstance(data, sys.modules["pyspark.sql"].DataFrame)


def open_source(data: object) -> Source:
    """List the data and learn its column names. No rows are read."""
    if isinstance(data, Source):
        return data
    if isinstance(data, Files):
        return FileSource(data)
    paths: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return FileSource(Files(paths))
    if is_spark(data):
        from disttree.sources.spark import SparkSource

        return SparkSource(data)
    if is_lazy(data):
        from disttree.sources.lazy import DaskSource

        return DaskSource(data)
    return MemorySource(data)
