"""What one Parquet file's footer says of its columns and row groups."""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from disttree._io import Location
from disttree.columns import plain_type
from disttree.columns.nested import has_fields
from disttree.sources.base import require_few_columns
from disttree.sources.parquet.column_mapping import renamed
from disttree.sources.parquet.opening import bytes_of
from disttree.sources.schemas import is_nameless_index, pandas_categoricals, pandas_indexes


class Place(NamedTuple):
    """Where a column, or a field of a struct, is in a file."""

    path: tuple[str, ...]  # by the file's own names
    leaves: range  # Parquet's columns that hold it


@dataclass(frozen=True)
class Footer:
    location: Location
    columns: tuple[str, ...]
    types: dict[str, pa.DataType]  # of the columns, and of every field of a struct by its flat name
    places: dict[str, Place]
    group_rows: list[int]
    int96: dict[str, str | None]  # Spark's and Impala's timestamps, which have no unit, and their zones
    categorical: frozenset[str]
    enums: frozenset[str]  # text that Arrow reads as bytes
    repeated: frozenset[str]  # names that several columns have
    indexes: frozenset[str]  # columns that pandas reads as an index
    extensions: bytes  # the fields that have extension types, as a serialized schema; empty if none has

    def has_schema_of(self, other: "Footer") -> bool:
        if self.types is other.types:
            return True
        return replace(other, location=self.location, group_rows=self.group_rows) == self


def read_footers(table: pa.Schema | None, paths: Sequence[Location]) -> list[Footer]:
    """Columns get the names that they have in the files' `table`, if there is one.

    Neighbours mostly have one schema. It is then read once, and they share its types.
    """
    footers: list[Footer] = []
    last, last_schema, is_flat = None, pa.schema([]), False
    for path in paths:
        with bytes_of(path) as source:
            reader = pq.ParquetReader()
            reader.open(source)
            metadata = reader.metadata
            group_rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
            is_alike = last and metadata.schema.equals(last.schema) and metadata.metadata == last.metadata
            # That compares the leaves alone, and not the names and ids of their parents.
            if is_alike and (is_flat or reader.schema_arrow.equals(last_schema, check_metadata=True)):
                footers.append(replace(footers[-1], location=path, group_rows=group_rows))
                continue
            last, last_schema = metadata, reader.schema_arrow
            is_flat = table is None and not any(map(pa.types.is_nested, last_schema.types))
            footers.append(_footer(path, last_schema, metadata, group_rows, table))
    return footers


def _footer(
    path: Location, schema: pa.Schema, metadata: pq.FileMetaData, rows: list[int], table: pa.Schema | None
) -> Footer:
    require_few_columns(len(schema), str(path))
    named = list(schema) if table is None else renamed(schema, table, path)
    # A column goes before a field that has its name, and so it is the one that is found.
    nodes = sorted(_nodes(named, schema, "", (), 0), key=lambda node: len(node[1].path) > 1)
    fields, places = {}, {}
    for field, place in nodes:
        if field.name not in fields and not is_nameless_index(field.name):
            fields[field.name], places[field.name] = field, place
    counts = Counter((field.name, len(place.path) > 1) for field, place in nodes)
    types = {name: field.type for name, field in fields.items()}
    vague = [name for name, each in types.items() if pa.types.is_timestamp(each) or _is_bytes(each)]
    leaves = {name: metadata.schema.column(places[name].leaves[0]) for name in vague}
    extensions = [field for field in fields.values() if _is_extension(field)]
    return Footer(
        location=path,
        columns=tuple(name for name, place in places.items() if len(place.path) == 1),
        types=types,
        places=places,
        group_rows=rows,
        int96=_zones([name for name, leaf in leaves.items() if leaf.physical_type == "INT96"], metadata),
        categorical=pandas_categoricals(schema),
        enums=frozenset(name for name, leaf in leaves.items() if leaf.logical_type.type == "ENUM"),
        repeated=frozenset(name for (name, _), count in counts.items() if count > 1),
        indexes=pandas_indexes(schema).intersection(types),
        extensions=pa.schema(extensions).serialize().to_pybytes() if extensions else b"",
    )


def _nodes(
    named: Iterable[pa.Field], stored: Iterable[pa.Field], prefix: str, above: tuple[str, ...], first: int
) -> Iterator[tuple[pa.Field, Place]]:
    """Each column and each field of a struct, under its flat name."""
    for field, as_stored in zip(named, stored, strict=True):
        place = Place((*above, as_stored.name), range(first, first + _n_leaves(field.type)))
        yield field.with_name(prefix + field.name) if prefix else field, place
        if has_fields(field.type):
            yield from _nodes(field.type, as_stored.type, f"{prefix}{field.name}.", place.path, first)
        first = place.leaves.stop


def _n_leaves(arrow_type: pa.DataType) -> int:
    storage = getattr(arrow_type, "storage_type", arrow_type)
    if not pa.types.is_nested(storage):
        return 1
    return sum(_n_leaves(storage.field(index).type) for index in range(storage.num_fields))


def _is_extension(field: pa.Field) -> bool:
    return isinstance(field.type, pa.BaseExtensionType) or b"ARROW:extension:name" in (field.metadata or {})


def _is_bytes(arrow_type: pa.DataType) -> bool:
    return bool(plain_type(arrow_type) == pa.binary())


def _zones(int96: list[str], metadata: pq.FileMetaData) -> dict[str, str | None]:
    """INT96 is an instant in UTC to Spark. Arrow's writers note the type that they were given."""
    zones: dict[str, str | None] = dict.fromkeys(int96, "UTC")
    if int96 and (noted := (metadata.metadata or {}).get(b"ARROW:schema")):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(noted)))
        given = (field for field, _ in _nodes(schema, schema, "", (), 0) if field.name in zones)
        zones |= {field.name: getattr(plain_type(field.type), "tz", None) for field in given}
    return zones
