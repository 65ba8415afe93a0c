"""Read many small Parquet files as one partition, so that each costs little more than opening it."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from disttree.errors import InputError
from disttree.sources.base import Chunk, Partition
from disttree.sources.parquet.opener import overlapped
from disttree.sources.parquet.row_groups import RowGroups
from disttree.sources.stored import FilePartition

_MANY_FILES = 64
_SMALL_SHARE = 8  # of a batch


def bundled(partitions: Sequence[FilePartition]) -> list[Partition]:
    if sum(map(_is_small, partitions)) < _MANY_FILES:
        return list(partitions)
    bundles: list[Partition] = []
    for is_small, run in groupby(partitions, _is_small):
        members = list(run)
        if not is_small:
            bundles += members
            continue
        rows = np.cumsum([each.piece.n_rows for each in members])
        bundle_of = rows // members[0].batch_rows + np.arange(len(rows)) // _MANY_FILES // 4
        cuts = np.flatnonzero(np.diff(bundle_of)) + 1
        bundles += [_Bundle(members[first:stop]) for first, stop in pairwise([0, *cuts, len(members)])]
    return bundles


def _is_small(partition: FilePartition) -> bool:
    piece = partition.piece
    is_plain = isinstance(piece, RowGroups) and piece.types and not piece.int96_in_microseconds
    return bool(is_plain) and not partition.attached and _SMALL_SHARE * piece.n_rows < partition.batch_rows


class _Bundle(Partition):
    def __init__(self, members: Sequence[FilePartition]) -> None:
        first = members[0]
        others = f" or one of the {len(members) - 1} files after it" if members[1:] else ""
        super().__init__(first.label + others, first.schema, first.batch_rows)
        self._members = members

    def _read(self) -> Iterator[Chunk]:
        alike = groupby(self._members, lambda each: (id(each.piece.types), tuple(each.constants)))  # type: ignore[attr-defined]
        return (run for _, members in alike for run in _together(list(members)))


def _wholes(members: Sequence[Any]) -> list[pa.Table]:
    return [each.piece.whole() for each in members]


def _together(members: Sequence[Any]) -> list[Chunk]:
    try:
        table = pa.concat_tables(overlapped(_wholes, members[0].piece.location.store is not None, members))
        columns = {name: _joined(table[name]) for name in table.column_names}
    except (InputError, pa.ArrowException):  # one by one, they name the file at fault or find a way round
        return [run for each in members for run in each._read()]
    rows = np.repeat(np.arange(len(members)), [each.piece.n_rows for each in members])
    for name in members[0].constants:
        columns[name] = pa.array([each.constants[name] for each in members]).take(rows)
    return [(len(rows), columns)]


def _joined(column: pa.ChunkedArray) -> pa.Array:
    joined = column.combine_chunks()
    joined.validate(full=True)
    return joined
