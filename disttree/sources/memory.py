"""Data in this process: pandas, Arrow and Polars tables, and NumPy arrays."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from disttree.columns.types import plain_type
from disttree.errors import warn
from disttree.sources.base import Partition, Request, Rows, Source, positional_names, require_distinct
from disttree.sources.convert import is_instance, to_column, to_matrix, to_vector
from disttree.sources.schemas import is_nameless_index, pandas_categoricals, require_length
from disttree.tuning import tuning


class MemoryPartition(Partition):
    """Equally long columns: Arrow's, or strided views of a matrix, which are copied a batch at a time."""

    def __init__(
        self, label: str, schema: pa.Schema, batch_rows: int, columns: Mapping[str, Any], n_rows: int
    ):
        super().__init__(label, schema, batch_rows)
        self._columns = columns
        self._n_rows = n_rows

    @property
    def columns(self) -> Mapping[str, Any]:
        """The columns as they are held, for a reader that can do without copies."""
        return self._columns

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_columns": {name: compact(column) for name, column in self._columns.items()}}

    def _read(self) -> Iterator[tuple[int, Mapping[str, pa.Array]]]:
        for start in range(0, self._n_rows, self.batch_rows):
            stop = min(start + self.batch_rows, self._n_rows)
            yield (
                stop - start,
                {name: one_array(column[start:stop]) for name, column in self._columns.items()},
            )


def one_array(column: Any) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks > 1 and pa.types.is_dictionary(
            column.type
        ):  # together they may outgrow the index
            column = column.cast(pa.dictionary(pa.int32(), column.type.value_type))
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column if isinstance(column, pa.Array) else pa.array(np.ascontiguousarray(column))


def compact(column: Any) -> pa.Array:
    """A copy of just these rows. Pickling a slice would send all of the array that it was cut from."""
    return pa.concat_arrays([one_array(column)])


class MemorySource(Source):
    def __init__(self, data: Any) -> None:
        if is_instance(data, "polars", "LazyFrame"):
            data = data.collect()
        self._index, self._categorical = None, frozenset[str]()
        self._column: Callable[[int], Any]
        if is_instance(data, "pandas", "DataFrame"):
            self.columns = [str(name) for name in data.columns]
            self._index = data.index
            self._column = lambda position: data.iloc[:, position]
        elif is_instance(data, "polars", "DataFrame"):
            self.columns = data.columns
            self._column = data.to_series
        elif hasattr(data, "__arrow_c_stream__") and not _is_one_column(data):
            data = pa.table(data)
            self.columns, self._categorical = data.column_names, pandas_categoricals(data.schema)
            self._column = data.column
        else:
            data = to_matrix(data)
            self.columns, self.has_names = positional_names(data.shape[1]), False
            self._column = lambda position: data[:, position]
        self.n_rows: int = data.shape[0]
        require_distinct(self.columns, self.label)
        self._positions = [index for index, name in enumerate(self.columns) if not is_nameless_index(name)]
        self.columns = [self.columns[index] for index in self._positions]

    def arrays(self, request: Request) -> dict[str, Any]:
        position = dict(zip(self.columns, self._positions, strict=True))
        columns = {name: _column(self._column(position[name]), name) for name in request.columns}
        for name, given in request.attached.items():
            values = _computed(given)
            columns[name] = attached_column(values, name, self.n_rows)
            self._check_index(values, name)
        return columns

    def select(self, request: Request) -> Rows:
        columns = self.arrays(request)
        types = {name: stored_type(column) for name, column in columns.items()}
        schema = pa.schema({name: plain_type(arrow_type) for name, arrow_type in types.items()})
        step = min(tuning().partition_rows, max(request.batch_rows, self.n_rows // 64))
        partitions = [
            MemoryPartition(
                self.label,
                schema,
                request.batch_rows,
                {name: column[start : start + step] for name, column in columns.items()},
                min(step, self.n_rows - start),
            )
            for start in range(0, self.n_rows, step)
        ]
        declared = frozenset(name for name, arrow_type in types.items() if pa.types.is_dictionary(arrow_type))
        return Rows(schema, partitions, declared | self._categorical)

    def _check_index(self, values: Any, name: str) -> None:
        if self._index is None or not is_instance(values, "pandas", "Series"):
            return
        if not values.index.equals(self._index) and values.index.isin(self._index).all():
            warn(
                f"{name} has the data's index in another order. Rows are paired by position, as in "
                f"scikit-learn; to pair them by index, pass `{name}.loc[X.index]`."
            )


def _computed(values: Any) -> Any:
    return values.compute() if hasattr(values, "dask") else values


def attached_column(values: Any, name: str, n_rows: int) -> pa.ChunkedArray:
    """An aligned array for data whose rows are in a known order."""
    column = to_vector(_computed(values), name)
    require_length(name, len(column), n_rows)
    return column


def stored_type(column: Any) -> pa.DataType:
    return pa.from_numpy_dtype(column.dtype) if isinstance(column, np.ndarray) else column.type


def _column(values: Any, name: str) -> Any:
    is_numeric_view = type(values) is np.ndarray and values.dtype.kind in "iuf" and values.dtype.isnative
    return values if is_numeric_view and values.itemsize <= 8 else to_column(values, f"column {name!r}")


def _is_one_column(data: Any) -> bool:
    return isinstance(data, pa.ChunkedArray) or len(getattr(data, "shape", ())) == 1
