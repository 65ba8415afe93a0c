"""SciPy's sparse matrices. An absent entry is zero, and only one batch of rows is dense at a time."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from disttree._native.tuning import tuning
from disttree.columns import plain_type
from disttree.errors import InputTypeError
from disttree.sources.base import Chunk, Partition, Request, Rows, Source, positional_names
from disttree.sources.dataframes.convert import require_matrix
from disttree.sources.dataframes.memory import attached_column, compact, type_label

_FEWEST_BATCH_ROWS = 1024  # with fewer, the work for each column of a batch outweighs that for its values


def is_sparse(data: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


class SparseSource(Source):
    is_local, has_names = True, False

    def __init__(self, matrix: Any) -> None:
        require_matrix(matrix.shape)
        if matrix.dtype.kind not in "biuf" or matrix.dtype.itemsize > 8:
            raise InputTypeError(f"Cannot read a sparse matrix of {matrix.dtype}. Convert it to float64.")
        self._matrix, self.n_rows = matrix, matrix.shape[0]
        self.columns = positional_names(matrix.shape[1])

    def lineage(self) -> dict[str, Any]:
        return {"format": type_label(self._matrix)}

    def _select(self, request: Request) -> Rows:
        position = {name: index for index, name in enumerate(self.columns)}
        names, matrix = list(request.columns), self._matrix.tocsr()
        if names != self.columns:
            matrix = matrix[:, [position[name] for name in names]]
        attached = {
            name: attached_column(values, name, self.n_rows) for name, values in request.attached.items()
        }
        types = dict.fromkeys(names, pa.from_numpy_dtype(matrix.dtype)) | {
            k: v.type for k, v in attached.items()
        }
        schema = pa.schema({name: plain_type(each) for name, each in types.items()})
        batch_rows = max(_FEWEST_BATCH_ROWS, request.batch_rows)
        step, partitions = min(tuning().partition_rows, max(batch_rows, self.n_rows // 64)), []
        for start in range(0, self.n_rows, step):
            own = {name: compact(values.slice(start, step)) for name, values in attached.items()}
            partitions.append(_SparseRows(schema, batch_rows, matrix[start : start + step], names, own))
        declared = frozenset(name for name, each in types.items() if pa.types.is_dictionary(each))
        return Rows(schema, partitions, declared, batch_rows * len(names) * matrix.dtype.itemsize)


class _SparseRows(Partition):
    def __init__(
        self,
        schema: pa.Schema,
        batch_rows: int,
        rows: Any,
        names: Sequence[str],
        attached: Mapping[str, pa.Array],
    ) -> None:
        super().__init__(Source.label, schema, batch_rows)
        self._rows, self._names, self._attached = rows, names, attached

    def _read(self) -> Iterator[Chunk]:
        for start in range(0, self._rows.shape[0], self.batch_rows):
            dense = self._rows[start : start + self.batch_rows].toarray(order="F")
            columns = dict(zip(self._names, map(pa.array, dense.T), strict=True))
            yield len(dense), columns | {k: v.slice(start, len(dense)) for k, v in self._attached.items()}
