"""What runs on a Dask worker. One task of a pass works on all of the worker's threads."""

import functools
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import distributed
from dask.sizeof import sizeof

from disttree.engines.calls import Call
from disttree.engines.threads import ThreadEngine

_cancelled_jobs: deque[str] = deque(maxlen=1000)
_pools: weakref.WeakKeyDictionary[Any, ThreadEngine] = weakref.WeakKeyDictionary()
_pools_lock = threading.Lock()


def cancel(job: str) -> None:
    """Dask cannot interrupt a thread, so the job's tasks are told to stop at their next item."""
    _cancelled_jobs.append(job)


@dataclass(frozen=True)
class Pieces:
    """Part of a shuffle: some pieces, by the number of the gather that they are for."""

    by_gather: dict[int, list[Any]]

    def __sizeof__(self) -> int:
        return sum(sizeof(piece) for pieces in self.by_gather.values() for piece in pieces)


@dataclass(frozen=True)
class Runner:
    """The functions of a pass. Each takes the pass's own function as a `Call`, and then lists of items."""

    job: str
    n_threads: int = 1
    worker: Any = None  # if it runs outside a task

    def reduce(self, call: Call, *lists: Sequence[Any]) -> Any:
        task, merge = call()
        return self._on_threads(task, merge, list(chain.from_iterable(lists)))

    def keep(self, call: Call, *lists: Sequence[Any]) -> list[Any]:
        return list(call(self._until_cancelled(chain.from_iterable(lists))))

    def scatter(self, call: Call, *lists: Sequence[Any]) -> Pieces:
        scatter = call.load()
        cut = self._on_threads(lambda items: [scatter(items)], list.__add__, list(chain.from_iterable(lists)))
        return Pieces(dict(enumerate(map(list, zip(*cut, strict=True)))))

    def gather(self, gathers: dict[int, Callable[[list[Any]], Any]], *arrived: Pieces) -> dict[int, Any]:
        pieces = pick(list(gathers), *arrived).by_gather

        def run(numbers: Iterable[int]) -> list[tuple[int, Any]]:
            return [(number, gathers[number](pieces[number])) for number in numbers]

        return dict(self._on_threads(run, list.__add__, list(gathers)))

    def _on_threads(
        self, task: Callable[[Iterable[Any]], Any], merge: Callable[[Any, Any], Any], items: Sequence[Any]
    ) -> Any:
        if self.n_threads == 1:
            return task(self._until_cancelled(items))
        with _pools_lock:  # fits that share a worker share its pool, and so its cores and memory
            if (worker := self.worker or distributed.get_worker()) not in _pools:
                _pools[worker] = ThreadEngine(self.n_threads)
        return _pools[worker].spread(items).reduce(lambda own: task(self._until_cancelled(own)), merge)

    def _until_cancelled(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            if self.job in _cancelled_jobs:
                raise distributed.Reschedule  # which, unlike an error, the worker does not log
            yield item


def pack(*values: Any) -> tuple[Any, ...]:
    return values


def with_items(function: Callable[[Call, Sequence[Any]], Any], items: Sequence[Any], call: Call) -> Any:
    return function(call, items)


def with_item(function: Callable[[Call, Sequence[Any]], Any], call: Call, item: Any) -> Any:
    return function(call, [item])


def merged(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    return functools.reduce(merge, results)


def pick(numbers: Sequence[int], *arrived: Pieces) -> Pieces:
    picked: dict[int, list[Any]] = defaultdict(list)
    for pieces in arrived:
        for number in numbers:
            picked[number] += pieces.by_gather[number]
    return Pieces(dict(picked))


def gather_to_keep(gather: Callable[[list[Any]], Iterable[Any]], number: int, *arrived: Pieces) -> list[Any]:
    return list(gather(pick([number], *arrived).by_gather[number]))
