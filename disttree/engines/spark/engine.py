"""Run tasks on a Spark session's executors, classic or Connect.

Connect has no RDDs, so all that crosses the JVM is a dataframe of pickled items, made by `mapInArrow`.
What is kept is persisted with its lineage, and Spark makes a lost partition again. Executors also hold
copies of it, so that most passes send only the copies' tokens.
"""

import functools
import math
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cloudpickle
import pyarrow as pa

from disttree._io import spark_api
from disttree._io.progress import Tick, job_description, silent, stage
from disttree.engines.base import Distributed, Engine, Piece, Result, Round, are_delayed
from disttree.engines.calls import Call, own_version, wrong_version
from disttree.engines.spark import records
from disttree.engines.spark.local_cache import CacheMissError, LocalCache
from disttree.engines.spark.records import FAILED, RECORDS, Batches, items_in, mapped
from disttree.engines.spark.stores import PersistStore, ScratchStore
from disttree.errors import ClusterError, DisttreeError, InputError, log

_TO_THE_DRIVER = 4  # more results than this are merged on the executors first
_TASKS_PER_CORE = 2
_STREAMED_BYTES = 1 << 26  # the results that one job of a stream should bring to the driver
_STREAM_GROWTH = 16  # from one such job's items to the next's
_TASK_BYTES = 1 << 28  # where Spark gives a task all of its records as one batch
_LOCAL_CACHE = "spark.disttree.localCache"


class SparkEngine(Engine):
    spills_by_itself = True

    def __init__(self, session: Any, scratch: str | None = None) -> None:
        self.session, self._tag = session, f"disttree-{uuid.uuid4().hex}"
        self.store = PersistStore() if scratch is None else ScratchStore(session, scratch, self._tag)
        self._n_cores, self._caches = 0, set[LocalCache]()
        # Any executor may read a scratch folder's file, so a copy would seldom be where it is needed.
        self.keeps_caches = scratch is None and spark_api.setting(session, _LOCAL_CACHE) != "false"

    @property
    def parallelism(self) -> int:
        if not self._n_cores:
            self.count_cores()
        return self._n_cores

    def count_cores(self) -> None:
        """Again after a long pass, in which executors may have joined."""
        if (context := spark_api.context_of(self.session)) is not None:
            self._n_cores = context.defaultParallelism
        else:  # Connect does not tell, but a range has a partition for each core
            last = self.session.range(1 << 16).selectExpr("spark_partition_id() as n").selectExpr("max(n)")
            self._n_cores = 1 + self.collect(last).column(0)[0].as_py()

    def n_tasks(self, n_items: int) -> int:
        n_cores = self.parallelism
        return max(1, min(n_items, n_cores if n_cores <= _TO_THE_DRIVER else _TASKS_PER_CORE * n_cores))

    @property
    def n_processes(self) -> int:
        return self.parallelism

    @property
    def memory_bytes(self) -> int | None:
        return None

    def spread(self, items: Sequence[Any], at_once: int | None = None) -> Distributed[Any]:
        """A Spark dataframe is one item, with a `frame` and `unpack`, which turns its batches into items."""
        if are_delayed(items):
            raise InputError(
                "A Dask collection cannot be read on Spark. Leave out `use_engine`, or give paths."
            )
        if items and spark_api.is_dataframe(getattr(items[0], "frame", None)):
            return _Frame(self, items[0].frame, items[0].unpack)
        return _Listed(self, items)

    def new_cache(self) -> LocalCache | None:
        if not self.keeps_caches:
            return None
        self._caches.add(cache := LocalCache(uuid.uuid4().hex))
        return cache

    def clear(self, *caches: LocalCache | None) -> None:
        """Spark deals tasks out in turn, so a task for each core reaches every executor that has one free."""
        if held := [each for each in self._caches if each in caches]:
            self._caches.difference_update(held)
            each_core = self.session.range(0, self.parallelism, numPartitions=self.parallelism)
            self.collect(mapped(each_core, Call(records.clearing, held)))

    def close(self) -> None:
        """Often during another error, which a session that has gone must not hide."""
        try:
            with stage("clean up"), self.running():
                self.store.close()
                self.clear(*self._caches)
        except ClusterError as error:
            log.warning("The encoded data may be left behind. %s", error)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with spark_api.labelled_jobs(self.session, self._tag, job_description()):
                yield
        except DisttreeError:
            raise
        except Exception as error:
            raise _explained(error) from error

    def collect(self, frame: Any) -> pa.Table:
        with self.running():
            return spark_api.collect(frame)


