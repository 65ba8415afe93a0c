"""Say a filter in pyiceberg's terms, so that it skips files by their partitions and their statistics."""

import functools
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyiceberg import expressions
from pyiceberg.schema import Schema

from disttree.columns import Kind, kind_of, plain_type
from disttree.sources.where.matching import in_own_type
from disttree.sources.where.syntax import Column, Filter, Joined, Test

_PREDICATES: dict[str, Any] = {
    "=": expressions.EqualTo,
    "<": expressions.LessThan,
    "<=": expressions.LessThanOrEqual,
    ">": expressions.GreaterThan,
    ">=": expressions.GreaterThanOrEqual,
}


def row_filter(node: Filter | None, schema: Schema, types: Mapping[str, pa.DataType], current: Schema) -> Any:
    """True for every row that matches, and perhaps others. pyiceberg knows only the `current` names."""
    if isinstance(node, Joined):
        parts = (row_filter(part, schema, types, current) for part in node.parts)
        return functools.reduce(expressions.And if node.needs_all else expressions.Or, parts)
    if node is None or node.column not in types or any(isinstance(each, Column) for each in node.values):
        return expressions.AlwaysTrue()
    stored_as = plain_type(types[node.column])
    name = current.find_column_name(schema.find_field(node.column).field_id)
    if name is None or kind_of(stored_as) in (None, Kind.EMPTY) or getattr(stored_as, "unit", "") == "ns":
        return expressions.AlwaysTrue()
    # NaN is missing here and not there, and pyiceberg overlooks that a required field's parent may be null.
    if node.operator == "is null" and (pa.types.is_floating(stored_as) or "." in name):
        return expressions.AlwaysTrue()
    return _predicate(node, name, stored_as)


def _predicate(test: Test, name: str, stored_as: pa.DataType) -> Any:
    operator, values = in_own_type(test, stored_as) if test.values else (test.operator, [])
    literals = [each.value if pa.types.is_temporal(stored_as) else each.as_py() for each in values]
    if operator in _PREDICATES:
        return _PREDICATES[operator](name, *literals)
    if operator == "in":
        return expressions.In(name, literals)
    if operator == "is null":
        return expressions.IsNull(name)
    return expressions.AlwaysFalse() if operator == "never" else expressions.AlwaysTrue()
