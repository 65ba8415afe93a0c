"""Sums of floats that are never rounded, so that neither order nor grouping can change them."""

from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Int64s
from disttree.histograms.accumulate import add_by_node
from disttree.histograms.fixed_point import DIGIT_BITS, DIGIT_MASK, digits, exact_sum, products, to_integers

_MANTISSA_BITS = 53


def sum_of_products(*factors: Array) -> Fraction:
    """Multiply each row's finite factors and add up the rows, with no rounding or overflow."""
    if len(factors) == 1:
        return exact_sum(factors[0])
    mantissas, exponents = zip(*(np.frexp(np.asarray(each, np.float64)) for each in factors), strict=True)
    terms = reduce(products, (digits(each * 2.0**_MANTISSA_BITS, 2) for each in mantissas))
    exponent = sum(exponents[1:], exponents[0])
    lowest = int(exponent.min())
    by_exponent = to_integers(_added_up(terms, exponent - lowest, int(exponent.max()) - lowest + 1))
    total = sum(each << shift for shift, each in enumerate(by_exponent))
    return Fraction(total) * Fraction(2) ** (lowest - _MANTISSA_BITS * len(factors))


class GroupSums(NamedTuple):
    """For each group, a sum of numbers that are not negative, in the digits of `fixed_point`."""

    digits: Int64s  # (groups, places); the first and the last place are in use
    lowest: int  # the first place counts units of 2 ** (DIGIT_BITS * lowest)

    @staticmethod
    def of(group: Array, n_groups: int, *factors: Array) -> "GroupSums":
        """Each row adds the product of its factors, rounded to 53 bits at any magnitude."""
        mantissas, exponents = zip(*map(np.frexp, factors), strict=True)
        mantissa, exponent = np.frexp(reduce(np.multiply, mantissas))
        if not (is_term := mantissa > 0).any():
            return GroupSums(np.zeros((n_groups, 0), np.int64), 0)
        whole = (mantissa[is_term] * 2.0**_MANTISSA_BITS).astype(np.int64)
        place, shift = np.divmod(sum(exponents, exponent)[is_term] - _MANTISSA_BITS, DIGIT_BITS)
        lowest = int(place.min())
        sums = np.zeros((n_groups, int(place.max()) - lowest + 3), np.int64)
        cell = group[is_term].astype(np.int64) * sums.shape[1] + (place - lowest)
        upper = whole >> (DIGIT_BITS - shift)
        parts = ((whole & DIGIT_MASK) << shift) & DIGIT_MASK, upper & DIGIT_MASK, upper >> DIGIT_BITS
        for offset, part in enumerate(parts):
            np.add.at(sums.reshape(-1), cell + offset, part)
        used = [at for at, column in enumerate(sums.T) if column.any()]
        return GroupSums(sums[:, used[0] : used[-1] + 1], lowest + used[0])

    def merge(self, other: "GroupSums") -> "GroupSums":
        own, others, lowest = self._aligned(other)
        return GroupSums(own + others, lowest)

    def followed_by(self, other: "GroupSums") -> "GroupSums":
        own, others, lowest = self._aligned(other)
        return GroupSums(np.concatenate([own, others]), lowest)

    def regrouped(self, group: Array, n_groups: int) -> "GroupSums":
        return GroupSums(_added_up(self.digits, group, n_groups), self.lowest)

    def _aligned(self, other: "GroupSums") -> tuple[Array, Array, int]:
        in_use = [each for each in (self, other) if each.digits.shape[1]] or [self]
        lowest, stop = min(each.lowest for each in in_use), max(each._stop for each in in_use)
        own, others = (np.zeros((len(each.digits), stop - lowest), np.int64) for each in (self, other))
        for each, out in ((self, own), (other, others)):
            out[:, each.lowest - lowest : each._stop - lowest] = each.digits
        return own, others, lowest

    @property
    def _stop(self) -> int:
        return self.lowest + int(self.digits.shape[1])

    def floats(self, unit: int = 0) -> Array:
        """In units of 2 ** `unit`."""
        total = np.zeros(len(self.digits))
        for place, column in enumerate(self.digits.T, self.lowest):
            total += np.ldexp(column.astype(np.float64), DIGIT_BITS * place - unit)
        return total

    @property
    def safe_unit(self) -> int:
        """A unit for `floats` in which no sum overflows."""
        return DIGIT_BITS * self._stop


def _added_up(numbers: Array, group: Array, n_groups: int) -> Array:
    sums = np.zeros((n_groups, numbers.shape[1]), np.int64)
    add_by_node(group.astype(np.int64), np.ascontiguousarray(numbers), sums)
    return sums
