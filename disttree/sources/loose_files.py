"""A data set of Parquet or CSV files, whose schemas need not agree."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from disttree._io import Location
from disttree.columns import Kind, kind_of
from disttree.errors import InputError, listed, log, redacted, warn
from disttree.sources.base import RECORDED_PATHS, Request, Run
from disttree.sources.dataframes.memory import attached_column
from disttree.sources.file_source import Constants, FileSource, total_bytes
from disttree.sources.files import Files
from disttree.sources.hive import folder_column
from disttree.sources.listing import DataFile, warn_of_numbered_files
from disttree.sources.parquet.files import ParquetFiles
from disttree.sources.schemas import unify
from disttree.sources.stored import Contents, FileFormat
from disttree.sources.where import matching
from disttree.sources.where.syntax import Filter, parse


class LooseFiles(FileSource):
    """`found` are the files that the patterns of `given` stand for."""

    def __init__(self, given: Files, found: list[DataFile], run: Run) -> None:
        patterns, self._given, self._every_file = given.patterns, given, found
        self.label = redacted(patterns[0] if len(patterns) == 1 else listed(patterns, 3))
        self._places = [Location.of(pattern) for pattern in patterns]
        where = None if given.where is None else parse(given.where)
        folders = [file.folder_values for file in found]
        left = [True] * len(found) if where is None else matching.given_folders(where, folders)
        self._filters = {file.path: each for file, each in zip(found, left, strict=True) if each is not True}
        # Files in folders that the filter rules out are never opened, unless one must lend its columns.
        self.files = [file for file in found if self._filters.get(file.path) is not False] or found[:1]
        self.n_files = len(found)
        parquet = ParquetFiles([file for file in self.files if file.is_parquet], run)
        self._formats: dict[bool, FileFormat] = {True: parquet}
        self.stored_indexes = parquet.indexes
        if text := [file for file in self.files if not file.is_parquet]:
            from disttree.sources.csv.files import CsvFiles

            self._formats[False] = CsvFiles(text, given)
            self.hint = (
                " If the header or the separator was mistaken, set `skip_rows`, or `separator` "
                "(to `whitespace` if the columns are lined up)."
            )
        stored = [name for file in self.files for name in self._formats[file.is_parquet].columns(file)]
        columns = list(dict.fromkeys(stored + [key for each in folders for key in each]))
        self._describe(columns, parquet.known_types(), where)
        log.info("%s: %d of %d files to read", self.label, len(self.files), len(found))

    def with_filter(self, where: str | None, run: Run) -> Self:
        """The same listing under another filter, whatever has been written since."""
        other = copy(self)
        LooseFiles.__init__(other, replace(self._given, where=where), self._every_file, run)
        return other

    def lineage(self) -> dict[str, Any]:
        return {
            "format": "parquet" if self.files[0].is_parquet else "csv",
            "paths": [str(place) for place in self._places[:RECORDED_PATHS]],
            "files": len(self.files),
            "bytes": total_bytes(self.files),
            "where": self._given.where,
        }

    def would_lose(self, target: Location) -> bool:
        return any(target.holds(file.location) for file in self._every_file)

    def would_read(self, target: Location, is_csv: bool) -> bool:
        is_passed_over = is_csv and self.files[0].is_parquet
        return not is_passed_over and any(folder.holds(target) for folder in self._places)

    def _contents(self, request: Request, filters: Mapping[str, Filter]) -> list[Contents]:
        by_path = {k: v for each in self._formats.values() for k, v in each.select(request, filters).items()}
        return [by_path[file.path] for file in self.files]

    def _constants(self, request: Request, contents: list[Contents]) -> list[Constants]:
        """The values that only a file's folders hold. A filter changes no type."""
        keys, values = {key for file in self.files for key in file.folder_values}, {}
        for key in keys.intersection(request.columns):
            texts = {file.folder_values[key] for file in self._every_file if key in file.folder_values}
            values[key] = folder_column(texts, request.expected.get(key) or _stored_kind(key, contents))
        return [
            {k: values[k][v] for k, v in file.folder_values.items() if k in values and k not in own.types}
            for file, own in zip(self.files, contents, strict=True)
        ]

    def _schema(
        self, names: Sequence[str], contents: list[Contents], constants: list[Constants]
    ) -> pa.Schema:
        has_rows = any(each.has_rows for each in contents)
        parts = {}
        for file, own, values in zip(self.files, contents, constants, strict=True):
            if own.has_rows or not has_rows:
                parts[file.path] = own.types | {k: v.type for k, v in values.items()} if values else own.types
        incomplete = {path: types for path, types in parts.items() if len(types) < len(names)}
        for name in names:
            if lacking := [path for path, types in incomplete.items() if name not in types]:
                warn(
                    f"Column {name!r} is absent from {len(lacking):,} of {len(parts):,} files, such as "
                    f"{lacking[0]}. It is missing in their rows."
                )
        return unify(names, parts.items())

    def _attached(self, request: Request, n_rows: int) -> dict[str, pa.ChunkedArray]:
        if request.attached and self.is_filtered:
            raise InputError("A filter leaves no way to pair an array with the rows. Name a column instead.")
        if request.attached:
            warn_of_numbered_files(self.files)
        return {name: attached_column(values, name, n_rows) for name, values in request.attached.items()}


def _stored_kind(name: str, contents: Sequence[Contents]) -> Kind | None:
    return next((kind_of(each.types[name]) for each in contents if name in each.types), None)
