"""The kernels that add rows to histograms.

Only `out` changes, and only by integer addition, so the order of rows and shards cannot matter. Indices
are unsigned, which spares numba's test for a negative index in the innermost loops.

Rows come grouped by cell: `rows[bounds[cell] : bounds[cell + 1]]` go to `out[cell]`. Where a kernel takes
`copies`, `rows[i]` counts `copies[i]` times, or once if that array is empty.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Floats, Int32s, Int64s, Ints, UInt8s, UInt32s, UInt64s, inlined, inner
from disttree._native.intrinsics import LANES, add_vector, prefetch

TILE_FEATURES = 64
_LOOK_AHEAD = 24


class Tile(NamedTuple):
    """Some neighbouring columns of a shard, whose bins stay in cache together."""

    codes: Ints  # (rows, columns)
    first: int
    starts: UInt64s  # of each column's bins in a histogram


@inlined
def fetch_ahead(tile: Tile, rows: UInt32s, index: int) -> np.uint64:
    """Start loading the codes of a row that comes soon, and return that row."""
    row = np.uint64(rows[np.uint64(index + _LOOK_AHEAD if index + _LOOK_AHEAD < len(rows) else index)])
    at = row * np.uint64(tile.codes.shape[1]) + np.uint64(tile.first)
    prefetch(tile.codes, at)
    prefetch(tile.codes, at + np.uint64(len(tile.starts) - 1))
    return row


@inlined
def add_to_bins(tile: Tile, row: int, terms: tuple[int, ...], out: Int64s, width: int, lane: int) -> None:
    """Add a vector to the row's bin of each feature. `out` has `width` places for each bin."""
    for feature in range(np.uint64(len(tile.starts))):
        own_bin = tile.starts[feature] + tile.codes[row, np.uint64(tile.first) + feature]
        add_vector(out, own_bin * np.uint64(width) + np.uint64(lane), terms)


@inlined
def copies_of(copies: UInt8s, index: int) -> int:
    """`copies` is by entry, or empty if each has one."""
    return int(copies[np.uint64(index)]) if len(copies) else 1


@inlined
def _add_fours(tile: Tile, rows: UInt32s, bounds: Int64s, cell: np.uint64, out: Ints) -> int:
    """Count a cell's rows four at a time, which share the loop's own work. Returns where the rest begin."""
    codes, starts, first = tile.codes, tile.starts, np.uint64(tile.first)
    index, stop = bounds[cell], bounds[cell + np.uint64(1)]
    while index + 4 <= stop:
        for ahead in range(4):
            fetch_ahead(tile, rows, index + ahead)
        four = rows[index : index + 4]
        a, b, c, d = four[0], four[1], four[2], four[3]
        for feature in range(np.uint64(len(starts))):
            start, column = starts[feature], first + feature
            bins = codes[a, column], codes[b, column], codes[c, column], codes[d, column]
            out[cell, start + bins[0], 0] += 1
            out[cell, start + bins[1], 0] += 1
            out[cell, start + bins[2], 0] += 1
            out[cell, start + bins[3], 0] += 1
        index += 4
    return int(index)


@inner
def add_counts(tile: Tile, rows: UInt32s, copies: UInt8s, bounds: Int64s, out: Ints) -> None:
    """Count each row in its bin of each feature. `out` is (cells, bins, 1)."""
    codes, starts, first = tile.codes, tile.starts, np.uint64(tile.first)
    for cell in range(len(out)):
        rest = bounds[cell] if len(copies) else _add_fours(tile, rows, bounds, np.uint64(cell), out)
        for index in range(rest, bounds[cell + 1]):
            fetch_ahead(tile, rows, index)
            row, times = rows[np.uint64(index)], copies_of(copies, index)
            for feature in range(np.uint64(len(starts))):
                out[np.uint64(cell), starts[feature] + codes[row, first + feature], 0] += times


@inner
def add_terms(tile: Tile, rows: UInt32s, bounds: Int64s, terms: Int64s, out: Int64s) -> None:
    """Add `terms[i]` for `rows[i]`. `out` is (cells, bins, width), and the width a multiple of LANES."""
    width = out.shape[2]
    for cell in range(len(out)):
        for index in range(bounds[cell], bounds[cell + 1]):
            fetch_ahead(tile, rows, index)
            for vector in range(width // LANES):
                lane = vector * LANES
                own = terms[index, lane:]
                add_to_bins(tile, rows[index], (own[0], own[1], own[2], own[3]), out[cell], width, lane)


@inner
def add_by_node(nodes: Int64s, terms: Int64s, out: Int64s) -> None:
    """Shapes: nodes (rows,), terms (rows, width), out (nodes, width)."""
    for row in range(len(nodes)):
        for place in range(terms.shape[1]):
            out[nodes[row], place] += terms[row, place]


@inner
def widen_ranges(nodes: Int32s, target: Floats, low: Floats, high: Floats) -> None:
    """Extend each node's range to hold the targets of its rows. Few rows do, so a branch is cheapest.

    Shapes: nodes and target (rows,), low and high (nodes,).
    """
    for row in range(len(nodes)):
        node = np.uint32(nodes[row])
        if target[row] < low[node]:
            low[node] = target[row]
        if target[row] > high[node]:
            high[node] = target[row]
