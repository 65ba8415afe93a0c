"""What a worker does with one partition of the input: write its own files, or hand its rows back."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from disttree._io import Location
from disttree._io.atomic import uploading
from disttree.inference.output_columns import OutputBuilder
from disttree.inference.partitioning import HivePartitioning
from disttree.sources import Partition

_HELD_BYTES = 1 << 26  # of output, before a task writes it
_ROW_GROUP = 1 << 16


@dataclass
class Written:
    rows: int = 0
    unseen: Counter[str] = field(default_factory=Counter)
    # By hive folder, or by "" if there are none: the names of the staged files, in the rows' order.
    parts: dict[str, list[str]] = field(default_factory=dict)
    blanked: set[str] = field(default_factory=set)  # partition columns in which empty text became null

    def add(self, other: "Written") -> None:
        self.rows += other.rows
        self.unseen += other.unseen
        self.blanked |= other.blanked
        for folder, names in other.parts.items():
            self.parts.setdefault(folder, []).extend(names)


def as_table(
    columns: OutputBuilder, hive: HivePartitioning | None, partition: Partition
) -> tuple[pa.Table, Written]:
    """For an output that the driver writes."""
    written = Written()
    table = pa.Table.from_batches(list(columns.batches(partition, written.unseen)), columns.schema)
    written.rows = len(table)
    if hive is not None and len(table):
        table, written.blanked = hive.without_blanks(table)
        written.parts = {folder: [] for folder in hive.split(table)}
    return table, written


def write_part(columns: OutputBuilder, staging: Location, partition: Partition) -> Written:
    """Into one file, so that no row passes through the driver."""
    written = Written()
    with staged_file(staging, written) as path, pq.ParquetWriter(path, columns.schema) as writer:
        for table in _gathered(columns.batches(partition, written.unseen), _ROW_GROUP):
            writer.write_table(table)
            written.rows += len(table)
    return written


def write_partitions(
    columns: OutputBuilder, hive: HivePartitioning, staging: Location, partition: Partition
) -> Written:
    """Into a file for each folder. Rows wait in memory, so that only one file is open at a time."""
    written = Written()
    for gathered in _gathered(columns.batches(partition, written.unseen)):
        table, blanked = hive.without_blanks(gathered)
        folders = hive.split(table)
        hive.require_few(len({*written.parts, *folders}))
        table = table.drop_columns(list(hive.columns)).combine_chunks()
        for folder, rows in folders.items():
            with staged_file(staging, written, folder) as path:
                pq.write_table(table.take(rows), path, row_group_size=_ROW_GROUP)
        written.rows += len(table)
        written.blanked |= blanked
    return written


@contextmanager
def staged_file(staging: Location, written: Written, folder: str = "") -> Iterator[Path]:
    """A task can run twice, so each file has a name of its own, and only those that are reported count.

    The name has no suffix, or a glob such as `**/*.parquet` would find unfinished work.
    """
    target = staging / uuid4().hex
    if target.store is None:
        yield Path(target.path)
    else:
        with uploading(target) as path:
            yield path
    written.parts.setdefault(folder, []).append(target.name)


def _gathered(batches: Iterable[pa.RecordBatch], enough_rows: int | None = None) -> Iterator[pa.Table]:
    """Rows are explained in short batches, which would make poor row groups."""
    waiting, n_rows, n_bytes = list[pa.RecordBatch](), 0, 0
    for batch in batches:
        waiting.append(batch)
        n_rows, n_bytes = n_rows + len(batch), n_bytes + batch.nbytes
        if n_bytes >= _HELD_BYTES or (enough_rows and n_rows >= enough_rows):
            yield pa.Table.from_batches(waiting)
            waiting, n_rows, n_bytes = [], 0, 0
    if waiting:
        yield pa.Table.from_batches(waiting)
