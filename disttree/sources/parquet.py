"""The Parquet files of a data set."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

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
    read_footers,
)
from disttree.sources.stored import Contents
from disttree.sources.where.syntax import Filter
from disttree.tuning import tuning

_FILES_A_TASK = 256


class ParquetFiles:
    """Reads every footer, since a column that the first file lacks must not vanish."""

    def __init__(self, files: Sequence[DataFile]) -> None:
        locations = [file.location for file in files]
        # More threads only help to wait for a store; on a local disk they would queue for the GIL.
        is_remote = any(location.store is not None for location in locations)
        n_threads = OPENING_THREADS if is_remote else min(OPENING_THREADS, os.cpu_count() or 1)
        step = max(1, min(_FILES_A_TASK, -(-len(files) // n_threads)))
        with ThreadPoolExecutor(n_threads) as pool:
            runs = pool.map(read_footers, [locations[at : at + step] for at in range(0, len(files), step)])
            footers = chain.from_iterable(runs)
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
        chosen: dict[
            int, _Columns
        ] = {}  # files of one schema share their types, so work on those is shared too
        contents = {}
        for path, footer in self._footers.items():
            if id(footer.types) not in chosen:
                chosen[id(footer.types)] = _Columns.of(footer, request.columns, coarse & footer.int96)
            contents[path] = _contents(footer, chosen[id(footer.types)], self._possible.get(path))
        for name in request.columns:
            distinct = {each.types[name] for each in chosen.values() if name in each.types}
            if len({plain_type(arrow_type) for arrow_type in distinct} - {pa.null()}) > 1:
                self._forget_guessed_types(name, contents)
        return contents

    def _int96_beyond_nanoseconds(self, request: Request) -> frozenset[str]:
        footers = [footer for footer in self._footers.values() if footer.int96]
        jobs = [(footer.location, sorted(footer.int96.intersection(request.columns))) for footer in footers]
        jobs = [job for job in jobs if job[1]]
        return frozenset().union(*request.run(beyond_nanoseconds, jobs)) if jobs else frozenset()

    def _forget_guessed_types(self, name: str, contents: Mapping[str, Contents]) -> None:
        """A column that is all null in some file has whatever type its writer guessed."""
        for path, each in contents.items():
            if each.has_rows and name in each.types and holds_no_value(self._footers[path].location, name):
                each.types = each.types | {name: pa.null()}


class _Columns(NamedTuple):
    stored: dict[str, pa.DataType]
    types: dict[str, pa.DataType]  # as they will be read
    coarse: frozenset[str]
    leaves: list[int] | None

    @staticmethod
    def of(footer: Footer, names: Sequence[str], coarse: frozenset[str]) -> "_Columns":
        stored = {name: footer.types[name] for name in names if name in footer.types}
        leaves = [at for at, name in enumerate(footer.flat_names) if name in stored] or None
        return _Columns(stored, stored | dict.fromkeys(coarse, pa.timestamp("us")), coarse, leaves)


def _contents(footer: Footer, columns: _Columns, groups: list[int] | None) -> Contents:
    sizes, (stored, types, coarse, leaves) = footer.group_rows, columns
    groups = list(range(len(sizes))) if groups is None else groups
    return Contents(
        types,
        [
            RowGroups(footer.location, run, n_rows, stored, coarse, leaves)
            for run, n_rows in _runs(groups, sizes)
        ],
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
