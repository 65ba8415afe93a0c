"""Read the column that a boosted model adds to each row's score."""

import numpy as np
import pyarrow as pa

from disttree._native import Floats
from disttree.columns import Kind, describe_type, kind_of
from disttree.errors import InputError, InputTypeError

OFFSET_ROLE = "the model's offset"


def can_be_offset(stored_as: pa.DataType) -> bool:
    return kind_of(stored_as) in (Kind.NUMBER, Kind.BOOLEAN, Kind.EMPTY)


def offset_floats(column: pa.Array) -> Floats:
    """With NaN for null. The column's type must pass `can_be_offset`."""
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # Arrow's direct cast rounds differently for each scale
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def read_offsets(name: str, column: pa.Array) -> Floats:
    """Each row's offset. A row without a finite one has no prediction, and so is an error."""
    if column.null_count == len(column):  # its type is whatever its writer guessed
        offsets = np.full(len(column), np.nan)
    elif can_be_offset(column.type):
        offsets = offset_floats(column)
    else:
        raise InputTypeError(
            f"The offset {name!r} is {describe_type(column.type)}. Give a column of numbers."
        )
    if len(faulty := offsets[~np.isfinite(offsets)]):
        raise InputError(
            f"The offset {name!r} has a value that is {'missing' if np.isnan(faulty[0]) else faulty[0]}. "
            "Give every row a finite one, or leave such rows out. 0 adds nothing to the score."
        )
    return offsets
