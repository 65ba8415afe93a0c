"""Measures of impurity and information, written once: the split search calls the same kernels.

Functions of a distribution `p` take counts or shares along the last axis. Functions of a table take counts
of a feature's values (rows) by classes (columns) in the last two. Further axes give arrays of answers.

The kernels use IEEE operations only, with a logarithm of our own because libm's differs between machines.
None subtracts nearly equal numbers, so one row of a rare class among billions still registers.
"""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from disttree.errors import InputError, InputTypeError, reason
from disttree.jit import Array, inlined, inner, kernel

__all__ = [
    "classification_error",
    "conditional_entropy",
    "entropy",
    "gain_ratio",
    "gini",
    "information",
    "information_gain",
    "mean_absolute_deviation",
    "split_information",
    "variance",
]

GINI, ENTROPY, ERROR, VARIANCE, ABSOLUTE_ERROR = range(5)
J48_ENTROPY = 5  # takes x log x as 0 below J48_ZERO
J48_ZERO = 1e-6

_SQRT2 = 1.4142135623730951
_TWO_OVER_LN2 = 2.8853900817779268
_MANTISSA = (1 << 52) - 1
_SMALLEST_NORMAL = 2.2250738585072014e-308


def entropy(p: ArrayLike, base: float = 2) -> Any:
    """The mean information of an outcome: in bits, or in nats with `base=math.e`."""
    return _impurity(ENTROPY, _shares(p, "p", 1)) / _bits_per_unit(base)


def gini(p: ArrayLike) -> Any:
    """The chance that two draws differ."""
    return _impurity(GINI, _shares(p, "p", 1))


def classification_error(p: ArrayLike) -> Any:
    """The chance that a draw is not the likeliest outcome."""
    return _impurity(ERROR, _shares(p, "p", 1))


def information(p: ArrayLike, base: float = 2) -> Any:
    """-log(p) for each event: how surprising it is. Probabilities are taken as they are.

    If any value is above 1, they are counts along the last axis. An impossible event gives infinity.
    """
    values = _numbers(p, "p", 0)
    if values.ndim == 0 and not 0 < values <= 1:
        raise InputError(f"`p` is {values:g}, but one event's probability must be above 0 and at most 1.")
    if values.ndim:
        shares = _shares(values, "p", 1)
        values = np.where((values > 1).any(axis=-1, keepdims=True), shares, values)
    bits = np.empty(values.size)
    _fill_information(values.ravel(), bits)
    return bits.reshape(values.shape)[()] / _bits_per_unit(base)


def variance(y: ArrayLike) -> Any:
    """The mean squared distance from the mean, along the last axis."""
    values = _numbers(y, "y", 1)
    return (values - values[..., :1]).var(axis=-1)  # shifted, so that a constant gives exactly 0


def mean_absolute_deviation(y: ArrayLike) -> Any:
    """The mean distance from the median, along the last axis."""
    values = _numbers(y, "y", 1)
    return np.abs(values - np.median(values, axis=-1, keepdims=True)).mean(axis=-1)


def conditional_entropy(table: ArrayLike, base: float = 2) -> Any:
    """The entropy of the class that is left once the feature's value is known."""
    return _impurity(ENTROPY, _shares(table, "table", 2)).sum(axis=-1) / _bits_per_unit(base)


def information_gain(table: ArrayLike, base: float = 2) -> Any:
    """The entropy of the class less its conditional entropy."""
    before = entropy(_shares(table, "table", 2).sum(axis=-2), base)
    return np.maximum(before - conditional_entropy(table, base), 0.0)


def split_information(table: ArrayLike, base: float = 2) -> Any:
    """The entropy of the feature's own values."""
    return entropy(_shares(table, "table", 2).sum(axis=-1), base)


def gain_ratio(table: ArrayLike) -> Any:
    """Information gain over split information; 0 for a feature with one value."""
    spread = split_information(table)
    return information_gain(table) / np.where(spread > 0, spread, np.inf)


def _numbers(given: ArrayLike, name: str, n_axes: int) -> Array:
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputTypeError(f"`{name}` must be an array of numbers: {reason(error)}.") from error
    if not values.size:
        raise InputError(f"`{name}` is empty. Give at least one number.")
    if values.ndim < n_axes:
        wanted = "a table of counts, values by classes" if n_axes == 2 else "a list of numbers"
        raise InputError(f"`{name}` has the shape {values.shape}. Give {wanted}.")
    if not np.isfinite(values).all():
        raise InputError(f"`{name}` has a missing or infinite value. Remove it.")
    return values


def _shares(given: ArrayLike, name: str, n_axes: int) -> Array:
    counts, axes = _numbers(given, name, n_axes), tuple(range(-n_axes, 0))
    if counts.min() < 0:
        raise InputError(f"`{name}` has a negative value ({counts.min():g}). Give counts or shares.")
    largest = counts.max(axis=axes, keepdims=True)
    if not largest.all():
        raise InputError(f"`{name}` has a distribution that is all zero. Give at least one positive count.")
    scaled = np.ldexp(counts, -np.frexp(largest)[1])  # so that the sum cannot overflow
    return np.asarray(scaled / scaled.sum(axis=axes, keepdims=True))


