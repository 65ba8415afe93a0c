"""Data in this process: pandas, Arrow and Polars tables, and NumPy arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from disttree._native.tuning import tuning
from disttree.columns import plain_type
from disttree.columns.nested import ColumnPath, flat_name
from disttree.columns.types import OBJECT
from disttree.errors import warn
from disttree.sources import base
from disttree.sources.base import Partition, Request, Rows, Source
from disttree.sources.dataframes.convert import as_target, is_instance, to_column, to_matrix, to_vector
from disttree.sources.schemas import is_nameless_index, pandas_categoricals, pandas_indexes, require_length


class MemoryPartition(Partition):
    """Equally long columns: Arrow's, or strided views of a matrix, which are copied a batch at a time."""

    def __init__(
        self, label: str, schema: pa.Schema, batch_rows: int, columns: Mapping[str, Any], n_rows: int
    ):
        super().__init__(label, schema, batch_rows)
        self.columns = columns  # as they are held, for a reader that can do without copies
        self._n_rows = n_rows

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"columns": {name: compact(column) for name, column in self.columns.items()}}

    def _read(self) -> Iterator[tuple[int, Mapping[str, pa.Array]]]:
        for start in range(0, self._n_rows, self.batch_rows):
            stop = min(start + self.batch_rows, self._n_rows)
            yield stop - start, {name: one_array(column[start:stop]) for name, column in self.columns.items()}


def one_array(column: Any) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks > 1 and pa.types.is_dictionary(column.type):  # joined, they need a wider index
            column = column.cast(pa.dictionary(pa.int32(), column.type.value_type))
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column if isinstance(column, pa.Array) else pa.array(np.ascontiguousarray(column))


def compact(column: Any) -> pa.Array:
    """A copy of just these rows. Pickling a slice would send all of the array that it was cut from."""
    return pa.concat_arrays([one_array(column)])


class MemorySource(Source):
    is_local = True

    def __init__(self, data: Any) -> None:
        self._kind, self._index, self.categorical = type_label(data), None, frozenset[str]()
        self._nested: dict[int, pa.ChunkedArray] = {}  # by position, since converting these again is slow
        self._column: Callable[[int], Any]
        if is_instance(data, "pandas", "DataFrame"):
            self.columns = [str(name) for name in data.columns]
            self._index, self.index_names = data.index, base.named_levels(data.index, self.columns)
            self._column = lambda position: data.iloc[:, position]
        elif is_instance(data, "polars", "DataFrame"):
            self.columns = data.columns
            self._column = data.to_series
        elif is_arrow_table(data):
            data = pa.table(data)
            self.columns, self.categorical = data.column_names, pandas_categoricals(data.schema)
            self._column, self.stored_indexes = data.column, pandas_indexes(data.schema)
        else:
            data = to_matrix(data)
            self.columns, self.has_names = base.positional_names(data.shape[1]), False
            self._column = lambda position: data[:, position]
        self.n_rows: int = data.shape[0]
        base.require_few_columns(len(self.columns), self.label)
        self.positions = [index for index, name in enumerate(self.columns) if not is_nameless_index(name)]
        self.columns = [self.columns[index] for index in self.positions]

    def held_column(self, name: str) -> Any:
        return self._column(self.positions[self.columns.index(name)])

    def lineage(self) -> dict[str, Any]:
        return {"format": self._kind}

    def nested_type(self, name: str) -> pa.DataType | None:
        if name in self.fields:
            return None
        position = self.positions[self.columns.index(name)]
        if position not in self._nested:
            self._nested[position] = to_column(self._column(position), f"column {name!r}")
        return self._nested[position].type

    def allow_absent(self, paths: Iterable[ColumnPath]) -> list[str]:
        """Let these be missing where a column of objects, or one with no value, gives no sign of them.

        Such a column's type is only inferred from the rows that happen to be here. Returns the names of
        those that are absent although their column has values.
        """
        wanted = {flat_name(path): str(path[0]) for path in paths if path[0] in self.columns}
        found, absent, despite_values = self.holders(wanted), set(self.fields), []
        for name in (name for name in wanted if name not in found):
            values = to_column(held := self.held_column(wanted[name]), f"column {wanted[name]!r}")
            is_of_objects = getattr(getattr(held, "dtype", None), "kind", "") == "O"
            if values.is_null(nan_is_null=True).to_numpy().all():
                absent.add(name)
            elif is_of_objects and pa.types.is_struct(values.type) and values.type != OBJECT:
                absent.add(name)
                despite_values.append(name)
        self.fields = absent
        return despite_values

    def arrays(self, request: Request) -> dict[str, Any]:
        self.require_single(request.columns)
        position = dict(zip(self.columns, self.positions, strict=True))
        columns = {
            name: pa.chunked_array([pa.nulls(self.n_rows)])
            if name in self.fields
            else self._array(position[name], name, name == request.target)
            for name in request.columns
        }
        for name, given in request.attached.items():
            values = _computed(given)
            columns[name] = attached_column(values, name, self.n_rows)
            self._check_index(values, name)
        return columns

    def _array(self, position: int, name: str, is_target: bool) -> Any:
        if position in self._nested and not is_target:
            return self._nested[position]
        column = _column(self._column(position), name, is_target)
        if isinstance(column, pa.ChunkedArray) and pa.types.is_nested(column.type):
            self._nested[position] = column
        return column

    def _select(self, request: Request) -> Rows:
        columns = self.arrays(request)
        types = {name: stored_type(column) for name, column in columns.items()}
        schema = pa.schema({name: plain_type(arrow_type) for name, arrow_type in types.items()})
        step = min(tuning().partition_rows, max(request.batch_rows, self.n_rows // 64))
        partitions = []
        for start in range(0, self.n_rows, step):
            own = {name: column[start : start + step] for name, column in columns.items()}
            n_rows = min(step, self.n_rows - start)
            partitions.append(MemoryPartition(self.label, schema, request.batch_rows, own, n_rows))
        declared = frozenset(name for name, arrow_type in types.items() if pa.types.is_dictionary(arrow_type))
        return Rows(schema, partitions, declared | self.categorical)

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


def _column(values: Any, name: str, is_target: bool) -> Any:
    values = as_target(values)[0] if is_target else values
    is_numeric_view = type(values) is np.ndarray and values.dtype.kind in "iuf" and values.dtype.isnative
    return values if is_numeric_view and values.itemsize <= 8 else to_column(values, f"column {name!r}")


def is_arrow_table(data: Any) -> bool:
    """Whether it gives Arrow batches of rows, and not the chunks of one column."""
    if not hasattr(type(data), "__arrow_c_stream__") or isinstance(data, pa.ChunkedArray):
        return False
    return is_instance(data, "duckdb", "DuckDBPyRelation") or len(getattr(data, "shape", ())) != 1


def type_label(data: object) -> str:
    """Such as `pandas.DataFrame`."""
    package = type(data).__module__.partition(".")[0].lstrip("_")
    return type(data).__name__ if package == "builtins" else f"{package}.{type(data).__name__}"
