"""Fill histograms in which each node has features of its own.

Fetching a few codes from each of a node's scattered rows would wait for memory. So the rows are read in their
own order, and those codes are dealt out to their cells, from where they are counted in one sweep.

A dealt row is a record of 64-bit words: a byte for each code, and in the last byte how many copies it has.
Each step is a loop of its own, since a store is slow if its address takes many loads to find.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from disttree._native import Floats, Int32s, Int64s, Ints, Numbers, UInt8s, UInt32s, UInt64s, inner, scratch
from disttree._native.intrinsics import LANES, STREAM_AHEAD, add_vector, prefetch
from disttree.dataset import Positions, Shard
from disttree.dataset.positions import ONCE_EACH, DistinctPositions
from disttree.histograms.accumulate import copies_of
from disttree.histograms.builder import HistogramBuilder
from disttree.histograms.grouping import Grouped
from disttree.histograms.plain_moments import digits_of
from disttree.histograms.statistics import GroupedShard, Moments, Spreads

_WORD = 8  # in bytes
_LINE_WORDS = 8  # in a cache line
_IN_ORDER = Positions(nodes=np.empty(0, np.int32))  # entry i is row i, whose node is not needed


@dataclass(frozen=True)
class DrawnBuilder(HistogramBuilder):
    """Rows must be whole, codes bytes, watched nodes counted, and the block's places of one length."""

    columns: UInt32s  # (counted, places): the column that each node has in each of the block's places

    @property
    def row_bytes(self) -> int:
        """What a row takes once it is dealt out: its record, and maybe its copies, target and weight."""
        return _WORD * self._n_words + (0 if self._only_counts else 9 if self.statistic.is_plain else 17)

    @property
    def _n_words(self) -> int:
        return len(self.block.features) // _WORD + 1

    @property
    def _only_counts(self) -> bool:
        return self.statistic.width == 1

    def _add(self, ready: GroupedShard, bounds: Int64s, out: Ints) -> None:
        statistic, n_places = self.statistic, len(self.block.features)
        records, flat = ready.shard.codes.narrow.view(np.uint64), out.reshape(len(out), -1)
        if self._only_counts:
            _count_records(records, bounds, n_places, flat)
        elif isinstance(statistic, Moments) and statistic.is_plain:
            _add_moments(records, bounds, n_places, ready.shard.target, statistic.per_unit, flat)
        else:
            super()._add(ready, bounds, out)

    def _ready(self, shards: Iterable[Shard], spreads: Spreads) -> Iterator[GroupedShard]:
        slots, n_groups = self.tree.slots(self.counted), self.statistic.n_groups
        by_word = np.split(self.columns, _WORD * np.arange(1, self._n_words), axis=1)
        columns = [each.repeat(n_groups, axis=0) for each in by_word]
        numbers = np.empty(0, np.uint32)  # 0, 1, 2 and so on, which all the shards share
        for shard in shards:
            dealt, bounds = self._dealt(shard, shard.distinct_positions(self.tree), slots, columns)
            copies, n_rows = ONCE_EACH, len(dealt)
            if not self._only_counts:
                copies = dealt.codes.narrow[:, -1].copy()
                nodes = self.counted.astype(np.int32).repeat(np.diff(bounds[::n_groups]))
                self.statistic.add_spreads(dealt, Positions(nodes=nodes), spreads, copies)
            if len(numbers) < n_rows:
                numbers = np.arange(2 * n_rows, dtype=np.uint32)
            yield GroupedShard(
                shard=dealt,
                positions=_IN_ORDER,
                grouped=Grouped(entries=numbers[:n_rows], bounds=bounds),
                rows=numbers[:n_rows],
                tiles=list(self._tiles(dealt)) if n_rows else [],
                copies=copies,
            )

    def _dealt(
        self, shard: Shard, distinct: DistinctPositions, slots: Int32s, columns: Sequence[UInt32s]
    ) -> tuple[Shard, Int64s]:
        """The counted rows in the order of their cells, and the cells' bounds. To count needs only records.

        `columns` has an array (cells, codes) for each word.
        """
        (positions, copies), n_groups, n_cells = distinct, self.statistic.n_groups, len(columns[0])
        rows = np.arange(len(shard), dtype=np.uint32) if positions.rows is None else positions.rows
        cells, ranks = scratch((2, len(rows)), np.uint32)
        _find_cells(positions.nodes, rows, slots, shard.target if n_groups > 1 else None, n_groups, cells)
        _find_ranks(cells, bounds := np.zeros(n_cells + n_groups + 2, np.int64), ranks)
        records = scratch((int(bounds[n_cells]), len(columns)), np.uint64)
        for word, own in enumerate(columns):
            _deal_word(shard.codes.narrow, rows, copies, cells, own, ranks, word, records)
        codes = shard.codes._replace(narrow=records.view(np.uint8))

        def dealt(values: Numbers) -> Numbers:
            _deal_values(values, rows, ranks, out := scratch(len(records), values.dtype))
            return out

        target = shard.target[:0] if self._only_counts else dealt(shard.target)
        weight = None if shard.weight is None or self._only_counts else dealt(shard.weight)
        return Shard(codes, target, weight), bounds[: n_cells + 1]


