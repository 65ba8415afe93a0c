"""What a file format offers to a data set of files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

from disttree.sources.base import Chunk, Partition, Request
from disttree.sources.listing import DataFile
from disttree.sources.where.syntax import Filter


class Piece(Protocol):
    """Consecutive rows of one file."""

    @property
    def n_rows(self) -> int: ...

    def read(self, batch_rows: int) -> Iterator[pa.RecordBatch]: ...


@dataclass
class Contents:
    """The requested columns of one file."""

    types: dict[str, pa.DataType]
    pieces: Sequence[Piece]
    has_rows: bool
    n_skipped_groups: int = 0
    categorical: frozenset[str] = frozenset()
    reader_bytes: int = 0
    is_copied: bool = False  # reading it only copies bytes, which costs less than the memory to keep them


class FileFormat(Protocol):
    """The files of one format in a data set."""

    def columns(self, file: DataFile) -> Sequence[str]: ...

    def select(self, request: Request, filters: Mapping[str, Filter]) -> dict[str, Contents]:
        """By path. Rows that cannot pass their file's filter need not be in any piece."""


@dataclass
class FilePartition(Partition):
    label: str
    schema: pa.Schema
    batch_rows: int
    piece: Piece
    constants: Mapping[str, pa.Scalar]
    attached: Mapping[str, pa.Array] = field(default_factory=dict)

    def _read(self) -> Iterator[Chunk]:
        start = 0
        for batch in self.piece.read(self.batch_rows):
            if not self.constants and not self.attached:
                yield len(batch), batch
                continue
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            columns |= {name: pa.repeat(value, len(batch)) for name, value in self.constants.items()}
            columns |= {name: values.slice(start, len(batch)) for name, values in self.attached.items()}
            start += len(batch)
            yield len(batch), columns
