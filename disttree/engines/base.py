"""The engine protocol.

A task is a pure function of some items, so an engine may group items as it likes, and may run any task
again anywhere. These are the operations of a Spark dataframe too: map partitions, persist, reduce,
group and apply.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from types import TracebackType
from typing import Any, Protocol, Self, TypeVar

from disttree._io.progress import Tick, silent

Item = TypeVar("Item", covariant=True)
Piece = TypeVar("Piece")
Result = TypeVar("Result")
Round = tuple[Callable[[Iterable[Any]], Sequence[Any]], Sequence[Callable[[list[Any]], Iterable[Any]]]]


class Distributed(Protocol[Item]):
    """Items that stay where the engine put them."""

    @property
    def parallelism(self) -> int:
        """How many tasks run at once."""

    @property
    def pass_bytes(self) -> int:
        """The fixed cost of a pass, as the bytes that one task could shuffle in that time."""

    @property
    def is_shared(self) -> bool:
        """Whether the items stay in the caller's own memory, so that a result may just point to them."""

    def reduce(
        self,
        task: Callable[[Iterable[Item]], Result],
        merge: Callable[[Result, Result], Result],
        tick: Tick = silent,
    ) -> Result:
        """Run the task on groups of items, which may be empty, and merge the results near the data.

        `merge` must be associative and commutative, and must not change its arguments.
        """

    def keep(
        self, task: Callable[[Iterable[Item]], Iterable[Result]], tick: Tick = silent, is_local: bool = False
    ) -> "Distributed[Result]":
        """Run the task on groups of items, and keep what it yields until the engine closes.

        `is_local` says that moving those items would cost far more than their size suggests.
        """

    def exchange(
        self,
        scatter: Callable[[Iterable[Item]], Sequence[Piece]],
        gathers: Sequence[Callable[[list[Piece]], Result]],
        tick: Tick = silent,
    ) -> list[Result]:
        """Shuffle: `scatter` cuts each group of items into a piece for each of `gathers`.

        Each of those then runs on a worker, on all of its pieces in any order.
        """

    def regroup(self, rounds: Sequence[Round], is_local: bool = False) -> "Distributed[Any]":
        """Shuffle as `exchange` does, one round after another, and keep what the gathers yield."""

    def release(self) -> None:
        """Free what `keep` or `regroup` made, before the engine closes."""

    def stream(self, task: Callable[[Item], Result], tick: Tick = silent) -> Iterator[Result]:
        """Give each item's result in order, working only a little ahead of the reader."""


class Engine(Protocol):
    """Close it, or use it in a `with` block, to free what it keeps."""

    spills_by_itself: bool = False
    keeps_caches: bool = True  # whether what a task leaves in an item's `cache` is there for the next pass

    @property
    def parallelism(self) -> int:
        """How many tasks run at once."""

    @property
    def n_processes(self) -> int:
        """How many processes those tasks, and what is kept, are spread over."""

    @property
    def memory_bytes(self) -> int | None:
        """What each process may use, if that is known."""

    def spread(self, items: Sequence[Any], at_once: int | None = None) -> Distributed[Any]:
        """Make a data set of small, picklable items, or of Dask Delayed objects that compute them.

        `at_once` asks an engine that owns its threads to use no more than that many on these items.
        """

    def close(self) -> None: ...

    def map(self, task: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        return self.spread(items).stream(task)

    def map_all(self, task: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        """Like `map`, but no thread waits for a slow item before its own."""
        done = self.spread(list(enumerate(items))).reduce(partial(_numbered, task), list.__add__)
        return [result for _, result in sorted(done, key=lambda pair: pair[0])]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()


def _numbered(task: Callable[[Any], Result], pairs: Iterable[tuple[int, Any]]) -> list[tuple[int, Result]]:
    return [(number, task(item)) for number, item in pairs]


def are_delayed(items: Sequence[Any]) -> bool:
    return bool(items) and hasattr(items[0], "__dask_graph__")


def listed(task: Callable[[Any], Iterable[Result]], items: Any) -> list[Result]:
    return list(task(items))
