"""One version of a table, read by the plan that its library gave. No later commit can change it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa

from disttree._io import Location
from disttree.columns import plain_type
from disttree.columns.nested import field_types, with_leaves
from disttree.errors import log
from disttree.sources.base import Request, Rows, Run, require_order
from disttree.sources.file_source import Constants, FileSource, total_bytes
from disttree.sources.listing import DataFile
from disttree.sources.parquet.files import ParquetFiles
from disttree.sources.schemas import is_nameless_index
from disttree.sources.stored import Contents
from disttree.sources.tables.deletes import Deletes, WithoutDeleted
from disttree.sources.where.syntax import Filter, parse


class TableFile(NamedTuple):
    location: Location
    constants: Constants  # for the columns that it does not hold
    deletes: Sequence[Deletes]


@dataclass(frozen=True)
class Snapshot:
    root: Location
    schema: pa.Schema  # from `declared_fields`
    files: list[TableFile]  # those that the table's own statistics do not rule out
    n_files: int  # with those that they do
    lineage: dict[str, Any]


class TableSource(FileSource):
    def __init__(self, snapshot: Snapshot, where: str | None, run: Run) -> None:
        self._snapshot, self._where = snapshot, where
        self.label, self.n_files = snapshot.lineage["table"], snapshot.n_files
        parsed = None if where is None else parse(where)
        named = (field for field in snapshot.schema if not is_nameless_index(field.name))
        schema = pa.schema([(field.name, with_leaves(field.type, lambda leaf: leaf)) for field in named])
        self._describe(schema.names, field_types(schema), parsed)
        self.files = [DataFile(each.location, {}, True) for each in snapshot.files]
        self._filters = {} if parsed is None else {file.path: parsed for file in self.files}
        self._parquet = ParquetFiles(self.files, run, snapshot.schema)
        version = snapshot.lineage["version"]
        log.info("%s, version %s: %d of %d files to read", self.label, version, len(self.files), self.n_files)

    def lineage(self) -> dict[str, Any]:
        size = {"files": len(self.files), "bytes": total_bytes(self.files)}
        return self._snapshot.lineage | size | {"where": self._where}

    def would_lose(self, target: Location) -> bool:
        root = self._snapshot.root
        is_in_metadata = any((root / name).holds(target) for name in ("_delta_log", "metadata"))
        return is_in_metadata or any(map(target.holds, [root, *(file.location for file in self.files)]))

    def _select(self, request: Request) -> Rows:
        rows = super()._select(request)
        if self.is_filtered or not any(file.deletes for file in self._snapshot.files):
            return rows
        # The files' rows include deleted ones, which would be reported as left out by a filter.
        return replace(rows, reading={name: n for name, n in rows.reading.items() if name != "rows_read"})

    def _contents(self, request: Request, filters: Mapping[str, Filter]) -> list[Contents]:
        by_path, contents = self._parquet.select(request, filters), []
        for file, described in zip(self.files, self._snapshot.files, strict=True):
            own = replace(by_path[file.path], categorical=frozenset())  # only the table's schema counts
            if described.deletes:
                group_rows = self._parquet.footers[file.path].group_rows
                own.pieces = [WithoutDeleted(piece, group_rows, described.deletes) for piece in own.pieces]  # type: ignore[arg-type]
            contents.append(own)
        return contents

    def _constants(self, request: Request, contents: list[Contents]) -> list[Constants]:
        wanted = set(request.columns)
        return [
            {
                name: value
                for name, value in file.constants.items()
                if name in wanted and name not in own.types
            }
            for file, own in zip(self._snapshot.files, contents, strict=True)
        ]

    def _schema(
        self, names: Sequence[str], contents: list[Contents], constants: list[Constants]
    ) -> pa.Schema:
        return pa.schema({name: plain_type(self._types[name]) for name in names})

    def _attached(self, request: Request, n_rows: int) -> dict[str, pa.ChunkedArray]:
        require_order(request.attached, "A table's")
        return {}
