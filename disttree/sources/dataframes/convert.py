"""Turn what users hold in memory into Arrow columns, without copies where the layout allows."""

import sys
import warnings
from datetime import date, time, timedelta
from itertools import islice
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa

from disttree._io import spark_api
from disttree.columns.intervals import type_name
from disttree.columns.types import OBJECT
from disttree.errors import DisttreeError, InputError, InputTypeError, reason

_LONG_INTEGER = pa.decimal256(76, 0)
_PLAIN = (str, Number, np.generic, date, time, timedelta)


def is_instance(data: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def to_column(values: Any, name: str) -> pa.ChunkedArray:
    """One column. NaN, None, NaT and pd.NA become null or stay NaN: both mean missing."""
    try:
        if is_instance(values, "polars", "Series"):
            values = _from_polars(values)
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = _from_python(values, name)
    except DisttreeError:
        raise
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError) as error:
        raise InputTypeError(
            f"Cannot read {name}: {reason(error)}. Each argument must be all strings, all numbers or all of "
            "one other type; convert it, or leave it out of the features."
        ) from error
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


def _from_polars(values: Any) -> Any:
    """Arrow has no integers of 128 bits."""
    if "Int128" not in str(values.dtype):
        return values.to_arrow()
    if values.dtype.is_nested():
        return _objects(values.is_null().to_numpy())
    if not values.dtype.is_integer():  # an Enum with such a category
        return values.to_arrow()
    polars = sys.modules["polars"]
    for narrower in (polars.Int64, polars.UInt64):
        if (fitted := values.cast(narrower, strict=False)).null_count() == values.null_count():
            return fitted.to_arrow()
    return values.cast(polars.String).to_arrow().cast(_LONG_INTEGER)


def _objects(is_missing: Any) -> pa.Array:
    """A column that no tree can test, in place of one that Arrow cannot hold."""
    no_values = [pa.nulls(len(is_missing))]
    return pa.StructArray.from_arrays(no_values, fields=list(OBJECT), mask=pa.array(is_missing))


def _from_objects(values: Any) -> pa.Array | None:
    """For cells whose type Arrow cannot infer. None if some are plain values, since then it is a mistake."""
    import pandas as pd

    cells = pd.Series(values, dtype=object)
    is_missing = cells.isna().to_numpy()
    types = set(map(type, cells.to_numpy()[~is_missing]))
    if types == {int}:
        return pa.array(cells, _LONG_INTEGER, from_pandas=True)
    return None if any(issubclass(each, _PLAIN) for each in types) else _objects(is_missing)


def _from_python(values: Any, name: str) -> Any:
    if is_instance(getattr(values, "dtype", None), "pandas", "SparseDtype"):
        values = np.asarray(values)
    dtype = getattr(values, "dtype", None)
    if is_instance(dtype, "pandas", "PeriodDtype"):
        return pa.array(sys.modules["pandas"].PeriodIndex(values).to_timestamp())
    if is_instance(getattr(dtype, "categories", None), "pandas", "IntervalIndex"):  # from `pd.cut`
        return pa.array(sys.modules["pandas"].Categorical(values).rename_categories(str))
    if isinstance(dtype, np.dtype):
        if dtype.kind == "c":
            raise InputTypeError(f"Complex data not supported, in {name}. Use its real and imaginary parts.")
        if not dtype.isnative:
            values = values.astype(dtype.newbyteorder("="))
        if dtype.kind == "T":
            values = values.astype(object)
    kind = getattr(dtype, "kind", "O")
    try:
        # Looking for NaN among floats would cost a pass, and NaN is read as missing anyway.
        column = pa.array(values, from_pandas=kind != "f")
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError):
        if kind != "O" or (column := _from_objects(values)) is None:
            raise
        return column
    if kind == "O" and pa.types.is_list(column.type) and column.null_count < len(column):
        first = next(islice(values, column.is_valid().index(True).as_py(), None))
        if isinstance(first, set | frozenset):  # their order is an accident
            return _objects(column.is_null().to_numpy(zero_copy_only=False))
    return column


