"""Apply a filter to rows, to hive folders and to row groups' statistics. No value is rounded on the way."""

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree._native import Array
from disttree.columns import TEXT, Kind, Labels, describe_type, kind_of, plain_type
from disttree.columns.ordering import exact_number, ordering_of
from disttree.errors import InputError, InputTypeError, reason
from disttree.sources.hive import folder_column
from disttree.sources.where.syntax import Column, Filter, Joined, Literal, Test, simplified, tests_in

_COMPARISONS = {
    "=": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}
_IF_ROUNDED_DOWN = {"=": "never", "!=": "is not null", "<": "<=", "<=": "<=", ">": ">", ">=": ">"}
_BEYOND_ANY_TYPE = Decimal("1e200")  # but floats; a larger literal would overflow on its way to a key


def matches(node: Filter, batch: pa.RecordBatch) -> Array:
    if isinstance(node, Joined):
        join = np.logical_and if node.needs_all else np.logical_or
        return np.asarray(functools.reduce(join, (matches(part, batch) for part in node.parts)))
    column = _plain(batch.column(node.column))
    if node.operator.startswith("is") or column.null_count == len(column):
        found = column.is_valid() if node.operator == "is not null" else column.is_null()
        return np.asarray(found.to_numpy(zero_copy_only=False) & node.operator.startswith("is"))
    if isinstance(other := node.values[0], Column):
        found = _compare_columns(node, column, _plain(batch.column(other.name)))
    else:
        found = _condition(node, column.type, column)
    return np.asarray(pc.and_(found, column.is_valid()).fill_null(False).to_numpy(zero_copy_only=False))


def check(node: Filter, schema: pa.Schema) -> None:
    """Refuse a value that does not suit its column before any row is read."""
    for test in tests_in(node):
        stored_as = schema.field(test.column).type
        if test.values and not isinstance(test.values[0], Column) and not pa.types.is_null(stored_as):
            _condition(test, stored_as, pa.array([], stored_as))


def for_statistics(node: Filter, columns: Mapping[str, tuple[pa.DataType, Any]]) -> Any:
    """An Arrow expression that holds for every row that matches, and perhaps for others.

    `columns` has the type and the expression of each column whose statistics may be used.
    """
    if isinstance(node, Joined):
        join = pc.and_kleene if node.needs_all else pc.or_kleene
        return functools.reduce(join, (for_statistics(part, columns) for part in node.parts))
    stored_as, field = columns.get(node.column, (pa.null(), None))
    # Statistics say nothing of NaN, which counts as missing here.
    if node.values and not isinstance(node.values[0], Column) and not pa.types.is_null(stored_as):
        with suppress(InputError):
            return _condition(node, plain_type(stored_as), field)
    return pc.scalar(True)


def given_folders(node: Filter, folders: Sequence[Mapping[str, str]]) -> list[Filter | bool]:
    """For each file, what is left of the filter once the tests on its hive folders are decided."""
    outcomes: dict[int, dict[str, bool]] = {}
    for test in tests_in(node):
        texts = {each[test.column] for each in folders if test.column in each}
        if texts and not any(isinstance(value, Column) for value in test.values):
            is_numeric = any(isinstance(value, Decimal) for value in test.values)  # month=01 is 1
            values = folder_column(texts, Kind.NUMBER if is_numeric else None)
            batch = pa.record_batch({test.column: pa.array(values.values())})
            outcomes[id(test)] = dict(zip(values, matches(test, batch).tolist(), strict=True))

    def outcome(own: Mapping[str, str], test: Test) -> Filter | bool:
        return outcomes[id(test)][own[test.column]] if id(test) in outcomes and test.column in own else test

    return [simplified(node, functools.partial(outcome, each)) for each in folders]


def _plain(column: pa.Array) -> pa.Array:
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
        return pc.if_else(column.is_nan(), None, pc.add(column, pa.scalar(0, column.type)))  # -0.0 is 0.0
    return column


def _compare_columns(test: Test, left: pa.Array, right: pa.Array) -> pa.Array:
    try:
        return pc.call_function(_COMPARISONS[test.operator], [left, right])
    except pa.ArrowException as error:
        raise InputTypeError(
            f"The filter compares {test.column!r} ({describe_type(left.type)}) with a column that is "
            f"{describe_type(right.type)}: {reason(error)}. Compare it with a value."
        ) from error


