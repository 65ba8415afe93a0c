"""Whole columns of values as text, spelled as the rules spell them, whatever type they are stored in."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree.columns import DAY, TICK_NANOSECONDS, Kind, kind_of
from disttree.columns.labels import BOOLEAN_WORDS
from disttree.model.schema import Feature


def feature_text(column: pa.Array, feature: Feature) -> pa.Array:
    """Like `as_text`, for a column that may stand in for the feature's own type, as 0 and 1 for booleans."""
    if column.null_count == len(column):
        return pa.nulls(len(column), pa.string())
    text = as_text(column, feature.type.tz if feature.kind is Kind.ZONED_TIMESTAMP else "UTC")
    if feature.kind is Kind.BOOLEAN:
        for stand_in, value in {**BOOLEAN_WORDS, "0": False, "1": True}.items():
            if stand_in.isdigit() == (kind_of(column.type) is Kind.NUMBER):
                text = pc.if_else(pc.equal(text, stand_in), str(value).lower(), text)
    return pc.replace_substring_regex(text, " 00:00:00$", "") if feature.kind is Kind.DATE else text


def as_text(column: pa.Array, zone: str = "UTC") -> pa.Array:
    """Null where the value is null or NaN. Times that have a zone are given in `zone`."""
    kind = kind_of(column.type)
    if pa.types.is_floating(column.type):
        return _floats(column)
    if kind is Kind.DURATION:
        return _durations(column)
    if kind is Kind.ZONED_TIMESTAMP:
        return _zoned(column, zone)
    text = column.cast(pa.string())
    if pa.types.is_decimal(column.type):
        return pc.replace_substring_regex(_without_zeros(text), "^0E.*", "0")
    return _without_zeros(text) if kind in (Kind.TIME, Kind.TIMESTAMP) else text


def _zoned(column: pa.Array, zone: str) -> pa.Array:
    unit = column.type.unit
    if fixed := re.fullmatch(r"([+-])(\d\d):?(\d\d)", zone):  # older Arrow knows only zones with names
        sign, hours, minutes = fixed.groups()
        seconds = int(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes))
        local = pc.add(column.cast(pa.timestamp(unit)), pa.scalar(seconds, pa.duration("s")))
        return pc.binary_join_element_wise(as_text(local), f"{sign}{hours}:{minutes}", "")
    try:
        text = column.cast(pa.timestamp(unit, zone)).cast(pa.string())
    except pa.ArrowInvalid:  # a zone that this machine does not know
        return _zoned(column, "+00:00")
    text = pc.replace_substring(_without_zeros(text), "Z", "+0000")
    return pc.replace_substring_regex(text, r"([+-]\d\d)(\d\d)$", r"\1:\2")


def _without_zeros(text: pa.Array) -> pa.Array:
    """Those that end a fraction only tell the column's unit or scale."""
    return pc.replace_substring_regex(text, r"(?:(\.\d*[1-9])|\.)0*($|[ZE+-])", r"\1\2")


def _floats(column: pa.Array) -> pa.Array:
    """Whole ones read as integers, since pandas holds integers that have nulls as floats."""
    numbers = column.to_numpy(zero_copy_only=False)
    numbers = numbers.astype(np.promote_types(numbers.dtype, np.float32), copy=False)
    is_whole = (np.abs(numbers) <= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)) & (numbers == np.rint(numbers))
    whole = pa.array(np.where(is_whole, numbers, 0).astype(np.int64), mask=~is_whole)
    others = pa.array(numbers, mask=is_whole | np.isnan(numbers))
    return pc.coalesce(whole.cast(pa.string()), others.cast(pa.string()))


def _durations(column: pa.Array) -> pa.Array:
    """Such as `-2d 03:00:00.5`."""
    ticks, tick = column.cast(pa.int64()).fill_null(0).to_numpy(), TICK_NANOSECONDS[column.type.unit]
    days, rest = np.divmod(np.abs(ticks), DAY // tick)
    clock = as_text(pa.array(rest * tick, pa.time64("ns")))
    text = pc.if_else(days > 0, pc.binary_join_element_wise(as_text(pa.array(days)), clock, "d "), clock)
    text = pc.if_else(ticks < 0, pc.binary_join_element_wise("-", text, ""), text)
    return pc.if_else(column.is_valid(), text, None)
