"""What every kind of input offers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from disttree.columns.types import Kind
from disttree.errors import InputError, listed, unknown_column
from disttree.sources.schemas import conform
from disttree.tuning import tuning

MOST_COLUMNS = 1_000_000


class Partition(ABC):
    """A piece of the input. It is cheap to send to a worker, and can be read again."""

    def __init__(self, label: str, schema: pa.Schema, batch_rows: int) -> None:
        self.label = label  # where the rows are, for messages
        self.schema = schema
        self.batch_rows = batch_rows

    @abstractmethod
    def _read(self) -> Iterator[tuple[int, Mapping[str, pa.Array] | pa.RecordBatch]]:
        """Runs of rows as they are stored: their number, and the columns that are there."""

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows in order, in the schema's types. Text arrives dictionary-encoded."""
        for n_rows, columns in self._read():
            if n_rows:
                yield conform(columns, n_rows, self.schema, self.label)


@dataclass(frozen=True)
class Rows:
    """Some of a source's columns, ready to read."""

    schema: pa.Schema  # plain types
    partitions: Sequence[Any]  # each a Partition, or a Dask Delayed that gives one
    declared_categorical: frozenset[str] = frozenset()  # pandas categoricals and Arrow dictionaries
    reader_bytes: int = 0  # what reading a partition holds, however small its batches
    reading: Mapping[str, int] = field(default_factory=dict)  # for files: what is read, and what is skipped


@dataclass(frozen=True)
class Request:
    """The columns that a job needs."""

    columns: Sequence[str]
    attached: Mapping[str, object] = field(default_factory=dict)  # aligned arrays, to add as columns
    expected: Mapping[str, Kind] = field(default_factory=dict)  # for columns whose type is only a guess
    run: Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]] = map  # for a look at the data
    is_read_twice: bool = False

    @property
    def batch_rows(self) -> int:
        return tuning().rows_per_batch(len(self.columns), is_light=self.is_read_twice)


class Source(ABC):
    """An input whose column names are known."""

    label = "the data"
    columns: list[str]
    has_names = True  # an array's columns are called x0, x1, ... and are matched by position
    hint = ""  # what else to try when a column is not found
    is_filtered = False
    spark_session: Any = None

    @abstractmethod
    def select(self, request: Request) -> Rows:
        """Settle these columns' types across the whole input, and cut it into partitions."""

    def rename(self, names: Sequence[str]) -> None:
        """Name the columns of an input that has no names."""
        self.columns = list(names)

    def require(self, names: Iterable[str], role: str) -> None:
        known = set(self.columns)
        for name in names:
            if name not in known:
                raise InputError(f"{unknown_column(name, self.columns, role)}{self.hint}")


def require_distinct(names: Iterable[str], label: str) -> None:
    counts = Counter(names)
    require_few_columns(len(counts), label)
    repeated = [name for name, count in counts.items() if count > 1]
    if repeated:
        raise InputError(f"In {label}, more than one column is called {listed(repeated)}. Rename them.")


def require_few_columns(n_columns: int, label: str) -> None:
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"There are {n_columns:,} columns in {label}, and the limit is {MOST_COLUMNS:,}. "
            "Check that rows and columns are not swapped, or select some."
        )


def positional_names(n_columns: int) -> list[str]:
    require_few_columns(n_columns, "the data")
    return [f"x{index}" for index in range(n_columns)]
