"""Run tasks on threads in this process. Arrow and the kernels release the GIL, so all cores work."""

import functools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import suppress
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import Any

from disttree._io.progress import Tick, silent
from disttree.engines.base import Distributed, Engine, Piece, Result, Round, are_delayed, listed
from disttree.errors import InputError

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@functools.cache  # each prediction makes an engine
def cpu_quota(cgroups: Path, own_cgroups: Path) -> int | None:
    """The cores' worth of time that a container allows, rounded up. More threads would only be throttled."""
    own = []
    with suppress(OSError):  # lines of "number:controllers:path"; version 2 has one, with no controllers
        own = [line.split(":", 2) for line in own_cgroups.read_text().splitlines() if line.count(":") > 1]
    quotas = []
    for _, controllers, path in own:
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):  # any of them may set it, and a container sees only the last
            with suppress(OSError, ValueError, ZeroDivisionError):  # no limit is "max", or -1
                words = " ".join((cgroups / controllers / folder / name).read_text() for name in names)
                quota, period = map(int, words.split())
                quotas += [math.ceil(quota / period)] * (quota > 0)
    return min(quotas, default=None)


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or not n_jobs):
        raise InputError(f"`n_jobs` is {n_jobs!r}, but must be a number of threads or None.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, cpu_quota(CGROUPS, OWN_CGROUPS) or cores) + 1 + (n_jobs or -1))


class ThreadEngine(Engine):
    def __init__(self, n_jobs: int | None = None) -> None:
        self._n_threads = thread_count(n_jobs)
        self.pool = ThreadPoolExecutor(self._n_threads, thread_name_prefix="disttree")

    @property
    def parallelism(self) -> int:
        return self._n_threads

    @property
    def n_processes(self) -> int:
        return 1

    @property
    def memory_bytes(self) -> int | None:
        """The machine's memory, or its container's limit."""
        sizes = []
        with suppress(AttributeError, ValueError, OSError):
            sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
        for name in ("memory.max", "memory/memory.limit_in_bytes"):
            with suppress(ValueError, OSError):
                sizes.append(int((CGROUPS / name).read_text()))
        return min(sizes, default=None)

    def spread(self, items: Sequence[Any], at_once: int | None = None) -> Distributed[Any]:
        return _LazyLocalItems(self, items) if are_delayed(items) else _LocalItems(self, items, at_once)

    def share_out(self, task: Callable[[int, Iterable[Any]], None], items: Sequence[Any], most: int) -> int:
        """Run a short task on up to `most` threads, and return how many.

        Each gets its number and at least one item. The caller is thread 0, since to wake it again can take
        as long as the task.
        """
        n_threads = max(1, min(most, self._n_threads, len(items)))
        rest = iter(items[n_threads:])
        others = [self.pool.submit(task, at, chain([items[at]], rest)) for at in range(1, n_threads)]
        task(0, chain(items[:1], rest))
        for future in others:
            future.result()
        return n_threads

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)


class _Counter:
    """Reports progress from several threads, one at a time."""

    def __init__(self, total: int, tick: Tick) -> None:
        self._total, self._tick, self._done = total, tick, 0
        self.lock = threading.RLock()
        tick(0.0)

    def step(self) -> None:
        with self.lock:
            self._done += 1
            self._tick(self._done / (self._total + 1))  # the last step is the merge