def as_target(values: Any) -> tuple[Any, str | None]:
    """Intervals and periods, however pandas holds them, in a form that `to_column` reads; and their type."""
    dtype, pd = getattr(values, "dtype", None), sys.modules.get("pandas")
    if pd is None or getattr(dtype, "kind", None) != "O":
        return values, None
    if isinstance(dtype, pd.CategoricalDtype):
        codes, labels = pd.Categorical(values).codes, dtype.categories
    elif isinstance(dtype, pd.IntervalDtype | pd.PeriodDtype) or (
        isinstance(dtype, np.dtype) and isinstance(_first_present(values), pd.Interval | pd.Period)
    ):
        codes, distinct = pd.factorize(values)
        labels = pd.Index(list(distinct)) if isinstance(dtype, np.dtype) else pd.Index(distinct)
    else:
        return values, None
    if not isinstance(labels, pd.IntervalIndex | pd.PeriodIndex):
        return values, None
    stored = labels.to_timestamp() if isinstance(labels, pd.PeriodIndex) else labels
    return pd.Categorical.from_codes(codes, stored), type_name(labels.dtype)


def _first_present(values: Any) -> Any:
    is_missing, cells = sys.modules["pandas"].isna, np.asarray(values)
    return next((cell for cell in cells if is_missing(cell) is not True), None)


def pandas_type_of(target: Any) -> str | None:
    """The type of a target's intervals or periods, if it has them. A Dask series may be computed for it."""
    if target is None or spark_api.is_column(target):
        return None
    if not hasattr(target, "dask"):
        return as_target(_flattened(target))[1]
    found = as_target(target._meta)[1]
    if found is None and hasattr(target, "dropna") and target.dtype.name in ("object", "category"):
        return as_target(target.dropna().head(1, npartitions=-1))[1]
    return found


def to_vector(values: Any, name: str) -> pa.ChunkedArray:
    """A target or a weight, which may also come as a table or a matrix of one column."""
    values = _with_shape(values)
    shape: tuple[int, ...] = getattr(values, "shape", (0,))
    if shape[1:] == (1,):
        _warn_of_column_vector(name)
    elif len(shape) != 1:
        raise InputError(f"{name} has the shape {shape}. Give a column's name, or one value for each row.")
    return to_column(as_target(_flattened(values))[0], name)


def _with_shape(values: Any) -> Any:
    if hasattr(values, "shape") or isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def _flattened(values: Any) -> Any:
    values = _with_shape(values)
    if len(getattr(values, "shape", ())) != 2:
        return values
    if isinstance(values, pa.Table):
        return values.column(0)
    return values.iloc[:, 0] if hasattr(values, "iloc") else values[:, 0]


def _warn_of_column_vector(name: str) -> None:
    from sklearn.exceptions import DataConversionWarning

    message = f"A column-vector {name} was passed when a 1d array was expected. It is used as one."
    warnings.warn(message, DataConversionWarning, stacklevel=2)


def to_matrix(data: Any) -> Any:
    """A two-dimensional NumPy array, from anything that is not a table."""
    if hasattr(data, "toarray"):
        raise InputTypeError("A Dask array's blocks are sparse. Give one SciPy matrix, or make them dense.")
    try:
        if isinstance(data, list | tuple):
            matrix = np.array(data, dtype=object)  # each column keeps its own type
        else:
            matrix = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    except DisttreeError:
        raise
    except ValueError as error:
        raise InputError(
            f"The rows do not form a table: {reason(error)}. Give rows of one length."
        ) from error
    if matrix.ndim == 0:
        raise InputTypeError(
            f"Cannot read data from a {type(data).__name__}. Give a path, a pandas, Arrow, Polars, "
            "Dask or Spark dataframe, or a NumPy or Dask array."
        )
    require_matrix(matrix.shape)
    return matrix


def require_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"Expected a 2D array of rows by features, but got the shape {shape}. Reshape your data: "
            "`.reshape(-1, 1)` makes one feature, and `.reshape(1, -1)` one row."
        )
    if shape[1] == 0:
        raise InputError(
            f"Found 0 feature(s) (shape={shape}) while a minimum of 1 is required. Add a column."
        )
