"""What loose files and tables share: their files are filtered and cut into partitions in one way."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from disttree._io import Location
from disttree.errors import InputError
from disttree.sources.base import Partition, Request, Rows, Source, require_few_columns
from disttree.sources.dataframes.memory import compact
from disttree.sources.filtered import FilteredPartition
from disttree.sources.listing import DataFile
from disttree.sources.nested import Extraction
from disttree.sources.parquet.bundles import bundled
from disttree.sources.reuse import Reused
from disttree.sources.schemas import unify
from disttree.sources.stored import Contents, FilePartition
from disttree.sources.where import matching
from disttree.sources.where.syntax import Filter, columns_in

Constants = Mapping[str, pa.Scalar]  # what a file's rows share, and the file itself need not hold


class FileSource(Source):
    files: list[DataFile]  # those that the filter has not ruled out
    n_files: int  # with those that it has
    _filters: Mapping[str, Filter | bool]  # by path, what is left of the filter for the files that need one

    def _describe(self, columns: list[str], types: Mapping[str, pa.DataType], where: Filter | None) -> None:
        """`types` are those of the columns and fields, as far as they are known before any row is read."""
        require_few_columns(len(columns), self.label)
        self.columns, self.fields, self._types = columns, types, types
        self.is_filtered = where is not None
        self.require([] if where is None else columns_in(where), "named in the filter")

    def nested_type(self, name: str) -> pa.DataType | None:
        return self._types.get(name)

    @abstractmethod
    def would_lose(self, target: Location) -> bool:
        """Whether writing there would replace some of the input."""

    def would_read(self, target: Location, is_csv: bool) -> bool:
        """Whether a file that is written there would be part of the input next time."""
        return False

    def require_elsewhere(self, out: str) -> None:
        if self.would_lose(Location.of(out)):
            raise InputError(
                f"Writing to {out} would replace the input, or a part of it. Choose another place for it."
            )

    @abstractmethod
    def _contents(self, request: Request, filters: Mapping[str, Filter]) -> list[Contents]:
        """For each file."""

    @abstractmethod
    def _constants(self, request: Request, contents: list[Contents]) -> list[Constants]:
        """For each file, the requested ones."""

    @abstractmethod
    def _schema(
        self, names: Sequence[str], contents: list[Contents], constants: list[Constants]
    ) -> pa.Schema: ...

    @abstractmethod
    def _attached(self, request: Request, n_rows: int) -> dict[str, pa.ChunkedArray]:
        """The request's arrays, with a value for each row."""

    def _select(self, request: Request) -> Rows:
        filters = {path: each for path, each in self._filters.items() if not isinstance(each, bool)}
        tested = self.holders(sorted({name for each in set(filters.values()) for name in columns_in(each)}))
        wider = replace(request, columns=list(dict.fromkeys([*request.columns, *tested.values()])))
        contents = self._contents(wider, filters)
        constants = self._constants(wider, contents)
        read = self._schema(wider.columns, contents, constants)
        operands = Extraction(tested, read, {})
        for each in set(filters.values()):
            matching.check(each, operands.schema)

        attached = self._attached(request, sum(piece.n_rows for each in contents for piece in each.pieces))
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
            bundles = bundled([whole for _, whole in run])
            partitions += [
                each if where is True else FilteredPartition(each, where, operands, schema)
                for each in bundles
            ]
        if request.allowance is not None:
            copied = {file.path for file, own in zip(self.files, contents, strict=True) if own.is_copied}
            partitions = [p if p.label in copied else Reused(p, request.allowance) for p in partitions]
        reading = {"rows_read": start, "files_read": len({each.label for each in wholes})}
        reading["files_skipped"] = self.n_files - reading["files_read"]
        reading["row_groups_skipped"] = sum(each.n_skipped_groups for each in contents)
        categorical = frozenset[str]().union(*(each.categorical for each in contents))
        reader_bytes = max((each.reader_bytes for each in contents), default=0)
        return Rows(schema, partitions, categorical, reader_bytes, reading)


def total_bytes(files: Sequence[DataFile]) -> int:
    return sum(file.location.measured().size or 0 for file in files)
