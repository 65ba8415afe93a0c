"""The ways in which people spell values. Each turns cells into text that Arrow casts, or into null."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree.columns import Kind

MISSING_ANYWHERE = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "Null", "NaN", "nan", "\\N", "?")
MISSING_UNLESS_TEXT = (
    *("na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "nil", "missing", "#na", ".", "-", "--"),
    *("\N{EN DASH}", "\N{EM DASH}", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"),
)
_TRUE, _FALSE = ("true", "yes", "t", "y", "on", "1"), ("false", "no", "f", "n", "off", "0")
_MONTHS = "january february march april may june july august september october november december"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
_CURRENCY = r"(?:[A-Z]{1,2}\$|\p{Sc}|USD|EUR|GBP|CHF|JPY)"
# A lone capital straight after digits is likelier part of a code, as in 3D or 12B.
_MEASURE = r"(?:[%‰]|°[CF]?|(?:\pL{2,3}|\p{Ll}|\b\p{Lu})[²³]?(?:/\pL{1,3}[²³]?)?)"
_SIGN = "[-+(\N{MINUS SIGN}]?"
_AMOUNT = (
    rf"^(?P<sign>{_SIGN})(?P<before>{_CURRENCY})?\pZ*(?P<digits>{_SIGN}[.,]?\d(?:[\d.,{_SPACES}]*\d)?\)?)"
    rf"\pZ*(?P<after>{_CURRENCY}|{_MEASURE})?(?P<close>\)?)$"
)
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d{1,9}))?)? ?(?P<half>[ap]m)?"
_ZONE = r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>\d{4})"
_ANY_YEAR, _NAME = r"(?P<year>\d{4}|\d\d)", r"(?P<month>[a-z]{3,9})\.?"
_YEAR_FIRST = f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}"
_ISO_TIMESTAMP = (
    r"^[1-9]\d{3}-\d\d-\d\d[T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?"
    r"(Z|[+-]([01]\d|2[0-3])(:?[0-5]\d)?)?$"
)
_NAMED = (
    rf"{_DAY}(?:st|nd|rd|th|\.)?[- /]?{_NAME},?[- /]?{_ANY_YEAR}",
    rf"{_NAME}[- ]{_DAY}(?:st|nd|rd|th)?,?[- ]{_ANY_YEAR}",
)
_NUMBERED = {  # 1.2.30 is likelier a version than a date, so dots need the whole year
    "dmy": (f"{_DAY}[-/]{_MONTH}[-/]{_ANY_YEAR}", rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}"),
    "mdy": (f"{_MONTH}[-/]{_DAY}[-/]{_ANY_YEAR}",),
}


class Spelling(NamedTuple):
    kind: Kind  # DATE stands for timestamps too
    standard: Callable[[pa.Array], pa.Array]


def present(cells: pa.Array, missing: tuple[str, ...], is_text: bool) -> pa.Array:
    """Cells without their padding, and null where they say that there is no value."""
    cells = pc.utf8_trim_whitespace(cells)
    is_missing = pc.is_in(cells, pa.array(("", *missing)))
    if not is_text:
        is_missing = pc.or_(is_missing, pc.is_in(pc.ascii_lower(cells), pa.array(MISSING_UNLESS_TEXT)))
    return pc.if_else(is_missing, None, cells)


def cast_or_none(cells: pa.Array, arrow_type: pa.DataType) -> Any:
    try:
        cells[:8].cast(arrow_type)  # a cast that fails takes its time over every cell
        return cells.cast(arrow_type)
    except pa.ArrowException:
        return None


def has_units(cells: pa.Array) -> bool:
    """`_AMOUNT` takes tens of milliseconds to compile, so plain patterns first rule out most columns."""
    cells = cells.filter(pc.match_substring_regex(cells, rf"^\D*\d[\d.,{_SPACES}]*\D*$"))
    cells = cells.filter(pc.match_substring_regex(cells, rf"[^-+()\d.,{_SPACES}]"))
    return bool(cells and split_units(cells)[1].drop_null())


def split_units(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The numbers and the units of cells such as `$5` and `12 %`. Both are null for any other cell."""
    found = pc.extract_regex(cells, _AMOUNT)
    sign, before, digits, after, close = found.flatten()
    units = _joined(before, after)
    has_unit = pc.not_equal(units, "")
    return pc.if_else(has_unit, _joined(sign, digits, close), None), pc.if_else(has_unit, units, None)


