"""Write values and names for people, as text that a terminal will not act on."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import numpy as np
import pyarrow as pa

from disttree.columns.labels import Value
from disttree.columns.ordering import Exact, decimal_text, ordering_of
from disttree.columns.types import Kind, kind_of

_SECOND = 10**9
DAY = 86_400 * _SECOND


def value_words(values: Sequence[Value], arrow_type: pa.DataType) -> list[str]:
    """Categories or classes in the words of a column of this type."""
    kind = kind_of(arrow_type)
    if kind is None or not kind.is_ordered:
        return [_label_words(value) for value in values]
    ordering = ordering_of(arrow_type)
    floored = ordering.exact(ordering.floor(np.array(values, object)).values)
    return [_ordered_words(number, arrow_type, kind) for number in floored]


def threshold_words(threshold: Exact, arrow_type: pa.DataType) -> str:
    """With every digit, since a model also routes values that are finer than those of its training."""
    if pa.types.is_floating(arrow_type) or abs(threshold) == math.inf:
        return _float_words(float(threshold), 64)
    kind = kind_of(arrow_type) or Kind.EMPTY
    if kind is Kind.NUMBER:
        return decimal_text(Fraction(threshold))
    nanoseconds = math.floor(threshold)  # no type holds less
    kind = Kind.TIMESTAMP if kind is Kind.DATE and nanoseconds % DAY else kind
    return _ordered_words(Fraction(nanoseconds), arrow_type, kind)


def _label_words(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value)
    is_plain = text and text == text.strip() and text.isprintable() and not set(text) & set(",{}'\"")
    return text if is_plain else repr(text)


def _ordered_words(number: Exact, arrow_type: pa.DataType, kind: Kind) -> str:
    if pa.types.is_floating(arrow_type):
        return _float_words(float(number), arrow_type.bit_width)
    if kind is Kind.NUMBER:
        return decimal_text(Fraction(number))
    seconds, nanoseconds = divmod(abs(int(number)) if kind is Kind.DURATION else int(number), _SECOND)
    fraction = f".{nanoseconds:09d}".rstrip("0").rstrip(".")
    if kind in (Kind.TIME, Kind.DURATION):
        days, rest = divmod(seconds, 86_400)
        clock = f"{rest // 3600:02d}:{rest // 60 % 60:02d}:{rest % 60:02d}{fraction}"
        return ("-" if number < 0 else "") + (f"{days}d {clock}" if days else clock)
    day, _, clock = str(np.datetime64(seconds, "s")).partition("T")
    if kind is Kind.DATE:
        return day
    if kind is Kind.TIMESTAMP:
        return f"{day} {clock}{fraction}"
    try:
        zone = pa.scalar(0, pa.timestamp("s", arrow_type.tz)).as_py().tzinfo
        local = (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)).astimezone(zone).isoformat(" ")
    except (OverflowError, ValueError, KeyError):  # past the year 9999, or a zone unknown on this machine
        return f"{day} {clock}{fraction}+00:00"
    return local[:19] + fraction + local[19:]


def _float_words(number: float, bit_width: int) -> str:
    if bit_width < 64 and math.isfinite(number):
        with np.errstate(over="ignore"):
            narrow = np.float32(number)
            text = str(np.nextafter(narrow, np.float32(-np.inf)) if float(narrow) > number else narrow)
    else:
        text = repr(number)
    return text.removesuffix(".0")
