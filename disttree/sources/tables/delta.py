"""Plan the reading of a Delta table. `deltalake` replays its log; the rows are left to the workers."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

from disttree._io import Location
from disttree._io.delta_tables import address_of, failing_as
from disttree.columns import Kind, kind_of, plain_type
from disttree.columns.nested import has_fields
from disttree.errors import InputError, InputTypeError, PathNotFoundError, listed
from disttree.sources.parquet.column_mapping import declared_fields
from disttree.sources.tables.deletes import Deletes, InlineVector, StoredVector
from disttree.sources.tables.formats import LakeFormat, format_at
from disttree.sources.tables.names import Delta
from disttree.sources.tables.snapshot import Snapshot, TableFile
from disttree.sources.where.bounds import FileBounds
from disttree.sources.where.syntax import parse

# The others are the library's to honour, or concern columns that no tree can test.
_READER_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview"),
}
_PHYSICAL_NAME, _ID = b"delta.columnMapping.physicalName", b"delta.columnMapping.id"
_DIGITS_OF_A_DOUBLE = 15
# Z85 is the standard library's base 85 in another alphabet.
_Z85_TO_B85 = bytes.maketrans(
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
)
_UUID_CHARACTERS = 20


def delta_snapshots(given: Delta, filters: Sequence[str | None]) -> list[Snapshot]:
    """One for each filter, all of the version that the first finds."""
    first = _delta_snapshot(replace(given, where=filters[0]))
    pinned = replace(given, version=first.lineage["version"], timestamp=None)
    return [first, *(_delta_snapshot(replace(pinned, where=where)) for where in filters[1:])]


def _delta_snapshot(given: Delta) -> Snapshot:
    root, where = Location.of(given.path), None if given.where is None else parse(given.where)
    if format_at(root) is not LakeFormat.DELTA:
        raise PathNotFoundError(f"There is no Delta table at {root}: it has no _delta_log. Check the path.")
    fix = "Check the version that you ask for, or pass a Spark dataframe of the table"
    with failing_as(InputError, root, "read", fix):
        table = _at_version(root, given)
        features = set(table.protocol().reader_features or ())
        if unknown := sorted(features - _READER_FEATURES):
            raise InputError(
                f"The Delta table {root} needs the reader feature {listed(unknown)}, which disttree lacks. "
                "Pass a Spark dataframe of the table."
            )
        schema, described = pa.schema(table.schema().to_arrow()), table.metadata()
        actions = pa.table(table.get_add_actions(flatten=False)).combine_chunks()
    mode = described.configuration.get("delta.columnMapping.mode", "none")
    n_files, partitions = len(actions), _by_name(actions, "partition", schema)
    if where is not None and n_files:
        is_widened = any(each.startswith("typeWidening") for each in features)
        kept = _bounds(actions, partitions, schema, is_widened).may_match(where)
        actions, partitions = actions.filter(kept), {k: v.filter(kept) for k, v in partitions.items()}
    if len(actions) and (lacking := set(described.partition_columns).difference(partitions)):
        raise InputError(
            f"The log of {root} has no values for {listed(sorted(lacking))}. Restore it from a copy."
        )
    entries = actions.select(
        [each for each in ("path", "size_bytes", "deletion_vector") if each in actions.schema.names]
    )
    files = [
        _file(root, entry, {name: values[index] for name, values in partitions.items()})
        for index, entry in enumerate(entries.to_pylist())
    ]
    stored = [each for each in schema if each.name not in described.partition_columns]
    declared = {each.name: each for each in declared_fields(schema, lambda field: (None, []))}
    declared |= {each.name: each for each in declared_fields(stored, partial(_identity, mode))}
    lineage = {"format": "delta", "table": str(root), "version": table.version()}
    return Snapshot(root, pa.schema(declared.values()), files, n_files, lineage)


def _at_version(root: Location, given: Delta) -> DeltaTable:
    version = given.version
    if version is not None and given.timestamp is not None:
        raise InputError("Both a version and a timestamp were given for the table. Give only one of them.")
    if version is not None and (
        isinstance(version, bool) or not isinstance(version, int | np.integer) or version < 0
    ):
        raise InputTypeError(f"The table's version is {version!r}. Give a whole number from 0 up.")
    uri, options = address_of(root)
    table = DeltaTable(uri, None if version is None else int(version), options)
    if given.timestamp is not None:
        _go_back(table, root, _moment(given.timestamp))
    return table


def _moment(timestamp: Any) -> datetime:
    try:
        moment = timestamp if isinstance(timestamp, datetime) else datetime.fromisoformat(str(timestamp))
    except ValueError:
        raise InputError(
            f"The timestamp {timestamp!r} is no ISO 8601 time. Write it as in 2026-01-31T18:30:00Z."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _go_back(table: DeltaTable, root: Location, moment: datetime) -> None:
    """A commit's time is that of its file in the log, unless the commit itself records one."""
    version: int | None
    if table.metadata().configuration.get("delta.enableInCommitTimestamps") == "true":
        times = (
            (each["version"], each.get("inCommitTimestamp") or each["timestamp"]) for each in table.history()
        )
        if (
            version := next((each for each, ms in times if ms <= 1000 * moment.timestamp()), None)
        ) is not None:
            table.load_as_version(version)
    else:
        table.load_as_version(moment)  # which gives the first version for any earlier time
        commit = root / f"_delta_log/{table.version():020d}.json"
        version = table.version() if int(1000 * _written(commit)) <= 1000 * moment.timestamp() else None
    if version is None:
        raise InputError(
            f"The Delta table {root} has no version as old as {moment.isoformat()}. Give a later time, or a "
            "version. Copying a table's files renews their times."
        )