def _bits_per_unit(base: Any) -> float:
    if not isinstance(base, Real) or not 1 < float(base) < math.inf:
        raise InputError(f"`base` is {base!r}, but must be a number above 1: 2 for bits, `math.e` for nats.")
    return math.log2(base)


def _impurity(criterion: int, shares: Array) -> Any:
    return impurities(criterion, shares.reshape(-1, shares.shape[-1])).reshape(shares.shape[:-1])[()]


def impurities(criterion: int, table: Array) -> Array:
    """`weighted_impurities` for each row of a matrix."""
    out = np.empty(len(table))
    weighted_impurities(criterion, table.flatten(), len(table), table.shape[1], out)
    return out


@inlined
def _log2_from_tanh(t: float) -> float:
    """log2((1 + t) / (1 - t)) by the series of atanh, to full precision for |t| < 0.172."""
    square = t * t
    series = 0.0
    for odd in range(21, 0, -2):
        series = series * square + 1.0 / odd
    return _TWO_OVER_LN2 * t * series


@inlined
def _split_exponent(x: float) -> tuple[float, float]:
    """A positive, normal number as a power of two and a factor within the square root of two of 1."""
    bits = np.float64(x).view(np.int64)
    mantissa = np.int64((bits & _MANTISSA) | (1023 << 52)).view(np.float64)
    is_high = mantissa > _SQRT2
    return float(np.int32((bits >> 52) - 1023 + is_high)), float(mantissa * 0.5 if is_high else mantissa)


@inlined
def log2(x: float) -> float:
    exponent, reduced = _split_exponent(x)
    return exponent + _log2_from_tanh((reduced - 1.0) / (reduced + 1.0))


@kernel
def _fill_information(shares: Array, out: Array) -> None:
    for index in range(len(shares)):
        out[index] = (
            64.0 - log2(shares[index] * 2.0**64)
            if shares[index] < _SMALLEST_NORMAL
            else 0.0 - log2(shares[index])
        )
        if shares[index] == 0.0:
            out[index] = np.inf


@inlined
def _bits(weight: float, others: float, floor: float) -> float:
    """A class's part of the weighted entropy. It selects and never branches, so that loops vectorise."""
    total = weight + others
    exponent, reduced = _split_exponent(total / (weight if weight >= floor else 1.0))
    is_most = (weight > 0.75 * total) & (weight >= floor)
    top, bottom = (others, total + weight) if is_most else (reduced - 1.0, reduced + 1.0)
    bits = weight * ((0.0 if is_most else exponent) + _log2_from_tanh(top / bottom))
    return bits if total >= floor else 0.0


@inner
def pair_impurities(criterion: int, table: Array, n_rows: int, out: Array) -> None:
    """`weighted_impurities` for two columns. At a fixed stride, each loop compiles to vector instructions."""
    if criterion == VARIANCE:
        for row in range(n_rows):
            out[row] = -table[2 * row + 1] * table[2 * row + 1] / max(table[2 * row], _SMALLEST_NORMAL)
    elif criterion == GINI:
        for row in range(n_rows):
            first, second = table[2 * row], table[2 * row + 1]
            out[row] = 2.0 * (first * second) / max(first + second, _SMALLEST_NORMAL)
    elif criterion == ERROR:
        for row in range(n_rows):
            out[row] = min(table[2 * row], table[2 * row + 1])
    else:
        floor = J48_ZERO if criterion == J48_ENTROPY else 0.0
        for row in range(n_rows):
            first, second = table[2 * row], table[2 * row + 1]
            bits = _bits(first, second, floor) + _bits(second, first, floor)
            out[row] = bits if min(first, second) > 0.0 else 0.0


@inner
def weighted_impurities(criterion: int, table: Array, n_rows: int, n_columns: int, out: Array) -> None:
    """Set `out[i]` to the impurity of row i of a flattened table, times the row's weight.

    A row holds class weights, or for VARIANCE a weight and a weighted sum of targets. The variance lacks
    its sum of squares, which cancels in every gain.
    """
    if n_columns == 2:
        pair_impurities(criterion, table, n_rows, out)
        return
    for row in range(n_rows):
        weights = table[row * n_columns : (row + 1) * n_columns]
        largest = rest = pairs = 0.0
        for weight in weights:
            pairs += weight * (largest + rest)
            rest += min(weight, largest)
            largest = max(weight, largest)
        total = largest + rest
        if criterion == ERROR or rest == 0.0:
            out[row] = rest
        elif criterion == GINI:
            out[row] = 2.0 * pairs / total
        else:
            bits, floor = 0.0, J48_ZERO if criterion == J48_ENTROPY else 0.0
            for weight in weights:
                if weight > 0.0:
                    bits += _bits(weight, rest if weight == largest else total - weight, floor)
            out[row] = bits
