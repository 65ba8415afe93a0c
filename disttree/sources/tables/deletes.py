"""Rows that a table has deleted but a file still holds. Workers look them up as they read the file."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from disttree._io import Location
from disttree._native import Int64s
from disttree.errors import InputError, needing_extra
from disttree.sources.parquet.opening import bytes_of
from disttree.sources.parquet.row_groups import RowGroups

_MAGIC = bytes.fromhex("d1d33964")  # before a 64-bit roaring bitmap, in Delta and in Iceberg


class Deletes(Protocol):
    def positions(self) -> Int64s:
        """Of the deleted rows within their file, in any order."""


@dataclass(frozen=True)
class InlineVector:
    """A Delta deletion vector that stands in the log itself."""

    content: bytes
    label: str

    def positions(self) -> Int64s:
        return _bitmap(self.content, self.label)


@dataclass(frozen=True)
class StoredVector:
    """A Delta deletion vector, in a file that may hold others too."""

    location: Location
    offset: int
    size: int

    def positions(self) -> Int64s:
        with bytes_of(self.location) as file:
            file.seek(self.offset)
            return _framed_bitmap(file.read(self.size + 8), self.location)


@dataclass(frozen=True)
class PuffinVectors:
    """A file of Iceberg's deletion vectors, each of which names its data file."""

    location: Location
    data_file: str

    def positions(self) -> Int64s:
        with needing_extra("iceberg", "An Iceberg deletion vector"):
            from pyiceberg.table.puffin import PuffinFile
        with bytes_of(self.location) as file:
            puffin = PuffinFile(file.read())
        own = [
            each
            for each in puffin.footer.blobs
            if each.properties.get("referenced-data-file") == self.data_file
        ]
        found = (_framed_bitmap(puffin.get_blob_payload(blob), self.location) for blob in own)
        return np.concatenate([np.empty(0, np.int64), *found])


@dataclass(frozen=True)
class PositionalDeletes:
    """A Parquet file of Iceberg's, whose rows each name a data file and a position in it."""

    location: Location
    data_file: str

    def positions(self) -> Int64s:
        with bytes_of(self.location) as file:
            rows = pq.read_table(file, columns=["pos"], filters=pc.field("file_path") == self.data_file)
        return np.asarray(rows["pos"], np.int64)


def _framed_bitmap(frame: bytes, label: object) -> Int64s:
    """Its length comes before it, and its checksum after."""
    size, content, checksum = int.from_bytes(frame[:4]), frame[4:-4], int.from_bytes(frame[-4:])
    return _bitmap(content if (size, checksum) == (len(content), zlib.crc32(content)) else b"", label)


def _bitmap(content: bytes, label: object) -> Int64s:
    with needing_extra("delta", "A deletion vector"):
        from pyroaring import BitMap64
    try:
        if not content.startswith(_MAGIC):
            raise ValueError
        return np.asarray(BitMap64.deserialize(content[len(_MAGIC) :]).to_array(), np.int64)
    except ValueError:
        raise InputError(f"A deletion vector in {label} is damaged. Restore the table from a copy.") from None


@dataclass(frozen=True)
class WithoutDeleted:
    """Some row groups of a file, without their deleted rows."""

    stored: RowGroups
    group_rows: Sequence[int]  # of all the file's groups
    deletes: Sequence[Deletes]

    @property
    def n_rows(self) -> int:
        """At most."""
        return self.stored.n_rows

    def read(self, batch_rows: int) -> Iterator[pa.RecordBatch]:
        is_kept = np.ones(sum(self.group_rows), bool)
        positions = np.concatenate([each.positions() for each in self.deletes])
        if len(positions) and not 0 <= positions.min() <= positions.max() < len(is_kept):
            raise InputError(
                f"The table deletes rows that {self.stored.location} does not have. Restore it from a copy."
            )
        is_kept[positions] = False
        by_group = np.split(is_kept, np.cumsum(self.group_rows))
        is_kept = np.concatenate([by_group[group] for group in self.stored.groups])
        for batch in self.stored.read(batch_rows):
            own, is_kept = np.split(is_kept, [len(batch)])
            # Arrow's filter leaves a batch without columns no rows.
            yield batch.filter(own) if batch.num_columns else batch.slice(0, own.sum())
