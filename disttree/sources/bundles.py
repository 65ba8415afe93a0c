"""Read many small Parquet files as one partition, so that each costs little more than opening it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from disttree.errors import InputError
from disttree.sources.base import Partition
from disttree.sources.parquet_file import RowGroups
from disttree.sources.stored import FilePartition

_MANY_FILES = 64
_SMALL_SHARE = 8  # of a batch

Run = tuple[int, Mapping[str, pa.Array]]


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
        cuts = (
            np.flatnonzero(np.diff(rows // members[0].batch_rows + np.arange(len(rows)) // _MANY_FILES // 4))
            + 1
        )
        for first, stop in zip([0, *cuts], [*cuts, len(members)], strict=True):
            reused_bytes -= (
                8 * len(members[0].schema) * sum(each.piece.n_rows for each in members[first:stop])
            )
            bundles.append(_Bundle(members[first:stop], reused_bytes >= 0))
    return bundles


def _is_small(partition: FilePartition) -> bool:
    piece = partition.piece
    is_plain = isinstance(piece, RowGroups) and piece.types and not piece.int96_in_microseconds
    return bool(is_plain) and not partition.attached and _SMALL_SHARE * piece.n_rows < partition.batch_rows


class _Bundle(Partition):
    def __init__(self, members: Sequence[FilePartition], is_reused: bool) -> None:
        first = members[0]
        label = (
            f"{first.label} or one of the {len(members) - 1} files after it" if members[1:] else first.label
        )
        super().__init__(label, first.schema, first.batch_rows)
        self._members, self._is_reused = members, is_reused
        self._held: list[Run] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy is read only once."""
        return vars(self) | {"_is_reused": False, "_held": None}

    def _read(self) -> Iterator[Run]:
        runs, self._held = self._held, None
        if runs is None:
            alike = groupby(self._members, lambda each: (id(each.piece.types), tuple(each.constants)))  # type: ignore[attr-defined]
            runs = [run for _, members in alike for run in _together(list(members))]
            self._held, self._is_reused = runs if self._is_reused else None, False
        return iter(runs)


def _together(members: Sequence[Any]) -> list[Run]:
    try:
        table = pa.concat_tables([each.piece.whole() for each in members])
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
