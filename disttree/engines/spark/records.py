"""What an executor does with a dataframe of records, each a key, a pickled item and its copy's token."""

import functools
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, starmap
from typing import Any

import pyarrow as pa
from pyspark import TaskContext

from disttree._io import spark_api
from disttree.engines.calls import Call
from disttree.engines.spark.local_cache import LocalCache, new_token
from disttree.errors import ClusterError, DisttreeError, reason

RECORDS = "key long, item binary, token long"
FAILED = -1  # the key of an error that another attempt would only repeat

Batches = Iterator[pa.RecordBatch]


def _record(key: int, item: object, token: int = 0) -> pa.RecordBatch:
    content = pa.py_buffer(pickle.dumps(item, protocol=5))
    offsets = pa.array([0, len(content)], pa.int32()).buffers()[1]
    items = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, content])
    return pa.record_batch({"key": [key], "item": items, "token": [token]})


def items_in(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    for batch in batches:
        for key, content in zip(batch["key"].to_pylist(), batch["item"], strict=True):
            try:
                item = pickle.loads(content.as_buffer())  # written by this job's own tasks
            except ImportError as error:
                raise ClusterError(
                    f"Cannot read an executor's result: {reason(error)}. Install the same versions of NumPy, "
                    "pandas and pyarrow here as on the executors."
                ) from error
            if key == FAILED:
                raise item
            yield item


def items_and_copies(cache: LocalCache, batches: Batches) -> Iterator[Any]:
    """The records' own items. Those that have no copy here get one."""
    for batch in batches:
        for token, item in zip(batch["token"].to_pylist(), items_in([batch]), strict=True):
            cache.put(token, item)
            with cache.remembering(token, item):
                yield item


def copies(cache: LocalCache, batches: Batches) -> Iterator[Any]:
    """Where the records have only their tokens."""
    cache.require(tokens := [token for batch in batches for token in batch["token"].to_pylist()])
    for token in tokens:
        with cache.remembering(token, item := cache.get(token)):
            yield item


def _guarded(work: Callable[[Batches], Iterable[tuple[Any, ...]]], batches: Batches) -> Batches:
    """Our own errors travel as records, which keeps their types and spares Spark's retries."""
    try:
        yield from starmap(_record, work(batches))
    except DisttreeError as error:
        yield _record(FAILED, error)
    for _ in batches:  # a Python worker that leaves input unread is not reused
        pass
    spark_api.spare_the_next_task()


def _own_number() -> int:
    return int(TaskContext.get().partitionId())


def _numbered(results: Iterable[object]) -> Iterator[tuple[int, object]]:
    return ((_own_number(), result) for result in results)


def reducing(unpack: Callable[[Batches], Any], task: Callable[[Any], Any], batches: Batches) -> Any:
    return _numbered([task(unpack(batches))])


def keeping(unpack: Callable[[Batches], Any], task: Callable[[Any], Any], batches: Batches) -> Any:
    return _numbered(task(unpack(batches)))


def copying(cache: LocalCache, work: Callable[[Batches], Any], batches: Batches) -> Any:
    for key, item in work(batches):
        cache.put(token := new_token(), item)
        yield key, item, token


def clearing(caches: Sequence[LocalCache], _: Batches) -> Any:
    for cache in caches:
        cache.clear()
    return ()


def scattering(unpack: Callable[[Batches], Any], scatter: Callable[[Any], Any], batches: Batches) -> Any:
    return enumerate(scatter(unpack(batches)))


def merging(merge: Callable[[Any, Any], Any], batches: Batches) -> Any:
    results = items_in(batches)
    return _numbered(functools.reduce(merge, results, first) for first in results)


def gathering(gathers: Sequence[Callable[[list[Any]], Any]], batches: Batches) -> Iterator[tuple[int, Any]]:
    """A task should get the pieces of one key, but the results do not depend on that."""
    pieces = defaultdict(list)
    for batch in batches:
        for key, piece in zip(batch["key"].to_pylist(), items_in([batch]), strict=True):
            pieces[key].append(piece)
    return ((key, gathers[key](pieces.pop(key))) for key in sorted(pieces))


def regrouping(gathers: Sequence[Callable[[list[Any]], Iterable[Any]]], batches: Batches) -> Any:
    return _numbered(item for _, items in gathering(gathers, batches) for item in items)


def members_in(batches: Batches) -> Iterator[Any]:
    """Where each record holds a list."""
    return chain.from_iterable(items_in(batches))


def streaming(task: Callable[[Any], Any], batches: Batches) -> Iterator[tuple[int, Any]]:
    return ((number, task(item)) for number, item in members_in(batches))


def mapped(frame: Any, work: Call) -> Any:
    def run(batches: Batches) -> Batches:
        return _guarded(work, batches)

    return frame.mapInArrow(run, RECORDS)
