"""Take fields and elements out of the nested columns that a source has read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree._native import Int64s
from disttree.columns import plain_type
from disttree.columns.nested import ColumnPath, flat_name, is_ml_vector, leaves, steps_to, type_at
from disttree.errors import InputError, counted, unknown_column

_DENSE = 1  # an ML vector's `type`


class Extraction:
    """Turns batches of stored columns into the columns that a job named.

    `holders` gives the stored column that each name is, or lies in. A list that is named in `lengths` must
    have that length; from any other, an element past the end is missing.
    """

    def __init__(self, holders: Mapping[str, str], stored: pa.Schema, lengths: Mapping[str, int]) -> None:
        self._whole: dict[str, ColumnPath] = {}
        self._elements: dict[ColumnPath, dict[str, int]] = defaultdict(dict)
        self._lengths, types = lengths, {}
        for name, holder in holders.items():
            held = stored.field(holder).type
            if (steps := steps_to(name[len(holder) :], held)) is None:
                raise unknown_column(
                    name, [flat_name(path) for path, _ in leaves((holder,), held)], "a field"
                )
            types[name] = plain_type(type_at(steps, held))
            if steps and isinstance(index := steps[-1], int):
                self._elements[holder, *steps[:-1]][name] = index
            else:
                self._whole[name] = (holder, *steps)
        self.schema = pa.schema(types)

    def __call__(self, batch: pa.RecordBatch, label: str) -> dict[str, pa.Array]:
        columns = {name: column_at(batch, path) for name, path in self._whole.items()}
        for path, indices in self._elements.items():
            lists, name = column_at(batch, path), flat_name(path)
            found, expected = list_lengths(lists), self._lengths.get(name)
            if expected is not None and len(others := found[(found != expected) & (found >= 0)]):
                raise InputError(
                    f"In {label}, column {name!r} has a list of {counted(others[0], 'element')}, but the "
                    f"model's lists have {expected:,}. Build them as in training."
                )
            cut = _vector_elements if is_ml_vector(lists.type) else _list_elements
            columns |= zip(indices, cut(lists, found, np.array(list(indices.values()))), strict=True)
        return columns


def column_at(batch: pa.RecordBatch, path: Sequence[str | int]) -> pa.Array:
    """A field is missing wherever one of its parents is."""
    column = batch.column(path[0])
    for name in path[1:]:
        column = pc.struct_field(column, [[field.name for field in column.type].index(name)])
    return column


def list_lengths(lists: pa.Array) -> Int64s:
    """-1 for a missing list."""
    if not is_ml_vector(lists.type):
        return np.asarray(pc.list_value_length(lists).fill_null(-1), np.int64)
    form, size, _, values = lists.flatten()
    is_dense = pc.equal(form, _DENSE)
    return np.asarray(pc.if_else(is_dense, pc.list_value_length(values), size).fill_null(-1), np.int64)


def _list_elements(lists: pa.Array, lengths: Int64s, indices: Int64s) -> list[pa.Array]:
    values, sizes, n_rows = lists.flatten(), np.maximum(lengths, 0), len(lists)
    is_matrix = lengths.min() == lengths.max() > indices.max() and not values.null_count
    if is_matrix and not pa.types.is_decimal(values.type):
        return list(map(pa.array, values.to_numpy().reshape(n_rows, -1).T[indices]))
    places, is_absent = np.cumsum(sizes) - sizes + indices[:, None], indices[:, None] >= sizes
    taken = values.take(pa.array(places.ravel(), mask=is_absent.ravel()))
    return [taken.slice(start, n_rows) for start in range(0, len(taken), n_rows)]


def _vector_elements(vectors: pa.Array, lengths: Int64s, indices: Int64s) -> list[pa.Array]:
    """What a sparse vector does not list is zero."""
    form, _, listed, values = vectors.flatten()
    counts = np.maximum(list_lengths(values), 0)
    rows = np.repeat(np.arange(len(vectors)), counts)
    places = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    is_sparse = np.asarray(pc.not_equal(form, _DENSE).fill_null(False))
    places[is_sparse[rows]] = listed.filter(is_sparse).flatten().to_numpy()
    slots = np.asarray(pc.index_in(places, pa.array(indices)).fill_null(len(indices)))
    table = np.zeros((len(indices) + 1, len(vectors)))  # its last row takes the elements that nobody wants
    table[slots, rows] = values.flatten().to_numpy(zero_copy_only=False)
    table[:-1][indices[:, None] >= lengths] = np.nan
    return list(map(pa.array, table[:-1]))
