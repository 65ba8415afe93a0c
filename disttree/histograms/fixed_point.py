"""Floats as long integers, so that sums are exact and the order of addition cannot matter.

A number is a row of base 2**28 digits in int64s, least significant first. The spare 35 bits let 2**34
rows be summed digit by digit with no carries, so plain array addition merges and subtracts histograms.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from disttree._native import Array, Floats, Int64s, inlined, kernel
from disttree.dataset import Span

DIGIT_BITS = 28
MOST_DIGITS = 6
CARRY_DIGITS = 2  # what a sum can outgrow its terms by
_BASE = float(1 << DIGIT_BITS)
DIGIT_MASK = (1 << DIGIT_BITS) - 1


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


def exact_sum(values: Array) -> Fraction:
    """Of up to 2**31 finite floats, without rounding: mantissas are added up for each exponent."""
    sums = np.zeros((2048, 2), np.int64)
    _add_by_exponent(np.ascontiguousarray(values, np.float64).reshape(-1).view(np.int64), sums)
    used = np.flatnonzero(sums.any(axis=1)).tolist()
    parts = (((int(sums[at, 1]) << 27) + int(sums[at, 0])) << max(at, 1) for at in used)
    return Fraction(sum(parts), 1 << 1075)


@kernel
def _add_by_exponent(floats_as_bits: Int64s, sums: Int64s) -> None:
    """Add finite floats' signed mantissas, in two halves, to `sums` (2048 exponents, 2)."""
    for bits in floats_as_bits:
        exponent = np.uint64((bits >> 52) & 0x7FF)
        mantissa = ((bits & ((1 << 52) - 1)) | (int(exponent > 0) << 52)) * (1 | (bits >> 63))
        sums[exponent, 0] += mantissa & ((1 << 27) - 1)
        sums[exponent, 1] += mantissa >> 27
