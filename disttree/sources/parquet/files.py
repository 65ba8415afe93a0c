"""The Parquet files of a data set."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from disttree._native.tuning import tuning
from disttree.columns import TEXT, Kind, kind_of, plain_type
from disttree.columns.nested import field_types
from disttree.sources.base import Request, Run, require_unused
from disttree.sources.listing import DataFile
from disttree.sources.parquet.footer import Footer, Place
from disttree.sources.parquet.opener import FileOpener
from disttree.sources.parquet.row_groups import (
    RowGroups,
    beyond_nanoseconds,
    filter_row_groups,
    find_null_columns,
    reader_bytes,
)
from disttree.sources.stored import Contents
from disttree.sources.where.syntax import Filter, columns_in

_SEARCH_GROWTH = 16
_FEW_ROWS = 1 << 14  # a shorter file costs more to open than to copy
_NARROW_FLOATS = {pa.float16(), pa.float32()}


class ParquetFiles:
    """Reads every footer, since a column that the first file lacks must not vanish.

    If the files are a table's, its schema settles the columns' names and types.
    """

    def __init__(self, files: Sequence[DataFile], run: Run, table: pa.Schema | None = None) -> None:
        locations, self._table = [file.location for file in files], table
        self._opener = FileOpener(locations, run)
        paths = (file.path for file in files)
        self.footers = dict(zip(paths, self._opener.footers(locations, table), strict=True))
        self._possible: dict[str, list[int]] | None = None
        # Files of one schema share their types, so work on those is shared too.
        self._schemas = {id(footer.types): footer for footer in reversed(self.footers.values())}
        self.indexes = frozenset[str]().union(*(footer.indexes for footer in self._schemas.values()))

    def columns(self, file: DataFile) -> Sequence[str]:
        return self.footers[file.path].columns

    def known_types(self) -> dict[str, pa.DataType]:
        """Of each column and field, from a file that knows its type."""
        pairs = [pair for footer in self._schemas.values() for pair in footer.types.items()]
        return dict(pairs) | {name: each for name, each in pairs if not pa.types.is_null(each)}

    def select(self, request: Request, filters: Mapping[str, Filter]) -> dict[str, Contents]:
        for footer in reversed(self._schemas.values()):  # in the order of the files
            require_unused(footer.repeated, request, footer.location)
        if self._possible is None:
            self._possible = self._possible_groups(filters)
        if self._table is None:
            coarse, zones = self._int96_beyond_nanoseconds(request), self._int96_zones(request)
        else:  # a table's timestamps have microseconds, and its schema has their zones
            has_int96 = any(footer.int96 for footer in self._schemas.values())
            coarse, zones = frozenset(request.columns if has_int96 else ()), {}
        chosen = {
            key: _Columns.of(footer, request.columns, coarse, zones) for key, footer in self._schemas.items()
        }
        declared = field_types(self._table or ())
        renamed_inside = {
            name for name in request.columns if name in declared and pa.types.is_nested(declared[name])
        }
        contents = {
            path: _contents(footer, chosen[id(footer.types)], self._possible.get(path), renamed_inside)
            for path, footer in self.footers.items()
        }
        mixed = []
        for name in request.columns if self._table is None else ():
            distinct = {each.types[name] for each in chosen.values() if name in each.types}
            if len({plain_type(arrow_type) for arrow_type in distinct} - {pa.null()}) > 1:
                mixed.append(name)
        self._forget_guessed_types(mixed, contents)
        return contents

    def _possible_groups(self, filters: Mapping[str, Filter]) -> dict[str, list[int]]:
        """A filter's 0.1 is another number in each width, so floats that will be widened rule nothing out."""
        schemas = [footer.types for footer in self._schemas.values()]
        schemas += [] if self._table is None else [field_types(self._table)]
        tested = {name for each in set(filters.values()) for name in columns_in(each)}
        found = {name: {types[name] for types in schemas if name in types} - {pa.null()} for name in tested}
        widened = {name for name, types in found.items() if len(types) > 1 and types & _NARROW_FLOATS}
        jobs = {
            path: (footer, filters[path], tested - widened - footer.int96.keys())
            for path, footer in self.footers.items()
            if path in filters
        }
        return dict(zip(jobs, self._opener.answers(filter_row_groups, list(jobs.values())), strict=True))

    def _int96_zones(self, request: Request) -> dict[str, str | None]:
        """INT96 does not say whether it has a zone, so a model has the last word, and then other files."""
        footers, zones = self._schemas.values(), {}
        for name in {name for footer in footers for name in footer.int96}.intersection(request.columns):
            noted = {footer.int96[name] for footer in footers if name in footer.int96}
            plain = [each for each in footers if name in each.types and name not in each.int96]
            others = {kind_of(each.types[name]) for each in plain}
            if name in request.expected:
                is_zoned = request.expected[name] is Kind.ZONED_TIMESTAMP
            else:
                is_zoned = Kind.ZONED_TIMESTAMP in others or not (Kind.TIMESTAMP in others or None in noted)
            zones[name] = ((len(noted) == 1 and noted.pop()) or "UTC") if is_zoned else None
        return zones

    def _int96_beyond_nanoseconds(self, request: Request) -> frozenset[str]:
        footers = [footer for footer in self.footers.values() if footer.int96]
        wanted = [(footer, sorted(footer.int96.keys() & request.columns)) for footer in footers]
        jobs = [(each.location, {name: each.places[name] for name in own}) for each, own in wanted if own]
        return frozenset().union(*request.run(beyond_nanoseconds, jobs) if jobs else ())

    def _forget_guessed_types(self, names: Sequence[str], contents: Mapping[str, Contents]) -> None:
        """A column that is all null in some file has whatever type its writer guessed.

        One value is enough to make a type count, so the search for each type stops at its first.
        """
        unopened: dict[tuple[str, pa.DataType], list[str]] = defaultdict(list)
        for name in names:
            for path, each in contents.items():
                if each.has_rows and name in each.types:
                    unopened[name, each.types[name]].append(path)
        step = 1
        while tried := [(*key, path) for key, paths in unopened.items() for path in paths[:step]]:
            jobs = [(self.footers[path].location, self.footers[path].places[name]) for name, _, path in tried]
            unopened = {key: paths[step:] for key, paths in unopened.items()}
            are_null = self._opener.answers(find_null_columns, jobs)
            for (name, arrow_type, path), is_null in zip(tried, are_null, strict=True):
                if is_null:
                    contents[path].types = contents[path].types | {name: pa.null()}
                else:
                    unopened.pop((name, arrow_type), None)
            step *= _SEARCH_GROWTH


