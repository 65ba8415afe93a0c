"""Wait for a Dask cluster, but never for ever: watch its scheduler, its workers and their versions."""

import asyncio
import pkgutil
import time
import uuid
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from concurrent import futures as threads
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import distributed

from disttree._io.progress import Tick, silent
from disttree.engines.calls import own_version, wrong_version
from disttree.errors import ClusterError, log, reason

WAIT_FOR_WORKERS_SECONDS = 60  # unless Dask's configuration sets `disttree.worker-timeout`
WAIT_FOR_SCHEDULER_SECONDS = 120
_GLANCE_SECONDS = 0.5
_TELL_SECONDS = 2
KEY_PREFIX = "disttree_"
_VERSION = "disttree:__version__"


class WorkerLostError(Exception):
    """A task can run only on a worker that has gone. The pass must be planned again."""


def _unpin(prefix: str, dask_scheduler: Any) -> None:
    """A task that only prefers a worker still waits for it, if that one died while no other was running."""
    stranded = [
        task
        for task in dask_scheduler.unrunnable
        if task.loose_restrictions and task.worker_restrictions and str(task.key).startswith(prefix)
    ]
    if dask_scheduler.running:
        for task in stranded:
            task.worker_restrictions = None
        dask_scheduler.transitions({task.key: "processing" for task in stranded}, f"{prefix}unpin")


class Watch:
    def __init__(self, client: Any) -> None:
        import dask

        self._client = client
        patience = dask.config.get("disttree.worker-timeout", WAIT_FOR_WORKERS_SECONDS)
        self._patience = dask.utils.parse_timedelta(patience)
        self.threads: dict[str, int] = {}
        self._has_lost_workers, self._looked, self.n_looks = False, 0.0, 0
        self.is_elastic = False  # whether the cluster has been seen empty, or growing
        self.has_left_tasks = False  # whether a wait has ended early, so that tasks may still be running
        try:  # the scheduler unpacks the tasks too
            found = client.run_on_scheduler(pkgutil.resolve_name, _VERSION)
        except ImportError as error:
            found = error
        if found != own_version():
            raise wrong_version("The scheduler", found, own_version())
        self.look()

    def look(self, if_stale: bool = False) -> None:
        """Learn who is there now, waiting a while if nobody is."""
        if if_stale and time.monotonic() < self._looked + _GLANCE_SECONDS:
            return
        found = self.ask(self._client.nthreads) or self._first_workers()
        self.is_elastic |= 0 < len(self.threads) < len(found)
        for worker in self.threads.keys() - found.keys():
            log.info("Worker %s has gone; its share is made again", worker)
            self._has_lost_workers = True
        if new := list(found.keys() - self.threads.keys()):
            versions = self.ask(
                self._client.run, pkgutil.resolve_name, _VERSION, workers=new, on_error="return"
            )
            for worker, version in versions.items():
                if version != own_version() and isinstance(version, str | ImportError | AttributeError):
                    raise wrong_version(f"Worker {worker}", version, own_version())
        self.threads, self._looked, self.n_looks = found, time.monotonic(), self.n_looks + 1

    def _first_workers(self) -> dict[str, int]:
        """An adaptive cluster starts a worker only for a task that waits, so give it one."""
        deadline, self.is_elastic = time.monotonic() + self._patience, True
        waiting = self._client.submit(int, key=f"{KEY_PREFIX}wait_for_a_worker-{uuid.uuid4().hex}")
        try:
            while not (found := self.ask(self._client.nthreads)):
                if time.monotonic() > deadline:
                    raise ClusterError(
                        f"No worker joined the cluster in {self._patience:g} s. Start one with "
                        "`dask worker`, or wait longer by setting DASK_DISTTREE__WORKER_TIMEOUT."
                    )
                time.sleep(0.1)
        finally:
            waiting.release()
        return dict(found)

    def tell_workers(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Run it on every worker that answers soon."""
        if self._client.status == "running":
            run = partial(self._client.run, function, *arguments, on_error="ignore")
            with suppress(Exception), self._running(run) as answer:
                answer.result(_TELL_SECONDS)

    def ask(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Call one of the client's methods."""
        try:
            if self._client.status != "running":
                raise OSError("the connection is closed")
            with self._running(lambda: method(*arguments, **options)) as answer:
                return answer.result(WAIT_FOR_SCHEDULER_SECONDS)
        except (OSError, RuntimeError, threads.CancelledError) as error:
            raise ClusterError(
                f"Lost the Dask scheduler: {reason(error)}. Check its log, then run the job again."
            ) from error

    def results(
        self,
        futures: Sequence[Any],
        tick: Tick = silent,
        of: Sequence[Any] = (),
        pinned: Collection[str] = (),
    ) -> list[Any]:
        """Raise the first error as soon as there is one. Progress is the share of `of` that is done."""
        # Results come by way of the scheduler, since a client may be unable to reach the workers.
        is_direct = all(worker.startswith(("tcp://127.0.0.1:", "inproc:")) for worker in self.threads)
        direct = True if is_direct and self._client.cluster is not None else None
        return list(
            self.wait(lambda: self._client.gather(list(futures), direct=direct), tick, of or futures, pinned)
        )

    def finish(self, futures: Sequence[Any], tick: Tick = silent, pinned: Collection[str] = ()) -> None:
        """The same, leaving the results where they are."""

        async def one(future: Any) -> None:
            await future.exception()  # unlike `distributed.wait`, this needs no default client
            if future.status in ("error", "cancelled"):
                await future

        self.wait(lambda: asyncio.gather(*map(one, futures)), tick, futures, pinned)

    def wait(
        self,
        start: Callable[[], Any],
        tick: Tick = silent,
        of: Sequence[Any] = (),
        pinned: Collection[str] = (),
    ) -> Any:
        """For one of the client's methods, for as long as the `pinned` workers live."""
        had_left_tasks, self.has_left_tasks = self.has_left_tasks, True
        with self._running(start) as answer:
            while not answer.done():
                tick(sum(future.status == "finished" for future in of) / (len(of) + 1))
                if not threads.wait([answer], _GLANCE_SECONDS).done:
                    self.look()
                    if any(worker not in self.threads for worker in pinned):
                        raise WorkerLostError
                    if self._has_lost_workers:
                        self.ask(self._client.run_on_scheduler, _unpin, KEY_PREFIX)
            try:
                result, self.has_left_tasks = answer.result(), had_left_tasks
                return result
            except (distributed.CancelledError, threads.CancelledError) as error:
                raise ClusterError(
                    f"The cluster lost the job: {reason(error)}. The scheduler's log gives the cause."
                ) from error
            except Exception:
                self.look()  # a worker that has only just joined may be the cause
                raise

    @contextmanager
    def _running(self, start: Callable[[], Awaitable[Any]]) -> Iterator[threads.Future[Any]]:
        """On the client's own loop its methods do not block, which leaves this thread free to watch."""

        async def run() -> Any:
            return await start()

        answer = asyncio.run_coroutine_threadsafe(run(), self._client.loop.asyncio_loop)
        try:
            yield answer
        finally:
            answer.cancel()
