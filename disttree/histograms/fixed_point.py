"""Floats as long integers, so that sums are exact and the order of addition cannot matter.

A number is a row of base 2**28 digits in int64s, least significant first. The spare 35 bits let 2**34
rows be summed digit by digit with no carries, so plain array addition merges and subtracts histograms.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from disttree._native import Array, Bools, Floats, Int64s, inlined, inner, kernel
from disttree._native.buffers import read_only
from disttree._native.elementary import bits_of, float_of
from disttree.dataset import Span

DIGIT_BITS = 28
MOST_DIGITS = 6
CARRY_DIGITS = 2  # what a sum can outgrow its terms by
_BASE = float(1 << DIGIT_BITS)
DIGIT_MASK = (1 << DIGIT_BITS) - 1

_BLOCK = 1024  # of an exact sum: so many counts of 51 bits fit an int64
_PLACE_BITS, _N_PLACES = 16, 132
_SIZE_BITS, _HIGHEST_EXPONENT = (1 << 63) - 1, 2040
_ALL = np.empty(0, bool)


@dataclass(frozen=True)
class FixedPoint:
    """Numbers as multiples of 2 ** exponent."""

    exponent: int
    n_digits: int

    @staticmethod
    def holding(span: Span) -> "FixedPoint":
        """The fewest digits that hold every value exactly, or else the 168 leading bits of the largest."""
        top = math.frexp(max(-span.low, span.high))[1]
        exponent = min(max(span.lowest_bit, top - MOST_DIGITS * DIGIT_BITS), top)
        return FixedPoint(exponent, max(1, math.ceil((top - exponent) / DIGIT_BITS)))

    def units(self, values: Array) -> Array:
        """Whole floats that count units."""
        return np.asarray(np.trunc(np.ldexp(values, -self.exponent)))


@kernel
def digits(units: Floats, n_digits: int) -> Int64s:
    """Split whole floats, which must fit, into (rows, n_digits). Each digit carries the number's sign."""
    out, top = np.empty((len(units), n_digits), np.int64), 1.0
    for _ in range(n_digits - 1):
        top *= _BASE
    for row in range(len(units)):
        rest = units[row] / top
        for place in range(n_digits - 1, -1, -1):
            digit = np.int64(rest)
            out[row, place] = digit
            rest = (rest - digit) * _BASE
    return out


@kernel
def products(left: Int64s, right: Int64s) -> Int64s:
    """Multiply (rows, a) digits by (rows, b), giving (rows, a + b). The last digit carries the sign."""
    n_left, n_right = left.shape[1], right.shape[1]
    out = np.empty((len(left), n_left + n_right), np.int64)
    for row in range(len(left)):
        carry = 0
        for place in range(n_left + n_right - 1):
            for index in range(max(0, place - n_right + 1), min(place + 1, n_left)):
                carry += left[row, index] * right[row, place - index]
            out[row, place] = carry & DIGIT_MASK
            carry >>= DIGIT_BITS
        out[row, n_left + n_right - 1] = carry
    return out


@inlined
def push_digit(total: float, digit: int) -> float:
    """One step of Horner's rule. It rounds only once the total is too large for later digits to cancel."""
    return (total + (digit >> DIGIT_BITS)) * _BASE + (digit & DIGIT_MASK)


def to_integers(numbers: Array) -> Array:
    """Rows of digits as Python integers."""
    total = numbers[:, -1].astype(object)
    for place in range(numbers.shape[1] - 2, -1, -1):
        total = total * (1 << DIGIT_BITS) + numbers[:, place].astype(object)
    return np.asarray(total)


def exact_sum(values: Array, is_chosen: Bools | None = None) -> Fraction:
    """Of up to 2**31 finite floats, without rounding. `is_chosen` picks some along the last axis."""
    return _summed(values, is_chosen, -1)[0]


def exact_size(values: Array, is_chosen: Bools | None = None) -> tuple[Fraction, float]:
    """The same for their absolute values, and the largest of those."""
    return _summed(values, is_chosen, _SIZE_BITS)


def _summed(values: Array, is_chosen: Bools | None, kept_bits: int) -> tuple[Fraction, float]:
    sums, room, largest = np.zeros(_N_PLACES, np.int64), np.empty(_BLOCK), 0.0
    for own in np.ascontiguousarray(values, np.float64).reshape(-1, values.shape[-1] or 1):
        bits = read_only(own).view(np.int64)
        largest = max(
            largest, _add_exactly(bits, _ALL if is_chosen is None else is_chosen, kept_bits, room, sums)
        )
    used = sums.nonzero()[0].tolist()
    total = sum(int(sums[place]) << _PLACE_BITS * (place - used[0]) for place in used)
    exponent = _PLACE_BITS * used[0] - 1075 if used else 0
    return Fraction(total << max(exponent, 0), 1 << max(-exponent, 0)), largest


@inner
def _add_exactly(values: Int64s, is_chosen: Bools, kept_bits: int, room: Floats, sums: Int64s) -> float:
    """Add floats, given as bits, to `sums`, whose places count from 2**-1075. Returns the largest size.

    An empty `is_chosen` stands for all.

    Adding a large constant rounds each value of a block to a multiple of one unit, which shows in the
    result's bits and sums as an integer. That is repeated on what the rounding left, usually once.
    """
    of_all = 0
    for first in range(0, len(values), _BLOCK):
        own, chosen, largest = values[first : first + _BLOCK], is_chosen[first:], 0
        for at in range(len(own)):
            bits = own[at] & kept_bits & (-np.int64(chosen[at]) if len(is_chosen) else -1)
            room[at], largest = float_of(bits), max(largest, bits & _SIZE_BITS)
        of_all = max(of_all, largest)
        if largest >> 52 > _HIGHEST_EXPONENT:  # the constant would overflow
            for at in range(len(own)):
                bits = bits_of(room[at])
                exponent = bits >> 52 & 0x7FF
                mantissa = bits & ((1 << 52) - 1) | min(exponent, 1) << 52
                _add_units(mantissa * (1 | bits >> 63), max(exponent, 1), sums)
            continue
        while largest:
            exponent = (largest >> 52) + 1 + (largest >> 51 > 0)
            offset, total, largest = exponent << 52 | 1 << 51, 0, 0
            constant = float_of(offset)
            for at in range(len(own)):
                rounded = room[at] + constant
                total += bits_of(rounded) - offset
                room[at] -= rounded - constant
                largest = max(largest, bits_of(room[at]) & _SIZE_BITS)
            _add_units(total, exponent, sums)
    return float_of(of_all)


@inlined
def _add_units(count: int, exponent: int, sums: Int64s) -> None:
    """Add `count` times 2**exponent, in pieces that leave each place room for many more."""
    place, shift = exponent // _PLACE_BITS, exponent % _PLACE_BITS
    for piece in range(3):
        sums[place + piece] += (count >> piece * _PLACE_BITS & ((1 << _PLACE_BITS) - 1)) << shift
    sums[place + 3] += count >> 3 * _PLACE_BITS << shift
