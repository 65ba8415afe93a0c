"""A logarithm and an exponential from IEEE operations alone, since libm's differ between machines."""

import math

import numpy as np

from disttree._native.jit import inlined

LN2 = 0.6931471805599453
SMALLEST_NORMAL = 2.2250738585072014e-308
_LN2_HIGH = 0.6931471803691238  # has 32 bits, so its multiples are exact
_LN2_LOW = 1.9082149292705877e-10
_LOG2_E = 1.4426950408889634
_SQRT2 = 1.4142135623730951
_TWO_OVER_LN2 = 2.8853900817779268
_MANTISSA = (1 << 52) - 1
_N_TERMS = 14
_TAYLOR = np.array([1 / math.factorial(power) for power in reversed(range(_N_TERMS))])


@inlined
def bits_of(x: float) -> int:
    """Of floats that are not negative, these are in the same order, and a maximum of them is vectorised."""
    return int(np.float64(x).view(np.int64))


@inlined
def float_of(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))


@inlined
def log2_from_tanh(t: float) -> float:
    """log2((1 + t) / (1 - t)) by the series of atanh, to full precision for |t| < 0.172."""
    square = t * t
    series = 0.0
    for odd in range(21, 0, -2):
        series = series * square + 1.0 / odd
    return _TWO_OVER_LN2 * t * series


@inlined
def split_exponent(x: float) -> tuple[float, float]:
    """A positive, normal number as a power of two and a factor within the square root of two of 1."""
    bits = np.float64(x).view(np.int64)
    mantissa = np.int64((bits & _MANTISSA) | (1023 << 52)).view(np.float64)
    is_high = mantissa > _SQRT2
    return float(np.int32((bits >> 52) - 1023 + is_high)), float(mantissa * 0.5 if is_high else mantissa)


@inlined
def log2(x: float) -> float:
    exponent, reduced = split_exponent(x)
    return exponent + log2_from_tanh((reduced - 1.0) / (reduced + 1.0))


@inlined
def exp(x: float) -> float:
    """To within a rounding or two, and kept between about 1e-304 and 1e304. It has no branch."""
    return exp_of_negative(min(x, 700.0))


@inlined
def exp_of_negative(x: float) -> float:
    """`exp` without the upper limit, for an x that needs none."""
    x = max(x, -700.0)
    halvings = np.floor(x * _LOG2_E + 0.5)
    rest = (x - halvings * _LN2_HIGH) - halvings * _LN2_LOW
    series = 0.0
    for index in range(_N_TERMS):
        series = series * rest + _TAYLOR[index]
    return float(series * np.int64((np.int64(np.int32(halvings)) + 1023) << 52).view(np.float64))
