"""A data set of Parquet files, whose schemas need not agree."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from disttree.columns.types import Kind, kind_of, plain_type
from disttree.errors import listed, warn
from disttree.sources.base import Request, Rows, Source
from disttree.sources.hive import folder_column
from disttree.sources.listing import list_files, warn_of_numbered_files
from disttree.sources.memory import attached_column, compact
from disttree.sources.parquet_file import (
    ROWS_IN_TWO_PAGES,
    Footer,
    ParquetPartition,
    RowGroups,
    beyond_nanoseconds,
    holds_no_value,
    read_footer,
)
from disttree.sources.schemas import unify
from disttree.tuning import tuning

_FOOTER_THREADS = 8


class ParquetSource(Source):
    """Reads every footer, since a column that the first file lacks must not vanish."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.label = patterns[0] if len(patterns) == 1 else listed(patterns, 3)
        self.files = list_files(patterns)
        with ThreadPoolExecutor(_FOOTER_THREADS) as pool:
            self._footers = list(pool.map(read_footer, [file.path for file in self.files]))
        stored = [name for footer in self._footers for name in footer.types]
        self.columns = list(
            dict.fromkeys(stored + [key for file in self.files for key in file.folder_values])
        )

    def select(self, request: Request) -> Rows:
        coarse = self._int96_beyond_nanoseconds(request)
        constants = self._folder_constants(request)
        stored = [
            {name: footer.types[name] for name in request.columns if name in footer.types}
            for footer in self._footers
        ]
        schema = self._schema(request.columns, stored, constants, coarse)
        n_rows = sum(sum(footer.group_rows) for footer in self._footers)
        if request.attached:
            warn_of_numbered_files(self.files)
        attached = {name: attached_column(values, name, n_rows) for name, values in request.attached.items()}
        schema = pa.schema([*schema, *unify([*attached], [("", {k: v.type for k, v in attached.items()})])])

        partitions, start = [], 0
        for footer, types, values in zip(self._footers, stored, constants, strict=True):
            for groups in _runs_of_groups(footer.group_rows):
                length = sum(footer.group_rows[group] for group in groups)
                aligned = {name: compact(column.slice(start, length)) for name, column in attached.items()}
                piece = RowGroups(footer.path, groups, types, values, aligned, coarse & footer.int96)
                partitions.append(ParquetPartition(schema, request.batch_rows, piece))
                start += length
        categorical = frozenset().union(*(footer.categorical for footer in self._footers))
        held_rows = min(ROWS_IN_TWO_PAGES, max(max(footer.group_rows, default=0) for footer in self._footers))
        return Rows(schema, partitions, categorical, 2 * 8 * held_rows * len(schema))

    def _schema(
        self,
        names: Sequence[str],
        stored: list[dict[str, pa.DataType]],
        constants: list[dict[str, pa.Scalar]],
        coarse: frozenset[str],
    ) -> pa.Schema:
        has_rows = any(any(footer.group_rows) for footer in self._footers)
        parts = {
            footer.path: types
            | {name: value.type for name, value in values.items()}
            | {name: pa.timestamp("us") for name in coarse & footer.int96}
            for footer, types, values in zip(self._footers, stored, constants, strict=True)
            if any(footer.group_rows) or not has_rows
        }
        for name in names:
            _settle_column(name, parts)
        return unify(names, parts.items())

    def _int96_beyond_nanoseconds(self, request: Request) -> frozenset[str]:
        jobs = [(footer.path, sorted(footer.int96.intersection(request.columns))) for footer in self._footers]
        jobs = [job for job in jobs if job[1]]
        return frozenset().union(*request.run(beyond_nanoseconds, jobs)) if jobs else frozenset()

    def _folder_constants(self, request: Request) -> list[dict[str, pa.Scalar]]:
        """For each file, the requested values that only its folders hold."""
        wanted = set(request.columns)
        texts = [
            {
                key: text
                for key, text in file.folder_values.items()
                if key in wanted and key not in footer.types
            }
            for file, footer in zip(self.files, self._footers, strict=True)
        ]
        values = {
            key: folder_column(
                {each[key] for each in texts if key in each},
                request.expected.get(key) or _stored_kind(key, self._footers),
            )
            for key in {key for each in texts for key in each}
        }
        return [{key: values[key][text] for key, text in each.items()} for each in texts]


def _stored_kind(name: str, footers: Sequence[Footer]) -> Kind | None:
    return next((kind_of(footer.types[name]) for footer in footers if name in footer.types), None)


def _settle_column(name: str, parts: Mapping[str, dict[str, pa.DataType]]) -> None:
    """Warn of files that lack a column, and forget the type that a file guessed for an all-null one."""
    lacking = [path for path, types in parts.items() if name not in types]
    if lacking:
        warn(
            f"Column {name!r} is absent from {len(lacking):,} of {len(parts):,} files, such as {lacking[0]}. "
            "It is missing in their rows."
        )
    distinct = {types[name] for types in parts.values() if name in types}
    if len({plain_type(arrow_type) for arrow_type in distinct} - {pa.null()}) > 1:
        for path, types in parts.items():
            if name in types and holds_no_value(path, name):
                types[name] = pa.null()


def _runs_of_groups(group_rows: Sequence[int]) -> Iterator[list[int]]:
    run: list[int] = []
    n_rows = 0
    for group, rows in enumerate(group_rows):
        if run and n_rows + rows > tuning().partition_rows:
            yield run
            run, n_rows = [], 0
        if rows:
            run.append(group)
            n_rows += rows
    if run:
        yield run
