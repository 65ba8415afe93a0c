"""What every kind of input offers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa

from disttree._native.tuning import tuning
from disttree.columns import Kind
from disttree.columns.nested import flat_name, leaves, possible_parents, steps_to
from disttree.columns.types import OBJECT
from disttree.errors import InputError, listed, unknown_column
from disttree.sources.held import Allowance
from disttree.sources.nested import Extraction
from disttree.sources.schemas import conform, is_nameless_index

MOST_COLUMNS = 1_000_000
RECORDED_PATHS = 100  # in a lineage


Chunk = tuple[int, Mapping[str, pa.Array] | pa.RecordBatch]  # a number of rows, and their stored columns
Run = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # `map`, or the same on an engine


class Partition(ABC):
    """A piece of the input. It is cheap to send to a worker, and can be read again."""

    def __init__(self, label: str, schema: pa.Schema, batch_rows: int) -> None:
        self.label = label  # where the rows are, for messages
        self.schema = schema
        self.batch_rows = batch_rows

    @abstractmethod
    def _read(self) -> Iterator[Chunk]:
        """Runs of rows as they are stored: their number, and the columns that are there."""

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows in order, in the schema's types. Text arrives dictionary-encoded."""
        for n_rows, columns in self._read():
            if n_rows:
                yield conform(columns, n_rows, self.schema, self.label)


class _Extracted(Partition):
    def __init__(self, extraction: Extraction, stored: Partition) -> None:
        super().__init__(stored.label, extraction.schema, stored.batch_rows)
        self._extraction, self._stored = extraction, stored

    def _read(self) -> Iterator[Chunk]:
        for batch in self._stored.batches():
            for start in range(0, len(batch), self.batch_rows):  # a sparse vector grows as it is unpacked
                part = batch.slice(start, self.batch_rows)
                yield len(part), self._extraction(part, self.label)


@dataclass(frozen=True)
class Rows:
    """Some of a source's columns, ready to read."""

    schema: pa.Schema  # plain types
    partitions: Sequence[Any]  # each a Partition, or a Dask Delayed that gives one
    declared_categorical: frozenset[str] = frozenset()  # pandas categoricals and Arrow dictionaries
    reader_bytes: int = 0  # what reading a partition holds, however small its batches
    reading: Mapping[str, int] = field(default_factory=dict)  # for files: what is read, and what is skipped
    # For a derived target, it makes partitions of `schema` from the stored ones. It holds a model, so it goes
    # with the task, which travels once, and not with each partition.
    view: Callable[[Partition], Iterable[Partition]] | None = None


@dataclass(frozen=True)
class Request:
    """The columns that a job needs."""

    columns: Sequence[str]
    attached: Mapping[str, object] = field(default_factory=dict)  # aligned arrays, to add as columns
    expected: Mapping[str, Kind] = field(default_factory=dict)  # for columns whose type is only a guess
    run: Run = map  # for a look at the data
    is_read_twice: bool = False
    allowance: Allowance | None = None  # for rows to wait in between readings, if tasks run in this process
    target: str | None = None  # the one column that may hold pandas' intervals or periods in any form
    lengths: Mapping[str, int] = field(default_factory=dict)  # that the lists of these names must have

    @property
    def batch_rows(self) -> int:
        n_values = len(self.columns) + sum(self.lengths.values())
        return tuning().rows_per_batch(n_values, is_light=self.is_read_twice)


