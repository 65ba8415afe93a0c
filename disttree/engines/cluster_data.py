"""Data sets on a Dask cluster: which tasks a pass submits, and where they run."""

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

import dask
import distributed

from disttree.engines.base import Dataset, Piece, Result, Round, listed
from disttree.engines.calls import Call
from disttree.progress import Tick, silent

if TYPE_CHECKING:
    from disttree.engines.cluster import ClusterEngine

_FAN_IN = 8
_READ_TASKS_PER_THREAD = 4  # enough to balance uneven files; each task costs the scheduler milliseconds
_ITEMS_WORTH_A_TASK = 4
_TO_THE_DRIVER = 3  # merging so few results on a worker would only add a round trip
_MARKERS = 20


def _on_lists(task: Callable[[Iterable[Any]], Any], *lists: Sequence[Any]) -> Any:
    return task(_until_cancelled(chain.from_iterable(lists)))


def _until_cancelled(items: Iterable[Any]) -> Iterator[Any]:
    """Dask cannot interrupt a thread, so a task that nobody wants any more stops at its next item."""
    worker = distributed.get_worker()
    key = worker.get_current_task()
    for item in items:
        if getattr(worker.state.tasks.get(key), "state", None) == "cancelled":
            raise distributed.Reschedule  # not an error, should it be wanted again after all
        yield item


def _on_item(task: Callable[[Iterable[Any]], Any], item: Any) -> Any:
    return task([item])


