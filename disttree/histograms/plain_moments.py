"""Kernels for the commonest regression: no weights, and targets of at most three digits.

They give the sums that `Moments` otherwise would, with each row's digits kept in registers.
`per_unit` is a power of two that turns a target into units.
"""

import numpy as np

from disttree._native import Floats, Int32s, Int64s, UInt8s, UInt32s, inlined, inner
from disttree._native.intrinsics import LANES, prefetch
from disttree.histograms.accumulate import Tile, add_to_bins, copies_of, fetch_ahead
from disttree.histograms.fixed_point import DIGIT_BITS, DIGIT_MASK

PLAIN_DIGITS = LANES - 1
_BASE = float(1 << DIGIT_BITS)


@inlined
def digits_of(units: float) -> tuple[int, int, int]:
    high = int(units * (1 / _BASE / _BASE))
    units -= high * _BASE * _BASE
    middle = int(units * (1 / _BASE))
    return int(units - middle * _BASE), middle, high


@inner
def add_moments(
    tile: Tile, rows: UInt32s, copies: UInt8s, bounds: Int64s, target: Floats, per_unit: float, out: Int64s
) -> None:
    """Like `add_terms`, with each row's count and digits made in registers. `target` is by row."""
    for cell in range(len(out)):
        for index in range(bounds[cell], bounds[cell + 1]):
            prefetch(target, fetch_ahead(tile, rows, index))
            row, times = rows[np.uint64(index)], copies_of(copies, index)
            low, middle, high = digits_of(target[row] * per_unit)
            add_to_bins(tile, row, (times, times * low, times * middle, times * high), out[cell], LANES, 0)


@inner
def add_squares(nodes: Int32s, target: Floats, per_unit: float, out: Int64s) -> None:
    """`out` is (nodes, 6)."""
    for row in range(len(nodes)):
        low, middle, high = digits_of(abs(target[row]) * per_unit)
        middle_term = 2 * low * high + middle * middle
        products = (low * low, 2 * low * middle, middle_term, 2 * middle * high, high * high)
        node, carry = np.uint32(nodes[row]), 0
        for place in range(len(products)):
            carry += products[place]
            out[node, place] += carry & DIGIT_MASK
            carry >>= DIGIT_BITS
        out[node, len(products)] += carry
