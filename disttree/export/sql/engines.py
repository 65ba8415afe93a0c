"""Where DuckDB, PostgreSQL and Spark differ. SQLite differs most, and has `sqlite.py`.

The limits on depth lie within what each engine was seen to run with its default settings, as
docs/exporting.md records.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import pyarrow as pa

from disttree.columns import Kind, Value, decimal_text
from disttree.export.sql.dialect import MICROSECOND, iso_text, scientific
from disttree.export.sql.retyped import TypeGuessingDialect
from disttree.export.sql.sqlite import Sqlite
from disttree.export.sql.subqueries import (
    SubqueryDialect,
)
from disttree.model import Feature


class DuckDb(TypeGuessingDialect):
    title = "DuckDB"
    error_function = "error"
    most_height = 400

    def double(self, value: float) -> str:
        return scientific(value) if math.isfinite(value) else f"'{value}'::DOUBLE"

    def operand(self, feature: Feature) -> str:
        column = super().operand(feature)
        if feature.kind is Kind.ZONED_TIMESTAMP:
            # It reads INT96 as a time in UTC that has no zone, and would then assume the session's.
            in_utc = f"timezone('UTC', {column}::TIMESTAMP)"
            return f"if(typeof({column}) = 'TIMESTAMP', {in_utc}, {column}::TIMESTAMPTZ)"
        return f'{column}::VARCHAR COLLATE "binary"' if feature.kind is Kind.STRING else column

    def _is_text(self, column: str) -> str:
        return f"(typeof({column}) = 'VARCHAR' OR typeof({column}) LIKE 'ENUM%')"

    def _lacks_nanoseconds(self, feature: Feature) -> bool:
        return feature.kind not in (Kind.TIMESTAMP, Kind.TIME)

    def _temporal(self, nanoseconds: int, kind: Kind, arrow_type: pa.DataType, owner: str) -> str:
        if nanoseconds % MICROSECOND and kind in (Kind.TIMESTAMP, Kind.TIME):
            return f"{kind.upper()}_NS '{iso_text(nanoseconds, kind)}'"
        return super()._temporal(nanoseconds, kind, arrow_type, owner)

    def likeliest(self, shares: Sequence[str], labels: Sequence[str], tolerance: float, least: float) -> str:
        pairs = zip([self.double(least), *shares], [labels[0], *labels], strict=True)
        entries = ", ".join(f"{{'share': {share}, 'label': {label}}}" for share, label in pairs)
        passes = f"later['share'] - best['share'] > {self.double(tolerance)}"
        return f"list_reduce([{entries}], lambda best, later: if({passes}, later, best))['label']"

    def folded_sum(self, terms: Sequence[str]) -> str:
        return f"list_reduce([{', '.join(terms)}], lambda total, term: total + term)"

    def with_values(self, values: Sequence[str], body: Callable[[list[str]], str]) -> str:
        result = body([f"scores[{index + 1}]" for index in range(len(values))])
        return f"list_transform([[{', '.join(values)}]], lambda scores: {result})[1]"


class PostgreSql(SubqueryDialect):
    title = "PostgreSQL"
    most_digits = 1000
    most_height = 2000
    fence = "OFFSET 0"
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

    def comparand(self, value: Value, feature: Feature) -> str:
        # A literal in quotes takes the column's type, be that boolean or text.
        return f"'{value}'" if isinstance(value, bool) else super().comparand(value, feature)


class Spark(TypeGuessingDialect):
    title = "Spark SQL"
    error_function = "raise_error"
    quote = "`"
    double_type = "DOUBLE"
    first_index = 0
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
        if character.isascii():
            return super()._character(character)
        return f"CAST(X'{character.encode().hex()}' AS STRING)"

    def double(self, value: float) -> str:
        return f"{value!r}D" if math.isfinite(value) else f"double('{value}')"

    def operand(self, feature: Feature) -> str:
        column = super().operand(feature)
        # Unlike COLLATE, a cast to the default collation is also valid before Spark 4.
        return f"CAST({column} AS STRING)" if feature.kind is Kind.STRING else column

    def _is_text(self, column: str) -> str:
        return f"typeof({column}) RLIKE '^(string|varchar|char)'"

    def comparand(self, value: Value, feature: Feature) -> str:
        literal = super().comparand(value, feature)
        # To meet a literal of another type, it may drop the last digits of the column.
        if pa.types.is_decimal(feature.type) and feature.type.precision <= self.most_digits:
            return f"CAST({literal} AS DECIMAL({feature.type.precision}, {feature.type.scale}))"
        return literal

    def _temporal_keyword(self, kind: Kind) -> str:
        keywords = {Kind.TIMESTAMP: "TIMESTAMP_NTZ", Kind.ZONED_TIMESTAMP: "TIMESTAMP_LTZ"}
        return keywords.get(kind, kind.upper())

    def _interval(self, microseconds: int) -> str:
        return f"INTERVAL '{decimal_text(Fraction(microseconds, 10**6))}' SECOND"

    def likeliest(self, shares: Sequence[str], labels: Sequence[str], tolerance: float, least: float) -> str:
        pairs = zip([self.double(least), *shares], [labels[0], *labels], strict=True)
        entries = ", ".join(f"named_struct('share', {share}, 'label', {label})" for share, label in pairs)
        passes = f"later.share - best.share > {self.double(tolerance)}"
        step = f"(best, later) -> if({passes}, later, best)"
        fold = f"aggregate(entries, entries[0], {step})"
        return f"transform(array(array({entries})), entries -> {fold})[0].label"

    def folded_sum(self, terms: Sequence[str]) -> str:
        return f"aggregate(array({', '.join(terms)}), 0D, (total, term) -> total + term)"

    def with_values(self, values: Sequence[str], body: Callable[[list[str]], str]) -> str:
        result = body([f"scores[{index}]" for index in range(len(values))])
        return f"transform(array(array({', '.join(values)})), scores -> {result})[0]"


DIALECTS = {"duckdb": DuckDb(), "postgresql": PostgreSql(), "sqlite": Sqlite(), "spark": Spark()}
