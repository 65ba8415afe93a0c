"""Where DuckDB, PostgreSQL, SQLite and Spark differ.

The limits on depth lie within what each engine was seen to run with its default settings, as
docs/exporting.md records.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import pyarrow as pa

from disttree.columns.labels import Value
from disttree.columns.ordering import decimal_text
from disttree.columns.types import TICK_NANOSECONDS, Kind
from disttree.export.sql.dialect import MICROSECOND, SECOND, Dialect, iso_text, scientific
from disttree.model.schema import Feature


class DuckDb(Dialect):
    title = "DuckDB"
    most_height = 400

    def double(self, value: float) -> str:
        return scientific(value) if math.isfinite(value) else f"'{value}'::DOUBLE"

    def operand(self, feature: Feature) -> str:
        column = super().operand(feature)
        return f'{column}::VARCHAR COLLATE "binary"' if feature.kind is Kind.STRING else column

    def _lacks_nanoseconds(self, feature: Feature) -> bool:
        return feature.kind not in (Kind.TIMESTAMP, Kind.TIME)

    def _temporal(self, nanoseconds: int, kind: Kind, arrow_type: pa.DataType, owner: str) -> str:
        if nanoseconds % MICROSECOND and kind in (Kind.TIMESTAMP, Kind.TIME):
            return f"{kind.upper()}_NS '{iso_text(nanoseconds, kind)}'"
        return super()._temporal(nanoseconds, kind, arrow_type, owner)

    def likeliest(
        self, shares: Sequence[str], labels: Sequence[str], tolerance: float, least: float = 0.0
    ) -> str:
        pairs = zip([self.double(least), *shares], [labels[0], *labels], strict=True)
        entries = ", ".join(f"{{'share': {share}, 'label': {label}}}" for share, label in pairs)
        passes = f"later['share'] - best['share'] > {self.double(tolerance)}"
        return f"list_reduce([{entries}], lambda best, later: if({passes}, later, best))['label']"

    def folded_sum(self, terms: Sequence[str]) -> str:
        return f"list_reduce([{', '.join(terms)}], lambda total, term: total + term)"

    def with_values(self, values: Sequence[str], body: Callable[[list[str]], str]) -> str:
        result = body([f"scores[{index + 1}]" for index in range(len(values))])
        return f"list_transform([[{', '.join(values)}]], lambda scores: {result})[1]"


class PostgreSql(Dialect):
    title = "PostgreSQL"
    most_digits = 1000
    most_height = 2000
    _NAME_BYTES = 63

    def identifier(self, name: str) -> str:
        quoted = super().identifier(name)
        if name.isprintable():
            return quoted
        return "U&" + "".join(each if self._is_plain(each) else f"\\+{ord(each):06X}" for each in quoted)

    def _folded(self, name: str) -> object:
        return name.encode()[: self._NAME_BYTES].decode(errors="ignore")

    def _is_plain(self, character: str) -> bool:
        return character.isprintable() and character != "\\"  # see `standard_conforming_strings`

    def text(self, value: str) -> str:
        if "\0" in value:
            raise self.refusal(f"its text cannot hold the NUL in {value!r}", "Remove it and train again")
        return super().text(value)

    def double(self, value: float) -> str:
        return f"{value!r}::float8" if math.isfinite(value) else f"'{value}'::float8"

    def operand(self, feature: Feature) -> str:
        column = super().operand(feature)
        if feature.kind is not Kind.STRING:
            return column
        if any(str(value).endswith(" ") for value in (*(feature.categories or ()), *feature.rare)):
            # A cast would strip the padding of a char(n), which training saw.
            return f'CASE WHEN {column} IS NOT NULL THEN concat({column}) END COLLATE "C"'
        return f'{column}::text COLLATE "C"'

    def likeliest(
        self, shares: Sequence[str], labels: Sequence[str], tolerance: float, least: float = 0.0
    ) -> str:
        return _likeliest_by_recursion(self, shares, labels, tolerance, least)

    def folded_sum(self, terms: Sequence[str]) -> str:
        return _sum_by_recursion(terms)

    def with_values(self, values: Sequence[str], body: Callable[[list[str]], str]) -> str:
        return _with_subquery(values, body, "OFFSET 0")


class Sqlite(Dialect):
    """Has no decimals, dates or times. It keeps them as floats and ISO 8601 text, and durations as counts."""

    title = "SQLite"
    quote = "`"  # it would take a name in double quotes that is no column's for a string
    has_nan = False
    most_digits = 15
    most_nested_cases = 10
    most_height = 400
    most_open = 54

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
        return self.double(float(super()._number(value, owner)))

    def _temporal(self, nanoseconds: int, kind: Kind, arrow_type: pa.DataType, owner: str) -> str:
        if kind is Kind.DURATION:
            return str(nanoseconds // TICK_NANOSECONDS[arrow_type.unit])
        return f"'{iso_text(nanoseconds, kind)}'"

    def _lacks_nanoseconds(self, feature: Feature) -> bool:
        return False

    def operand(self, feature: Feature) -> str:
        column, kind = super().operand(feature), feature.kind
        if kind is Kind.STRING:
            return f"{column} COLLATE BINARY"
        if kind is Kind.DATE:
            return f"date({column})"
        if pa.types.is_decimal(feature.type):
            return f"round({column} * 1e{feature.type.scale})"
        if kind not in _CLOCKS:
            return column
        # Its date functions apply an offset but round to milliseconds, so the fraction is read apart.
        day, width = ("'1970-01-01 ' || ", 8) if kind is Kind.TIME else ("", 19)
        rest, ticks = f"substr({column}, {width + 1})", SECOND // TICK_NANOSECONDS[feature.type.unit]
        seconds = f"strftime('%s', {day}substr({column}, 1, {width}) || ltrim({rest}, '.0123456789'))"
        return f"{seconds} * {ticks} + CAST(round(('0' || {rest}) * {ticks}) AS INTEGER)"

    def comparand(self, value: Value, feature: Feature) -> str:
        if feature.kind in _CLOCKS:
            return str(int(value) // TICK_NANOSECONDS[feature.type.unit])
        if pa.types.is_decimal(feature.type):
            units = Fraction(value) * Fraction(10) ** feature.type.scale
            return super()._number(units, f"column {feature.name!r}")
        return super().comparand(value, feature)

    def likeliest(
        self, shares: Sequence[str], labels: Sequence[str], tolerance: float, least: float = 0.0
    ) -> str:
        return _likeliest_by_recursion(self, shares, labels, tolerance, least)

    def folded_sum(self, terms: Sequence[str]) -> str:
        return _sum_by_recursion(terms)

    def with_values(self, values: Sequence[str], body: Callable[[list[str]], str]) -> str:
        return _with_subquery(values, body, "LIMIT 1 OFFSET 0")

    def clamped(self, value: str, limit: float) -> str:
        return f"min(max({value}, {self.double(-limit)}), {self.double(limit)})"


class Spark(Dialect):
    title = "Spark SQL"
    quote = "`"
    most_whens_in_a_row = 500  # 2,000 use up a driver's default memory
    most_height = 100

    def identifier(self, name: str) -> str:
        if "${" in name:
            raise self.refusal(f"it would read a variable in the name {name!r}", "Rename it and train again")
        return super().identifier(name)

    def _folded(self, name: str) -> object:
        return name.lower()

    def _is_plain(self, character: str) -> bool:
        # Settings decide what an escape means, and "${" starts a variable even inside quotes.
        return character.isprintable() and character not in "\\'{"

    def _character(self, character: str) -> str:
        return (
            f"CAST(X'{character.encode().hex()}' AS STRING)"
            if ord(character) > 127
            else f"chr({ord(character)})"
        )

    def double(self, value: float) -> str:
        return f"{value!r}D" if math.isfinite(value) else f"double('{value}')"

    def operand(self, feature: Feature) -> str:
        column = super().operand(feature)
        # Unlike COLLATE, a cast to the default collation is also valid before Spark 4.
        return f"CAST({column} AS STRING)" if feature.kind is Kind.STRING else column

    def comparand(self, value: Value, feature: Feature) -> str:
        literal = super().comparand(value, feature)
        # To meet a literal of another type, it may drop the last digits of the column.
        is_decimal = pa.types.is_decimal(feature.type) and feature.type.precision <= self.most_digits
        return (
            f"CAST({literal} AS DECIMAL({feature.type.precision}, {feature.type.scale}))"
            if is_decimal
            else literal
        )

    def _temporal_keyword(self, kind: Kind) -> str:
        return {Kind.TIMESTAMP: "TIMESTAMP_NTZ", Kind.ZONED_TIMESTAMP: "TIMESTAMP_LTZ"}.get(
            kind, kind.upper()
        )

    def _interval(self, microseconds: int) -> str:
        return f"INTERVAL '{decimal_text(Fraction(microseconds, 10**6))}' SECOND"

    def likeliest(
        self, shares: Sequence[str], labels: Sequence[str], tolerance: float, least: float = 0.0
    ) -> str:
        pairs = zip([self.double(least), *shares], [labels[0], *labels], strict=True)
        entries = ", ".join(f"named_struct('share', {share}, 'label', {label})" for share, label in pairs)
        passes = f"later.share - best.share > {self.double(tolerance)}"
        step = f"(best, later) -> if({passes}, later, best)"
        return (
            f"transform(array(array({entries})), entries -> aggregate(entries, entries[0], {step}))[0].label"
        )

    def folded_sum(self, terms: Sequence[str]) -> str:
        return f"aggregate(array({', '.join(terms)}), 0D, (total, term) -> total + term)"

    def with_values(self, values: Sequence[str], body: Callable[[list[str]], str]) -> str:
        result = body([f"scores[{index}]" for index in range(len(values))])
        return f"transform(array(array({', '.join(values)})), scores -> {result})[0]"


_CLOCKS = (Kind.TIME, Kind.TIMESTAMP, Kind.ZONED_TIMESTAMP)


def _likeliest_by_recursion(
    sql: Dialect, shares: Sequence[str], labels: Sequence[str], tolerance: float, least: float
) -> str:
    """The shares stand in a VALUES list, where none of this query's own names can hide a column's."""
    rows = ", ".join(
        f"({place}, {share}, {label})"
        for place, (share, label) in enumerate(zip(shares, labels, strict=True))
    )
    passes = f"later.share - best.share > {sql.double(tolerance)}"
    share, label = (
        f"CASE WHEN {passes} THEN later.{each} ELSE best.{each} END" for each in ("share", "label")
    )
    return (
        f"(WITH RECURSIVE later(place, share, label) AS (VALUES {rows}), best(place, share, label) AS ("
        f"SELECT 0, {sql.double(least)}, label FROM later WHERE place = 0 UNION ALL "
        f"SELECT best.place + 1, {share}, {label} FROM best JOIN later ON later.place = best.place) "
        f"SELECT label FROM best WHERE place = {len(shares)})"
    )


def _sum_by_recursion(terms: Sequence[str]) -> str:
    """An engine's own `sum` promises no order, and may carry its rounding errors along."""
    rows = ", ".join(f"({place}, {term})" for place, term in enumerate(terms))
    return (
        f"(WITH RECURSIVE terms(place, term) AS (VALUES {rows}), sums(place, total) AS ("
        "SELECT 1, term FROM terms WHERE place = 0 UNION ALL "
        "SELECT sums.place + 1, sums.total + terms.term FROM sums JOIN terms ON terms.place = sums.place) "
        f"SELECT total FROM sums WHERE place = {len(terms)})"
    )


def _with_subquery(values: Sequence[str], body: Callable[[list[str]], str], fence: str) -> str:
    """The fence keeps the planner from copying each value to wherever it is used."""
    columns = ", ".join(f"{value} AS s{index}" for index, value in enumerate(values))
    result = body([f"scores.s{index}" for index in range(len(values))])
    return f"(SELECT {result} FROM (SELECT {columns} {fence}) AS scores)"


DIALECTS: dict[str, Dialect] = {
    "duckdb": DuckDb(),
    "postgresql": PostgreSql(),
    "sqlite": Sqlite(),
    "spark": Spark(),
}
