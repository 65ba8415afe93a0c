"""Send a large function, such as one that holds a forest, once to each Spark executor.

What a UDF captures is part of the query's plan. The JVM holds several copies of that, and each task unpickles
it anew. So the plan gets only a reference, and each Python worker unpacks the function once.
"""

import hashlib
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import pyarrow as pa

from disttree._io import spark_api

INLINE_BYTES = 1 << 20  # up to this, a function stays in the plan
_last: dict[str, spark_api.Compute] = {}  # on a worker, by digest; only one, since each is large


def shipped(session: Any, compute: spark_api.Compute) -> spark_api.Compute:
    """A function that does the same on the session's executors, and is small."""
    content = cloudpickle.dumps(compute, 5)
    if len(content) <= INLINE_BYTES:
        return compute
    digest = hashlib.sha256(content).hexdigest()
    fetch = spark_api.share(session, f"disttree-{digest}", pa.compress(content, "zstd", asbytes=True))
    size = len(content)
    own: list[spark_api.Compute] = []  # a task may run several models by turns

    def on_executor(*columns: pa.Array) -> pa.StructArray:
        if not own:
            own.append(_unpacked(digest, size, fetch))
        return own[0](*columns)

    return on_executor


def _unpacked(digest: str, size: int, fetch: Callable[[], bytes]) -> spark_api.Compute:
    if digest not in _last:
        _last.clear()
        _last[digest] = pickle.loads(pa.decompress(fetch(), size, "zstd"))  # written by this job's driver
    return _last[digest]
