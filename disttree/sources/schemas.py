"""Reconcile the schemas of partitions, and bring their batches to the result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from disttree.columns.nested import element_type, has_fields
from disttree.columns.types import TEXT, common_type, describe_type, kind_of, plain_type
from disttree.errors import InputError, InputTypeError, reason

_CODED_TEXT = pa.dictionary(pa.int32(), TEXT)


def unify(names: Sequence[str], parts: Iterable[tuple[str, Mapping[str, pa.DataType]]]) -> pa.Schema:
    """One plain type for each column, from each labelled part's types."""
    types = dict.fromkeys(names, pa.null())
    first_seen: dict[str, tuple[str, pa.DataType]] = {}
    previous: Mapping[str, pa.DataType] = {}
    for label, found in parts:
        if found is previous or found == previous:
            continue
        previous = found
        for name in names:
            if name in found and not pa.types.is_null(found[name]):
                where, original = first_seen.setdefault(name, (label, found[name]))
                types[name] = _widened(name, types[name], found[name], (where, original), label)
    return pa.schema(types)


def _widened(
    name: str, so_far: pa.DataType, found: pa.DataType, first: tuple[str, pa.DataType], label: str
) -> pa.DataType:
    if kind_of(so_far) is None and kind_of(found) is None:
        return _common_nested(so_far, found)
    common = common_type(so_far, found)
    if common is None:
        raise InputTypeError(
            f"Column {name!r} is {describe_type(first[1])} in {first[0]} but {describe_type(found)} in "
            f"{label}. Rewrite one of them with the other's type, or leave the column out of the features."
        )
    return common


def _common_nested(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """Where two types clash, the first stands. Reading that column or field then gives the error."""
    if first == second or pa.types.is_null(first):
        return second
    if has_fields(first) and has_fields(second):
        types = {field.name: field.type for field in first}
        return pa.struct(
            types | {f.name: _common_nested(types.get(f.name, pa.null()), f.type) for f in second}
        )
    if all(element_type(each) is not None and not pa.types.is_struct(each) for each in (first, second)):
        return pa.large_list(common_type(first.value_type, second.value_type))
    if kind_of(first) is not None:
        return common_type(first, second) or first
    with suppress(pa.ArrowException):
        both = [pa.schema({"": each}) for each in (first, second)]
        return pa.unify_schemas(both, promote_options="permissive").field(0).type
    return first


def conform(
    columns: Mapping[str, pa.Array] | pa.RecordBatch, n_rows: int, schema: pa.Schema, label: str
) -> pa.RecordBatch:
    """Cast columns to the schema without changing a value. An absent column is all missing."""
    if isinstance(columns, pa.RecordBatch):
        if columns.schema.equals(schema) and TEXT not in schema.types:
            return columns.replace_schema_metadata()
        columns = dict(zip(columns.schema.names, columns.columns, strict=True))
    conformed = {}
    for field in schema:
        wanted = _CODED_TEXT if field.type == TEXT else field.type
        column = columns.get(field.name)
        if column is None or column.null_count == n_rows:
            conformed[field.name] = pa.nulls(n_rows, wanted)
            continue
        try:
            conformed[field.name] = _cast(column, wanted)
        except pa.ArrowException as error:
            raise InputTypeError(
                f"In {label}, column {field.name!r} does not fit the type {describe_type(wanted)} that the "
                f"rest of the data calls for: {reason(error)}. Give the column one type throughout."
            ) from error
    if not conformed:  # a batch without columns still has rows
        return pa.record_batch({"": pa.nulls(n_rows)}).select([])
    return pa.record_batch(conformed)


def _cast(column: pa.Array, wanted: pa.DataType) -> pa.Array:
    if wanted is not _CODED_TEXT and column.type == wanted:
        return column
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    if pa.types.is_dictionary(column.type):
        values = column.dictionary.cast(plain_type(column.type))
        if wanted == _CODED_TEXT and values.type == TEXT and not values.null_count:
            indices = column.indices if column.type.index_type == pa.int32() else column.indices.cast("int32")
            return pa.DictionaryArray.from_arrays(indices, values, safe=False)
        column = values.take(column.indices)
    if wanted == _CODED_TEXT:
        return column.cast(TEXT).dictionary_encode()
    if column.type == wanted:
        return column
    if has_fields(column.type) and has_fields(wanted):  # older Arrow cannot add or reorder fields
        own = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
        fields = [_cast(own.get(field.name, pa.nulls(len(column))), field.type) for field in wanted]
        return pa.StructArray.from_arrays(fields, fields=list(wanted), mask=column.is_null())
    if pa.types.is_floating(column.type):  # pandas holds integers that have nulls as floats
        column = pc.if_else(column.is_null(nan_is_null=True), None, column)
    return column.cast(wanted)


def is_nameless_index(name: str) -> bool:
    """pandas and Dask store such an index as a column, but it is not data."""
    return name.startswith("__index_level_") or name == "__null_dask_index__"


def pandas_categoricals(schema: pa.Schema) -> frozenset[str]:
    """Parquet keeps only string categoricals as dictionaries; pandas notes the others in the metadata."""
    with suppress(ValueError, KeyError, TypeError):  # other writers imitate it loosely
        columns = (schema.pandas_metadata or {"columns": []})["columns"]
        return frozenset(column["name"] for column in columns if column["pandas_type"] == "categorical")
    return frozenset()


def pandas_indexes(schema: pa.Schema) -> frozenset[str]:
    """The columns that pandas made of an index. A range is only described, and has none."""
    with suppress(ValueError, KeyError, TypeError):
        names = (schema.pandas_metadata or {})["index_columns"]
        return frozenset(name for name in names if isinstance(name, str))
    return frozenset()


def coalesce(batches: Iterable[pa.RecordBatch], n_rows: int) -> Iterator[pa.RecordBatch]:
    """Join small batches, so that many small files cost no more per row than one large one."""
    waiting: list[pa.RecordBatch] = []
    waiting_rows = 0
    for batch in batches:
        if 8 * len(batch) >= n_rows and not waiting:
            yield batch  # joining would cost it more than it saves
            continue
        waiting.append(batch)
        waiting_rows += len(batch)
        if 2 * waiting_rows >= n_rows:
            yield _joined(waiting)
            waiting, waiting_rows = [], 0
    if waiting_rows:
        yield _joined(waiting)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    """As `pa.concat_batches`, which needs pyarrow 19."""
    if len(batches) == 1:
        return batches[0]
    return pa.RecordBatch.from_struct_array(pa.concat_arrays([each.to_struct_array() for each in batches]))


def require_length(name: str, found: int, expected: int) -> None:
    if found != expected:
        raise InputError(
            f"{name} has {found:,} values but the data has {expected:,} rows. Give one value a row, or "
            "put it in the data and name its column."
        )
