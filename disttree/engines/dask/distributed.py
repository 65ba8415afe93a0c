"""Data sets on a Dask cluster: which tasks a pass submits, and where they run."""

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import dask
import distributed

from disttree._io.progress import Tick, silent
from disttree.engines.base import Distributed, Piece, Result, Round
from disttree.engines.calls import Call
from disttree.engines.dask import shuffle, tasks
from disttree.engines.dask.graph import Node, TaskGraph, release_all, step_name
from disttree.engines.dask.placement import dealt, levelled, reading_shares

if TYPE_CHECKING:
    from disttree.engines.dask.engine import DaskEngine

_FAN_IN = 8
_TO_THE_DRIVER = 4  # merging so few results on a worker would only add a round trip
_MARKERS = 10

Function = Callable[..., Any]  # one of `tasks.Runner`'s


class Items:
    """Items that travel inside their tasks."""

    pass_bytes, is_shared = 1 << 23, False

    def __init__(self, engine: "DaskEngine", items: Sequence[Any], is_local: bool = False) -> None:
        self._engine, self._items, self._is_local = engine, items, is_local

    @property
    def parallelism(self) -> int:
        return self._engine.parallelism

    def _start(
        self, graph: TaskGraph, step: str, function: Function, call: Call, is_kept: bool
    ) -> list[Node]:
        """Add tasks that cover all the items. With `is_kept`, something that is kept will depend on them."""
        watch, shared = self._engine.watch, graph.share(step, call)
        shares = reading_shares(len(self._items), watch.threads, watch.is_elastic, is_kept)
        started = []
        for worker, n_threads, own in shares:
            run = functools.partial(function, self._engine.runner(n_threads))
            started.append(graph.add(step, Call(tasks.with_items, run, self._items[own]), [shared], worker))
        return started

    def reduce(
        self,
        task: Callable[[Iterable[Any]], Result],
        merge: Callable[[Result, Result], Result],
        tick: Tick = silent,
    ) -> Result:
        step, call = step_name(task), Call(tasks.pack, task, merge)

        def attempt() -> Result:
            results: list[Result] | None = self._without_tasks(call)
            if results is not None:
                return functools.reduce(merge, results)
            graph = TaskGraph(self._engine)
            started = self._start(graph, step, tasks.Runner.reduce, call, is_kept=False)
            totals = _merged(graph, f"{step}_merge", started, merge)
            # Holding a result keeps it in memory. Tasks that all end together are not worth following.
            is_followed = len(started) > max(len(totals), self._engine.n_processes) and tick is not silent
            futures = graph.send([*totals, *(_markers(graph, started) if is_followed else [])])
            wanted, followed = futures[: len(totals)], futures[len(totals) :]
            try:
                results = self._engine.watch.results(wanted, tick, followed, graph.pinned_workers)
            except BaseException:
                release_all(futures)
                raise
            self._engine.spent = futures
            return functools.reduce(merge, results)

        with self._engine.short_passes.timing():
            result = self._engine.persistently(attempt)
        tick(1.0)
        return result

    def _without_tasks(self, call: Call) -> list[Any] | None:
        """The results to merge, if there is a shortcut to them."""
        return None

    def keep(
        self, task: Callable[[Iterable[Any]], Iterable[Result]], tick: Tick = silent, is_local: bool = False
    ) -> Distributed[Result]:
        def start() -> list[Any]:
            graph = TaskGraph(self._engine)
            return graph.send(
                self._start(graph, step_name(task), tasks.Runner.keep, Call(task), is_kept=True)
            )

        kept = _KeptLists(self._engine, self._engine.persistently(start), is_local)
        self._engine.persistently(lambda: kept.owners(tick))
        tick(1.0)
        return kept

    def exchange(
        self,
        scatter: Callable[[Iterable[Any]], Sequence[Piece]],
        gathers: Sequence[Callable[[list[Piece]], Result]],
        tick: Tick = silent,
    ) -> list[Result]:
        engine = self._engine

        def attempt() -> list[dict[int, Result]]:
            graph, wanted = TaskGraph(engine), dealt(len(gathers), engine.watch.threads)
            runners = {worker: engine.runner(engine.watch.threads[worker]) for worker in wanted}
            started = []
            for worker, arrived in self._shuffle(graph, scatter, wanted, is_kept=False).items():
                call = Call(runners[worker].gather, {number: gathers[number] for number in wanted[worker]})
                started.append(graph.add(step_name(gathers[0]), call, arrived, worker))
            futures = graph.send(started)
            try:
                return engine.watch.results(futures, tick, pinned=graph.pinned_workers)
            finally:
                release_all(futures)

        results = {number: result for own in engine.persistently(attempt) for number, result in own.items()}
        tick(1.0)
        return [results[number] for number in range(len(gathers))]

    def _shuffle(
        self, graph: TaskGraph, scatter: Function, wanted: Mapping[str, list[int]], is_kept: bool
    ) -> dict[str, list[Node]]:
        watch = self._engine.watch
        sent = self._start(graph, step_name(scatter), tasks.Runner.scatter, Call(scatter), is_kept)
        if not shuffle.needs_relays(len(sent), len(wanted)):
            return shuffle.direct(graph, sent, wanted)
        futures = graph.send(sent)
        try:
            watch.finish(futures, pinned=graph.pinned_workers)
            sizes = watch.ask(self._engine.client.nbytes, [each.key for each in futures], summary=False)
        except BaseException:
            release_all(futures)
            raise
        sent = [graph.known(future, node.worker) for future, node in zip(futures, sent, strict=True)]
        return shuffle.relayed(graph, sent, wanted, sum(sizes.values()))

    def regroup(self, rounds: Sequence[Round], is_local: bool = False) -> Distributed[Any]:
        def start(scatter: Function, gathers: Sequence[Function]) -> list[Any]:
            graph, wanted = TaskGraph(self._engine), dealt(len(gathers), self._engine.watch.threads)
            step, started = step_name(gathers[0]), []
            for worker, arrived in self._shuffle(graph, scatter, wanted, is_kept=True).items():
                calls = [Call(tasks.gather_to_keep, gathers[number], number) for number in wanted[worker]]
                started += [graph.add(step, call, arrived, worker) for call in calls]
            return graph.send(started)

        futures: list[Any] = []
        for scatter, gathers in rounds:
            futures += self._engine.persistently(functools.partial(start, scatter, gathers))
            self._engine.persistently(_KeptLists(self._engine, futures).owners)
        return _KeptLists(self._engine, futures, is_local)

    def release(self) -> None:
        self._items = ()

    def _start_one(self, step: str, shared: Any, item: Any) -> Any:
        graph, call = TaskGraph(self._engine), Call(tasks.with_items, self._engine.runner().keep, [item])
        return graph.send([graph.add(step, call, [graph.known(shared)], None)])[0]

    def stream(self, task: Callable[[Any], Result], tick: Tick = silent) -> Iterator[Result]:
        ahead: deque[Any] = deque()
        step, n_started = step_name(task), 0
        shared = self._engine.broadcast(step, Call(map, task))

        def attempt() -> list[Result]:
            if ahead[0].status == "error" and isinstance(ahead[0].exception(), distributed.KilledWorker):
                ahead[0].retry()
            results: list[Result] = self._engine.watch.results([ahead[0]])[0]
            return results

        try:
            for n_done in range(len(self._items)):
                for item in self._items[n_started : n_done + 2 * self._engine.parallelism + 1]:
                    ahead.append(self._start_one(step, shared, item))
                    n_started += 1
                tick(n_done / len(self._items))
                yield from self._engine.persistently(attempt)
                ahead.popleft()
        finally:
            release_all([*ahead, shared])
        tick(1.0)