@inner
def _find_cells(
    nodes: Int32s, rows: UInt32s, slots: Int32s, labels: Ints | None, n_groups: int, out: UInt32s
) -> None:
    """Write each entry's cell. Shapes: nodes, rows and out by entry; slots by node; labels by row."""
    for entry in range(len(nodes)):
        label = 0 if labels is None else labels[rows[entry]]
        out[entry] = slots[np.uint32(nodes[entry])] * n_groups + label


@inner
def _find_ranks(cells: UInt32s, bounds: Int64s, out: UInt32s) -> None:
    """Write where a stable sort by cell puts each entry, and make `bounds[cell]` where that cell starts.

    `bounds` comes as zeros, with two more places than there are cells, those of the spare slot included.
    """
    cursors, counts = bounds[1:], bounds[2:]
    for cell in cells:
        counts[cell] += 1
    for cell in range(1, len(counts)):
        counts[cell] += counts[cell - 1]
    for entry, cell in enumerate(cells):
        rank = cursors[cell]
        out[np.uint64(entry)], cursors[cell] = rank, rank + 1


@inner
def _deal_word(
    codes: UInt8s,
    rows: UInt32s,
    copies: UInt8s,
    cells: UInt32s,
    columns: UInt32s,
    ranks: UInt32s,
    word: int,
    out: UInt64s,
) -> None:
    """Write one word of each entry's record: its codes in its cell's `columns`, and if there is room, copies.

    Shapes: rows, copies, cells and ranks by entry; columns (cells, at most 8); out (entries that are in such
    a cell, words). The other entries rank after those.
    """
    n_codes = columns.shape[1]
    per_copy = np.uint64(n_codes < _WORD) << np.uint64(56)
    for entry in range(len(rows)):
        if ranks[entry] < len(out):
            prefetch(codes, rows[entry] * codes.shape[1] + STREAM_AHEAD)
            prefetch(out, ranks[entry] * out.shape[1] + _LINE_WORDS)  # where its cell goes on
            own, drawn = codes[rows[entry]], columns[cells[entry]]
            packed = np.uint64(copies_of(copies, entry)) * per_copy
            for byte in range(_WORD):  # with a fixed bound, the loop is unrolled
                if byte == n_codes:
                    break
                packed |= np.uint64(own[drawn[byte]]) << np.uint64(8 * byte)
            out[ranks[entry], np.uint64(word)] = packed


@inner
def _deal_values(values: Numbers, rows: UInt32s, ranks: UInt32s, out: Numbers) -> None:
    """Like `_deal_word`, for `values` that are by row."""
    for entry in range(len(rows)):
        if ranks[entry] < len(out):
            out[ranks[entry]] = values[rows[entry]]


@inner
def _count_records(records: UInt64s, bounds: Int64s, n_places: int, out: Ints) -> None:
    """Count the copies in each cell. Shapes: records (rows, words), out (cells, places * bins)."""
    n_bins, last = out.shape[1] // n_places, np.uint64(records.shape[1] - 1)
    for cell in range(len(out)):
        for first in range(0, n_places, _WORD):
            counts, n_codes = out[cell, first * n_bins :], n_places - first
            for row in range(np.uint64(bounds[cell]), np.uint64(bounds[cell + 1])):
                packed, times = records[row, np.uint64(first // _WORD)], records[row, last] >> np.uint64(56)
                for byte in range(_WORD):
                    if byte == n_codes:
                        break
                    code = packed >> np.uint64(8 * byte) & np.uint64(255)
                    counts[np.uint64(byte * n_bins) + code] += np.int64(times)


@inner
def _add_moments(
    records: UInt64s, bounds: Int64s, n_places: int, target: Floats, per_unit: float, out: Ints
) -> None:
    """Like `plain_moments.add_moments`. `target` is by record, and `out` (cells, places * bins * LANES)."""
    per_place, last = out.shape[1] // n_places, np.uint64(records.shape[1] - 1)
    for cell in range(len(out)):
        for first in range(0, n_places, _WORD):
            sums, n_codes = out[cell, first * per_place :], n_places - first
            for row in range(np.uint64(bounds[cell]), np.uint64(bounds[cell + 1])):
                packed = records[row, np.uint64(first // _WORD)]
                times = np.int64(records[row, last] >> np.uint64(56))
                low, middle, high = digits_of(target[row] * per_unit)
                terms = (times, times * low, times * middle, times * high)
                for byte in range(_WORD):
                    if byte == n_codes:
                        break
                    code = packed >> np.uint64(8 * byte) & np.uint64(255)
                    add_vector(sums, np.uint64(byte * per_place) + code * np.uint64(LANES), terms)
