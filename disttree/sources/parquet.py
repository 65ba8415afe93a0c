"""The Parquet files of a data set."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from disttree.columns.types import plain_type
from disttree.sources.base import Request
from disttree.sources.listing import OPENING_THREADS, DataFile
from disttree.sources.parquet_file import (
    ROWS_IN_TWO_PAGES,
    Footer,
    RowGroups,
    beyond_nanoseconds,
    holds_no_value,
    possible_groups,
    read_footer,
)
from disttree.sources.stored import Contents
from disttree.sources.where.syntax import Filter
from disttree.tuning import tuning


class ParquetFiles:
    """Reads every footer, since a column that the first file lacks must not vanish."""

    def __init__(self, files: Sequence[DataFile]) -> None:
        with ThreadPoolExecutor(OPENING_THREADS) as pool:
            footers = pool.map(read_footer, [file.location for file in files])
            self._footers = {file.path: footer for file, footer in zip(files, footers, strict=True)}
        self._possible: dict[str, list[int]] | None = None

    def columns(self, file: DataFile) -> Sequence[str]:
        return list(self._footers[file.path].types)

    def select(self, request: Request, filters: Mapping[str, Filter]) -> dict[str, Contents]:
        if self._possible is None:
            filters = {path: each for path, each in filters.items() if path in self._footers}
            with ThreadPoolExecutor(OPENING_THREADS) as pool:
                groups = pool.map(
                    possible_groups, [self._footers[path] for path in filters], filters.values()
                )
                self._possible = dict(zip(filters, groups, strict=True))
        coarse = self._int96_beyond_nanoseconds(request)
        contents = {
            path: _contents(footer, request.columns, coarse & footer.int96, self._possible.get(path))
            for path, footer in self._footers.items()
        }
        for name in request.columns:
            self._forget_guessed_types(name, contents)
        return contents

    def _int96_beyond_nanoseconds(self, request: Request) -> frozenset[str]:
        footers = [footer for footer in self._footers.values() if footer.int96]
        jobs = [(footer.location, sorted(footer.int96.intersection(request.columns))) for footer in footers]
        jobs = [job for job in jobs if job[1]]
        return frozenset().union(*request.run(beyond_nanoseconds, jobs)) if jobs else frozenset()

    def _forget_guessed_types(self, name: str, contents: Mapping[str, Contents]) -> None:
        """A column that is all null in some file has whatever type its writer guessed."""
        having = {path: each.types for path, each in contents.items() if each.has_rows and name in each.types}
        distinct = {types[name] for types in having.values()}
        if len({plain_type(arrow_type) for arrow_type in distinct} - {pa.null()}) > 1:
            for path, types in having.items():
                if holds_no_value(self._footers[path].location, name):
                    types[name] = pa.null()


def _contents(
    footer: Footer, names: Sequence[str], coarse: frozenset[str], groups: list[int] | None
) -> Contents:
    stored = {name: footer.types[name] for name in names if name in footer.types}
    sizes = footer.group_rows
    groups = list(range(len(sizes))) if groups is None else groups
    return Contents(
        stored | dict.fromkeys(coarse, pa.timestamp("us")),
        [RowGroups(footer.location, run, n_rows, stored, coarse) for run, n_rows in _runs(groups, sizes)],
        any(sizes),
        len(sizes) - len(groups),
        footer.categorical,
        2 * 8 * min(ROWS_IN_TWO_PAGES, max(sizes, default=0)) * len(stored),
    )


def _runs(groups: Sequence[int], group_rows: Sequence[int]) -> Iterator[tuple[list[int], int]]:
    run: list[int] = []
    n_rows = 0
    for group in groups:
        if run and n_rows + group_rows[group] > tuning().partition_rows:
            yield run, n_rows
            run, n_rows = [], 0
        if group_rows[group]:
            run.append(group)
            n_rows += group_rows[group]
    if run:
        yield run, n_rows
