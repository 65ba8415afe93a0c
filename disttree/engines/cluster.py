"""Run tasks on a Dask cluster.

What is kept is the result of a submitted task, never scattered data or an actor, so the scheduler can
compute it again when a worker dies.
"""

import functools
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any

import dask
import distributed

from disttree.engines.base import Dataset, Engine, Piece, Result, are_delayed
from disttree.errors import ClusterError
from disttree.progress import Tick, silent

WAIT_FOR_WORKERS_SECONDS = 60
_FAN_IN = 8
_READ_TASKS_PER_THREAD = 4  # enough to balance uneven files; each task costs the scheduler milliseconds


def active_client() -> Any:
    """The default client; None inside a task, where waiting for other tasks could deadlock."""
    if getattr(distributed.worker.thread_state, "on_event_loop_thread", None) is None and getattr(
        distributed.worker.thread_state, "key", None
    ):
        return None
    try:
        client = distributed.default_client()
    except ValueError:
        return None
    return client if client.status == "running" else None


class _Call:
    """A function with its arguments, which Dask will neither hash nor search for keys."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._function, self._arguments = function, arguments

    def __call__(self, *inputs: Any) -> Any:
        return self._function(*self._arguments, *inputs)


def _on_lists(task: Callable[[Iterable[Any]], Any], *lists: Sequence[Any]) -> Any:
    return task(chain.from_iterable(lists))


def _on_item(task: Callable[[Iterable[Any]], Any], item: Any) -> Any:
    return task([item])


def _listed(task: Callable[[Iterable[Any]], Iterable[Any]], items: Iterable[Any]) -> list[Any]:
    return list(task(items))


def _each(task: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return [task(item) for item in items]


def _pick(index: int, *scattered: Sequence[Any]) -> list[Any]:
    return [pieces[index] for pieces in scattered]


def _on_pieces(gather: Callable[[list[Any]], Any], *lists: Sequence[Any]) -> Any:
    return gather(list(chain.from_iterable(lists)))


def _merged(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    return functools.reduce(merge, results)


class ClusterEngine(Engine):
    def __init__(self, client: Any) -> None:
        self.client = client
        self._token = uuid.uuid4().hex  # equal keys would be shared with other fits
        self._serial = count()
        self._kept: list[Any] = []
        try:
            client.wait_for_workers(1, timeout=WAIT_FOR_WORKERS_SECONDS)
        except TimeoutError as error:
            raise ClusterError(
                f"No worker joined the cluster in {WAIT_FOR_WORKERS_SECONDS} s. Start one with `dask worker`."
            ) from error
        self.threads: dict[str, int] = client.nthreads()

    @property
    def parallelism(self) -> int:
        return max(1, sum(self.threads.values()))

    @property
    def worker_threads(self) -> Sequence[str | None]:
        """Each worker's address, once for each of its threads."""
        return [worker for worker, threads in self.threads.items() for _ in range(threads)]

    @property
    def n_processes(self) -> int:
        return max(1, len(self.threads))

    def spread(self, items: Sequence[Any], at_once: int | None = None) -> Dataset[Any]:
        return _DelayedItems(self, items) if are_delayed(items) else _Items(self, items)

    def close(self) -> None:
        for future in self._kept:
            future.release()
        self._kept.clear()

    def key(self, step: str) -> str:
        return f"disttree_{step}-{self._token}{next(self._serial):08x}"

    def submit(self, step: str, call: _Call, inputs: Sequence[Any] = (), near: str | None = None) -> Any:
        # A hard pin would wait for ever for a dead worker.
        placement = {"workers": [near], "allow_other_workers": True} if near else {}
        return self.client.submit(call, *inputs, key=self.key(step), **placement)

    def hold(self, futures: Sequence[Any]) -> None:
        self._kept.extend(futures)


def _await(futures: Sequence[Any], tick: Tick) -> None:
    """Report progress, and raise the first error as soon as there is one."""
    tick(0.0)
    for done, future in enumerate(distributed.as_completed(futures), 1):
        if future.status in ("error", "cancelled"):
            future.result()
        tick(done / (len(futures) + 1))


def _cancel(futures: Iterable[Any]) -> None:
    """Let go now: a traceback would keep the futures, and so their tasks, alive."""
    for future in futures:
        with suppress(Exception):
            future.release()


