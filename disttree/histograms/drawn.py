"""Fill histograms in which each node has features of its own.

Fetching a few codes from each of a node's scattered rows would wait for memory. So the rows are read in their
own order, and those codes are dealt out to their cells, from where they are counted in one sweep.

A dealt row is a record of 64-bit words: a byte for each code, and in the last byte how many copies it has.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from disttree._native import Int32s, Int64s, Ints, Numbers, UInt8s, UInt32s, UInt64s, inlined, inner, scratch
from disttree.dataset import Positions, Shard
from disttree.dataset.positions import DistinctPositions
from disttree.histograms.accumulate import copies_of
from disttree.histograms.builder import HistogramBuilder
from disttree.histograms.grouping import Grouped
from disttree.histograms.statistics import GroupedShard, Spreads

_WORD = 8  # in bytes
_NO_ROWS = np.empty(0, np.uint32)
_IN_ORDER = Positions(nodes=np.empty(0, np.int32))  # entry i is row i, whose node is not needed


@dataclass(frozen=True)
class DrawnBuilder(HistogramBuilder):
    """Rows must be whole, codes must be bytes, and the block's places must have as many bins each."""

    columns: UInt32s  # (counted, places): the column that each node has in each of the block's places

    @property
    def row_bytes(self) -> int:
        """What a row takes once it is dealt out: its record, and maybe its number, target and weight."""
        return _WORD * self._n_words + (0 if self._only_counts else 21)

    @property
    def _n_words(self) -> int:
        return len(self.block.features) // _WORD + 1

    @property
    def _only_counts(self) -> bool:
        return self.statistic.width == 1

    def _add(self, ready: GroupedShard, bounds: Int64s, out: Ints) -> None:
        if self._only_counts:
            records = ready.shard.codes.narrow.view(np.uint64)
            _count_records(records, bounds, len(self.block.features), out.reshape(len(out), -1))
        else:
            super()._add(ready, bounds, out)

    def _ready(self, shards: Iterable[Shard], spreads: Spreads) -> Iterator[GroupedShard]:
        slots = self.tree.slots(self.counted)
        columns = self.columns.repeat(self.statistic.n_groups, axis=0)
        for shard in shards:
            distinct = shard.distinct_positions(self.tree)
            self.statistic.add_spreads(shard, distinct.positions, spreads, distinct.copies)
            yield self._dealt(shard, distinct, slots, columns)

    def _dealt(
        self, shard: Shard, distinct: DistinctPositions, slots: Int32s, columns: UInt32s
    ) -> GroupedShard:
        """The counted rows in the order of their cells. To count needs only their records."""
        (positions, copies), n_groups, n_cells = distinct, self.statistic.n_groups, len(columns)
        rows = np.arange(len(shard), dtype=np.uint32) if positions.rows is None else positions.rows
        cells, starts = scratch(len(rows), np.uint32), np.zeros(n_cells + n_groups + 1, np.int64)
        _find_cells(
            positions.nodes, rows, slots, shard.target if n_groups > 1 else None, n_groups, cells, starts
        )
        n_rows, cursors = int(starts[n_cells]), starts[:n_cells]
        records = scratch((n_rows, self._n_words), np.uint64)
        _deal_records(shard.codes.narrow, rows, copies, cells, columns, cursors.copy(), records)
        codes = shard.codes._replace(narrow=records.view(np.uint8))

        def dealt(values: Numbers) -> Numbers:
            _deal_values(values, rows, cells, cursors.copy(), out := scratch(n_rows, values.dtype))
            return out

        if self._only_counts:
            own, numbers, copies = Shard(codes, shard.target[:0], None), _NO_ROWS, copies[:0]
        else:
            own = Shard(codes, dealt(shard.target), None if shard.weight is None else dealt(shard.weight))
            numbers, copies = np.arange(n_rows, dtype=np.uint32), codes.narrow[:, -1].copy()
        return GroupedShard(
            shard=own,
            positions=_IN_ORDER,
            grouped=Grouped(entries=numbers, bounds=starts),
            rows=numbers,
            tiles=[] if self._only_counts else list(self._tiles(own)),
            copies=copies,
        )


@inner
def _find_cells(
    nodes: Int32s,
    rows: UInt32s,
    slots: Int32s,
    labels: Ints | None,
    n_groups: int,
    cells: UInt32s,
    starts: Int64s,
) -> None:
    """Write each entry's cell, and where each cell starts.

    Shapes: nodes, rows and cells by entry; slots by node; labels by row. `starts` comes as zeros, with one
    more place than there are cells, those of the spare slot included.
    """
    for entry in range(len(nodes)):
        cell = slots[np.uint32(nodes[entry])] * n_groups + (0 if labels is None else labels[rows[entry]])
        cells[entry] = cell
        starts[np.uint64(cell + 1)] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]


@inlined
def _packed(codes: UInt8s, columns: UInt32s, n_codes: int) -> np.uint64:
    """One row's codes in the first few columns, as a word. The loop has a fixed bound, so it is unrolled."""
    word = np.uint64(0)
    for byte in range(_WORD):
        if byte == n_codes:
            break
        word |= np.uint64(codes[columns[byte]]) << np.uint64(8 * byte)
    return word


@inner
def _deal_records(
    codes: UInt8s,
    rows: UInt32s,
    copies: UInt8s,
    cells: UInt32s,
    columns: UInt32s,
    cursors: Int64s,
    out: UInt64s,
) -> None:
    """At its cell's cursor, write the record of each entry's codes in that cell's `columns`.

    Shapes: rows, cells and copies by entry; columns (cells, places); out (entries that are in such a cell,
    places // 8 + 1).
    """
    last, n_left = np.uint64(columns.shape[1]) // np.uint64(_WORD), columns.shape[1] & (_WORD - 1)
    for entry in range(len(cells)):
        cell, own = cells[entry], codes[rows[entry]]
        if cell < len(cursors):
            at, drawn = np.uint64(cursors[cell]), columns[cell]
            cursors[cell] += 1
            for word in range(last):
                out[at, word] = _packed(own, drawn, _WORD)
                drawn = drawn[_WORD:]
            out[at, last] = _packed(own, drawn, n_left) | np.uint64(copies_of(copies, entry) << 56)


@inner
def _deal_values(values: Numbers, rows: UInt32s, cells: UInt32s, cursors: Int64s, out: Numbers) -> None:
    """Like `_deal_records`, for one value a row."""
    for entry in range(len(cells)):
        cell = cells[entry]
        if cell < len(cursors):
            out[np.uint64(cursors[cell])] = values[rows[entry]]
            cursors[cell] += 1


@inner
def _count_records(records: UInt64s, bounds: Int64s, n_places: int, out: Ints) -> None:
    """Count the copies in each cell. Shapes: records (rows, words), out (cells, places * bins)."""
    n_bins, last = np.uint64(out.shape[1] // n_places), np.uint64(records.shape[1] - 1)
    for cell in range(len(out)):
        for first in range(0, n_places, _WORD):
            counts, n_codes = out[cell, first * np.int64(n_bins) :], n_places - first
            for row in range(np.uint64(bounds[cell]), np.uint64(bounds[cell + 1])):
                word, times = records[row, np.uint64(first // _WORD)], records[row, last] >> np.uint64(56)
                for byte in range(_WORD):  # a fixed bound, as in `_packed`
                    if byte == n_codes:
                        break
                    code = word >> np.uint64(8 * byte) & np.uint64(255)
                    counts[np.uint64(byte) * n_bins + code] += np.int64(times)
