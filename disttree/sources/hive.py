"""Give a type to the text in hive folder names."""

from collections.abc import Collection

import pyarrow as pa

from disttree.columns import TEXT, Kind

_NULL = "__HIVE_DEFAULT_PARTITION__"
_TYPES = {
    Kind.NUMBER: (pa.int64(), pa.float64()),
    Kind.BOOLEAN: (pa.bool_(),),
    Kind.DATE: (pa.date32(),),
    Kind.TIMESTAMP: (pa.timestamp("us"), pa.timestamp("ns")),
    Kind.ZONED_TIMESTAMP: (pa.timestamp("us", "UTC"), pa.timestamp("ns", "UTC")),
}


def folder_column(texts: Collection[str], expected: Kind | None) -> dict[str, pa.Scalar]:
    """The value of each distinct text, all of one type.

    Without an `expected` kind, a type is taken only if it loses nothing: `07` and `7` stay two strings.
    """
    ordered = sorted(texts)
    column = pa.array([None if text == _NULL else text for text in ordered], TEXT)
    kinds = [kind for kind in _TYPES if expected in (None, kind)]
    for kind in [*kinds, Kind.BOOLEAN] if expected is Kind.NUMBER else kinds:  # they stand in for 0 and 1
        for arrow_type in _TYPES[kind]:
            try:
                typed = column.cast(arrow_type)
            except pa.ArrowInvalid:
                continue
            if expected is not None or _loses_nothing(column, typed, kind):
                return dict(zip(ordered, typed, strict=True))
    return dict(zip(ordered, column, strict=True))


def _loses_nothing(column: pa.Array, typed: pa.Array, kind: Kind) -> bool:
    if len(typed.unique()) < len(column):
        return False
    if kind not in (Kind.NUMBER, Kind.BOOLEAN):
        return True
    texts, values = (each.drop_null().to_pylist() for each in (column, typed))
    given, cast = ([str(each).lower().removesuffix(".0") for each in own] for own in (texts, values))
    return given == cast
