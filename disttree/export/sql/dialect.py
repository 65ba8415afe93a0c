"""How SQL spells names and values. This is the common ground; `engines.py` has where each engine differs."""

import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import groupby

import numpy as np
import pyarrow as pa

from disttree.columns.labels import Value
from disttree.columns.ordering import Exact, decimal_text, ordering_of
from disttree.columns.types import Kind, kind_of
from disttree.errors import InputError, listed
from disttree.model.schema import Feature

MICROSECOND, SECOND = 10**3, 10**9
_EPOCH = datetime(1970, 1, 1)


class Dialect(ABC):
    title: str
    quote = '"'
    has_nan = True  # as a value that equals itself and is above all others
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

    def require_distinct(self, tested: Sequence[str], columns: Sequence[str]) -> None:
        alike = defaultdict(list)
        for name in columns:
            alike[self._folded(name)].append(name)
        for name in tested:
            if len(clash := alike[self._folded(name)]) > 1:
                raise self.refusal(f"it takes {listed(clash)} for one column", "Rename one and train again")

    def _folded(self, name: str) -> object:
        return name.encode().lower()  # of ASCII letters alone

    def text(self, value: str) -> str:
        """Characters that a setting, a client or a terminal might act on are given by their numbers."""
        pieces: list[str] = []
        for is_plain, run in groupby(value, self._is_plain):
            characters = "".join(run)
            pieces += (
                ["'" + characters.replace("'", "''") + "'"] if is_plain else map(self._character, characters)
            )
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
        return self.identifier(feature.name)

    def comparand(self, value: Value, feature: Feature) -> str:
        """A value of the column, in the form of `operand`."""
        return self.literal(value, feature.type, f"column {feature.name!r}")

    def bound(self, threshold: Exact, feature: Feature) -> str:
        """What `operand` is at or below, for just those values that are at or below the threshold."""
        if pa.types.is_integer(feature.type) and -(10**12) < threshold < 10**12 and threshold % 0.5 == 0:
            return decimal_text(Fraction(threshold))  # which stays right if the column turns to floats
        ordering = ordering_of(feature.type)
        (last,) = ordering.exact(ordering.floor(np.array([threshold], object)).values)
        if feature.kind not in (Kind.NUMBER, Kind.DATE) and Fraction(threshold) % (MICROSECOND // 2) == 0:
            last = Fraction(last) // MICROSECOND * MICROSECOND if self._lacks_nanoseconds(feature) else last
        return self.comparand(last, feature)

    def _lacks_nanoseconds(self, feature: Feature) -> bool:
        """If so, a threshold midway between two whole microseconds may be rounded down to one."""
        return True

    @abstractmethod
    def likeliest(
        self, shares: Sequence[str], labels: Sequence[str], tolerance: float, least: float = 0.0
    ) -> str:
        """Go along the shares from a best of `least`, taking each that passes it by over `tolerance`."""

    @abstractmethod
    def folded_sum(self, terms: Sequence[str]) -> str:
        """Add floats from left to right, in an expression whose depth does not grow with their number."""

    @abstractmethod
    def with_values(self, values: Sequence[str], body: Callable[[list[str]], str]) -> str:
        """`body` of short names for these floats, so that each is written and computed once."""

    def clamped(self, value: str, limit: float) -> str:
        return f"least(greatest({value}, {self.double(-limit)}), {self.double(limit)})"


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
