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


def bundled(partitions: Sequence[FilePartition], reused_bytes: int) -> list[Partition]:
    """Bundles hold up to `reused_bytes` from their first reading to their second."""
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
        for first, stop in pairwise([0, *cuts, len(members)]):
            n_rows = sum(each.piece.n_rows for each in members[first:stop])
            reused_bytes -= 8 * len(members[0].schema) * n_rows
            bundles.append(_Bundle(members[first:stop], reused_bytes >= 0))
    return bundles


def _is_small(partition: FilePartition) -> bool:
    piece = partition.piece
    is_plain = isinstance(piece, RowGroups) and piece.types and not piece.int96_in_microseconds
    return bool(is_plain) and not partition.attached and _SMALL_SHARE * piece.n_rows < partition.batch_rows


class _Bundle(Partition):
    def __init__(self, members: Sequence[FilePartition], is_reused: bool) -> None:
        first = members[0]
        others = f" or one of the {len(members) - 1} files after it" if members[1:] else ""
        super().__init__(first.label + others, first.schema, first.batch_rows)
        self._members, self._is_reused = members, is_reused
        self._held: list[Chunk] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy is read only once."""
        return vars(self) | {"_is_reused": False, "_held": None}

    def _read(self) -> Iterator[Chunk]:
        runs, self._held = self._held, None
        if runs is None:
            alike = groupby(self._members, lambda each: (id(each.piece.types), tuple(each.constants)))  # type: ignore[attr-defined]
            runs = [run for _, members in alike for run in _together(list(members))]
            self._held, self._is_reused = runs if self._is_reused else None, False
        return iter(runs)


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