def in_own_type(test: Test, stored_as: pa.DataType) -> tuple[str, list[pa.Scalar]]:
    """The same test of literals, with values that the column's type holds. Its operator may be `never`."""
    values = [_floor(test, value, stored_as) for value in test.values if not isinstance(value, Column)]
    if test.operator in ("in", "not in"):
        return test.operator, [value for value, is_same in values if is_same]
    ((value, is_same),) = values
    operator = test.operator if is_same else _IF_ROUNDED_DOWN[test.operator]
    if value is None:  # it lies below everything that the type can hold
        operator = "never" if operator in ("never", "<=") else "is not null"
    return operator, [value] if operator in _COMPARISONS else []


def _condition(test: Test, stored_as: pa.DataType, operand: Any) -> Any:
    """`operand` is an array or an expression. The answer for a missing value is arbitrary."""
    stored_as = pa.float32() if pa.types.is_float16(stored_as) else stored_as
    operator, values = in_own_type(test, stored_as)
    if operator in ("in", "not in"):
        found = pc.is_in(operand, pa.array(values, stored_as))
        return found if operator == "in" else pc.invert(found)
    if operator in ("never", "is not null"):
        return pc.is_null(operand) if operator == "never" else pc.is_valid(operand)
    return getattr(pc, _COMPARISONS[operator])(operand, *values)


def _floor(test: Test, literal: Literal, stored_as: pa.DataType) -> tuple[Any, bool]:
    """The last value of the type at or below a literal, and whether they are the same."""
    kind = kind_of(stored_as)
    try:
        if kind is Kind.STRING and isinstance(literal, str):
            return pa.scalar(literal, TEXT), True
        if kind is Kind.BOOLEAN:
            return pa.scalar(str(literal)).cast(pa.bool_()), True
        if pa.types.is_floating(stored_as) and not isinstance(literal, bool):
            return pa.scalar(float(literal) + 0.0).cast(stored_as, safe=False), True  # 0.1 is its float32 too
        number = exact_number(_number(literal, stored_as))
    except (ValueError, TypeError, ArithmeticError, pa.ArrowException):
        fix = "Put the value in single quotes." if kind is Kind.STRING else "Give a value of that type."
        raise InputTypeError(
            f"The filter compares {test.column!r}, which is {describe_type(stored_as)}, with "
            f"{literal if isinstance(literal, Decimal) else repr(literal)}. {fix}"
        ) from None
    ordering = ordering_of(stored_as)
    keys = ordering.floor(np.array([number], object))
    if keys.missing is not None:
        return None, False
    return Labels(stored_as).column([number])[0], ordering.exact(keys.values)[0] == number


def _number(literal: Literal, stored_as: pa.DataType) -> Fraction:
    """The literal itself, or its nanoseconds. A time without an offset is in the column's own zone."""
    import pandas as pd

    kind = kind_of(stored_as)
    if kind is Kind.NUMBER and not isinstance(literal, bool):
        return Fraction(max(-_BEYOND_ANY_TYPE, min(Decimal(literal), _BEYOND_ANY_TYPE)))
    readers: dict[Kind | None, Callable[[str], Any]] = {
        Kind.DURATION: pd.Timedelta,
        Kind.TIME: lambda text: pd.Timedelta(text if text.count(":") > 1 else f"{text}:00"),
    }
    if not isinstance(literal, str) or kind is None:
        raise TypeError
    if kind in readers:
        return Fraction(readers[kind](literal).value)
    moment = pd.to_datetime(literal, format="ISO8601")
    if not literal[:1].isdigit() or (moment.tz is not None and kind is not Kind.ZONED_TIMESTAMP):
        raise ValueError
    if moment.tz is None and kind is Kind.ZONED_TIMESTAMP:
        moment = moment.tz_localize(pa.scalar(0, pa.timestamp("s", stored_as.tz)).as_py().tzinfo)
    return Fraction(int(moment.asm8.view("i8")) * pd.Timedelta(1, moment.unit).value)
