"""Dask dataframes and arrays, as delayed partitions."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count, repeat
from typing import Any

import dask
import numpy as np
import pandas as pd
import pyarrow as pa

from disttree.columns import plain_type
from disttree.errors import InputError, InputTypeError
from disttree.sources.base import (
    Partition,
    Request,
    Rows,
    Source,
    named_levels,
    positional_names,
    require_few_columns,
)
from disttree.sources.dataframes.alignment import aligned_pieces, paired, shares_partitions
from disttree.sources.dataframes.convert import require_matrix, to_vector
from disttree.sources.dataframes.memory import MemoryPartition, MemorySource, stored_type, type_label
from disttree.sources.schemas import unify


class DaskSource(Source):
    def __init__(self, data: Any) -> None:
        if not hasattr(data, "ndim"):
            raise InputTypeError(f"Cannot read a Dask {type(data).__name__}. Give a Dask dataframe or array.")
        if hasattr(data, "columns") and data.ndim == 2:
            self.columns = [str(name) for name in data.columns]
            require_few_columns(len(self.columns), self.label)
            self.index_names = named_levels(data._meta.index, self.columns)
        else:
            require_matrix(data.shape if hasattr(data, "chunks") else (-1,))
            if np.isnan(data.shape[1]):
                raise InputError("The array's width is unknown. Call `.compute_chunk_sizes()` on it first.")
            self.columns, self.has_names = positional_names(data.shape[1]), False
            data = data if data.numblocks[1] == 1 else data.rechunk({1: -1})
        self.data = data

    def project(self, names: Sequence[str]) -> Any:
        """The collection with only these columns, so that Dask reads no others."""
        if not self.has_names:
            return self.data
        names = list(dict.fromkeys(self.holders(names).values()))
        self.require_single(names)
        label_of = dict(zip(self.columns, self.data.columns, strict=True))
        return self.data[[label_of[name] for name in names]]

    def held_column(self, name: str) -> Any:
        return self.data[self.data.columns[self.columns.index(name)]] if self.has_names else None

    def lineage(self) -> dict[str, Any]:
        return {"format": type_label(self.data)}

    def nested_type(self, name: str) -> pa.DataType | None:
        """Objects have no type until they are computed."""
        return MemorySource(self.data._meta).nested_type(name) if self.has_names else None

    def _wrapped(self, partitions: Sequence[Any], wrap: Callable[[Partition], Partition]) -> Sequence[Any]:
        return list(map(dask.delayed(_wrap, pure=False), repeat(_Opaque(wrap)), partitions))

    def _select(self, request: Request) -> Rows:
        data, names = self.project(request.columns), list(request.columns)
        apart = {}
        for name, values in request.attached.items():
            if self.has_names and shares_partitions(self.data, values):
                data = data.assign(**{name: values})  # one frame, which the optimiser cannot pull apart
                names.append(name)
            else:
                apart[name] = values if dask.is_dask_collection(values) else _in_memory(values, name)

        blocks = list(np.ravel(data.to_delayed()))
        pieces = aligned_pieces(data, blocks, apart)
        reader = _BlockReader(names, None if self.has_names else self.columns, request)
        empty = {name: _meta(values) for name, values in apart.items()}
        types = reader.types(data._meta, empty, guessing=True)
        parts: list[tuple[str, Mapping[str, pa.DataType]]] = [("its declared types", types)]
        if unknown := [name for name in (*names, *apart) if name not in types]:
            found = dask.compute(*map(dask.delayed(reader.types, pure=False), blocks, pieces))
            parts += [(_label(i), {name: each[name] for name in unknown}) for i, each in enumerate(found)]
        schema = unify([*names, *apart], parts)
        stored = [pair for _, each in parts for pair in each.items()]
        declared = {name for name, found in stored if pa.types.is_dictionary(found)}
        build = dask.delayed(reader.partition, pure=False)
        partitions = list(map(build, blocks, pieces, repeat(_Opaque(schema)), count()))
        return Rows(schema, partitions, frozenset(declared))


def _label(index: int) -> str:
    return f"partition {index}"


def _in_memory(values: Any, name: str) -> Any:
    return values if isinstance(values, pd.Series) else to_vector(values, name)


def _meta(values: Any) -> list[Any]:
    return [values._meta if dask.is_dask_collection(values) else values[:0]]


class _Opaque:
    """Keeps Dask from looking for tasks inside a value."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _wrap(wrap: _Opaque, partition: Partition) -> Any:
    return wrap.value(partition)


class _BlockReader:
    """Reads one computed block, with the pieces of the arrays that are aligned to it."""

    def __init__(self, names: list[str], array_names: list[str] | None, request: Request) -> None:
        self._names, self._array_names, self._batch_rows = names, array_names, request.batch_rows
        self._target = request.target

    def _columns(self, block: Any, pieces: Mapping[str, list[Any]]) -> dict[str, Any]:
        source = MemorySource(block)
        if self._array_names is not None:
            source.rename(self._array_names)
        attached = {name: paired(block, parts, name) for name, parts in pieces.items()}
        return source.arrays(Request(self._names, attached, target=self._target))

    def types(self, block: Any, pieces: Mapping[str, list[Any]], guessing: bool = False) -> dict[str, Any]:
        """The columns' types. From empty metadata, only those that the dtypes settle."""
        if guessing:
            block = block if self._array_names is None else np.empty((0, len(self._array_names)), block.dtype)
            columns = self._columns(block, {}) | {k: to_vector(v[0], k) for k, v in pieces.items()}
            types = {name: stored_type(column) for name, column in columns.items()}
            return {name: found for name, found in types.items() if _is_settled(found)}
        return {
            name: pa.null() if getattr(column, "null_count", 0) == len(column) else stored_type(column)
            for name, column in self._columns(block, pieces).items()
        }

    def partition(self, block: Any, pieces: Mapping[str, list[Any]], schema: _Opaque, index: int) -> Any:
        columns = self._columns(block, pieces)
        return MemoryPartition(_label(index), schema.value, self._batch_rows, columns, len(block))


def _is_settled(arrow_type: pa.DataType) -> bool:
    """Objects say nothing of their type, and unknown categories are strings whatever the data holds."""
    return not pa.types.is_dictionary(arrow_type) and not pa.types.is_null(plain_type(arrow_type))