class Source(ABC):
    """An input whose column names are known. A job may also name a struct's field, or a list's element."""

    label = "the data"
    columns: list[str]
    fields: Collection[str] = ()  # of structs, by flat name, if they can be read without their siblings
    ignored: Collection[str] = ()  # columns, fields and elements that are not to be features
    is_local = False  # its rows are in this process, or pass through it
    has_names = True  # an array's columns are called x0, x1, ... and are matched by position
    hint = ""  # what else to try when a column is not found
    is_filtered = False
    spark_session: Any = None
    index_names: Sequence[str] = ()  # the named levels of a dataframe's index, which are not columns
    stored_indexes: frozenset[str] = frozenset()  # columns that pandas made of a named index

    @abstractmethod
    def _select(self, request: Request) -> Rows:
        """As `select`, for names that are in `columns` or `fields`."""

    @abstractmethod
    def lineage(self) -> dict[str, Any]:
        """What a model records of the input, as JSON holds it. It has no credential."""

    def nested_type(self, name: str) -> pa.DataType | None:
        """Of one of `columns` or `fields`: null if only the rows can tell, and perhaps None if it is flat."""
        return None

    def _wrapped(self, partitions: Sequence[Any], wrap: Callable[[Partition], Partition]) -> Sequence[Any]:
        return list(map(wrap, partitions))

    def select(self, request: Request) -> Rows:
        """Settle these columns' types across the whole input, and cut it into partitions."""
        holders = self.holders(request.columns)
        if all(name == holder for name, holder in holders.items()):
            return self._select(request)
        rows = self._select(replace(request, columns=list(dict.fromkeys(holders.values()))))
        extraction = Extraction(
            holders | {name: name for name in request.attached}, rows.schema, request.lengths
        )
        partitions = self._wrapped(rows.partitions, partial(_Extracted, extraction))
        return replace(rows, schema=extraction.schema, partitions=partitions)

    def holders(self, names: Iterable[str], only_columns: bool = False) -> dict[str, str]:
        """The column or field that each name is, or else lies in. Names that the input lacks are left out."""
        known = {*self.columns, *(() if only_columns else self.fields)}
        types: dict[str, pa.DataType | None] = {}

        def holds(parent: str, name: str) -> bool:
            if parent not in types:
                types[parent] = self.nested_type(parent) if parent in known else None
            return types[parent] is not None and steps_to(name[len(parent) :], types[parent]) is not None

        def holder(name: str) -> str | None:
            return (
                name if name in known else next((p for p in possible_parents(name) if holds(p, name)), None)
            )

        return {name: found for name in names if (found := holder(name)) is not None}

    def rename(self, names: Sequence[str]) -> None:
        """Name the columns of an input that has no names."""
        self.columns = list(names)

    def held_column(self, name: str) -> Any:
        """A column as the user holds it, in memory or in Dask; None from any other input."""
        return None

    def require_single(self, names: Iterable[str]) -> None:
        """Columns may share a name as long as no job reads it."""
        wanted = set(names)
        require_distinct((name for name in self.columns if name in wanted), self.label)

    def require(self, names: Iterable[str], role: str) -> None:
        names = list(names)
        known = self.holders(names)
        for name in (name for name in names if name not in known):
            if name in self.index_names:
                raise InputError(
                    f"{name!r} ({role}) is the dataframe's index, not a column. Call `.reset_index()` first."
                )
            parents = set(self.columns).intersection(possible_parents(name))
            if mixed := [each for each in parents if self.nested_type(each) == OBJECT]:
                raise InputError(
                    f"Cannot look for {name!r} ({role}): the values in column {mixed[0]!r} are not dicts or "
                    "lists of one type. Give each field one type in every row."
                )
            inside = [leaves((each,), self.nested_type(each) or pa.null()) for each in sorted(parents)]
            near = [flat_name(path) for own in inside for path, _ in own if path[1:]]
            raise InputError(f"{unknown_column(name, [*near, *self.columns], role)}{self.hint}")


def require_order(attached: Iterable[str], whose: str) -> None:
    """Refuse arrays for an input whose rows have no order."""
    if attached := list(attached):
        raise InputError(
            f"{whose} rows have no order, so {listed(attached)} cannot be paired with them. "
            "Put it in the data and pass its column's name."
        )


def require_distinct(names: Iterable[str], label: str) -> None:
    counts = Counter(names)
    require_few_columns(len(counts), label)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"In {label}, more than one column is called {listed(repeated)}. Rename them.")


def require_unused(repeated: frozenset[str], request: Request, label: object) -> None:
    """Refuse a request for a name that several of a file's columns have."""
    if used := repeated.intersection(request.columns):
        raise InputError(
            f"In {label}, more than one column is called {listed(sorted(used))}. "
            "Rename them, or leave them out of the features."
        )


def named_levels(index: Any, columns: Sequence[str]) -> list[str]:
    """Of a pandas index, without those that are columns too."""
    names = (str(name) for name in index.names if name is not None)
    return [name for name in names if name not in columns and not is_nameless_index(name)]


def require_few_columns(n_columns: int, label: str) -> None:
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"There are {n_columns:,} columns in {label}, and the limit is {MOST_COLUMNS:,}. "
            "Check that rows and columns are not swapped, or select some."
        )


def positional_names(n_columns: int) -> list[str]:
    require_few_columns(n_columns, "the data")
    return [f"x{index}" for index in range(n_columns)]
