"""Sum gradients in the least room that a stretch of rows allows, a few features at a time.

A histogram's bin has four int64s: rows, the Hessian, and the gradient's two digits. Up to `PACKED_ROWS` rows
fit two lanes, or one if they are quantized. One instruction then adds a row to a bin, and the bins of four
features stay in the first-level cache. Packed sums are moved to the histogram before they could overflow.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disttree._native import Int64s, UInt32s, filled, inlined, inner, scratch
from disttree._native.intrinsics import add_vector, bit_fields, load_vector, load_word, prefetch, store_vector
from disttree.histograms.accumulate import TILE_FEATURES, Tile
from disttree.histograms.fixed_point import DIGIT_BITS, DIGIT_MASK

PACKED_ROWS = 1 << 14
COUNT_BITS = 15  # the lowest bits of the first lane; the Hessian is above them
ONE_LANE_SHIFT = 41  # and in a single lane, the gradient is above that
WORD = 4  # one-byte codes that are gathered, and counted, together
_GATHERED = 2048  # rows at a time
_AT_ONCE = 4
_BLOCK = 64  # rows whose codes stay in the first cache while they are gathered


class PackedSums(NamedTuple):
    """One thread's room. Kernels are compiled for the length of `lanes`."""

    lanes: tuple[int, ...]
    sums: Int64s  # (bins, lanes) flattened, and all zero between uses
    words: UInt32s  # (a tile's words, gathered rows)
    terms: Int64s  # (gathered rows, lanes)

    @staticmethod
    def of(n_bins: int, n_lanes: int) -> "PackedSums":
        return PackedSums(
            lanes=(0,) * n_lanes,
            sums=filled(n_bins * n_lanes, 0, np.int64),
            # Rows whose length is a power of two would all fall in the same sets of the cache.
            words=scratch((TILE_FEATURES // WORD, _GATHERED + 16), np.uint32),
            terms=scratch((_GATHERED, n_lanes), np.int64),
        )


def add_packed(tiles: Sequence[Tile], rows: UInt32s, bounds: Int64s, terms: Int64s, out: Int64s) -> None:
    """Like `add_terms`, for packed terms."""
    in_order = np.arange(len(rows), dtype=np.uint32)
    for codes, first, starts in tiles:
        low, high = int(starts[0]), min(int(starts[-1]) + np.iinfo(codes.dtype).max + 1, out.shape[1])
        tile = Tile(codes=codes, first=first, starts=starts - starts[0])
        _add_cells(tile, rows, in_order, bounds, terms, PackedSums.of(high - low, terms.shape[1]), out, low)


@inner
def _add_cells(
    tile: Tile,
    rows: UInt32s,
    term_rows: UInt32s,
    bounds: Int64s,
    terms: Int64s,
    packed: PackedSums,
    out: Int64s,
    first_bin: int,
) -> None:
    """`packed` stands for the bins of `out` (cells, bins, 4) from `first_bin` on."""
    for cell in range(len(out)):
        for first in range(bounds[cell], bounds[cell + 1], PACKED_ROWS):
            stop = min(first + PACKED_ROWS, bounds[cell + 1])
            add_rows(tile, rows[first:stop], term_rows[first:stop], terms, packed)
            unpack(packed, out[cell, first_bin:], False)


@inner
def add_rows(tile: Tile, rows: UInt32s, term_rows: UInt32s, terms: Int64s, packed: PackedSums) -> None:
    """Add `terms[term_rows[i]]` to the packed bins of `rows[i]`. The tile has at most `TILE_FEATURES`."""
    n_words = len(tile.starts) // WORD if tile.codes.itemsize == 1 else 0
    for first in range(0, len(rows), _GATHERED):
        n_rows = min(_GATHERED, len(rows) - first)
        _gather(tile, n_words, rows[first:], term_rows[first:], n_rows, terms, packed)
        ahead = first + n_rows
        for word in range(n_words):
            # The processor sees for itself what to load next if few rows are skipped.
            is_sparse = rows[-1] - rows[0] > 2 * len(rows)
            stop = min(ahead + -(-_GATHERED // n_words) * is_sparse, len(rows))
            _add_word(tile, word, n_rows, rows[ahead:stop], term_rows[ahead:stop], terms, packed)
            ahead = stop


@inlined
def _fetch(tile: Tile, row: np.uint32, terms: Int64s, term_row: np.uint32) -> None:
    """Start loading a row's codes, and its row of `terms` (rows, lanes)."""
    at = np.uint64(row) * np.uint64(tile.codes.shape[1]) + np.uint64(tile.first)
    prefetch(tile.codes, at)
    prefetch(tile.codes, at + np.uint64(len(tile.starts) - 1))
    prefetch(terms, np.uint64(term_row) * np.uint64(terms.shape[1]))


@inlined
def _gather(
    tile: Tile,
    n_words: int,
    rows: UInt32s,
    term_rows: UInt32s,
    n_rows: int,
    terms: Int64s,
    packed: PackedSums,
) -> None:
    """Copy out the first rows' terms and words of codes. Codes that fill no word are counted at once."""
    n_lanes, last = np.uint64(len(packed.lanes)), np.uint64(len(rows) - 1)
    width, is_sparse = np.uint64(tile.codes.shape[1]), rows[n_rows - 1] - rows[0] > 4 * n_rows
    for start in range(0, n_rows, _BLOCK):
        block = range(np.uint64(start), np.uint64(min(start + _BLOCK, n_rows)))
        for index in block:
            if is_sparse:
                soon = min(index + np.uint64(_BLOCK), last)
                _fetch(tile, rows[soon], terms, term_rows[soon])
            term = load_vector(terms, n_lanes * term_rows[index], packed.lanes)
            store_vector(packed.terms, n_lanes * index, term)
        for word in range(np.uint64(n_words)):
            column, words = np.uint64(tile.first) + word * np.uint64(WORD), packed.words[word]
            for index in block:
                words[index] = load_word(tile.codes, rows[index] * width + column)
        for feature in range(np.uint64(n_words * WORD), np.uint64(len(tile.starts))):
            column, sums = np.uint64(tile.first) + feature, packed.sums[n_lanes * tile.starts[feature] :]
            for index in block:
                term = load_vector(packed.terms, n_lanes * index, packed.lanes)
                add_vector(sums, n_lanes * tile.codes[rows[index], column], term)
    for spare in range(n_rows, n_rows + -n_rows % _AT_ONCE):  # they add nothing, to bin 0
        for lane in range(len(packed.lanes)):
            packed.terms[spare, lane] = 0
        for word in range(n_words):
            packed.words[word, spare] = 0


@inlined
def _add_word(
    tile: Tile, word: int, n_rows: int, soon: UInt32s, soon_terms: UInt32s, terms: Int64s, packed: PackedSums
) -> None:
    """Count the gathered rows by four features. Meanwhile, load some of the rows that come `soon`."""
    starts, codes, sums, lanes = tile.starts[word * WORD :], packed.words[word], packed.sums, packed.lanes
    n_lanes, one, two, three = np.uint64(len(lanes)), np.uint64(1), np.uint64(2), np.uint64(3)
    bins = (
        sums[n_lanes * starts[0] :],
        sums[n_lanes * starts[1] :],
        sums[n_lanes * starts[2] :],
        sums[n_lanes * starts[3] :],
    )
    for group in range(np.uint64(-(-n_rows // _AT_ONCE))):
        if group < np.uint64(len(soon)):
            _fetch(tile, soon[group], terms, soon_terms[group])
        # All the loads come first, so that none waits to see whether a store changes it.
        at = group * np.uint64(_AT_ONCE)
        first, second, third, fourth = codes[at], codes[at + one], codes[at + two], codes[at + three]
        _add_to_four(bins, first, load_vector(packed.terms, at * n_lanes, lanes))
        _add_to_four(bins, second, load_vector(packed.terms, (at + one) * n_lanes, lanes))
        _add_to_four(bins, third, load_vector(packed.terms, (at + two) * n_lanes, lanes))
        _add_to_four(bins, fourth, load_vector(packed.terms, (at + three) * n_lanes, lanes))


@inlined
def _add_to_four(bins: tuple[Int64s, ...], word: np.uint32, term: tuple[int, ...]) -> None:
    """Add a term to the packed bin that each byte of the word names, in four features' flat sums."""
    codes, n_lanes, byte = np.uint64(word), np.uint64(len(term)), np.uint64(255)
    add_vector(bins[0], n_lanes * (codes & byte), term)
    add_vector(bins[1], n_lanes * (codes >> np.uint64(8) & byte), term)
    add_vector(bins[2], n_lanes * (codes >> np.uint64(16) & byte), term)
    add_vector(bins[3], n_lanes * (codes >> np.uint64(24)), term)


@inlined
def _unpacked(sums: Int64s, at: int, n_lanes: int) -> tuple[int, int, int, int]:
    """A bin's four places, from the flat packed `sums`."""
    if n_lanes == 4:
        return sums[4 * at], sums[4 * at + 1], sums[4 * at + 2], sums[4 * at + 3]
    first, last = sums[n_lanes * at], sums[n_lanes * at + n_lanes - 1]
    start = ONE_LANE_SHIFT if n_lanes == 1 else 0  # of the gradient
    hessian_mask = (1 << ONE_LANE_SHIFT - COUNT_BITS) - 1 if n_lanes == 1 else -1
    shifts = (0, COUNT_BITS, start, min(start + DIGIT_BITS, 63))
    fields: tuple[int, int, int, int] = bit_fields(
        (first, first, last, last), shifts, ((1 << COUNT_BITS) - 1, hessian_mask, DIGIT_MASK, -1)
    )
    return fields


@inner
def unpack(packed: PackedSums, out: Int64s, replaces: bool) -> None:
    """Add the packed sums to the first bins of `out` (bins, 4), or else replace those. Then clear them."""
    sums, n_lanes = packed.sums, len(packed.lanes)
    if replaces:
        for at in range(len(sums) // n_lanes):
            store_vector(out, 4 * at, _unpacked(sums, at, n_lanes))
    else:
        for at in range(len(sums) // n_lanes):
            add_vector(out, 4 * at, _unpacked(sums, at, n_lanes))
    for at in range(len(sums)):
        sums[at] = 0
