"""A data set of Parquet or CSV files, whose schemas need not agree."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa

from disttree import storage
from disttree.columns.types import Kind, kind_of
from disttree.errors import InputError, InputTypeError, listed, warn
from disttree.journal import log, redacted
from disttree.sources.base import Partition, Request, Rows, Source, require_few_columns
from disttree.sources.bundles import bundled
from disttree.sources.csv.options import CsvOptions
from disttree.sources.hive import folder_column
from disttree.sources.listing import list_files, warn_of_numbered_files
from disttree.sources.memory import attached_column, compact
from disttree.sources.parquet import ParquetFiles
from disttree.sources.schemas import unify
from disttree.sources.stored import Contents, FilePartition, Format
from disttree.sources.where import matching
from disttree.sources.where.syntax import Filter, columns_in, parse
from disttree.storage import Location
from disttree.tuning import tuning

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Files(CsvOptions):
    """Paths, globs or URLs, and how to read them. Pass it wherever a path can go.

    `where` keeps only the rows that pass a filter, such as "month <= 11". The other options settle what a
    CSV file leaves open; docs/files.md gives their meanings.
    """

    paths: PathLike | Sequence[PathLike]
    _: KW_ONLY
    where: str | None = None
    storage_options: storage.StorageOptions = field(default=None, repr=False)

    @property
    def patterns(self) -> list[str]:
        paths: Any = self.paths if isinstance(self.paths, list | tuple) else [self.paths]
        if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputTypeError("`Files` takes a path, a glob or a URL, or a list of them.")
        return [os.fspath(path) for path in paths]


class FileSource(Source):
    def __init__(self, files: Files) -> None:
        patterns = files.patterns
        self.label = redacted(patterns[0] if len(patterns) == 1 else listed(patterns, 3))
        where = None if files.where is None else parse(files.where)
        with storage.using(files.storage_options):
            self.every_file = found = list_files(patterns)
            self.places = [Location.of(pattern) for pattern in patterns]
        folders = [file.folder_values for file in found]
        left = [True] * len(found) if where is None else matching.given_folders(where, folders)
        self._filters = {file.path: each for file, each in zip(found, left, strict=True) if each is not True}
        # Files in folders that the filter rules out are never opened, unless one must lend its columns.
        self.files = [file for file in found if self._filters.get(file.path) is not False] or found[:1]
        self._formats: dict[bool, Format] = {True: ParquetFiles([f for f in self.files if f.is_parquet])}
        if text := [file for file in self.files if not file.is_parquet]:
            from disttree.sources.csv.files import CsvFiles

            self._formats[False] = CsvFiles(text, files)
            self.hint = " If the header or the separator was mistaken, set `skip_rows` or `separator`."
        stored = [name for file in self.files for name in self._formats[file.is_parquet].columns(file)]
        self.columns = list(dict.fromkeys(stored + [key for each in folders for key in each]))
        require_few_columns(len(self.columns), self.label)
        self.is_filtered = where is not None
        self.require([] if where is None else columns_in(where), "named in the filter")
        log.info("%s: %d of %d files to read", self.label, len(self.files), len(found))

    def require_elsewhere(self, out: str) -> None:
        target = Location.of(out)
        if any(target.holds(file.location) for file in self.every_file):
            raise InputError(f"Writing to {out} would replace the input. Choose another place for it.")

    def select(self, request: Request) -> Rows:
        if request.attached and self.is_filtered:
            raise InputError(
                f"A filter leaves no way to pair {listed(request.attached)} with rows. Name a column."
            )
        filters = {path: each for path, each in self._filters.items() if not isinstance(each, bool)}
        tested = [name for each in set(filters.values()) for name in columns_in(each)]
        wider = replace(request, columns=list(dict.fromkeys([*request.columns, *sorted(tested)])))
        by_path = {k: v for each in self._formats.values() for k, v in each.select(wider, filters).items()}
        contents = [by_path[file.path] for file in self.files]
        constants = self._folder_constants(wider, contents)
        read = self._schema(wider.columns, contents, constants)
        for each in set(filters.values()):
            matching.check(each, read)

        n_rows = sum(piece.n_rows for each in contents for piece in each.pieces)
        if request.attached:
            warn_of_numbered_files(self.files)
        attached = {name: attached_column(values, name, n_rows) for name, values in request.attached.items()}
        read = pa.schema([*read, *unify([*attached], [("", {k: v.type for k, v in attached.items()})])])
        schema = pa.schema([read.field(name) for name in (*request.columns, *attached)])
        wholes, wheres, start = [], [], 0
        for file, own, values in zip(self.files, contents, constants, strict=True):
            where = self._filters.get(file.path, True)
            for piece in own.pieces if where else ():
                aligned = {name: compact(each.slice(start, piece.n_rows)) for name, each in attached.items()}
                types = schema if where is True else read
                wholes.append(FilePartition(file.path, types, request.batch_rows, piece, values, aligned))
                wheres.append(where)
                start += piece.n_rows
        partitions: list[Partition] = []
        for where, run in groupby(zip(wheres, wholes, strict=True), itemgetter(0)):
            alike = [whole for _, whole in run]
            reused_bytes = tuning().reused_bytes * request.is_read_twice * len(alike) // len(wholes)
            bundles = bundled(alike, reused_bytes)
            partitions += bundles if where is True else [_Filtered(each, where, schema) for each in bundles]
        reading = {"rows_read": start, "files_read": len({each.label for each in wholes})}
        reading["files_skipped"] = len(self.every_file) - reading["files_read"]
        reading["row_groups_skipped"] = sum(each.n_skipped_groups for each in contents)
        categorical = frozenset().union(*(each.categorical for each in contents))
        return Rows(schema, partitions, categorical, max(each.reader_bytes for each in contents), reading)

    def _schema(
        self, names: Sequence[str], contents: list[Contents], constants: list[dict[str, pa.Scalar]]
    ) -> pa.Schema:
        has_rows = any(each.has_rows for each in contents)
        parts = {
            file.path: own.types | {name: value.type for name, value in values.items()}
            if values
            else own.types
            for file, own, values in zip(self.files, contents, constants, strict=True)
            if own.has_rows or not has_rows
        }
        incomplete = {path: types for path, types in parts.items() if len(types) < len(names)}
        for name in names:
            if lacking := [path for path, types in incomplete.items() if name not in types]:
                warn(
                    f"Column {name!r} is absent from {len(lacking):,} of {len(parts):,} files, such as "
                    f"{lacking[0]}. It is missing in their rows."
                )
        return unify(names, parts.items())

    def _folder_constants(self, request: Request, contents: list[Contents]) -> list[dict[str, pa.Scalar]]:
        """For each file, the requested values that only its folders hold. A filter changes no type."""
        values = {
            key: folder_column(
                {file.folder_values[key] for file in self.every_file if key in file.folder_values},
                request.expected.get(key) or _stored_kind(key, contents),
            )
            for key in {key for file in self.files for key in file.folder_values}.intersection(
                request.columns
            )
        }
        return [
            {
                key: values[key][text]
                for key, text in file.folder_values.items()
                if key in values and key not in own.types
            }
            for file, own in zip(self.files, contents, strict=True)
        ]


def _stored_kind(name: str, contents: Sequence[Contents]) -> Kind | None:
    return next((kind_of(each.types[name]) for each in contents if name in each.types), None)


class _Filtered(Partition):
    def __init__(self, whole: Partition, where: Filter, schema: pa.Schema) -> None:
        super().__init__(whole.label, schema, whole.batch_rows)
        self._whole, self._where = whole, where

    def _read(self) -> Iterator[tuple[int, Mapping[str, pa.Array]]]:
        for batch in self._whole.batches():
            is_kept = matching.matches(self._where, batch)
            kept = batch.select(self.schema.names).filter(is_kept)
            yield int(is_kept.sum()), dict(zip(kept.schema.names, kept.columns, strict=True))
