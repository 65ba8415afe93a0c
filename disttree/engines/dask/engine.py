"""Run tasks on a Dask cluster.

What is kept is the result of a submitted task, never scattered data or an actor, so the scheduler can
compute it again when a worker dies.
"""

import uuid
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import distributed

from disttree.engines.base import Distributed, Engine, Result, are_delayed
from disttree.engines.calls import Call
from disttree.engines.dask.distributed import DelayedItems, Items
from disttree.engines.dask.graph import TaskGraph, release_all, same
from disttree.engines.dask.short_passes import ShortPasses
from disttree.engines.dask.tasks import Runner, cancel
from disttree.engines.dask.watch import KEY_PREFIX, Watch, WorkerLostError
from disttree.errors import ClusterError

_ATTEMPTS = 3  # each of which Dask gives up only after several workers die under one task


def active_client() -> Any:
    """The default client; None inside a task, where waiting for other tasks could deadlock."""
    with suppress(ValueError):
        distributed.get_worker()
        return None
    try:
        client = distributed.default_client()
    except ValueError:
        return None
    return client if client.status == "running" else None


class DaskEngine(Engine):
    def __init__(self, client: Any) -> None:
        self.client, self.watch = client, Watch(client)
        self._token = uuid.uuid4().hex  # equal keys would be shared with other fits
        self._serial = count()
        self.short_passes = ShortPasses(client, self.watch, self.runner)
        self.spent: list[Any] = []  # freed with the next pass's message, which one of their own would delay
        self._futures: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

    @property
    def parallelism(self) -> int:
        return sum(self.watch.threads.values())

    @property
    def n_processes(self) -> int:
        return len(self.watch.threads)

    @property
    def memory_bytes(self) -> int | None:
        workers = self.client.scheduler_info(n_workers=-1).get("workers", {}).values()
        return min((int(each["memory_limit"]) for each in workers if each["memory_limit"]), default=None)

    def spread(self, items: Sequence[Any], at_once: int | None = None) -> Distributed[Any]:
        return DelayedItems(self, items) if are_delayed(items) else Items(self, items)

    def close(self) -> None:
        release_all(list(self._futures.values()))
        if self.watch.has_left_tasks:
            self.watch.has_left_tasks = False
            self.watch.tell_workers(cancel, self._token)

    def key(self, step: str) -> str:
        return f"{KEY_PREFIX}{step}-{self._token}{next(self._serial):08x}"

    def runner(self, n_threads: int = 1) -> Runner:
        return Runner(self._token, n_threads)

    def broadcast(self, step: str, call: Call) -> Any:
        """A future of the call, which each worker then fetches once, however many tasks it runs."""
        graph = TaskGraph(self)
        return graph.send([graph.add(f"{step}_broadcast", Call(same, call), [], None)])[0]

    def own(self, future: Any) -> Any:
        """Free it on closing, even if a traceback still refers to it."""
        self._futures[future.key] = future
        return future

    def persistently(self, attempt: Callable[[], Result]) -> Result:
        """Run a pass, and again if the cluster gave it up because its workers died."""
        n_attempts = n_failures = 0
        while True:
            self.watch.look(if_stale=not n_attempts)
            n_attempts += 1
            try:
                return attempt()
            except WorkerLostError:
                continue
            except distributed.KilledWorker as error:
                if (n_failures := n_failures + 1) == _ATTEMPTS:
                    raise ClusterError(
                        "Every worker that ran one of the tasks died, probably for lack of memory. Set "
                        "`memory_limit`, or give the workers more memory or fewer threads."
                    ) from error
