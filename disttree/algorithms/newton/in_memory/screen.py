"""Bound what a feature's thresholds could gain, in a fraction of the time that scanning them takes."""

from typing import NamedTuple

import numpy as np

from disttree._native import Int64s, inlined, inner
from disttree._native.elementary import bits_of, float_of
from disttree.algorithms.newton.splitter import NewtonLimits
from disttree.histograms.fixed_point import DIGIT_BITS
from disttree.histograms.gradients import gradient_of

_ROUNDING = 1e-9  # far more than the bound's own, and than that of a cost
_EXACT_BITS = 50
_OFFSET = 1.5 * 2.0**52  # the last bit of a float near this counts ones
_OFFSET_BITS = int(np.float64(_OFFSET).view(np.int64))


class Screen(NamedTuple):
    """Room for one side's sums, each cut down to a whole number that a float holds."""

    gradient_shift: int  # how many bits are dropped
    hessian_shift: int
    gradients: Int64s  # by code
    hessians: Int64s

    @staticmethod
    def of(gradient_bits: int, hessian_bits: int, n_codes: int) -> "Screen":
        """For sums of at most so many bits, without the sign."""
        return Screen(
            gradient_shift=max(0, gradient_bits - _EXACT_BITS),
            hessian_shift=max(0, hessian_bits - _EXACT_BITS),
            gradients=np.empty(n_codes, np.int64),
            hessians=np.empty(n_codes, np.int64),
        )


@inlined
def _as_float(count: int) -> float:
    """Of under 2**51 in size. Unlike a cast, every processor can do this to several at once."""
    return float_of(count + _OFFSET_BITS) - _OFFSET


@inner
def least_cost_bound(bins: Int64s, whole: Int64s, limits: NewtonLimits, screen: Screen) -> float:
    """No threshold on these bins (codes, 4) costs less. Infinite if none leaves enough rows on both sides.

    Sums lose their last bits, and the right side is a difference of floats, so each is moved by the most
    that this could have cost it.
    """
    unit, hessian_unit = float(1 << screen.gradient_shift), float(1 << screen.hessian_shift)
    gradient, hessian = gradient_of(whole[2], whole[3]), whole[1] * (1 - 2.0**-50) - (hessian_unit - 1)
    slack, best = unit - 1 + abs(gradient) * 2.0**-50, -1
    for takes_missing in range(1 + (bins[0, 0] > 0)):
        first, stop = _allowed_cuts(bins, takes_missing, limits.min_rows)
        _sum_left_sides(bins[:stop], takes_missing, screen)
        gradients, hessians = screen.gradients[first:], screen.hessians[first:]
        for at in range(stop - first):
            total, weight = _as_float(gradients[at]) * unit, _as_float(hessians[at]) * hessian_unit
            below, above = max(weight, 1.0) + limits.l2, max(hessian - weight, 1.0) + limits.l2
            left, right = abs(total) + slack, abs(gradient - total) + slack
            fall = (left * left * above + right * right * below) / (below * above)
            best = max(best, bits_of(fall))
    return np.inf if best < 0 else -(1 + _ROUNDING) * float_of(best)


@inlined
def _allowed_cuts(bins: Int64s, takes_missing: int, min_rows: int) -> tuple[int, int]:
    """The range of the codes that can be the last on the left."""
    first, n_left = 1, takes_missing * bins[0, 0]
    while first < len(bins) and n_left + bins[first, 0] < min_rows:
        n_left += bins[first, 0]
        first += 1
    stop, n_right = len(bins), (1 - takes_missing) * bins[0, 0]
    while n_right < min_rows and stop > first:
        stop -= 1
        n_right += bins[stop, 0]
    return first, stop


@inlined
def _sum_left_sides(bins: Int64s, takes_missing: int, screen: Screen) -> None:
    """Fill the screen with the sums up to each code of `bins` (codes, 4)."""
    of_low = min(screen.gradient_shift, DIGIT_BITS)
    of_high, of_both = DIGIT_BITS - of_low, screen.gradient_shift - of_low
    hessian, low, high = takes_missing * bins[0, 1], takes_missing * bins[0, 2], takes_missing * bins[0, 3]
    for code in range(np.uint64(1), np.uint64(len(bins))):
        hessian, low, high = hessian + bins[code, 1], low + bins[code, 2], high + bins[code, 3]
        screen.gradients[code] = ((high << of_high) + (low >> of_low)) >> of_both
        screen.hessians[code] = hessian >> screen.hessian_shift
