"""Run tasks on a Spark session's executors, classic or Connect.

Connect has no RDDs, so all that crosses the JVM is a dataframe of pickled items, made by `mapInArrow`.
What is kept is persisted with its lineage, and Spark makes a lost partition again.
"""

import functools
import math
import pickle
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.errors import PySparkException

from disttree.engines.base import Dataset, Engine, Piece, Result, Round
from disttree.engines.calls import Call, own_version, wrong_version
from disttree.errors import ClusterError, DisttreeError, InputError, reason
from disttree.progress import Tick, silent

_RECORDS = "key long, item binary"
_FAILED = -1  # the key of an error that another attempt would only repeat
_TO_THE_DRIVER = 4  # more results than this are merged on the executors first
_TASKS_PER_CORE = 2

Batches = Iterator[pa.RecordBatch]


def _record(key: int, item: object) -> pa.RecordBatch:
    content = pa.py_buffer(pickle.dumps(item, protocol=5))
    offsets = pa.array([0, len(content)], pa.int32()).buffers()[1]
    return pa.record_batch(
        {"key": [key], "item": pa.Array.from_buffers(pa.binary(), 1, [None, offsets, content])}
    )


def _items(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    for batch in batches:
        for key, content in zip(batch["key"].to_pylist(), batch["item"], strict=True):
            item = pickle.loads(content.as_buffer())  # written by this job's own tasks
            if key == _FAILED:
                raise item
            yield item


def _guarded(work: Callable[[Batches], Iterable[tuple[int, object]]], batches: Batches) -> Batches:
    """Our own errors travel as records, which keeps their types and spares Spark's retries."""
    try:
        for key, item in work(batches):
            yield _record(key, item)
    except (InputError, ClusterError) as error:
        yield _record(_FAILED, error)
    for _ in batches:  # a Python worker that leaves input unread is not reused
        pass


def _own_number() -> int:
    return int(TaskContext.get().partitionId())


def _numbered(results: Iterable[object]) -> Iterator[tuple[int, object]]:
    return ((_own_number(), result) for result in results)


def _reducing(unpack: Callable[[Batches], Any], task: Callable[[Any], Any], batches: Batches) -> Any:
    return _numbered([task(unpack(batches))])


def _keeping(unpack: Callable[[Batches], Any], task: Callable[[Any], Any], batches: Batches) -> Any:
    return _numbered(task(unpack(batches)))


def _scattering(unpack: Callable[[Batches], Any], scatter: Callable[[Any], Any], batches: Batches) -> Any:
    return enumerate(scatter(unpack(batches)))


def _merging(merge: Callable[[Any, Any], Any], batches: Batches) -> Any:
    results = _items(batches)
    return _numbered(functools.reduce(merge, results, first) for first in results)


def _gathering(gathers: Sequence[Callable[[list[Any]], Any]], batches: Batches) -> Any:
    return _numbered([gathers[_own_number()](list(_items(batches)))])


def _regrouping(gathers: Sequence[Callable[[list[Any]], Iterable[Any]]], batches: Batches) -> Any:
    """In a union, a task's number is no longer its key."""
    records = list(batches)
    keys = [key for batch in records for key in batch["key"].to_pylist()]
    return _numbered(gathers[max(keys)](list(_items(records))) if keys else ())


def _mapped(frame: Any, work: Call) -> Any:
    def run(batches: Batches) -> Batches:
        return _guarded(work, batches)

    return frame.mapInArrow(run, _RECORDS)


class SparkEngine(Engine):
    spills_by_itself = True

    def __init__(self, session: Any) -> None:
        self._session, self._tag = session, f"disttree-{uuid.uuid4().hex}"
        self._kept: list[Any] = []
        self._n_cores = 0

    @property
    def parallelism(self) -> int:
        if not self._n_cores:
            self.count_cores()
        return self._n_cores

    def count_cores(self) -> None:
        """Again after a long pass, in which executors may have joined."""
        try:
            self._n_cores = self._session.sparkContext.defaultParallelism
        except PySparkException:  # Connect does not tell, but a range has a partition for each core
            last = self._session.range(1 << 16).selectExpr("spark_partition_id() as n").selectExpr("max(n)")
            self._n_cores = 1 + self.collect(last).column(0)[0].as_py()

    @property
    def n_processes(self) -> int:
        return self.parallelism

    @property
    def memory_bytes(self) -> int | None:
        return None

    def spread(self, items: Sequence[Any], at_once: int | None = None) -> Dataset[Any]:
        """The one item has a dataframe, `frame`, and `unpack`, which turns its batches into items."""
        (rows,) = items
        return _Frame(self, rows.frame, rows.unpack)

    def close(self) -> None:
        while self._kept:
            self._kept.pop().unpersist()

    def persist(self, frame: Any) -> Any:
        self._kept.append(frame.persist(StorageLevel.MEMORY_AND_DISK))
        return self._kept[-1]

    def collect(self, frame: Any) -> pa.Table:
        self._session.addTag(self._tag)
        try:
            return frame.toArrow()
        except DisttreeError:
            raise
        except Exception as error:
            raise _explained(error) from error
        except BaseException:
            self._session.interruptTag(self._tag)
            raise
        finally:
            self._session.removeTag(self._tag)


def _explained(error: Exception) -> ClusterError:
    """Spark's message holds a whole traceback, with the cause near its end."""
    if re.search(r"No module named '?disttree", str(error)):
        return wrong_version("A Spark executor", None, own_version())
    causes = re.findall(r"^(?:Caused by: |: )?([\w.]*(?:Error|Exception)\b:.*)", str(error), re.MULTILINE)
    cause = reason(Exception(causes[-1]) if causes else error)
    return ClusterError(f"Spark could not run the job: {cause}. The executors' logs give the details.")


@dataclass(frozen=True)
class _Frame:
    engine: SparkEngine
    frame: Any
    unpack: Callable[[Batches], Iterable[Any]]
    n_partitions: int | None = None
    persisted: Sequence[Any] = ()
    pass_bytes, is_shared = 1 << 24, False

    @property
    def parallelism(self) -> int:
        return self.engine.parallelism

    def _results(self, records: Any, tick: Tick) -> list[Any]:
        tick(0.0)
        return list(_items(self.engine.collect(records).sort_by("key").to_batches()))

    def reduce(
        self,
        task: Callable[[Iterable[Any]], Result],
        merge: Callable[[Result, Result], Result],
        tick: Tick = silent,
    ) -> Result:
        records = _mapped(self.frame, Call(_reducing, self.unpack, task))
        n_results = self.n_partitions or max(_TO_THE_DRIVER + 1, self.parallelism)
        while n_results > _TO_THE_DRIVER:
            n_results = math.isqrt(n_results)
            records = _mapped(records.repartition(n_results, "key"), Call(_merging, merge))
        result: Result = functools.reduce(merge, self._results(records, tick) or [task([])])
        tick(1.0)
        return result

    def keep(
        self, task: Callable[[Iterable[Any]], Iterable[Result]], tick: Tick = silent, is_local: bool = False
    ) -> Dataset[Result]:
        tick(0.0)
        return self._kept(_mapped(self.frame, Call(_keeping, self.unpack, task)), tick)

    def regroup(self, rounds: Sequence[Round], is_local: bool = False) -> Dataset[Any]:
        parts = [
            _mapped(self._shuffled(scatter, len(gathers)), Call(_regrouping, gathers))
            for scatter, gathers in rounds
        ]
        return self._kept(functools.reduce(lambda first, second: first.union(second), parts), silent)

    def release(self) -> None:
        for frame in self.persisted:
            frame.unpersist()

    def _shuffled(self, scatter: Callable[[Iterable[Any]], Sequence[Any]], n_gathers: int) -> Any:
        """By number, not by hash, which would give some tasks several keys and others none."""
        pieces = _mapped(self.frame, Call(_scattering, self.unpack, scatter))
        return pieces.repartitionById(n_gathers, pieces["key"].cast("int"))

    def _kept(self, records: Any, tick: Tick) -> Dataset[Any]:
        persisted = [kept := self.engine.persist(records)]
        keys = self.engine.collect(kept.select("key"))["key"].to_pylist()
        if _FAILED in keys:
            self._results(kept.where(f"key = {_FAILED}").limit(1), tick)
        self.engine.count_cores()
        n_filled, n_cores = len(set(keys)), self.parallelism
        if 2 * n_filled <= min(n_cores, len(keys)):  # a few large partitions would leave cores idle
            persisted.append(kept := self.engine.persist(kept.repartition(n_cores)))
            n_filled = n_cores
        n_tasks = max(1, min(n_filled, n_cores if n_cores <= _TO_THE_DRIVER else _TASKS_PER_CORE * n_cores))
        tick(1.0)
        return _Frame(self.engine, kept.coalesce(n_tasks), _items, n_tasks, persisted)

    def exchange(
        self,
        scatter: Callable[[Iterable[Any]], Sequence[Piece]],
        gathers: Sequence[Callable[[list[Piece]], Result]],
        tick: Tick = silent,
    ) -> list[Result]:
        by_key = self._shuffled(scatter, len(gathers))
        results = self._results(_mapped(by_key, Call(_gathering, gathers)), tick)
        tick(1.0)
        return results

    def stream(self, task: Callable[[Any], Result], tick: Tick = silent) -> Iterator[Result]:
        records = _mapped(self.frame, Call(_keeping, self.unpack, functools.partial(map, task)))
        yield from self._results(records, tick)
        tick(1.0)
