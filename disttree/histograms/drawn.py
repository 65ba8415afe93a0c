"""Fill histograms in which each node has features of its own.

Fetching a few codes from each of a node's scattered rows would wait for memory. So the rows are read in their
own order, and those codes are dealt out to their cells, from where they are counted in one sweep.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from disttree._native import Int32s, Int64s, Ints, UInt8s, UInt32s, inner, scratch, taken
from disttree.dataset import Positions, Shard
from disttree.histograms.builder import HistogramBuilder
from disttree.histograms.grouping import Grouped
from disttree.histograms.statistics import GroupedShard, Spreads


@dataclass(frozen=True)
class DrawnBuilder(HistogramBuilder):
    """Rows must be whole, codes must be bytes, and the block's places must have as many bins each."""

    columns: UInt32s  # (counted, places): the column that each node has in each of the block's places

    @property
    def row_bytes(self) -> int:
        """What a row takes once it is dealt out: its codes, and maybe its number, target and weight."""
        return len(self.block.features) + (0 if self._only_counts else 20)

    @property
    def _only_counts(self) -> bool:
        return self.statistic.width == 1

    def _add(self, ready: GroupedShard, bounds: Int64s, out: Ints) -> None:
        if self._only_counts:
            _count_dealt(ready.shard.codes.narrow, bounds, out)
        else:
            super()._add(ready, bounds, out)

    def _ready(self, shards: Iterable[Shard], spreads: Spreads) -> Iterator[GroupedShard]:
        slots = self.tree.slots(self.counted)
        columns = self.columns.repeat(self.statistic.n_groups, axis=0)
        for shard in shards:
            positions = shard.positions(self.tree)
            self.statistic.add_spreads(shard, positions, spreads)
            dealt, bounds = self._dealt(shard, positions, slots, columns)
            rows = np.arange(len(dealt), dtype=np.uint32)
            yield GroupedShard(
                shard=dealt,
                positions=Positions(
                    nodes=np.empty(0, np.int32)
                ),  # entry i is row i, whose node is not needed
                grouped=Grouped(entries=rows, bounds=bounds),
                rows=rows,
                tiles=list(self._tiles(dealt)),
            )

    def _dealt(
        self, shard: Shard, positions: Positions, slots: Int32s, columns: UInt32s
    ) -> tuple[Shard, Int64s]:
        """The counted rows in the order of their cells, and the cells' bounds. To count needs only codes."""
        n_groups, n_cells = self.statistic.n_groups, len(columns)
        rows = np.arange(len(shard), dtype=np.uint32) if positions.rows is None else positions.rows
        cells, bounds = scratch(len(rows), np.uint32), np.zeros(n_cells + n_groups + 2, np.int64)
        labels = shard.target if n_groups > 1 else None
        _find_cells(positions.nodes, rows, slots, labels, n_groups, cells, bounds)
        n_rows = int(bounds[n_cells + 1])
        codes = scratch((n_rows, columns.shape[1]), np.uint8)
        sources = scratch(0 if self._only_counts else n_rows, np.uint32)
        _deal_codes(shard.codes.narrow, rows, cells, columns, bounds[1:], codes, sources)
        weight = None if shard.weight is None else taken(shard.weight, sources)
        return Shard(shard.codes._replace(narrow=codes), taken(shard.target, sources), weight), bounds


@inner
def _find_cells(
    nodes: Int32s,
    rows: UInt32s,
    slots: Int32s,
    labels: Ints | None,
    n_groups: int,
    cells: UInt32s,
    bounds: Int64s,
) -> None:
    """Write each entry's cell, and make `bounds[cell + 1]` where that cell starts.

    Shapes: nodes, rows and cells by entry; slots by node; labels by row. `bounds` starts as zeros, with two
    more places than there are cells, those of the spare slot included.
    """
    for entry in range(len(nodes)):
        cell = slots[np.uint32(nodes[entry])] * n_groups + (0 if labels is None else labels[rows[entry]])
        cells[entry] = cell
        bounds[np.uint64(cell + 2)] += 1
    for cell in range(1, len(bounds)):
        bounds[cell] += bounds[cell - 1]


@inner
def _deal_codes(
    codes: UInt8s,
    rows: UInt32s,
    cells: UInt32s,
    columns: UInt32s,
    cursors: Int64s,
    out: UInt8s,
    sources: UInt32s,
) -> None:
    """At its cell's cursor, write each entry's codes in the `columns` to `out`, and its row to `sources`.

    Shapes: rows and cells by entry; columns (cells, places); out (entries that are in such a cell, places);
    sources as long as `out`, or empty.
    """
    for entry in range(len(cells)):
        cell, row = cells[entry], rows[entry]
        if cell < len(columns):
            at = np.uint64(cursors[cell])
            cursors[cell] += 1
            for place in range(np.uint64(columns.shape[1])):
                out[at, place] = codes[row, columns[cell, place]]
            if len(sources):
                sources[at] = row


@inner
def _count_dealt(codes: UInt8s, bounds: Int64s, out: Ints) -> None:
    """Count the rows of each cell. Shapes: codes (rows, places), out (cells, places * bins, 1)."""
    n_bins = out.shape[1] // codes.shape[1]
    for cell in range(len(out)):
        for place in range(codes.shape[1] if bounds[cell] < bounds[cell + 1] else 0):
            counts = out[cell, place * n_bins :]
            for row in range(bounds[cell], bounds[cell + 1]):
                counts[codes[np.uint64(row), place], 0] += 1