def _merged(graph: TaskGraph, step: str, nodes: list[Node], merge: Function) -> list[Node]:
    """Merge on the workers until few results are left. Neighbours in the list are mostly on one worker."""
    call = Call(tasks.merged, merge)
    while len(nodes) > _TO_THE_DRIVER:
        groups = [nodes[start : start + _FAN_IN] for start in range(0, len(nodes), _FAN_IN)]
        nodes = [graph.add(step, call, own, own[0].worker) if len(own) > 1 else own[0] for own in groups]
    return nodes


def _markers(graph: TaskGraph, nodes: Sequence[Node]) -> list[Node]:
    """Tiny tasks that finish when some of these do."""
    return [graph.add("progress", Call(type), [node], None) for node in nodes[:: -(-len(nodes) // _MARKERS)]]


class DelayedItems(Items):
    """Items that Dask computes for each pass, and frees as soon as their task has seen them."""

    def _compute(self, step: str, function: Function, shared: Any, items: Sequence[Any]) -> list[Any]:
        engine = self._engine
        call = Call(tasks.with_item, functools.partial(function, engine.runner()))
        run = dask.delayed(call, name=engine.key(f"{step}_function"), traverse=False)
        calls = [run(shared, item, dask_key_name=engine.key(step)) for item in items]
        return list(map(engine.own, engine.client.compute(calls)))

    def _start(
        self, graph: TaskGraph, step: str, function: Function, call: Call, is_kept: bool
    ) -> list[Node]:
        shared = self._engine.broadcast(step, call)
        return list(map(graph.known, self._compute(step, function, shared, self._items)))

    def _start_one(self, step: str, shared: Any, item: Any) -> Any:
        return self._compute(step, tasks.Runner.keep, shared, [item])[0]


class _KeptLists(Items):
    """Futures of lists of items. A pass is one task on each worker that has some."""

    def __init__(self, engine: "DaskEngine", items: Sequence[Any], is_local: bool = False) -> None:
        super().__init__(engine, items, is_local)
        self._owner: dict[str, str] = {}  # by key
        self._seen = -1  # the look at the cluster for which that is known
        self._levelled_for: Mapping[str, int] = {}

    def release(self) -> None:
        release_all(self._items)

    def owners(self, tick: Tick = silent) -> dict[str, str]:
        """The worker that is to work on each list, once any that were lost have been made again."""
        watch, client = self._engine.watch, self._engine.client
        if self._seen == watch.n_looks and all(future.status == "finished" for future in self._items):
            return self._owner
        while True:
            where = watch.ask(client.who_has, self._items)
            if all(where.get(future.key) for future in self._items):
                break
            failed = [future for future in self._items if future.status == "error"]
            if failed and all(isinstance(each.exception(), distributed.KilledWorker) for each in failed):
                watch.ask(client.retry, failed)
            watch.finish(self._items, tick)
        earlier, keys = self._owner, [future.key for future in self._items]
        self._owner = {
            key: earlier[key] if earlier.get(key) in where[key] else min(where[key]) for key in keys
        }
        self._seen = watch.n_looks
        return self._owner

    def _without_tasks(self, call: Call) -> list[Any] | None:
        engine = self._engine
        is_settled = self._is_local or self._levelled_for == engine.watch.threads
        if not (engine.short_passes.are_expected and is_settled and engine.n_processes <= _TO_THE_DRIVER):
            return None
        held = defaultdict(list)
        for key, worker in self.owners().items():
            held[worker].append(key)
        return engine.short_passes.results(call, held)

    def _start(
        self, graph: TaskGraph, step: str, function: Function, call: Call, is_kept: bool
    ) -> list[Node]:
        engine, owner, shared = self._engine, self.owners(), graph.share(step, call)
        if not self._is_local and self._levelled_for != (threads := engine.watch.threads):
            owner = levelled(owner, threads)  # this pass's tasks fetch the lists that they are given
            self._owner, self._levelled_for = owner, threads
        if function is tasks.Runner.keep:  # lists stay small, so that they can be shared out again
            run = Call(function, engine.runner())
            return [
                graph.add(step, run, [shared, graph.known(each)], owner[each.key]) for each in self._items
            ]
        held: dict[str, list[Node]] = defaultdict(list)
        for future in self._items:
            held[owner[future.key]].append(graph.known(future))
        runs = {worker: Call(function, engine.runner(engine.watch.threads.get(worker, 1))) for worker in held}
        is_pinned = self._is_local and not is_kept
        return [
            graph.add(step, runs[worker], [shared, *own], worker, is_pinned) for worker, own in held.items()
        ]

    def _start_one(self, step: str, shared: Any, item: Any) -> Any:
        graph, call = TaskGraph(self._engine), Call(self._engine.runner().keep)
        return graph.send([graph.add(step, call, [graph.known(shared), graph.known(item)], None)])[0]