def _numbers(mark: str, cells: pa.Array) -> pa.Array:
    has_other = pc.any(pc.match_substring(cells, ".")).as_py() if mark == "," else False
    quick = pc.replace_substring(cells, ",", ".") if mark == "," else cells
    if not has_other and cast_or_none(quick, pa.float64()) is not None:
        return quick
    grouping = ("," if mark == "." else ".") + _SPACES
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    cells = pc.replace_substring_regex(cells, r"^\((\d[^()]*)\)$|^(\d[^-]*)-$", r"-\1\2")  # as accounts do
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)"
    number = rf"(?i)^[+-]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$"
    plain = pc.replace_substring(pc.replace_substring_regex(cells, f"[{grouping}]", ""), mark, ".")
    return pc.if_else(pc.match_substring_regex(cells, number), plain, None)


def _booleans(n_words: int, cells: pa.Array) -> pa.Array:
    found = pc.index_in(pc.ascii_lower(cells), pa.array(_TRUE[:n_words] + _FALSE[:n_words]))
    return pa.array(["true"] * n_words + ["false"] * n_words).take(found)


def _times(cells: pa.Array) -> pa.Array:
    parts = pc.extract_regex(pc.ascii_lower(cells), f"^{_CLOCK}$")
    return _clock(parts)


def _iso_timestamps(cells: pa.Array) -> pa.Array | None:
    """None unless every cell is as programs write it. Such cells are mostly distinct, and need no parts."""
    for part in (cells[:1], cells):
        if pc.all(pc.match_substring_regex(part, _ISO_TIMESTAMP)).as_py() is False:
            return None
    if cast_or_none(pc.utf8_slice_codeunits(cells, 0, 19), pa.timestamp("s")) is None:  # as on 30 February
        return None
    cells = pc.replace_substring(cells, "T", " ")
    has_zeros = pc.match_substring_regex(cells, r"\.\d*0(\D|$)").fill_null(False)  # replacing is far slower
    trimmed = pc.replace_substring_regex(cells.filter(has_zeros), r"(\.\d*[1-9])0*|\.0+", r"\1")
    return pc.replace_with_mask(cells, has_zeros, trimmed)


def _dates(order: str, cells: pa.Array) -> pa.Array:
    if (standard := _iso_timestamps(cells)) is not None:
        return standard
    coded = cells.dictionary_encode()
    lower, found = pc.ascii_lower(coded.dictionary), pa.nulls(len(coded.dictionary), pa.string())
    for day in (_YEAR_FIRST, *_NUMBERED[order], *_NAMED):
        if found.null_count:
            parts = pc.extract_regex(lower, f"^{day}(?:(?:t|,? +){_CLOCK}{_ZONE})?$")
            found = pc.coalesce(found, _moment(parts)) if parts.null_count < len(parts) else found
    return found.take(coded.indices)


def _integers(parts: pa.Array, name: str) -> Any:
    """0 for a part that is absent."""
    return pc.utf8_lpad(pc.struct_field(parts, name).fill_null(""), 1, "0").cast(pa.int64()).to_numpy()


def _padded(numbers: Any, width: int = 2) -> pa.Array:
    return pc.utf8_lpad(pa.array(numbers).cast(pa.string()), width, "0")


def _joined(*parts: Any) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _clock(parts: pa.Array) -> pa.Array:
    hour, minute, second = (_integers(parts, name) for name in ("hour", "minute", "second"))
    half = pc.index_in(pc.struct_field(parts, "half"), pa.array(["am", "pm"])).fill_null(-1).to_numpy()
    is_valid = (hour < np.where(half < 0, 24, 13)) & (minute < 60) & (second < 60)
    hour = np.where(half < 0, hour, hour % 12 + 12 * half)
    fraction = pc.utf8_rtrim(_joined(".", pc.utf8_rtrim(pc.struct_field(parts, "part"), "0")), ".")
    clock = _joined(_padded(hour), ":", _padded(minute), ":", _padded(second), fraction)
    return pc.if_else(is_valid, clock, None)


