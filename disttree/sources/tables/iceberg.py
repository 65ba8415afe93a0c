"""Plan the reading of an Iceberg table. `pyiceberg` reads its manifests; the rows are left to the workers."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import pyarrow as pa
from pyiceberg.catalog import load_catalog
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io import FileIO, InputFile
from pyiceberg.io.fsspec import FsspecFileIO
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable, Table
from pyiceberg.transforms import IdentityTransform

from disttree._io import Location, is_url
from disttree._io.storage.clients import current_options, without_secrets
from disttree.columns import kind_of
from disttree.columns.nested import field_types
from disttree.errors import DisttreeError, InputError, InputTypeError, PathNotFoundError, redacted
from disttree.sources.parquet.column_mapping import FIELD_ID, declared_fields
from disttree.sources.tables import formats
from disttree.sources.tables.deletes import Deletes, PositionalDeletes, PuffinVectors
from disttree.sources.tables.iceberg_filter import row_filter
from disttree.sources.tables.names import Iceberg
from disttree.sources.tables.snapshot import Snapshot, TableFile
from disttree.sources.where.syntax import Filter, parse

_CATALOG_NAME = re.compile(r"[^./\\]+(\.[^./\\]+){2,}")
_STORE_PROPERTIES = ("s3.", "client.", "adls.", "gcs.")
_REWRITE = "Rewrite its data files, as with Spark's rewrite_data_files, or pass a Spark dataframe of it"

Locate = Callable[[str], Location]


def iceberg_snapshots(given: Iceberg, filters: Sequence[str | None]) -> list[Snapshot]:
    """One for each filter, all from one loading of the table."""
    parsed = [None if where is None else parse(where) for where in filters]
    if not isinstance(given.table, Table | str | os.PathLike):
        raise InputTypeError("`Iceberg` takes a pyiceberg table, a metadata file, or catalog.namespace.name.")
    label = _label(given.table)
    with _explained(label):
        table = _loaded(given.table)
        snapshot = _chosen(table, given.snapshot, label)
        # An earlier snapshot has the columns of its time. The current one, and a branch, have today's.
        is_earlier = snapshot and given.snapshot is not None and not _is_branch(table, given.snapshot)
        schema = table.scan(snapshot_id=snapshot.snapshot_id).projection() if is_earlier else table.schema()
        fields = declared_fields(
            schema_to_pyarrow(schema), partial(_identity, _stored_names(table.name_mapping()))
        )
        types = field_types(fields)
        summary = (snapshot and snapshot.summary) or {}
        if int(summary.get("total-equality-deletes") or 0):
            raise _equality_deletes(label)
        locate, defaults = _locator(table), _defaults(schema, types, label)

        def planned(where: Filter | None) -> list[TableFile]:
            kept = row_filter(where, schema, types, table.schema())
            tasks = table.scan(kept, snapshot_id=snapshot.snapshot_id).plan_files() if snapshot else []
            return [_file(task, defaults | _partition(table, task, schema, types), locate) for task in tasks]

        plans = list(map(planned, parsed))
    lineage = {"format": "iceberg", "table": label, "version": snapshot and snapshot.snapshot_id}
    lineage["schema_id"] = schema.schema_id
    root, n_files = locate(table.location()), int(summary.get("total-data-files") or 0)
    return [Snapshot(root, pa.schema(fields), files, n_files or len(files), lineage) for files in plans]


def _label(table: Any) -> str:
    if not isinstance(table, Table):
        return os.fspath(table) if _is_in_catalog(table) else str(Location.of(table))
    if isinstance(table, StaticTable):
        return redacted(table.metadata_location)
    return ".".join((table.catalog.name, *table.name()))


def _is_in_catalog(table: str | os.PathLike[str]) -> bool:
    is_name = (
        isinstance(table, str) and _CATALOG_NAME.fullmatch(table) and not table.endswith(".metadata.json")
    )
    return bool(is_name) and not Path(table).exists()


@contextmanager
def _explained(label: str) -> Iterator[None]:
    """The errors of pyiceberg, its catalogs and their clients share no base class."""
    try:
        yield
    except (DisttreeError, MemoryError):
        raise
    except Exception as error:
        if "equality deletes" in str(error):
            raise _equality_deletes(label) from None
        raise (PathNotFoundError if isinstance(error, FileNotFoundError) else InputError)(
            f"Cannot read the Iceberg table {label}: {without_secrets(error, current_options())}. "
            "Check its name or path, and the catalog's settings."
        ) from None


def _equality_deletes(label: str) -> InputError:
    return InputError(
        f"The Iceberg table {label} has equality deletes, which disttree cannot apply. {_REWRITE}."
    )


def _loaded(table: Any) -> Table:
    if isinstance(table, Table):
        return table
    if _is_in_catalog(table):
        catalog, _, name = table.partition(".")
        return load_catalog(catalog).load_table(name)
    file, io = Location.of(table), _ThroughLocations(_with_own_options())
    if not file.name.endswith((".metadata.json", ".metadata.json.gz")):
        file = _hinted(file)
    metadata = FromInputFile.table_metadata(_Input(file))
    return StaticTable(("static", file.name), metadata, str(file), io, NoopCatalog("static"))


def _hinted(root: Location) -> Location:
    """Without a catalog, only this file says which metadata was committed. The newest may not have been."""
    try:
        hint = (root / "metadata/version-hint.text").read().decode().strip()
    except FileNotFoundError:
        if formats.format_at(root) is formats.LakeFormat.ICEBERG:
            raise formats.Table(root, formats.LakeFormat.ICEBERG).refusal() from None
        raise PathNotFoundError(
            f"There is no Iceberg table at {root}. Give its .metadata.json file, or catalog.namespace.name."
        ) from None
    return root / f"metadata/{'v' * hint.isdigit()}{hint.removesuffix('.metadata.json')}.metadata.json"


def _chosen(table: Table, snapshot: int | str | None, label: str) -> Any:
    """None for a table that has had no commit."""
    if snapshot is None:
        return table.current_snapshot()
    by_id = {str(each.snapshot_id): each for each in table.snapshots()}
    if (found := table.snapshot_by_name(str(snapshot)) or by_id.get(str(snapshot))) is None:
        raise InputError(
            f"The Iceberg table {label} has no snapshot, tag or branch {snapshot!r}. It may have expired. "
            f"Give one that it has, such as {next(reversed(by_id), None)}."
        )
    return found


def _is_branch(table: Table, name: object) -> bool:
    return (ref := table.refs().get(str(name))) is not None and ref.snapshot_ref_type == "branch"


def _stored_names(mapping: Iterable[Any] | None) -> dict[int, list[str]]:
    """By field id, for files that were added to the table as they were, and have no ids."""
    names: dict[int, list[str]] = {}
    for field in mapping or ():
        names |= {field.field_id: field.names} | _stored_names(field.fields)
    return names


def _identity(stored_names: dict[int, list[str]], field: pa.Field) -> tuple[bytes, list[str]]:
    return field.metadata[FIELD_ID], stored_names.get(int(field.metadata[FIELD_ID]), [])


def _defaults(schema: Any, types: dict[str, pa.DataType], label: str) -> dict[str, pa.Scalar]:
    """What a column holds in the files that are older than it is."""
    fields = {name: schema.find_field(name) for name in types}
    defaults = {
        name: field.initial_default for name, field in fields.items() if field.initial_default is not None
    }
    if inner := [name for name in defaults if name not in {field.name for field in schema.fields}]:
        raise InputError(
            f"The Iceberg table {label} has a default for the nested field {inner[0]!r}, which disttree "
            "cannot apply. Pass a Spark dataframe of it."
        )
    return {name: pa.scalar(value, types[name]) for name, value in defaults.items()}


def _partition(table: Table, task: Any, schema: Any, types: dict[str, pa.DataType]) -> dict[str, pa.Scalar]:
    """A file that came from a hive layout lacks the columns that it is partitioned by."""
    values = {}
    for position, field in enumerate(table.specs()[task.file.spec_id].fields):
        name = schema.find_column_name(field.source_id)
        if isinstance(field.transform, IdentityTransform) and name in types and kind_of(types[name]):
            values[name] = pa.scalar(task.file.partition[position], types[name])
    return values


def _file(task: Any, constants: dict[str, pa.Scalar], locate: Locate) -> TableFile:
    def sized(file: Any, *formats: str) -> Location:
        if file.file_format.name not in formats:
            raise InputError(
                f"{redacted(file.file_path)} is {file.file_format.name}, and disttree reads only the Parquet "
                f"files of an Iceberg table. {_REWRITE}."
            )
        place = locate(file.file_path)
        return Location(place.path, place.store, file.file_size_in_bytes)

    deletes: list[Deletes] = []
    for file in task.delete_files:
        kind = PuffinVectors if file.file_format.name == "PUFFIN" else PositionalDeletes
        deletes.append(kind(sized(file, "PARQUET", "PUFFIN"), task.file.file_path))
    return TableFile(sized(task.file, "PARQUET"), constants, deletes)


def _locator(table: Table) -> Locate:
    """A catalog may hand out the credentials for its tables' files."""
    properties = table.io.properties
    if current_options() or not any(key.startswith(_STORE_PROPERTIES) for key in properties):
        return Location.of
    stores = FsspecFileIO(properties)

    def locate(url: str) -> Location:
        if not is_url(url):
            return Location.of(url)
        parts = urlparse(url)
        store = stores.get_fs(parts.scheme, parts.hostname)
        return Location(store._strip_protocol(url), store)

    return locate


def _with_own_options() -> Locate:
    """pyiceberg reads manifests in its own threads, which do not have this one's storage options."""
    context = copy_context()
    return lambda url: context.copy().run(Location.of, url)


class _Input(InputFile):
    def __init__(self, file: Location) -> None:
        super().__init__(str(file))
        self._file = file

    def __len__(self) -> int:
        return self._file.measured().size or 0

    def exists(self) -> bool:
        return self._file.exists() if self._file.store else Path(self._file.path).exists()

    def open(self, seekable: bool = True) -> Any:
        return self._file.open()


class _ThroughLocations(FileIO):
    """Reads as the rest of disttree does. pyiceberg would import any class that the table names."""

    def __init__(self, locate: Locate) -> None:
        super().__init__()
        self._locate = locate

    def new_input(self, location: str) -> InputFile:
        return _Input(self._locate(location))

    def new_output(self, location: str) -> Any:
        raise PermissionError("a table is only read")

    def delete(self, location: Any) -> None:
        raise PermissionError("a table is only read")
