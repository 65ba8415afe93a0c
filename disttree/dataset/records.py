"""Read rows that come as dicts, the way a web service gets them from JSON."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

import numpy as np

from disttree.columns import Kind
from disttree.errors import InputError, InputTypeError, unknown_column
from disttree.model.ensemble import Fitted
from disttree.model.schema import Feature
from disttree.sources.dataframes.sparse import is_sparse

Record = Mapping[Any, Any]

MOMENTS = (Kind.DATE, Kind.TIMESTAMP, Kind.ZONED_TIMESTAMP)


def as_records(data: object) -> Sequence[Record] | None:
    """None unless the data is a dict, or a list that starts with one."""
    if isinstance(data, list | tuple):
        return data if data and isinstance(data[0], Mapping) else None
    return [data] if isinstance(data, Mapping) and not is_sparse(data) else None  # a DOK matrix is a dict


def frame_of(model: Fitted, records: Sequence[Record]) -> Any:
    """A dataframe of objects, in which the model's dates and times are no longer text."""
    import pandas as pd

    _require_keys(model, records)
    frame = pd.DataFrame(list(map(dict, records)), dtype=object)
    for feature in (each for each in model.features if not each.nesting):
        if isinstance(records[0][feature.name], list | tuple | np.ndarray):
            raise InputTypeError(
                f"A dict is one row, but {feature.name!r} holds several values. Give a list of dicts, or "
                "make a dataframe of the columns."
            )
        if feature.kind in (*MOMENTS, Kind.TIME):
            cells = [parsed(feature, cell) for cell in frame[feature.name]]
            frame[feature.name] = pd.Series(cells, dtype=object)
    return frame


def parsed(feature: Feature, cell: Any) -> Any:
    """ISO text or a date as a datetime, or for a time of day as a time. Other cells stay as they are."""
    value = cell
    if isinstance(cell, str):
        try:
            value = (time if feature.kind is Kind.TIME else datetime).fromisoformat(cell)
        except ValueError:
            example = "14:30:00" if feature.kind is Kind.TIME else "2024-12-31 or 2024-12-31T14:30:00"
            raise InputTypeError(
                f"{feature.name!r} is {cell!r}, but the model needs a {feature.kind}. Write it as ISO 8601 "
                f"does, such as {example}, or give None if it is missing."
            ) from None
    elif type(cell) is date:
        value = datetime.combine(cell, time())
    needs_zone = feature.kind is Kind.ZONED_TIMESTAMP
    # Arrow would take a column's other cells to be in the zone of its first. NaT is a datetime too.
    if isinstance(value, datetime | time) and value == value and (value.tzinfo is not None) != needs_zone:
        fix = "Add its offset, such as Z or +01:00" if needs_zone else "Give the local time, with no offset"
        raise InputTypeError(
            f"{feature.name!r} is {str(cell)!r}, but the model was trained on times "
            f"{'with' if needs_zone else 'without'} a zone. {fix}."
        )
    return value


def _require_keys(model: Fitted, records: Sequence[Record]) -> None:
    """A key that is misspelt must not pass for a missing value."""
    needed = {feature.path[0] for feature in model.features} | ({model.offset} - {None})
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise InputTypeError(
                f"Row {number:,} is a {type(record).__name__}, but the first is a dict. Give only dicts."
            )
        if lacking := needed.difference(record):
            role = f"the model needs it in row {number:,}; None is a missing value"
            if not record:
                raise InputError(f"Row {number:,} is an empty dict. Give each feature, with None if missing.")
            raise unknown_column(min(map(str, lacking)), list(map(str, record)), role)
