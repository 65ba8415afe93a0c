"""How SQLite spells names and values."""

import math
from collections.abc import Sequence
from fractions import Fraction

import pyarrow as pa

from disttree.columns import TICK_NANOSECONDS, Exact, Kind, Value, decimal_text
from disttree.export.sql.dialect import SECOND, iso_text, last_value, one_of
from disttree.export.sql.subqueries import (
    SubqueryDialect,
)
from disttree.model import Feature

_CLOCKS = (Kind.TIME, Kind.TIMESTAMP, Kind.ZONED_TIMESTAMP)


class Sqlite(SubqueryDialect):
    """Has no decimals, dates or times. It keeps them as floats and ISO 8601 text, and durations as counts."""

    title = "SQLite"
    quote = "`"  # it would take a name in double quotes that is no column's for a string
    has_nan = False
    most_digits = 15
    most_nested_cases = 10
    most_height = 400
    most_open = 54
    fence = "LIMIT 1 OFFSET 0"

    def column(self, feature: Feature) -> str:
        if feature.nesting is not None:
            cause = f"{feature.name!r} is part of a nested column, and it has none"
            raise self.refusal(cause, "Choose another dialect, or train on flat columns")
        return super().column(feature)

    def _character(self, character: str) -> str:
        return f"char({ord(character)})"

    def boolean(self, value: bool) -> str:
        return str(int(value))

    def double(self, value: float) -> str:
        """SQLite may misread a decimal's last bit, so most floats are built from integers that it cannot."""
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        written = Fraction(repr(value))
        digits = decimal_text(written)
        if len(digits) <= self.most_digits:
            places = len(digits.partition(".")[2])
            if written == value:
                return digits if places else f"{digits}.0"
            return f"({written * 10**places} / 1e{places})"
        fraction, exponent = math.frexp(value)
        steps, last = divmod(abs(exponent - 53), 62)
        scales = [str(2**power) for power in (*[62] * steps, last)]
        return "(" + (" * " if exponent > 53 else " / ").join([f"{int(fraction * 2**53)}.0", *scales]) + ")"

    def _number(self, value: Fraction, owner: str) -> str:
        if value.denominator == 1 and -(2**63) <= value < 2**63:
            return str(value)
        if value.denominator == 2 and abs(value) < 2**52:
            return self.double(float(value))
        return self.double(float(super()._number(value, owner)))

    def _temporal(self, nanoseconds: int, kind: Kind, arrow_type: pa.DataType, owner: str) -> str:
        if kind is Kind.DURATION:
            return str(nanoseconds // TICK_NANOSECONDS[arrow_type.unit])
        return f"'{iso_text(nanoseconds, kind)}'"

    def operand(self, feature: Feature) -> str:
        column, kind = super().operand(feature), feature.kind
        if kind is Kind.STRING:
            return f"{column} COLLATE BINARY"
        if feature.as_text:
            return f"+{column} COLLATE BINARY"  # the sign keeps a text column from turning 1 into '1'
        if pa.types.is_decimal(feature.type):
            return f"round({column} * 1e{feature.type.scale})" if feature.is_categorical else f"{column} + 0"
        if kind is Kind.DATE and feature.is_categorical:
            return f"date({column})"
        if kind not in (*_CLOCKS, Kind.DATE):
            return column
        # Its date functions apply an offset but round to milliseconds, so the fraction is read apart.
        day, width = ("'1970-01-01 ' || ", 8) if kind is Kind.TIME else ("", 19)
        rest = f"substr({column}, {width + 1})"
        seconds = f"strftime('%s', {day}substr({column}, 1, {width}) || ltrim({rest}, '.0123456789'))"
        if not feature.is_categorical:
            return f"({seconds} + 0, round(('0' || {rest}) * 1e9))"
        ticks = SECOND // TICK_NANOSECONDS[feature.type.unit]
        return f"{seconds} * {ticks} + CAST(round(('0' || {rest}) * {ticks}) AS INTEGER)"

    def membership(self, feature: Feature, values: Sequence[Value], is_negated: bool) -> str:
        if feature.kind is not Kind.BOOLEAN:
            return super().membership(feature, values, is_negated)
        forms = [form for value in values for form in (self.boolean(bool(value)), f"'{value}'")]
        return one_of(self.operand(feature), forms, is_negated)

    def comparand(self, value: Value, feature: Feature) -> str:
        if feature.kind in _CLOCKS:
            return str(int(value) // TICK_NANOSECONDS[feature.type.unit])
        if pa.types.is_decimal(feature.type):
            units = Fraction(value) * Fraction(10) ** feature.type.scale
            return super()._number(units, f"column {feature.name!r}")
        return super().comparand(value, feature)

    def _decimal_bound(self, threshold: Fraction, feature: Feature) -> str:
        """The last bit is given up, since SQLite may have misread that of a value equal to the threshold."""
        self.comparand(last_value(threshold, feature), feature)  # which refuses too many digits
        return f"{self.double(float(threshold))} * (1 {'+' if threshold > 0 else '-'} 2e-16)"

    def _time_bound(self, threshold: Exact, feature: Feature) -> str:
        if feature.kind is Kind.DURATION:
            return self.comparand(last_value(threshold, feature), feature)
        if feature.kind is Kind.DATE:
            self.comparand(threshold, feature)  # which refuses a year that its text cannot hold
        return str(divmod(math.floor(threshold), SECOND))

    def clamped(self, value: str, limit: float) -> str:
        return f"min(max({value}, {self.double(-limit)}), {self.double(limit)})"
