"""Call a few workers directly for a pass that is over about as soon as a graph of tasks could start.

This is only a shortcut. It reads what tasks have kept, and after any failure the pass runs as tasks, which
make lost data again and report errors. Only a long run of short passes takes it, as in boosting.
"""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from disttree._native.tuning import tuning
from disttree.engines.calls import Call
from disttree.engines.dask.tasks import Runner
from disttree.engines.dask.watch import Watch, WorkerLostError

_SHORT_SECONDS = 0.25


class ShortPasses:
    def __init__(self, client: Any, watch: Watch, runner: Callable[[int], Runner]) -> None:
        self._client, self._watch, self._runner = client, watch, runner
        self._n_in_a_row = 0

    @contextmanager
    def timing(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._n_in_a_row = self._n_in_a_row + 1 if time.monotonic() - began < _SHORT_SECONDS else 0

    @property
    def are_expected(self) -> bool:
        return self._n_in_a_row >= tuning().short_passes

    def results(self, call: Call, held: Mapping[str, Sequence[str]]) -> list[Any] | None:
        """Each worker's result of `Runner.reduce` on its keys, or None if any of them failed."""
        shares = {worker: (self._runner(self._watch.threads.get(worker, 1)), held[worker]) for worker in held}
        run = partial(self._client.run, _reduce, call, shares, workers=list(held), on_error="ignore")
        try:
            results = self._watch.wait(run, pinned=held)
        except WorkerLostError:
            results = {}
        if len(results) == len(held):
            return list(results.values())
        self._n_in_a_row = 0
        return None


async def _reduce(call: Call, shares: Mapping[str, tuple[Runner, Sequence[str]]], dask_worker: Any) -> Any:
    """On the worker's own threads, so that it waits its turn beside other work."""
    runner, keys = shares[dask_worker.contact_address]
    work = partial(replace(runner, worker=dask_worker).reduce, call, *(dask_worker.data[key] for key in keys))
    return await asyncio.get_running_loop().run_in_executor(dask_worker.executor, work)
