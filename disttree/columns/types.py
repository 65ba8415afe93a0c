"""Sort Arrow's many types into a few kinds, and find the type that holds two others."""

import re
from enum import StrEnum

import pyarrow as pa

TEXT = pa.large_string()
OBJECT = pa.struct({"python_object": pa.null()})  # stands in for cells that Arrow cannot hold
TICK_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Kind(StrEnum):
    """Values of one kind can be compared, whatever their storage."""

    NUMBER = "number"
    BOOLEAN = "boolean"
    STRING = "string"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"
    ZONED_TIMESTAMP = "timestamp with time zone"
    DURATION = "duration"
    EMPTY = "empty"

    @property
    def is_ordered(self) -> bool:
        return self not in (Kind.BOOLEAN, Kind.STRING, Kind.EMPTY)


def plain_type(arrow_type: pa.DataType) -> pa.DataType:
    """The type of the values, without dictionary or run-end encoding and with one type for text."""
    if pa.types.is_dictionary(arrow_type) or pa.types.is_run_end_encoded(arrow_type):
        return plain_type(arrow_type.value_type)
    if pa.types.is_string(arrow_type) or pa.types.is_string_view(arrow_type):
        return TEXT
    return arrow_type


def kind_of(arrow_type: pa.DataType) -> Kind | None:
    """None for what a tree cannot test: nested, binary and extension types."""
    plain = plain_type(arrow_type)
    if pa.types.is_integer(plain) or pa.types.is_floating(plain) or pa.types.is_decimal(plain):
        return Kind.NUMBER
    if pa.types.is_timestamp(plain):
        return Kind.ZONED_TIMESTAMP if plain.tz else Kind.TIMESTAMP
    tests = {
        Kind.BOOLEAN: pa.types.is_boolean,
        Kind.STRING: pa.types.is_large_string,
        Kind.DATE: pa.types.is_date,
        Kind.TIME: pa.types.is_time,
        Kind.DURATION: pa.types.is_duration,
        Kind.EMPTY: pa.types.is_null,
    }
    return next((kind for kind, test in tests.items() if test(plain)), None)


def describe_type(arrow_type: pa.DataType) -> str:
    plain = plain_type(arrow_type)
    return "string" if plain == TEXT else "object" if plain == OBJECT else str(plain)


def parse_type(text: str) -> pa.DataType:
    """Undo `describe_type` for any type that has a kind. Raises ValueError for the rest."""
    if zoned := re.fullmatch(r"timestamp\[(\w+), tz=(.+)]", text):
        return pa.timestamp(*zoned.groups())
    if decimal := re.fullmatch(r"(decimal(?:32|64|128|256))\((\d{1,2}), (-?\d{1,2})\)", text):
        return getattr(pa, decimal[1])(int(decimal[2]), int(decimal[3]))
    parsed = plain_type(pa.type_for_alias(text))
    if kind_of(parsed) is None:
        raise ValueError(f"{text!r} is not a type that a tree can test")
    return parsed


def common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType | None:
    """The plain type that holds the values of both, whichever comes first; None if the kinds differ."""
    first, second = sorted((plain_type(first), plain_type(second)), key=str)
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    kind = kind_of(first)
    if kind is None or kind != kind_of(second):
        return None
    if kind is Kind.NUMBER:
        return _common_number(first, second)
    if kind is Kind.DATE:
        return pa.date32()
    finer = min(first, second, key=lambda temporal: TICK_NANOSECONDS[temporal.unit])
    if kind is Kind.ZONED_TIMESTAMP and first.tz != second.tz:
        return pa.timestamp(finer.unit, "UTC")
    return finer


def _common_number(*pair: pa.DataType) -> pa.DataType:
    if any(pa.types.is_floating(number) for number in pair):
        return pa.float64()
    if all(pa.types.is_unsigned_integer(number) for number in pair):
        return pa.uint64()
    if all(pa.types.is_integer(number) and number != pa.uint64() for number in pair):
        return pa.int64()
    shapes = [(number.precision, number.scale) if pa.types.is_decimal(number) else (20, 0) for number in pair]
    scale = max(scale for _, scale in shapes)
    precision = min(76, scale + max(precision - scale for precision, scale in shapes))
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
