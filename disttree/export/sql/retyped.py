"""Categories that are text to a model, but that an engine may read as booleans, numbers or times.

Spark and DuckDB guess the types of hive folders and CSV columns: to Spark, `month=01` is the integer 1.
"""

import re
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from disttree.columns import TEXT, Kind, Value
from disttree.export.sql.dialect import Dialect
from disttree.model import Feature

# Spark reads `7d` as a double, and DuckDB reads `0x10` as an integer and `null` as missing.
_TYPED = re.compile(r"\s*([-+.]?\d[-+.:/\d eETZ]*[dDfF]?|0[xX][\da-fA-F]+|-?Infinity|NaN|(?i:null))")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d*")


class TypeGuessingDialect(Dialect):
    """Its tests ask what type the column has. The engine answers that once, as it plans the query."""

    error_function: str

    @abstractmethod
    def _is_text(self, column: str) -> str: ...

    def membership(self, feature: Feature, values: Sequence[Value], is_negated: bool) -> str:
        is_text = feature.kind is Kind.STRING or feature.as_text
        known = tuple(map(str, (*(feature.categories or ()), *feature.rare))) if is_text else ()
        if not (feature.as_text or _may_be_retyped(known)):
            return super().membership(feature, values, is_negated)
        column, texts = self.column(feature), [str(value) for value in values]
        as_text = super().membership(replace(feature, type=TEXT), texts, is_negated)
        if feature.as_text or _survive_retyping(known):
            # Unlike IN, `=` makes every engine read the literal in the column's own type.
            typed = " OR ".join(f"{column} = {self.text(text)}" for text in texts)
            typed = f"NOT ({typed})" if is_negated else typed
        else:
            message = f"Column {feature.name} has values that only text tells apart. Read it as text."
            typed = f"{self.error_function}({self.text(message)})"
        return f"CASE WHEN {self._is_text(column)} THEN {as_text} ELSE {typed} END"


@lru_cache(256)
def _may_be_retyped(texts: Sequence[str]) -> bool:
    """Whether an engine could give these texts a type from which a cast does not bring them back."""
    has_digits = any(re.search(r"\d", text) for text in texts)
    return has_digits and all(map(_TYPED.fullmatch, texts)) and not all(map(_PLAIN_INTEGER.fullmatch, texts))


@lru_cache(256)
def _survive_retyping(texts: Sequence[str]) -> bool:
    """Whether they would still be distinct values, unlike `07` and `7`."""
    return len(set(map(_value, texts)) - {()}) == len(texts)


def _value(text: str) -> object:
    with suppress(ValueError):
        return int(text, 16 if "x" in text.lower() else 10)
    with suppress(ValueError):
        return float(text.rstrip("dDfF"))
    return tuple(map(int, re.findall(r"\d{1,100}", text)))