class _Columns(NamedTuple):
    stored: dict[str, pa.DataType]
    types: dict[str, pa.DataType]  # as they will be read
    places: dict[str, Place]
    coarse: frozenset[str]  # INT96 in these is read in microseconds

    @staticmethod
    def of(
        footer: Footer, names: Sequence[str], coarse: frozenset[str], zones: Mapping[str, str | None]
    ) -> "_Columns":
        stored = {name: footer.types[name] for name in names if name in footer.types}
        types = stored | dict.fromkeys(footer.enums.intersection(stored), TEXT)
        for name in footer.int96.keys() & stored:
            types[name] = pa.timestamp("us" if name in coarse else "ns", zones.get(name))
        places = {name: footer.places[name] for name in stored}
        return _Columns(stored, types, places, coarse.intersection(stored if footer.int96 else ()))


def _contents(
    footer: Footer, columns: _Columns, groups: list[int] | None, renamed_inside: set[str]
) -> Contents:
    sizes, (stored, types, places, coarse) = footer.group_rows, columns
    groups = list(range(len(sizes))) if groups is None else groups
    alike = (stored, places, coarse, renamed_inside.intersection(stored) or ())
    pieces = [RowGroups(footer.location, run, n_rows, *alike) for run, n_rows in runs_of(groups, sizes)]
    n_bytes = reader_bytes(max(sizes, default=0), len(stored))
    n_skipped = len(sizes) - len(groups)
    return Contents(types, pieces, any(sizes), n_skipped, footer.categorical, n_bytes, _is_copied(footer))


def _is_copied(footer: Footer) -> bool:
    """A local file of the size that its values have in memory is neither encoded nor compressed."""
    types, n_rows = footer.types.values(), sum(footer.group_rows)
    if footer.location.store is not None or n_rows < _FEW_ROWS or not all(map(_has_width, types)):
        return False
    with suppress(OSError):  # reading it will say what is wrong
        size = footer.location.measured().size or 0
        return bool(abs(n_rows * sum(each.bit_width for each in types) / 8 - size) < size / 32)
    return False


def _has_width(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(arrow_type) and not pa.types.is_null(arrow_type))


def runs_of(groups: Sequence[int], group_rows: Sequence[int]) -> Iterator[tuple[list[int], int]]:
    """Row groups that make a partition together, and their rows."""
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
