"""The values of a feature at which partial dependence is computed: the user's, or some of the data's own."""

import reprlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._native import Array, Int64s, UInt64s
from disttree.columns import Kind, Labels, describe_type, kind_of, ordering_of, plain_type
from disttree.dataset.binning.sample import mixed
from disttree.errors import InputError, InputTypeError
from disttree.model import Feature, Fitted
from disttree.model.predictor import can_read

MOST_POINTS = 1000
_DISTINCT_VALUES = 1 << 16


class FeatureGrid(NamedTuple):
    feature: Feature
    values: pa.Array  # null stands for a missing value
    n_categories_left_out: int = 0


class ValueCounts(NamedTuple):
    """The rows that have each distinct value. Of very many values, those with the smallest hashes are kept.

    A value that is kept at the end was never dropped on the way, so its count is exact in any order. The hash
    of the number 0, which so often has most of the rows, is the smallest.
    """

    keys: Array  # sorted: an ordered feature's keys, or a categorical one's codes
    hashes: UInt64s
    counts: Int64s
    n_missing: int = 0

    def merge(self, other: "ValueCounts") -> "ValueCounts":
        both = [each for each in (self, other) if len(each.keys)] or [self]
        keys, hashes, counts = (
            np.concatenate(parts) for parts in zip(*(each[:3] for each in both), strict=True)
        )
        keys, first, place = np.unique(keys, return_index=True, return_inverse=True)
        hashes, totals = hashes[first], np.zeros(len(keys), np.int64)
        np.add.at(totals, place, counts)
        kept = hashes <= np.sort(hashes)[:_DISTINCT_VALUES].max(initial=0)
        return ValueCounts(keys[kept], hashes[kept], totals[kept], self.n_missing + other.n_missing)


NO_VALUES = ValueCounts(np.empty(0, np.int64), np.empty(0, np.uint64), np.empty(0, np.int64))


@dataclass(frozen=True)
class GridChooser:
    """Counts one feature's values, and then picks its grid."""

    feature: Feature
    stored_as: pa.DataType
    is_readable: bool

    @staticmethod
    def of(model: Fitted, feature: Feature, stored_as: pa.DataType) -> "GridChooser":
        return GridChooser(feature, stored_as, can_read(model, feature, stored_as))

    def count(self, column: pa.Array) -> ValueCounts:
        if not column.is_null(nan_is_null=True).false_count:
            return NO_VALUES._replace(n_missing=len(column))
        if not self.is_readable:
            raise InputTypeError(
                f"Column {self.feature.name!r} is {describe_type(self.stored_as)} here, but the model was "
                f"trained on {describe_type(self.feature.type)}. Convert the column."
            )
        if self.feature.is_categorical:
            codes = self.feature.category_coder(self.stored_as)(column).astype(np.int64)
            keys, counts = np.unique(codes[codes > 0], return_counts=True)
            hashes = np.zeros(len(keys), np.uint64)  # so that all are kept
        else:
            ordering = ordering_of(self.stored_as)
            keys, counts = np.unique(ordering.keys(column).present(), return_counts=True)
            hashes = mixed(ordering.tokens(keys).view(np.uint64))
        return ValueCounts(keys, hashes, counts, len(column) - int(counts.sum()))

    def grid(self, found: ValueCounts, n_points: int) -> FeatureGrid:
        """Up to `n_points` values, and then null if some row lacks one."""
        feature, n_left_out = self.feature, 0
        if feature.categories is not None:
            counts = np.zeros(feature.unseen_code + 1, np.int64)
            counts[found.keys] = found.counts
            commonest = np.argsort(-counts[1 : feature.rare_code], kind="stable")[:n_points]
            values = Labels(feature.type).column([feature.categories[at] for at in np.sort(commonest)])
            n_left_out = len(feature.categories) - len(values)
        elif len(found.keys):
            values = ordering_of(self.stored_as).column(found.keys[_spread_out(found.counts, n_points)])
        else:
            values = pa.array([], feature.type)
        if found.n_missing or not len(values):
            values = pa.concat_arrays([values, pa.nulls(1, values.type)])
        return FeatureGrid(feature, values, n_left_out)


def _spread_out(counts: Int64s, n_points: int) -> Array:
    """The places of values with about equal numbers of rows between them. A common value takes just one."""
    if len(counts) <= n_points:
        return np.arange(len(counts))
    is_common = np.zeros(len(counts), bool)
    while True:
        rest, n_left = counts * ~is_common, n_points - int(is_common.sum())
        if not (fills_a_point := rest * n_left >= rest.sum()).any():
            break
        is_common |= fills_a_point
    middles = (2 * np.arange(n_left) + 1) * rest.sum() // (2 * n_left)
    return np.union1d(np.flatnonzero(is_common), np.searchsorted(np.cumsum(rest), middles, "right"))


def given_grid(model: Fitted, feature: Feature, given: object) -> FeatureGrid:
    """The user's values, in their order. Text is read as the feature's type, as a command needs."""
    values = None
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | dict):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            values = _typed(
                feature, pa.array(given if hasattr(given, "dtype") else list(given), from_pandas=True)
            )
    if values is None or not (values.null_count == len(values) or can_read(model, feature, values.type)):
        raise InputTypeError(
            f"The values for {feature.name!r} are {reprlib.repr(given)}, but it takes a list of "
            f"{describe_type(feature.type)}, with None for a missing one."
        )
    if not 0 < len(values) <= MOST_POINTS:
        raise InputError(f"There are {len(values):,} values for {feature.name!r}. Give 1 to {MOST_POINTS:,}.")
    return FeatureGrid(feature, values)


def _typed(feature: Feature, values: pa.Array) -> pa.Array:
    if values.null_count == len(values):
        return pa.nulls(len(values), feature.type)
    values = values.cast(plain_type(values.type))
    if kind_of(values.type) is not Kind.STRING or feature.kind is Kind.STRING:
        return values
    with suppress(pa.ArrowInvalid):
        return values.cast(feature.type)
    return values.cast(pa.float64()) if feature.kind is Kind.NUMBER else values