class _LocalItems:
    pass_bytes, is_shared = 0, True

    def __init__(self, engine: ThreadEngine, items: Sequence[Any], at_once: int | None = None) -> None:
        self._engine, self._items, self._at_once = engine, items, at_once

    @property
    def parallelism(self) -> int:
        return min(self._engine.parallelism, self._at_once or self._engine.parallelism)

    def _share_out(self, task: Callable[[Iterable[Any]], Result], tick: Tick) -> list[Result]:
        """One task a thread, each drawing from one queue, so that none idles while items remain."""
        queue = deque(self._items)
        counter = _Counter(len(queue), tick)

        def draw() -> Iterator[Any]:
            while True:
                try:
                    item = queue.popleft()
                except IndexError:
                    return
                yield item
                counter.step()

        n_tasks = min(self.parallelism, len(queue))
        if n_tasks <= 1:
            return [task(draw())]
        try:
            running = [self._engine.pool.submit(task, draw()) for _ in range(n_tasks)]
            return [future.result() for future in as_completed(running)]
        finally:
            queue.clear()  # after an error or Ctrl-C, the other threads stop at their next item

    def reduce(
        self,
        task: Callable[[Iterable[Any]], Result],
        merge: Callable[[Result, Result], Result],
        tick: Tick = silent,
    ) -> Result:
        results = self._share_out(task, tick)
        while len(results) > 2:
            half = len(results) // 2
            merged = self._engine.pool.map(merge, results[:half], results[half:])
            results = [*merged, *results[2 * half :]]
        merged_all = functools.reduce(merge, results)
        tick(1.0)
        return merged_all

    def keep(
        self, task: Callable[[Iterable[Any]], Iterable[Result]], tick: Tick = silent, is_local: bool = False
    ) -> Distributed[Result]:
        kept = self.reduce(lambda items: list(task(items)), list.__add__, tick)
        return _LocalItems(self._engine, kept)

    def exchange(
        self,
        scatter: Callable[[Iterable[Any]], Sequence[Piece]],
        gathers: Sequence[Callable[[list[Piece]], Result]],
        tick: Tick = silent,
    ) -> list[Result]:
        scattered = self.reduce(lambda items: [scatter(items)], list.__add__)
        pieces = dict(enumerate(zip(*scattered, strict=True)))
        del scattered  # each piece is freed once it is used

        def gather(indices: Iterable[int]) -> list[tuple[int, Result]]:
            return [(index, gathers[index](list(pieces.pop(index)))) for index in indices]

        gathered = _LocalItems(self._engine, range(len(gathers))).reduce(gather, list.__add__, tick)
        results = dict(gathered)
        return [results[index] for index in range(len(gathers))]

    def regroup(self, rounds: Sequence[Round], is_local: bool = False) -> Distributed[Any]:
        lists = (
            self.exchange(scatter, [functools.partial(listed, each) for each in gathers])
            for scatter, gathers in rounds
        )
        return _LocalItems(self._engine, [item for gathered in lists for items in gathered for item in items])

    def release(self) -> None:
        self._items = ()

    def stream(self, task: Callable[[Any], Result], tick: Tick = silent) -> Iterator[Result]:
        counter = _Counter(len(self._items), tick)
        ahead: deque[Future[Result]] = deque()
        for item in self._items:
            if len(self._items) == 1:
                yield task(item)
                break
            ahead.append(self._engine.pool.submit(task, item))
            if len(ahead) > self._engine.parallelism:
                yield ahead.popleft().result()
                counter.step()
        while ahead:
            yield ahead.popleft().result()
            counter.step()
        tick(1.0)


class _LazyLocalItems(_LocalItems):
    """Dask computes the items, in one graph a pass, so that what they share is computed once."""

    def _compute(self, task: Callable[[Any], Result], items: Sequence[Any]) -> tuple[Result, ...]:
        import dask

        tasks = map(dask.delayed(task, pure=False), items)
        return tuple(dask.compute(*tasks, scheduler="threads", num_workers=self._engine.parallelism))

    def reduce(
        self,
        task: Callable[[Iterable[Any]], Result],
        merge: Callable[[Result, Result], Result],
        tick: Tick = silent,
    ) -> Result:
        counter = _Counter(len(self._items), tick)
        by_thread: dict[int, Result] = {}

        def fold(item: Any) -> None:
            result, thread = task([item]), threading.get_ident()
            by_thread[thread] = merge(by_thread[thread], result) if thread in by_thread else result
            counter.step()

        self._compute(fold, self._items)
        merged = functools.reduce(merge, by_thread.values())
        tick(1.0)
        return merged

    def stream(self, task: Callable[[Any], Result], tick: Tick = silent) -> Iterator[Result]:
        step = 2 * self._engine.parallelism
        for start in range(0, len(self._items), step):
            tick(start / len(self._items))
            yield from self._compute(task, self._items[start : start + step])
        tick(1.0)