def _moment(parts: pa.Array) -> pa.Array:
    words = [str(n) for n in range(1, 13)] + [f"{n:02}" for n in range(1, 13)]
    words += [name[:length] for length in (None, 3, 4) for name in _MONTHS.split()]
    index = pc.index_in(pc.struct_field(parts, "month"), pa.array(words)).fill_null(-1).to_numpy()
    year, month, day = _integers(parts, "year"), index % 12, _integers(parts, "day")
    is_short = pc.utf8_length(pc.struct_field(parts, "year")).fill_null(0).to_numpy() == 2
    year = year + is_short * np.where(year < 69, 2000, 1900)  # as POSIX has it
    first = ((year - 1970) * 12 + month).astype("datetime64[M]")
    n_days = ((first + 1).astype("datetime64[D]") - first.astype("datetime64[D]")).astype(np.int64)
    date = _joined(_padded(year, 4), "-", _padded(month + 1), "-", _padded(day))
    zone = pc.replace_substring_regex(pc.struct_field(parts, "zone"), "^(z|utc|gmt)$", "Z")
    timed = _joined(date, " ", _clock(parts), pc.utf8_ltrim(zone, "utcgm"))
    either = pc.if_else(pc.equal(pc.struct_field(parts, "hour"), ""), date, timed)
    return pc.if_else((year >= 1) & (index >= 0) & (day >= 1) & (day <= n_days), either, None)


SPELLINGS = {
    ".": Spelling(Kind.NUMBER, partial(_numbers, ".")),
    ",": Spelling(Kind.NUMBER, partial(_numbers, ",")),
    "true": Spelling(Kind.BOOLEAN, partial(_booleans, 1)),
    "yes": Spelling(Kind.BOOLEAN, partial(_booleans, len(_TRUE))),
    "dmy": Spelling(Kind.DATE, partial(_dates, "dmy")),
    "mdy": Spelling(Kind.DATE, partial(_dates, "mdy")),
    "clock": Spelling(Kind.TIME, _times),
}
TRAITS = {
    Kind.NUMBER: {"fraction": r"[^-+0-9]", "padded": r"^[+-]?0\d+$", "long": r"\d{19}", "vast": r"\d{39}"},
    Kind.DATE: {
        "clock": " ",
        "zone": r" .*[Z+-]",
        "local": r"^\S*( [^Z+-]*)?$",
        "nanoseconds": r"\.\d{7}",
        "distant": r"^(0|1[0-5]|16[0-6]|167[0-7]|226[2-9]|22[7-9]|2[3-9]|[3-9])",  # not 1678 to 2261
    },
}
"""What standard text can show that decides its type."""


def arrow_type(kind: Kind, traits: frozenset[str]) -> pa.DataType:
    if kind is Kind.NUMBER:
        whole = pa.decimal128(38) if "long" in traits else pa.int64()
        return pa.float64() if traits & {"fraction", "vast"} else whole
    if kind is Kind.DATE and "clock" in traits:
        unit = "ns" if "nanoseconds" in traits and "distant" not in traits else "us"
        return pa.timestamp(unit, "UTC" if "zone" in traits else None)
    return {Kind.DATE: pa.date32(), Kind.TIME: pa.time64("ns"), Kind.BOOLEAN: pa.bool_()}[kind]


def typed(standard: pa.Array, to: pa.DataType) -> pa.Array:
    if pa.types.is_time(to):
        return _joined("1970-01-01 ", standard).cast(pa.timestamp("ns")).cast(pa.int64()).cast(to)
    is_coarse = pa.types.is_timestamp(to) and to.unit == "us"
    if is_coarse and pc.any(pc.match_substring_regex(standard, r"\.\d{7}")).as_py():
        standard = pc.replace_substring_regex(standard, r"(\.\d{6})\d+", r"\1")
    return (pc.utf8_ltrim(standard, "+") if pa.types.is_integer(to) else standard).cast(to)
