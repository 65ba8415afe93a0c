"""Read one Parquet file's row groups, or look into them before a job."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from disttree._io import Location
from disttree.columns import TEXT, plain_type
from disttree.errors import InputError
from disttree.sources.nested import column_at
from disttree.sources.parquet.column_mapping import with_names_of
from disttree.sources.parquet.footer import Footer, Place
from disttree.sources.parquet.opening import BUFFER_BYTES, ONE_REQUEST_BYTES, bytes_of, opened
from disttree.sources.where.matching import for_statistics
from disttree.sources.where.syntax import Filter, columns_in

_LAST_NANOSECOND_MS = 2**63 // 10**6
_COLUMNS_AT_ONCE, _ROWS_IN_TWO_PAGES = 256, 40_000

Places = Mapping[str, Place]


def filter_row_groups(jobs: Sequence[tuple[Footer, Filter, Collection[str]]]) -> list[list[int]]:
    """For each file, the row groups whose statistics of the named columns do not rule its filter out."""
    return list(starmap(_possible_groups, jobs))


def _possible_groups(footer: Footer, where: Filter, trusted: Collection[str]) -> list[int]:
    from pyarrow import dataset

    names = [name for name in columns_in(where) if name in footer.types and name in trusted]
    columns = {name: (footer.types[name], pc.field(*footer.places[name].path)) for name in names}
    with bytes_of(footer.location) as file:
        fragment = dataset.ParquetFileFormat().make_fragment(file)
        try:
            return [group.id for group in fragment.subset(for_statistics(where, columns)).row_groups]
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError, pa.ArrowInvalid):  # not for every type
            return list(range(len(footer.group_rows)))


def find_null_columns(jobs: Sequence[tuple[Location, Place]]) -> list[bool]:
    """For each file, whether the column is all null."""
    return list(starmap(_holds_no_value, jobs))


def _holds_no_value(path: Location, place: Place) -> bool:
    """Reads on only while the column is all null."""
    with opened(path) as reader:
        batches = reader.iter_batches(1024, range(reader.num_row_groups), place.leaves, False)
        return all(column_at(batch, place.path).null_count == len(batch) for batch in batches)


def beyond_nanoseconds(job: tuple[Location, Places]) -> set[str]:
    """Those of a file's INT96 columns that would wrap round if they were read in nanoseconds."""
    path, places = job
    with opened(path, coerce_int96_timestamp_unit="ms") as reader:
        batches = reader.iter_batches(1 << 16, range(reader.num_row_groups), _leaves(places), False)
        columns = (
            (name, column_at(batch, place.path)) for batch in batches for name, place in places.items()
        )
        return {
            name
            for name, column in columns
            if np.any(np.abs(column.drop_null().view(pa.int64()).to_numpy()) >= _LAST_NANOSECOND_MS)
        }


