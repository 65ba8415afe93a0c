"""Name what lies inside a column: a struct's fields are `address.city`, a list's elements `embedding[0]`."""

import re
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from disttree.columns.types import OBJECT, Kind, kind_of

ColumnPath = tuple[str | int, ...]  # a column's name, then fields' names, then perhaps an element's index

MOST_ELEMENTS = 10_000  # of a list whose every element is to be a feature
_ML_VECTOR = ["type", "size", "indices", "values"]
_INDEX = re.compile(r"\[(0|[1-9]\d{0,8})]")
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def flat_name(path: ColumnPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]


def names_along(path: ColumnPath) -> list[str]:
    """Of the column, of each parent below it, and of the path itself."""
    return [flat_name(path[: depth + 1]) for depth in range(len(path))]


def is_ml_vector(arrow_type: pa.DataType) -> bool:
    """Spark stores its dense and sparse vectors as this struct, in Arrow and in Parquet."""
    is_alike = pa.types.is_struct(arrow_type) and [each.name for each in arrow_type] == _ML_VECTOR
    return is_alike and all(isinstance(arrow_type.field(name).type, _LISTS) for name in _ML_VECTOR[2:])


def has_fields(arrow_type: pa.DataType) -> bool:
    is_struct = pa.types.is_struct(arrow_type) and arrow_type.num_fields > 0
    return is_struct and arrow_type != OBJECT and not is_ml_vector(arrow_type)


def element_type(arrow_type: pa.DataType) -> pa.DataType | None:
    """Of a list of numbers or an ML vector. None for any other type."""
    if is_ml_vector(arrow_type):
        return pa.float64()
    if isinstance(arrow_type, _LISTS) and kind_of(arrow_type.value_type) in (Kind.NUMBER, Kind.EMPTY):
        return arrow_type.value_type
    return None


def leaves(path: ColumnPath, arrow_type: pa.DataType) -> Iterator[tuple[ColumnPath, pa.DataType]]:
    """A struct's fields at every depth, or else the column itself. A list is one leaf."""
    if not has_fields(arrow_type):
        yield path, arrow_type
        return
    for field in arrow_type:
        yield from leaves((*path, field.name), field.type)


def field_types(fields: Iterable[pa.Field], prefix: str = "") -> dict[str, pa.DataType]:
    """By flat name, of the columns and of their structs' fields. Of two with one name, the outer counts."""
    own = {prefix + field.name: field.type for field in fields}
    inner = (field_types(each, f"{name}.") for name, each in own.items() if has_fields(each))
    return {name: each for types in inner for name, each in types.items()} | own


def steps_to(ending: str, arrow_type: pa.DataType) -> ColumnPath | None:
    """The steps that the end of a name, such as `.city` or `[0]`, stands for. None if the type lacks them.

    A column without a value has no type to ask, so anything may lie in it, and no step is needed.
    """
    if not ending or pa.types.is_null(arrow_type):
        return ()
    if element_type(arrow_type) is not None:
        return (int(index[1]),) if (index := _INDEX.fullmatch(ending)) else None
    for field in arrow_type if has_fields(arrow_type) else ():
        rest = ending.removeprefix(f".{field.name}")
        if rest != ending and rest[:1] in ".[" and (below := steps_to(rest, field.type)) is not None:
            return (field.name, *below)
    return None


def type_at(steps: ColumnPath, arrow_type: pa.DataType) -> pa.DataType:
    for step in steps:
        if isinstance(step, int):
            return element_type(arrow_type)
        arrow_type = next(field.type for field in arrow_type if field.name == step)
    return arrow_type


def with_leaves(arrow_type: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """The same structs, lists and maps, without their fields' metadata, round changed types."""
    if pa.types.is_struct(arrow_type):
        return pa.struct([(field.name, with_leaves(field.type, change)) for field in arrow_type])
    if pa.types.is_map(arrow_type):
        return pa.map_(with_leaves(arrow_type.key_type, change), with_leaves(arrow_type.item_type, change))
    is_list = isinstance(arrow_type, _LISTS)
    return pa.list_(with_leaves(arrow_type.value_type, change)) if is_list else change(arrow_type)


def possible_parents(name: str) -> Iterator[str]:
    """Each start of the name that could be a column's or a field's, the longest first."""
    return (name[:end] for end in range(len(name) - 1, 0, -1) if name[end] in ".[")
