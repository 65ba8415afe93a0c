"""Turn exact sums into floats.

Every search does it here, for each side of each candidate. So a split's cost depends on which rows go
where and on nothing else: not on whether they were summed by bin, by range or one by one.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int64s, inlined, inner
from disttree.histograms.fixed_point import CARRY_DIGITS, DIGIT_BITS, DIGIT_MASK, MOST_DIGITS, push_digit

SPARE_DIGITS = 3 * MOST_DIGITS + 2 * CARRY_DIGITS


class Packing(NamedTuple):
    """Where a sum keeps its parts. The weight of unweighted rows is their count, at 0."""

    width: int
    weight_at: int
    weight_stop: int
    target_at: int
    target_stop: int  # equal to `target_at` for classes
    class_weights: Floats


@inlined
def weight_of(sums: Int64s, at: int, packing: Packing) -> float:
    """The weight in the sum that starts at `sums[at]`."""
    total = float(sums[np.uint64(at + packing.weight_stop - 1)])
    for place in range(packing.weight_stop - 2, packing.weight_at - 1, -1):
        total = push_digit(total, sums[np.uint64(at + place)])
    return total


@inlined
def centred_target(sums: Int64s, at: int, packing: Packing, centre: Int64s, spare: Int64s) -> float:
    """The weighted sum of the target less `centre`, subtracted exactly. `spare` holds SPARE_DIGITS."""
    total = 0.0
    if packing.weight_at == 0:
        for place in range(len(centre) - 1, -1, -1):
            digit = sums[np.uint64(at + 1 + place)] - sums[np.uint64(at)] * centre[np.uint64(place)]
            total = push_digit(total, digit)
        return total
    n_digits, carry = packing.weight_stop - packing.weight_at, 0
    for place in range(n_digits + CARRY_DIGITS):  # small digits, whose products cannot overflow
        carry += sums[at + packing.weight_at + place] if place < n_digits else 0
        spare[place] = carry & DIGIT_MASK if place < n_digits + CARRY_DIGITS - 1 else carry
        carry >>= DIGIT_BITS
    n_small, n_places, carry = n_digits + CARRY_DIGITS, n_digits + CARRY_DIGITS + len(centre), 0
    for place in range(n_places):  # carried, so that equal numbers have equal digits and round alike
        if packing.target_at + place < packing.target_stop:
            carry += sums[at + packing.target_at + place]
        for other in range(max(0, place - n_small + 1), min(place + 1, len(centre))):
            carry -= spare[place - other] * centre[other]
        spare[n_small + place] = carry & DIGIT_MASK
        carry >>= DIGIT_BITS
    total = float(carry)
    for place in range(n_places - 1, -1, -1):
        total = push_digit(total, spare[n_small + place])
    return total


def floats_of(totals: Array, packing: Packing, centres: Array) -> Array:
    """(sums, columns) from (sums, groups, width): class weights, or a weight and a centred target."""
    out = np.empty((len(totals), 2 if centres.shape[1] else totals.shape[1]))
    sums = np.ascontiguousarray(totals, np.int64).reshape(-1)
    _fill_floats(sums, packing, centres, np.empty(SPARE_DIGITS, np.int64), out)
    return out


@inner
def _fill_floats(sums: Int64s, packing: Packing, centres: Int64s, spare: Int64s, out: Floats) -> None:
    """Shapes: sums (n * groups * width,), centres (n, digits), out (n, columns)."""
    n_groups = len(packing.class_weights)
    for index in range(len(out)):
        for group in range(n_groups):
            at = (index * n_groups + group) * packing.width
            out[index, group] = weight_of(sums, at, packing) * packing.class_weights[group]
        if centres.shape[1]:
            out[index, 1] = centred_target(sums, index * packing.width, packing, centres[index], spare)