def _written(file: Location) -> float:
    if file.store is None:
        return Path(file.path).stat().st_mtime
    return float(file.ask(partial(file.store.modified, file.path)).timestamp())


def _identity(mode: str, field: pa.Field) -> tuple[bytes | None, list[str]]:
    if mode == "none":
        return None, [field.name]
    return (field.metadata[_ID], []) if mode == "id" else (None, [field.metadata[_PHYSICAL_NAME].decode()])


def _by_name(actions: pa.Table, key: str, schema: pa.Schema) -> dict[str, pa.Array]:
    """One of the log's structs, such as the minima, by the flat names of the columns in it."""
    return _leaves(actions[key].combine_chunks(), schema, "") if key in actions.schema.names else {}


def _leaves(values: pa.StructArray, fields: Any, prefix: str) -> dict[str, pa.Array]:
    """The library gives some under their physical names, and with a renamed column only those are sure."""
    found: dict[str, pa.Array] = {}
    known = {(each.metadata or {}).get(_PHYSICAL_NAME, each.name): each for each in fields}
    for own, column in zip(values.type, values.flatten(), strict=True):
        if (field := known.get((own.metadata or {}).get(_PHYSICAL_NAME, own.name))) is None:
            continue
        if has_fields(field.type):
            found = _leaves(column, field.type, f"{prefix}{field.name}.") | found
        elif kind_of(field.type) is not None or not prefix:
            found[prefix + field.name] = column
    return found


def _bounds(
    actions: pa.Table, partitions: dict[str, pa.Array], schema: pa.Schema, is_widened: bool
) -> FileBounds:
    lowest, highest = (_by_name(actions, key, schema) for key in ("min", "max"))
    names = [name for name in lowest if name in highest and _is_exact(lowest[name].type, is_widened)]
    return FileBounds(
        len(actions),
        {name: _plain(values) for name, values in partitions.items()},
        {name: _plain(lowest[name]) for name in names},
        {name: _raised(_plain(highest[name])) for name in names},
    )


def _plain(values: pa.Array) -> pa.Array:
    return values.cast(plain_type(values.type))


def _is_exact(arrow_type: pa.DataType, is_widened: bool) -> bool:
    """Writers pass decimals through doubles, and the text of a float32 is another number as a float64."""
    if pa.types.is_decimal(arrow_type):
        return bool(arrow_type.precision <= _DIGITS_OF_A_DOUBLE)
    return kind_of(arrow_type) is not None and not (is_widened and pa.types.is_floating(arrow_type))


def _raised(highest: pa.Array) -> pa.Array:
    """Writers cut timestamps to milliseconds, and may cut long strings short."""
    if pa.types.is_timestamp(highest.type):
        return pc.add(highest, pa.scalar(1, pa.duration("ms")))
    if kind_of(highest.type) is Kind.STRING:
        return pc.binary_join_element_wise(highest, *pa.array(["\U0010ffff", ""], highest.type))
    return highest


def _file(root: Location, entry: dict[str, Any], constants: dict[str, pa.Scalar]) -> TableFile:
    place, vector = _located(root, entry["path"]), entry.get("deletion_vector")
    deletes = [_deletes(root, vector)] if vector and vector["storageType"] else []
    return TableFile(Location(place.path, place.store, entry["size_bytes"]), constants, deletes)


def _located(root: Location, uri: str) -> Location:
    """A clone names its source's files in full."""
    is_absolute = "://" in uri or uri.startswith(("file:", "/"))
    return Location.of(unquote(uri)) if is_absolute else root / unquote(uri)


def _deletes(root: Location, vector: dict[str, Any]) -> Deletes:
    kind, text, size = vector["storageType"], vector["pathOrInlineDv"], vector["sizeInBytes"]
    if kind == "i":
        return InlineVector(_z85(text)[:size], f"the log of {root}")
    if kind == "p":
        return StoredVector(_located(root, text), vector["offset"] or 1, size)
    folder, name = text[:-_UUID_CHARACTERS], UUID(bytes=_z85(text[-_UUID_CHARACTERS:]))
    return StoredVector((root / folder) / f"deletion_vector_{name}.bin", vector["offset"] or 1, size)


def _z85(text: str) -> bytes:
    return base64.b85decode(text.encode().translate(_Z85_TO_B85))
