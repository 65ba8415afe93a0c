"""Match a file's columns to its table's, which may have been renamed, dropped or added since it was written.

Each of a table's fields says in its metadata how files know it: by a field id, by other names, or both.
"""

import json
from collections.abc import Callable, Iterable

import pyarrow as pa

from disttree.errors import InputError

FIELD_ID, _STORED_NAMES = b"PARQUET:field_id", b"stored_names"

# A field's id and names in the files. With neither it is in no file, like Delta's partition columns.
Identify = Callable[[pa.Field], tuple[bytes | None, list[str]]]


def declared_fields(fields: Iterable[pa.Field], identify: Identify) -> list[pa.Field]:
    """A table's fields, each with the id and the names that `identify` gives it, at every depth."""
    declared = []
    for field in fields:
        field_id, stored_names = identify(field)
        metadata = {_STORED_NAMES: json.dumps(stored_names)} | (
            {} if field_id is None else {FIELD_ID: field_id}
        )
        declared.append(pa.field(field.name, _declared_type(field.type, identify), metadata=metadata))
    return declared


def _declared_type(arrow_type: pa.DataType, identify: Identify) -> pa.DataType:
    if pa.types.is_struct(arrow_type):
        return pa.struct(declared_fields(arrow_type, identify))
    if pa.types.is_map(arrow_type):
        return pa.map_(
            *(_declared_type(each, identify) for each in (arrow_type.key_type, arrow_type.item_type))
        )
    return (
        pa.list_(_declared_type(arrow_type.value_type, identify))
        if pa.types.is_nested(arrow_type)
        else arrow_type
    )


def renamed(stored: Iterable[pa.Field], declared: Iterable[pa.Field], label: object) -> list[pa.Field]:
    """The file's fields with the table's names. One that the table has dropped gets a name that none has."""
    declared = list(declared)
    by_id = {each.metadata[FIELD_ID]: each for each in declared if FIELD_ID in each.metadata}
    by_name = {name: each for each in declared for name in json.loads(each.metadata[_STORED_NAMES])}
    by_folded_name = {name.lower(): each for name, each in by_name.items()}
    fields = []
    for position, field in enumerate(stored):
        if by_id and FIELD_ID in (field.metadata or {}):
            match = by_id.get(field.metadata[FIELD_ID])
        elif by_id and not by_name:
            raise InputError(
                f"The table finds columns by their field ids, but {field.name!r} has none in {label}. "
                "Rewrite the file through the table, or give the table a name mapping."
            )
        else:
            match = by_name.get(field.name) or by_folded_name.get(field.name.lower())
        if match is None:
            fields.append(field.with_name(f"\0{position}"))
        else:
            fields.append(field.with_name(match.name).with_type(renamed_type(field.type, match.type, label)))
    return fields


def renamed_type(stored: pa.DataType, declared: pa.DataType, label: object) -> pa.DataType:
    if pa.types.is_struct(stored) and pa.types.is_struct(declared):
        return pa.struct(renamed(stored, declared, label))
    if pa.types.is_map(stored) and pa.types.is_map(declared):
        keys = renamed_type(stored.key_type, declared.key_type, label)
        return pa.map_(keys, renamed_type(stored.item_type, declared.item_type, label))
    if not (pa.types.is_list(declared) and pa.types.is_nested(getattr(stored, "value_type", pa.null()))):
        return stored
    element = renamed_type(stored.value_type, declared.value_type, label)
    if pa.types.is_large_list(stored):
        return pa.large_list(element)
    return pa.list_(element, getattr(stored, "list_size", -1))


def with_names_of(column: pa.Array | pa.ChunkedArray, named: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """A column as it was read, with the names that `renamed_type` gave the fields inside it."""
    arrow_type = _with_names(column.type, named)
    if isinstance(column, pa.ChunkedArray):
        return pa.chunked_array([each.view(arrow_type) for each in column.chunks], arrow_type)
    return column.view(arrow_type)


def _with_names(found: pa.DataType, named: pa.DataType) -> pa.DataType:
    """A field may have been read as a dictionary, or in another unit, than the footer says."""
    if not pa.types.is_struct(found):
        return named if pa.types.is_nested(found) else found
    return pa.struct(
        [(name.name, _with_names(own.type, name.type)) for own, name in zip(found, named, strict=True)]
    )
