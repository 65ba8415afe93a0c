"""Classes that pandas holds as intervals or periods. A model holds their text, or their first instants."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from disttree._native import Array

_INTERVAL = re.compile(r"[(\[].+, .+[)\]]")
_TYPE = re.compile(
    r"period\[[\w-]+]"
    r"|interval\[(u?int\d+|float\d+|timedelta64\[\w+]|datetime64\[\w+(, (?!dateutil)[\w/+:-]+)?])"
    r", (left|right|both|neither)]"
)


def type_name(dtype: Any) -> str:
    """pandas' name for an interval or period dtype. A zone that has no name of its own becomes UTC."""
    if _TYPE.fullmatch(name := str(dtype)):
        return name
    return f"interval[datetime64[{dtype.subtype.unit}, UTC], {dtype.closed}]"


def may_stand_for_objects(classes: Sequence[object], stored_as: pa.DataType) -> bool:
    """Whether it is worth looking at the target as the user holds it."""
    is_text = all(isinstance(each, str) and _INTERVAL.fullmatch(each) for each in classes)
    return is_text or bool(pa.types.is_timestamp(stored_as))


def as_pandas(stored: pa.Array, pandas_type: str) -> Array:
    """The objects that a model's classes stand for. Raises ValueError if they are not of this type."""
    import pandas as pd

    if not _TYPE.fullmatch(pandas_type):
        raise ValueError(f"{pandas_type[:80]!r} is not a type of intervals or periods")
    try:
        dtype = pd.api.types.pandas_dtype(pandas_type)
        if isinstance(dtype, pd.PeriodDtype):
            return np.asarray(pd.DatetimeIndex(stored.to_pandas()).to_period(dtype.freq), object)
        return np.asarray(_intervals(stored.to_pylist(), dtype), object)
    except (TypeError, KeyError, OverflowError) as error:
        raise ValueError(f"the classes are not of the type {pandas_type}") from error


def as_stored(labels: Sequence[Any], pandas_type: str) -> pa.Array:
    """Undo `as_pandas`, for such objects or for their text. Raises ValueError or TypeError for others."""
    import pandas as pd

    dtype, texts = pd.api.types.pandas_dtype(pandas_type), list(map(str, labels))
    if isinstance(dtype, pd.PeriodDtype):
        periods = [each if isinstance(each, pd.Period) else str(each) for each in labels]
        return pa.array(pd.PeriodIndex(periods, dtype=dtype).to_timestamp())
    intervals = list(map(str, _intervals(texts, dtype)))
    if any(given[0] + given[-1] != own[0] + own[-1] for given, own in zip(texts, intervals, strict=True)):
        raise ValueError(f"an interval is not closed on the side {dtype.closed!r}")
    return pa.array(intervals)


def respelled(text: str) -> str:
    """The text of an equal interval: `(0, 5]` for `(0.0, 5.0]`, and the reverse."""
    if re.fullmatch(r".-?\d+, -?\d+.", text):
        return re.sub(r"\d+", r"\g<0>.0", text)
    return re.sub(r"^(.-?\d+)\.0(, -?\d+)\.0(.)$", r"\1\2\3", text)


def _intervals(texts: Sequence[str], dtype: Any) -> Any:
    import pandas as pd

    if dtype.subtype.kind in "iu":
        texts = [respelled(text) if "." in text else text for text in texts]
    left, right = zip(*(text[1:-1].split(", ") for text in texts), strict=True)
    ends = (pd.Index(each, dtype=object).astype(dtype.subtype) for each in (left, right))
    return pd.IntervalIndex.from_arrays(*ends, closed=dtype.closed)
