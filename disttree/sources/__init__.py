"""Paths, tables, dataframes, streams and arrays, as partitions of Arrow batches under one schema."""

from disttree.sources.base import Partition, Request, Rows, Run, Source
from disttree.sources.choice import (
    StoredInput,
    is_lazy,
    is_spark,
    open_source,
    open_split,
    open_stored,
    open_stored_split,
)
from disttree.sources.dataframes.memory import MemoryPartition, MemorySource
from disttree.sources.file_source import FileSource
from disttree.sources.files import Files
from disttree.sources.tables.names import Delta, Iceberg