def _each(task: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return [task(item) for item in items]


def _pick(index: int, *scattered: Sequence[Any]) -> list[Any]:
    return [pieces[index] for pieces in scattered]


def _on_pieces(gather: Callable[[list[Any]], Any], *lists: Sequence[Any]) -> Any:
    return gather(list(chain.from_iterable(lists)))


def _merged(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    return functools.reduce(merge, results)


def release_all(futures: Iterable[Any]) -> None:
    for future in futures:
        with suppress(Exception):
            future.release()


class Items:
    """Items that travel inside their tasks."""

    pass_bytes, is_shared = 1 << 23, False

    def __init__(self, engine: "ClusterEngine", items: Sequence[Any], is_local: bool = False) -> None:
        self._engine, self._items, self._is_local = engine, items, is_local

    @property
    def parallelism(self) -> int:
        return self._engine.parallelism

    def _start(self, step: str, task: Callable[[Iterable[Any]], Any]) -> dict[str | None, list[Any]]:
        """Submit tasks that cover all the items, and list them by the worker that is meant to run them."""
        workers = self._engine.worker_threads
        n_items = len(self._items)
        per_thread = min(_READ_TASKS_PER_THREAD, max(1, n_items // len(workers) // _ITEMS_WORTH_A_TASK))
        n_tasks = max(1, min(n_items, per_thread * len(workers)))
        groups = [self._items[n_items * i // n_tasks : n_items * (i + 1) // n_tasks] for i in range(n_tasks)]
        started: dict[str | None, list[Any]] = defaultdict(list)
        for index, group in enumerate(groups):
            # Dealt evenly, since what is kept stays where it was made for every later pass.
            near = workers[index * len(workers) // n_tasks]
            started[near].append(self._engine.submit(step, Call(_on_lists, task, group), near=near))
        return started

    def _pinned(self, started: dict[str | None, list[Any]]) -> list[str]:
        return [worker for worker in started if worker and self._is_local]

    def reduce(
        self,
        task: Callable[[Iterable[Any]], Result],
        merge: Callable[[Result, Result], Result],
        tick: Tick = silent,
    ) -> Result:
        def attempt() -> Result:
            started = self._start("scan", task)
            totals = [self._merge(own, merge, near) for near, own in started.items()]
            totals = totals if len(totals) <= _TO_THE_DRIVER else [self._merge(totals, merge, None)]
            # Holding a result keeps it in memory. Only reading is slow enough to be worth following.
            scans = list(chain.from_iterable(started.values()))
            is_quick = isinstance(self, _KeptLists) or len(scans) == len(totals)
            followed = [] if is_quick else self._markers(scans, tick)
            pinned = self._pinned(started)
            del started, scans
            try:
                results: list[Result] = self._engine.watch.results(totals, tick, followed, pinned)
            except BaseException:
                release_all([*totals, *followed])
                raise
            self._engine.spent = totals
            return functools.reduce(merge, results)

        result = self._engine.persistently(attempt)
        tick(1.0)
        return result

    def _markers(self, futures: list[Any], tick: Tick) -> list[Any]:
        """Tiny tasks that finish when these do."""
        step = -(-len(futures) // _MARKERS)
        return (
            [] if tick is silent else [self._engine.submit("mark", Call(type), [f]) for f in futures[::step]]
        )

    def _merge(self, futures: list[Any], merge: Callable[[Any, Any], Any], near: str | None) -> Any:
        while len(futures) > 1:
            groups = [futures[start : start + _FAN_IN] for start in range(0, len(futures), _FAN_IN)]
            futures = [
                self._engine.submit("merge", Call(_merged, merge), group, near)
                if len(group) > 1
                else group[0]
                for group in groups
            ]
        return futures[0]

    def keep(
        self, task: Callable[[Iterable[Any]], Iterable[Result]], tick: Tick = silent, is_local: bool = False
    ) -> Dataset[Result]:
        started = self._engine.persistently(functools.partial(self._start, "keep", Call(listed, task)))
        kept = _KeptLists(self._engine, list(chain.from_iterable(started.values())), is_local)
        self._engine.persistently(lambda: kept.holders(tick))
        tick(1.0)
        return kept

    def exchange(
        self,
        scatter: Callable[[Iterable[Any]], Sequence[Piece]],
        gathers: Sequence[Callable[[list[Piece]], Result]],
        tick: Tick = silent,
    ) -> list[Result]:
        def attempt() -> list[Result]:
            started = self._start("scatter", scatter)
            pinned, results = self._pinned(started), self._gathers(started, gathers)
            del started
            try:
                return self._engine.watch.results(results, tick, pinned=pinned)
            finally:
                release_all(results)

        gathered = self._engine.persistently(attempt)
        tick(1.0)
        return gathered

    def _gathers(
        self, started: dict[str | None, list[Any]], gathers: Sequence[Callable[[Any], Any]]
    ) -> list[Any]:
        submit, workers, results = self._engine.submit, self._engine.worker_threads, []
        for index, gather in enumerate(gathers):
            pieces = [submit("piece", Call(_pick, index), own, near) for near, own in started.items()]
            near = workers[index % len(workers)]  # left alone, all would go to the largest pieces
            results.append(submit("gather", Call(_on_pieces, gather), pieces, near))
        return results

    def regroup(self, rounds: Sequence[Round], is_local: bool = False) -> Dataset[Any]:
        futures: list[Any] = []
        for scatter, gathers in rounds:
            started = self._engine.persistently(functools.partial(self._start, "keep", scatter))
            futures += self._gathers(started, [Call(listed, each) for each in gathers])
            del started
            self._engine.persistently(_KeptLists(self._engine, futures).holders)
        return _KeptLists(self._engine, futures, is_local)

    def release(self) -> None:
        self._items = ()

    def _start_one(self, task: Callable[[Iterable[Any]], Any], item: Any) -> Any:
        return self._engine.submit("stream", Call(_on_item, task, item))

    def stream(self, task: Callable[[Any], Result], tick: Tick = silent) -> Iterator[Result]:
        ahead: deque[Any] = deque()
        window = 2 * self._engine.parallelism

        def attempt() -> list[Result]:
            if ahead[0].status == "error" and isinstance(ahead[0].exception(), distributed.KilledWorker):
                ahead[0].retry()
            results: list[Result] = self._engine.watch.results([ahead[0]])[0]
            return results

        try:
            for index in range(len(self._items) + window):
                if index < len(self._items):
                    ahead.append(self._start_one(Call(_each, task), self._items[index]))
                if index >= window:
                    tick((index - window) / len(self._items))
                    yield from self._engine.persistently(attempt)
                    ahead.popleft()
        finally:
            release_all(ahead)
        tick(1.0)


class DelayedItems(Items):
    """Items that Dask computes for each pass, and frees as soon as their task has seen them."""

    def _compute(self, step: str, task: Callable[[Iterable[Any]], Any], items: Sequence[Any]) -> list[Any]:
        call = dask.delayed(Call(_on_item, task), name=self._engine.key("task"), traverse=False)
        calls = [call(item, dask_key_name=self._engine.key(step)) for item in items]
        return list(map(self._engine.own, self._engine.client.compute(calls)))

    def _start(self, step: str, task: Callable[[Iterable[Any]], Any]) -> dict[str | None, list[Any]]:
        return {None: self._compute(step, task, self._items)}

    def _start_one(self, task: Callable[[Iterable[Any]], Any], item: Any) -> Any:
        return self._compute("stream", task, [item])[0]


class _KeptLists(Items):
    """Futures of lists of items. Tasks go to the data, about one for each worker thread."""

    _held: dict[str, list[Any]]
    _seen = -1  # the look at the cluster for which `_held` is known

    def release(self) -> None:
        release_all(self._items)

    def holders(self, tick: Tick = silent) -> dict[str, list[Any]]:
        """The lists that each worker has, once any that were lost have been made again."""
        watch, client = self._engine.watch, self._engine.client
        if self._seen == watch.n_looks and all(future.status == "finished" for future in self._items):
            return self._held
        while True:
            where = watch.ask(client.who_has, self._items)
            if all(where.get(future.key) for future in self._items):
                break
            failed = [future for future in self._items if future.status == "error"]
            if failed and all(isinstance(each.exception(), distributed.KilledWorker) for each in failed):
                watch.ask(client.retry, failed)
            watch.finish(self._items, tick)
        self._held, self._seen = defaultdict(list), watch.n_looks
        for future in self._items:
            self._held[min(where[future.key])].append(future)
        return self._held

    def _start(self, step: str, task: Callable[[Iterable[Any]], Any]) -> dict[str | None, list[Any]]:
        engine, holders, call = self._engine, self.holders(), Call(_on_lists, task)
        is_pinned = self._is_local and step != "keep"

        async def submit_all() -> dict[str | None, list[Any]]:
            """On the client's own loop they leave in one message, not one every 10 ms."""
            started: dict[str | None, list[Any]] = {}
            for near, futures in holders.items():
                n_tasks = min(len(futures), engine.watch.threads.get(near, 1))
                started[near] = [
                    engine.submit(step, call, futures[i::n_tasks], near, is_pinned) for i in range(n_tasks)
                ]
            engine.spent = []
            return started

        started: dict[str | None, list[Any]] = engine.watch.ask(submit_all)
        return started

    def _start_one(self, task: Callable[[Iterable[Any]], Any], item: Any) -> Any:
        return self._engine.submit("stream", Call(_on_lists, task), [item])