@dataclass(frozen=True)
class RowGroups:
    """What to read from one file."""

    location: Location
    groups: Sequence[int]
    n_rows: int
    types: Mapping[str, pa.DataType]  # of the columns to read, as the file has them
    places: Places
    int96_in_microseconds: frozenset[str] = frozenset()
    renamed_inside: Collection[str] = ()

    def whole(self) -> pa.Table:
        """For a small file, with as little work in Python as can be."""
        with bytes_of(self.location) as source:
            if source.size() <= ONE_REQUEST_BYTES:
                source = pa.BufferReader(source.read_buffer())
            reader = pq.ParquetReader()
            reader.open(source, page_checksum_verification=True)
            table = reader.read_row_groups(self.groups, _leaves(self.places), False)
            if len(table) != self.n_rows:
                raise OSError("it holds another number of rows than its footer says")
            return self._retyped(_named(table, self.places))

    def read(self, batch_rows: int) -> Iterator[pa.RecordBatch]:
        by_unit: dict[str, dict[str, Place]] = {"ns": {}, "us": {}}  # the unit is set for a whole reader
        for name, place in self.places.items():
            by_unit["us" if name in self.int96_in_microseconds else "ns"][name] = place
        units = [unit for unit, places in by_unit.items() if places] or ["ns"]
        readers = [self._columns(by_unit[unit], unit, batch_rows) for unit in units]
        return map(self._retyped, _side_by_side(readers))

    def _retyped(self, rows: pa.RecordBatch | pa.Table) -> pa.RecordBatch | pa.Table:
        """Give the fields inside whole nested columns the names that their table has for them."""
        for name in self.renamed_inside:
            named = with_names_of(rows.column(name), self.types[name])
            rows = rows.set_column(rows.schema.get_field_index(name), name, named)
        return rows

    def _columns(self, places: Places, int96_unit: str, batch_rows: int) -> Iterator[pa.RecordBatch]:
        """Text is read as dictionaries, unless Arrow then fails, as it does on the delta encodings.

        The footer would tell, but Arrow aborts the process when asked about a damaged column chunk.
        """
        text = [place.leaves[0] for name, place in places.items() if plain_type(self.types[name]) == TEXT]
        n_rows = 0
        try:
            for batch in self._decoded(places, int96_unit, text, bool(text), batch_rows):
                n_rows += len(batch)
                yield batch
        except InputError:
            if not text:
                raise
            for batch in self._decoded(places, int96_unit, [], True, batch_rows):
                if n_rows < len(batch):
                    yield batch.slice(n_rows)
                n_rows = max(0, n_rows - len(batch))

    def _decoded(
        self, places: Places, int96_unit: str, as_dictionaries: list[int], has_text: bool, batch_rows: int
    ) -> Iterator[pa.RecordBatch]:
        options = {"coerce_int96_timestamp_unit": int96_unit, "read_dictionary": as_dictionaries}
        with opened(self.location, **options) as reader:
            for group in self.groups:
                n_rows = 0
                for batch in _batches(reader, group, places, batch_rows):
                    batch.validate(full=has_text)
                    n_rows += len(batch)
                    yield batch
                if n_rows != reader.metadata.row_group(group).num_rows:
                    raise OSError("it holds another number of rows than its footer says")


def reader_bytes(group_rows: int, n_columns: int) -> int:
    """About what is held while a row group is read."""
    in_pages = min(_ROWS_IN_TWO_PAGES, group_rows)
    return 8 * n_columns * (in_pages + (in_pages if BUFFER_BYTES else group_rows))


def _leaves(places: Places) -> list[int]:
    return list(dict.fromkeys(leaf for place in places.values() for leaf in place.leaves))


def _named(stored: pa.RecordBatch | pa.Table, places: Places) -> pa.RecordBatch | pa.Table:
    """What was read, with the structs' fields as columns, and under the job's names."""
    if all(place.path == (name,) for name, place in places.items()):
        return stored
    return stored.from_arrays([column_at(stored, place.path) for place in places.values()], list(places))


def _batches(reader: pq.ParquetReader, group: int, places: Places, n_rows: int) -> Iterator[pa.RecordBatch]:
    """Streaming holds two pages of each column, which can be more than a short, wide group has."""
    if len(places) <= _COLUMNS_AT_ONCE or reader.metadata.row_group(group).num_rows > _ROWS_IN_TWO_PAGES:
        batches = reader.iter_batches(n_rows, [group], _leaves(places), False)
        yield from (_named(batch, places) for batch in batches)
        return
    pairs, columns = list(places.items()), []
    for first in range(0, len(pairs), _COLUMNS_AT_ONCE):
        part = dict(pairs[first : first + _COLUMNS_AT_ONCE])
        columns += _named(reader.read_row_groups([group], _leaves(part), False), part).columns
    yield from pa.table(columns, names=list(places)).to_batches()


def _side_by_side(readers: list[Iterator[pa.RecordBatch]]) -> Iterator[pa.RecordBatch]:
    for first, *others in zip(*readers, strict=True):
        for other in others:
            for name, column in zip(other.schema.names, other.columns, strict=True):
                first = first.append_column(name, column)
        yield first