def _explained(error: Exception) -> ClusterError:
    if re.search(r"No module named '?disttree", str(error)):
        return wrong_version("A Spark executor", None, own_version())
    return ClusterError(
        f"Spark could not run the job: {spark_api.cause_of(error)}. The executors' logs give the details."
    )


@dataclass
class _Frame:
    engine: SparkEngine
    frame: Any
    unpack: Callable[[Batches], Iterable[Any]]
    n_partitions: int | None = None
    pass_bytes, is_shared = 1 << 24, False

    @property
    def parallelism(self) -> int:
        return self.engine.parallelism

    def _results(self, frame: Any, tick: Tick) -> list[Any]:
        tick(0.0)
        return list(items_in(self.engine.collect(frame).sort_by("key").to_batches()))

    def reduce(
        self,
        task: Callable[[Iterable[Any]], Result],
        merge: Callable[[Result, Result], Result],
        tick: Tick = silent,
    ) -> Result:
        frame = mapped(self.frame, Call(records.reducing, self.unpack, task))
        n_results = self.n_partitions or max(_TO_THE_DRIVER + 1, self.parallelism)
        while n_results > _TO_THE_DRIVER:
            n_results = math.isqrt(n_results)
            frame = mapped(frame.repartition(n_results, "key"), Call(records.merging, merge))
        result: Result = functools.reduce(merge, self._results(frame, tick) or [task([])])
        tick(1.0)
        return result

    def keep(
        self, task: Callable[[Iterable[Any]], Iterable[Result]], tick: Tick = silent, is_local: bool = False
    ) -> Distributed[Result]:
        tick(0.0)
        return self._kept([(self.frame, functools.partial(records.keeping, self.unpack, task))], tick)

    def regroup(self, rounds: Sequence[Round], is_local: bool = False) -> Distributed[Any]:
        parts = [
            (self._shuffled(scatter, len(gathers)), functools.partial(records.regrouping, gathers))
            for scatter, gathers in rounds
        ]
        return self._kept(parts, silent)

    def release(self) -> None:
        """The caller's own dataframe is not ours to free."""

    def _shuffled(self, scatter: Callable[[Iterable[Any]], Sequence[Any]], n_gathers: int) -> Any:
        """By number, not by hash, which would give some tasks several keys and others none."""
        pieces = mapped(self.frame, Call(records.scattering, self.unpack, scatter))
        return spark_api.repartition_by_number(pieces, n_gathers, "key")

    def _stored(self, frame: Any) -> Any:
        with self.engine.running():
            return self.engine.store.keep(frame)

    def _kept(self, parts: Sequence[tuple[Any, Callable[[Batches], Any]]], tick: Tick) -> Distributed[Any]:
        """Each part is a dataframe, and the work that makes records of it."""
        engine, cache = self.engine, self.engine.new_cache()
        frames = [
            mapped(each, Call(records.copying, cache, work) if cache else Call(work)) for each, work in parts
        ]
        stored = [kept := self._stored(functools.reduce(lambda first, second: first.union(second), frames))]
        size = "0" if spark_api.limits_batch_bytes(engine.session) else "length(item)"
        listing = engine.collect(kept.selectExpr("key", f"{size} as size"))
        keys, n_least = listing["key"].to_pylist(), -(-sum(listing["size"].to_pylist()) // _TASK_BYTES)
        if FAILED in keys:
            self._results(kept.where(f"key = {FAILED}").limit(1), tick)
        engine.count_cores()
        n_filled, n_cores = len(set(keys)), self.parallelism
        # A few large partitions would leave cores idle, or not fit in a batch.
        if 2 * n_filled <= min(n_cores, len(keys)) or n_filled < n_least:
            n_filled = max(n_cores, n_least)
            stored.append(kept := self._stored(kept.repartition(n_filled)))
        n_tasks = max(engine.n_tasks(n_filled), n_least)
        tick(1.0)
        return _Kept(engine, kept.coalesce(n_tasks), n_tasks, stored, cache)

    def exchange(
        self,
        scatter: Callable[[Iterable[Any]], Sequence[Piece]],
        gathers: Sequence[Callable[[list[Piece]], Result]],
        tick: Tick = silent,
    ) -> list[Result]:
        by_key = self._shuffled(scatter, len(gathers))
        results = self._results(mapped(by_key, Call(records.gathering, gathers)), tick)
        tick(1.0)
        return results

    def stream(self, task: Callable[[Any], Result], tick: Tick = silent) -> Iterator[Result]:
        frame = mapped(self.frame, Call(records.keeping, self.unpack, functools.partial(map, task)))
        yield from self._results(frame, tick)
        tick(1.0)


class _Kept(_Frame):
    def __init__(
        self, engine: SparkEngine, frame: Any, n_tasks: int, stored: Sequence[Any], cache: LocalCache | None
    ) -> None:
        super().__init__(
            engine, frame, functools.partial(records.items_and_copies, cache) if cache else items_in, n_tasks
        )
        self._stored_frames, self._cache = stored, cache
        self._copies = cache and _Frame(
            engine, frame.select("token"), functools.partial(records.copies, cache), n_tasks
        )
        self._n_misses = self._n_without_copies = 0

    def reduce(
        self,
        task: Callable[[Iterable[Any]], Result],
        merge: Callable[[Result, Result], Result],
        tick: Tick = silent,
    ) -> Result:
        """A miss wastes a job, so each one in a row doubles the number of passes until the next try."""
        if self._copies and not self._n_without_copies:
            try:
                result, self._n_misses = self._copies.reduce(task, merge, tick), 0
                return result
            except CacheMissError as miss:
                log.info("%s, so the pass reads Spark's own", miss)
                self._n_without_copies, self._n_misses = 2**self._n_misses, self._n_misses + 1
        self._n_without_copies -= 1
        return super().reduce(task, merge, tick)

    def release(self) -> None:
        with self.engine.running():
            for frame in self._stored_frames:
                self.engine.store.release(frame)
        self.engine.clear(self._cache)


def _dealt(engine: SparkEngine, items: Sequence[Any]) -> Any:
    """A dataframe in which each task has one record: a list of its own items."""
    n_tasks = engine.n_tasks(len(items))
    rows = [(key, cloudpickle.dumps(list(items[key::n_tasks]), 5), 0) for key in range(n_tasks)]
    with engine.running():
        return spark_api.repartition_by_number(engine.session.createDataFrame(rows, RECORDS), n_tasks, "key")


class _Listed(_Frame):
    """Items from the driver, such as pieces of files."""

    def __init__(self, engine: SparkEngine, items: Sequence[Any]) -> None:
        self.engine, self._items = engine, items
        self.unpack, self.n_partitions = records.members_in, engine.n_tasks(len(items))

    @functools.cached_property
    def frame(self) -> Any:
        return _dealt(self.engine, self._items)

    def stream(self, task: Callable[[Any], Result], tick: Tick = silent) -> Iterator[Result]:
        """A job for each run of items, whose length follows from the size of the results so far."""
        items, start, work = list(enumerate(self._items)), 0, Call(records.streaming, task)
        length = least = self.engine.n_tasks(len(items))
        while start < len(items):
            tick(start / len(items))
            table = self.engine.collect(mapped(_dealt(self.engine, items[start : start + length]), work))
            yield from items_in(table.sort_by("key").to_batches())
            start += length
            length = max(least, min(_STREAM_GROWTH * length, length * _STREAMED_BYTES // table.nbytes))
        tick(1.0)
