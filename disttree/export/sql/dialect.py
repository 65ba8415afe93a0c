"""How SQL spells names and values. This is the common ground; `engines.py` has where each engine differs."""

import math
import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import groupby

import numpy as np
import pyarrow as pa

from disttree.columns import DAY, Exact, Kind, Value, decimal_text, kind_of, ordering_of
from disttree.columns.nested import ColumnPath, flat_name
from disttree.errors import InputError, listed
from disttree.model import Feature

MICROSECOND, SECOND = 10**3, 10**9
_WHOLE_FLOATS = 2**52  # from here on, no float has a fraction
_EPOCH = datetime(1970, 1, 1)


class Dialect(ABC):
    title: str
    quote = '"'
    double_type = "DOUBLE PRECISION"
    has_nan = True  # as a value that equals itself and is above all others
    first_index = 1  # of a list
    most_digits = 38
    most_nested_cases = 32
    most_whens_in_a_row = sys.maxsize  # that one row may be tried against
    most_height: int  # of an expression's tree
    most_open = sys.maxsize  # tokens that the parser holds while it reads what they enclose

    def refusal(self, cause: str, fix: str) -> InputError:
        return InputError(f"Cannot write exact SQL for {self.title}: {cause}. {fix}.")

    def identifier(self, name: str) -> str:
        if not name or "\0" in name:
            raise self.refusal(f"{name!r} cannot be a name there", "Rename it and train again")
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def column(self, feature: Feature) -> str:
        """Or a part of one. In brackets, a struct's name cannot be taken for a table's."""
        if feature.nesting is None:
            return self.identifier(feature.name)
        if feature.nesting.in_ml_vector:
            cause = f"{feature.name!r} is in an ML vector, which SQL cannot look into"
            raise self.refusal(cause, "Convert it with `vector_to_array` and train again")
        name, *steps = feature.nesting.path
        parts = (
            f"[{each + self.first_index}]" if isinstance(each, int) else f".{self.identifier(each)}"
            for each in steps
        )
        return f"({self.identifier(str(name))}){''.join(parts)}"

    def require_distinct(self, tested: Iterable[ColumnPath], columns: Iterable[ColumnPath]) -> None:
        """At each depth, no other name may be the same to the engine."""

        def starts(paths: Iterable[ColumnPath]) -> Iterator[tuple[object, ColumnPath]]:
            for path in paths:
                for depth, step in enumerate(path):
                    yield (
                        (path[:depth], step if isinstance(step, int) else self._folded(step)),
                        path[: depth + 1],
                    )

        alike: dict[object, dict[str, None]] = defaultdict(dict)
        for key, path in starts(columns):
            alike[key][flat_name(path)] = None
        for key, _ in starts(tested):
            if len(clash := alike[key]) > 1:
                raise self.refusal(f"it takes {listed(clash)} for one column", "Rename one and train again")

    def _folded(self, name: str) -> object:
        return name.encode().lower()  # of ASCII letters alone

    def text(self, value: str) -> str:
        """Characters that a setting, a client or a terminal might act on are given by their numbers."""
        pieces: list[str] = []
        for is_plain, run in groupby(value, self._is_plain):
            characters = "".join(run)
            quoted = "'" + characters.replace("'", "''") + "'"
            pieces += [quoted] if is_plain else map(self._character, characters)
        return f"({' || '.join(pieces)})" if len(pieces) > 1 else pieces[0] if pieces else "''"

    def _is_plain(self, character: str) -> bool:
        return character.isprintable()

    def _character(self, character: str) -> str:
        return f"chr({ord(character)})"

    @abstractmethod
    def double(self, value: float) -> str:
        """A literal that is read as just this float64."""

    def boolean(self, value: bool) -> str:
        return "TRUE" if value else "FALSE"

    def literal(self, value: Value, arrow_type: pa.DataType, owner: str) -> str:
        """A value that the type holds. `owner` says where it is from, for errors."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bool):
            return self.boolean(value)
        if pa.types.is_floating(arrow_type):
            return self.double(float(value))
        kind = kind_of(arrow_type) or Kind.EMPTY
        if kind is Kind.NUMBER:
            return self._number(Fraction(value), owner)
        try:
            return self._temporal(int(value), kind, arrow_type, owner)
        except OverflowError:
            cause = f"{owner} needs a date outside the years 1 to 9999"
            raise self.refusal(cause, "Make such dates missing and train again") from None

    def _number(self, value: Fraction, owner: str) -> str:
        digits = decimal_text(value)
        if len(digits.lstrip("-0").replace(".", "")) > self.most_digits:
            cause = f"{owner} needs a number of over {self.most_digits} digits"
            raise self.refusal(cause, "Convert it to floats and train again")
        return digits

    def _temporal(self, nanoseconds: int, kind: Kind, arrow_type: pa.DataType, owner: str) -> str:
        if nanoseconds % MICROSECOND:
            cause = f"{owner} needs nanoseconds, and its {kind} has microseconds"
            raise self.refusal(cause, "Round the column to microseconds and train again")
        if kind is Kind.DURATION:
            return self._interval(nanoseconds // MICROSECOND)
        return f"{self._temporal_keyword(kind)} '{iso_text(nanoseconds, kind)}'"

    def _temporal_keyword(self, kind: Kind) -> str:
        return kind.upper()

    def _interval(self, microseconds: int) -> str:
        return f"INTERVAL '{microseconds} microseconds'"

    def operand(self, feature: Feature) -> str:
        """The column, in a form that compares as its values do."""
        return self.column(feature)

    def comparand(self, value: Value, feature: Feature) -> str:
        """A value of the column, in the form of `operand`."""
        return self.literal(value, feature.type, f"column {feature.name!r}")

    def membership(self, feature: Feature, values: Sequence[Value], is_negated: bool) -> str:
        """Whether the column has one of these values, or none of them. Null for a null."""
        return one_of(self.operand(feature), [self.comparand(value, feature) for value in values], is_negated)

    def bound(self, threshold: Exact, feature: Feature) -> str:
        """What `operand` is at or below, for just those values that are at or below the threshold.

        It keeps the digits that the column's type lacks, and so stays right if the column gets a finer one.
        """
        if feature.kind is not Kind.NUMBER:
            return self._time_bound(threshold, feature)
        owner = f"column {feature.name!r}"
        if pa.types.is_decimal(feature.type):
            return self._decimal_bound(Fraction(threshold), feature)
        if (
            pa.types.is_integer(feature.type)
            and abs(float(threshold)) < _WHOLE_FLOATS
            and threshold % 0.5 == 0
        ):
            return self._number(Fraction(threshold), owner)
        return self.literal(last_value(threshold, feature), feature.type, owner)

    def _decimal_bound(self, threshold: Fraction, feature: Feature) -> str:
        if feature.type.precision >= self.most_digits:  # there is no room for another
            return self.comparand(last_value(threshold, feature), feature)
        finer = pa.decimal256(min(76, feature.type.precision + 1), feature.type.scale + 1)
        return self.comparand(threshold, replace(feature, type=finer))

    def _time_bound(self, threshold: Exact, feature: Feature) -> str:
        last = math.floor(threshold)
        if feature.kind is Kind.DATE and last % DAY:
            feature = replace(feature, type=pa.timestamp("us"))
        is_midway = Fraction(threshold) % (MICROSECOND // 2) == 0
        if getattr(feature.type, "unit", "") != "ns" or (is_midway and self._lacks_nanoseconds(feature)):
            last -= last % MICROSECOND
        return self.comparand(Fraction(last), feature)

    def _lacks_nanoseconds(self, feature: Feature) -> bool:
        """If so, a threshold midway between two whole microseconds may be rounded down to one."""
        return True

    @abstractmethod
    def likeliest(self, shares: Sequence[str], labels: Sequence[str], tolerance: float, least: float) -> str:
        """Go along the shares from a best of `least`, taking each that passes it by over `tolerance`."""

    @abstractmethod
    def folded_sum(self, terms: Sequence[str]) -> str:
        """Add floats from left to right, in an expression whose depth does not grow with their number."""

    @abstractmethod
    def with_values(self, values: Sequence[str], body: Callable[[list[str]], str]) -> str:
        """`body` of short names for these floats, so that each is written and computed once."""

    def clamped(self, value: str, limit: float) -> str:
        return f"least(greatest({value}, {self.double(-limit)}), {self.double(limit)})"


def last_value(threshold: Exact, feature: Feature) -> Exact:
    """The last value of the column's type that is at or below the threshold."""
    ordering = ordering_of(feature.type)
    last: Exact = ordering.exact(ordering.floor(np.array([threshold], object)).values)[0]
    return last


def one_of(operand: str, literals: Sequence[str], is_negated: bool) -> str:
    if len(literals) == 1:
        return f"{operand} {'<>' if is_negated else '='} {literals[0]}"
    return f"{operand} {'NOT IN' if is_negated else 'IN'} ({', '.join(literals)})"


def iso_text(nanoseconds: int, kind: Kind) -> str:
    seconds, rest = divmod(nanoseconds, SECOND)
    day, clock = (_EPOCH + timedelta(seconds=seconds)).isoformat().split("T")
    clock += f".{rest:09d}".removesuffix("000") if rest else ""
    if kind in (Kind.DATE, Kind.TIME):
        return day if kind is Kind.DATE else clock
    return f"{day} {clock}" + ("+00:00" if kind is Kind.ZONED_TIMESTAMP else "")


def scientific(value: float) -> str:
    """With an exponent, a literal is a float and not a decimal."""
    return repr(value) if "e" in repr(value) else repr(value).removesuffix(".0") + "e0"
