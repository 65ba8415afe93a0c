"""Turn what users hold in memory into Arrow columns, without copies where the layout allows."""

import sys
import warnings
from typing import Any

import numpy as np
import pyarrow as pa

from disttree.errors import DisttreeError, InputError, InputTypeError, reason


def is_instance(data: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def to_column(values: Any, name: str) -> pa.ChunkedArray:
    """One column. NaN, None, NaT and pd.NA become null or stay NaN: both mean missing."""
    try:
        if is_instance(values, "polars", "Series"):
            values = values.to_arrow()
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
    # Looking for NaN among floats would cost a pass, and NaN is read as missing anyway.
    return pa.array(values, from_pandas=getattr(dtype, "kind", "O") != "f")


def to_vector(values: Any, name: str) -> pa.ChunkedArray:
    """A target or a weight, which may also come as a table or a matrix of one column."""
    if not hasattr(values, "shape") and not isinstance(values, pa.Array | pa.ChunkedArray):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    shape: tuple[int, ...] = getattr(values, "shape", (0,))
    if len(shape) == 2 and shape[1] == 1:
        _warn_of_column_vector(name)
        if isinstance(values, pa.Table):
            values = values.column(0)
        else:
            values = values.iloc[:, 0] if hasattr(values, "iloc") else values[:, 0]
    elif len(shape) != 1:
        raise InputError(f"{name} has the shape {shape}. Give a column's name, or one value for each row.")
    return to_column(values, name)


def _warn_of_column_vector(name: str) -> None:
    from sklearn.exceptions import DataConversionWarning

    message = f"A column-vector {name} was passed when a 1d array was expected. It is used as one."
    warnings.warn(message, DataConversionWarning, stacklevel=2)


def to_matrix(data: Any) -> Any:
    """A two-dimensional NumPy array, from anything that is not a table."""
    if hasattr(data, "toarray"):
        raise InputTypeError("A sparse matrix is not supported. Make it dense with `.toarray()`.")
    try:
        if isinstance(data, list | tuple):
            matrix = np.array(data, dtype=object)  # each column keeps its own type
        else:
            matrix = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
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
