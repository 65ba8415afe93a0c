"""Measures of impurity and information, computed as the split search computes them.

Functions of a distribution `p` take counts or shares along the last axis. Functions of a table take counts
of a feature's values (rows) by classes (columns) in the last two. Further axes give arrays of answers.
Input that is empty is an error, and so are counts that are negative or all zero.

Examples
--------
>>> from disttree import impurity
>>> impurity.gini([[1, 1], [4, 0]]).tolist()
[0.5, 0.0]
"""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from disttree._native import Array, Floats, kernel
from disttree._native.elementary import SMALLEST_NORMAL, log2
from disttree.errors import InputError, InputTypeError, reason
from disttree.growth.criteria import CODES, costs_of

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


def entropy(p: ArrayLike, base: float = 2) -> Any:
    """Compute the entropy: the mean information of an outcome.

    Parameters
    ----------
    p : array-like of shape (..., n_classes)
        Counts or shares, along the last axis.
    base : float, default=2
        The base of the logarithm: 2 for bits, ``math.e`` for nats.

    Returns
    -------
    float or ndarray
        ``-sum(p * log(p))`` for each distribution.

    Examples
    --------
    >>> from disttree.impurity import entropy
    >>> float(entropy([2, 1, 1]))
    1.5
    """
    return _impurity("entropy", _shares(p, "p", 1)) / _bits_per_unit(base)


def gini(p: ArrayLike) -> Any:
    """Compute the Gini impurity: the chance that two draws differ.

    Parameters
    ----------
    p : array-like of shape (..., n_classes)
        Counts or shares, along the last axis.

    Returns
    -------
    float or ndarray
        ``1 - sum(p ** 2)`` for each distribution.

    Examples
    --------
    >>> from disttree.impurity import gini
    >>> float(gini([3, 1]))
    0.375
    """
    return _impurity("gini", _shares(p, "p", 1))


def classification_error(p: ArrayLike) -> Any:
    """Compute the chance that a draw is not the likeliest outcome.

    Parameters
    ----------
    p : array-like of shape (..., n_classes)
        Counts or shares, along the last axis.

    Returns
    -------
    float or ndarray
        ``1 - max(p)`` for each distribution.

    Examples
    --------
    >>> from disttree.impurity import classification_error
    >>> float(classification_error([3, 1]))
    0.25
    """
    return _impurity("error", _shares(p, "p", 1))


def information(p: ArrayLike, base: float = 2) -> Any:
    """Compute the information of each event: how surprising it is.

    Parameters
    ----------
    p : float or array-like
        Probabilities, taken as they are. If one along the last axis is above 1, those are counts.
    base : float, default=2
        The base of the logarithm: 2 for bits, ``math.e`` for nats.

    Returns
    -------
    float or ndarray
        ``-log(p)``, in the shape of `p`. An impossible event in an array gives infinity.

    Examples
    --------
    >>> from disttree.impurity import information
    >>> information([0.5, 0.125]).tolist()
    [1.0, 3.0]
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
    """Compute the mean squared distance from the mean.

    Parameters
    ----------
    y : array-like of shape (..., n_values)
        Numbers, along the last axis.

    Returns
    -------
    float or ndarray
        The population variance of each set of numbers.

    Examples
    --------
    >>> from disttree.impurity import variance
    >>> float(variance([1, 1, 5, 5]))
    4.0
    """
    values = _numbers(y, "y", 1)
    return (values - values[..., :1]).var(axis=-1)  # shifted, so that a constant gives exactly 0


def mean_absolute_deviation(y: ArrayLike) -> Any:
    """Compute the mean distance from the median.

    Parameters
    ----------
    y : array-like of shape (..., n_values)
        Numbers, along the last axis.

    Returns
    -------
    float or ndarray
        The deviation of each set of numbers.

    Examples
    --------
    >>> from disttree.impurity import mean_absolute_deviation
    >>> float(mean_absolute_deviation([1, 2, 7]))
    2.0
    """
    values = _numbers(y, "y", 1)
    return np.abs(values - np.median(values, axis=-1, keepdims=True)).mean(axis=-1)


def conditional_entropy(table: ArrayLike, base: float = 2) -> Any:
    """Compute the entropy of the class that is left once the feature's value is known.

    Parameters
    ----------
    table : array-like of shape (..., n_values, n_classes)
        Counts, with a row for each of a feature's values and a column for each class.
    base : float, default=2
        The base of the logarithm: 2 for bits, ``math.e`` for nats.

    Returns
    -------
    float or ndarray
        For each table, the weighted mean of its rows' entropies.

    Examples
    --------
    >>> from disttree.impurity import conditional_entropy
    >>> float(conditional_entropy([[2, 0], [0, 2], [2, 2]]))
    0.5
    """
    return _impurity("entropy", _shares(table, "table", 2)).sum(axis=-1) / _bits_per_unit(base)


def information_gain(table: ArrayLike, base: float = 2) -> Any:
    """Compute the entropy of the class less its conditional entropy.

    Parameters
    ----------
    table : array-like of shape (..., n_values, n_classes)
        Counts, with a row for each of a feature's values and a column for each class.
    base : float, default=2
        The base of the logarithm: 2 for bits, ``math.e`` for nats.

    Returns
    -------
    float or ndarray
        The gain of each table, which is never negative.

    Examples
    --------
    >>> from disttree.impurity import information_gain
    >>> float(information_gain([[2, 0], [0, 2], [2, 2]]))
    0.5
    """
    before = entropy(_shares(table, "table", 2).sum(axis=-2), base)
    return np.maximum(before - conditional_entropy(table, base), 0.0)


def split_information(table: ArrayLike, base: float = 2) -> Any:
    """Compute the entropy of the feature's own values.

    Parameters
    ----------
    table : array-like of shape (..., n_values, n_classes)
        Counts, with a row for each of a feature's values and a column for each class.
    base : float, default=2
        The base of the logarithm: 2 for bits, ``math.e`` for nats.

    Returns
    -------
    float or ndarray
        For each table, the entropy of its rows' totals.

    Examples
    --------
    >>> from disttree.impurity import split_information
    >>> float(split_information([[2, 0], [0, 2], [2, 2]]))
    1.5
    """
    return entropy(_shares(table, "table", 2).sum(axis=-1), base)


def gain_ratio(table: ArrayLike) -> Any:
    """Compute the information gain divided by the split information.

    Parameters
    ----------
    table : array-like of shape (..., n_values, n_classes)
        Counts, with a row for each of a feature's values and a column for each class.

    Returns
    -------
    float or ndarray
        The ratio for each table; 0 for a feature with one value.

    Examples
    --------
    >>> from disttree.impurity import gain_ratio
    >>> float(gain_ratio([[1, 0], [1, 0], [0, 1], [0, 1]]))
    0.5
    """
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


def _impurity(criterion: str, shares: Array) -> Any:
    costs = costs_of(CODES[criterion], shares.reshape(-1, shares.shape[-1]).copy())
    return costs.reshape(shares.shape[:-1])[()]


@kernel
def _fill_information(shares: Floats, out: Floats) -> None:
    """Both are flat, and of one length."""
    for index in range(len(shares)):
        out[index] = (
            64.0 - log2(shares[index] * 2.0**64)
            if shares[index] < SMALLEST_NORMAL
            else 0.0 - log2(shares[index])
        )
        if shares[index] == 0.0:
            out[index] = np.inf