class _Items:
    """Items that travel inside their tasks."""

    def __init__(self, engine: ClusterEngine, items: Sequence[Any]) -> None:
        self._engine, self._items = engine, items

    @property
    def parallelism(self) -> int:
        return self._engine.parallelism

    def _start(self, step: str, task: Callable[[Iterable[Any]], Any]) -> dict[str | None, list[Any]]:
        """Submit tasks that cover all the items, and list them by the worker that is meant to run them."""
        workers = self._engine.worker_threads
        n_items = len(self._items)
        n_tasks = max(1, min(n_items, _READ_TASKS_PER_THREAD * len(workers)))
        groups = [self._items[n_items * i // n_tasks : n_items * (i + 1) // n_tasks] for i in range(n_tasks)]
        started = defaultdict(list)
        for index, group in enumerate(groups):
            # Dealt evenly, since what is kept stays where it was made for every later pass.
            near = workers[index * len(workers) // n_tasks] if workers else None
            started[near].append(self._engine.submit(step, _Call(_on_lists, task, group), near=near))
        return started

    def reduce(
        self,
        task: Callable[[Iterable[Any]], Result],
        merge: Callable[[Result, Result], Result],
        tick: Tick = silent,
    ) -> Result:
        started = self._start("scan", task)
        scans = list(chain.from_iterable(started.values()))
        by_worker = [self._merge(futures, merge, near) for near, futures in started.items()]
        total = self._merge(by_worker, merge, None)
        try:
            if tick is not silent:
                _await(scans, tick)
            del started, by_worker
            _cancel(scan for scan in scans if scan is not total)
            result: Result = total.result()
        finally:
            _cancel([*scans, total])
        tick(1.0)
        return result

    def _merge(self, futures: list[Any], merge: Callable[[Any, Any], Any], near: str | None) -> Any:
        while len(futures) > 1:
            groups = [futures[start : start + _FAN_IN] for start in range(0, len(futures), _FAN_IN)]
            futures = [
                self._engine.submit("merge", _Call(_merged, merge), group, near)
                if len(group) > 1
                else group[0]
                for group in groups
            ]
        return futures[0]

    def keep(self, task: Callable[[Iterable[Any]], Iterable[Result]], tick: Tick = silent) -> Dataset[Result]:
        futures = list(chain.from_iterable(self._start("keep", _Call(_listed, task)).values()))
        self._engine.hold(futures)
        _await(futures, tick)
        tick(1.0)
        return _KeptLists(self._engine, futures)

    def exchange(
        self,
        scatter: Callable[[Iterable[Any]], Sequence[Piece]],
        gathers: Sequence[Callable[[list[Piece]], Result]],
        tick: Tick = silent,
    ) -> list[Result]:
        submit, workers = self._engine.submit, self._engine.worker_threads or [None]
        started = self._start("scatter", scatter)
        results = []
        for index, gather in enumerate(gathers):
            pieces = [submit("piece", _Call(_pick, index), own, near) for near, own in started.items()]
            near = workers[index % len(workers)]  # left alone, all would go to the largest pieces
            results.append(submit("gather", _Call(_on_pieces, gather), pieces, near))
            del pieces
        del started
        try:
            _await(results, tick)
            gathered = list(self._engine.client.gather(results))
        finally:
            _cancel(results)
        tick(1.0)
        return gathered

    def _start_one(self, task: Callable[[Iterable[Any]], Any], item: Any) -> Any:
        return self._engine.submit("stream", _Call(_on_item, task, item))

    def stream(self, task: Callable[[Any], Result], tick: Tick = silent) -> Iterator[Result]:
        ahead: deque[Any] = deque()
        window = 2 * self._engine.parallelism
        try:
            for index in range(len(self._items) + window):
                if index < len(self._items):
                    ahead.append(self._start_one(_Call(_each, task), self._items[index]))
                if index >= window:
                    tick((index - window) / len(self._items))
                    yield from ahead.popleft().result()
        finally:
            _cancel(ahead)
        tick(1.0)


class _DelayedItems(_Items):
    """Items that Dask computes for each pass, and frees as soon as their task has seen them."""

    def _compute(self, step: str, task: Callable[[Iterable[Any]], Any], items: Sequence[Any]) -> list[Any]:
        call = dask.delayed(_Call(_on_item, task), name=self._engine.key("task"), traverse=False)
        return list(
            self._engine.client.compute([call(item, dask_key_name=self._engine.key(step)) for item in items])
        )

    def _start(self, step: str, task: Callable[[Iterable[Any]], Any]) -> dict[str | None, list[Any]]:
        return {None: self._compute(step, task, self._items)}

    def _start_one(self, task: Callable[[Iterable[Any]], Any], item: Any) -> Any:
        return self._compute("stream", task, [item])[0]


class _KeptLists(_Items):
    """Futures of lists of items. Tasks go to the data, about one for each worker thread."""

    def _start(self, step: str, task: Callable[[Iterable[Any]], Any]) -> dict[str | None, list[Any]]:
        holders = self._engine.client.who_has(self._items)
        held: dict[str | None, list[Any]] = defaultdict(list)
        for future in self._items:
            held[min(holders.get(future.key) or [None])].append(future)  # None: lost, and being made again
        started = {}
        for near, futures in held.items():
            n_tasks = min(len(futures), self._engine.threads.get(near, 1) if near else len(futures))
            call = _Call(_on_lists, task)
            started[near] = [
                self._engine.submit(step, call, futures[i::n_tasks], near) for i in range(n_tasks)
            ]
        return started

    def _start_one(self, task: Callable[[Iterable[Any]], Any], item: Any) -> Any:
        return self._engine.submit("stream", _Call(_on_lists, task), [item])
