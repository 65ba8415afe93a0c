"""Join small shards before many passes over them, since each costs some Python in every pass."""

import numpy as np

from disttree._native.tuning import tuning
from disttree.dataset.dataset import EncodedData
from disttree.dataset.shard import Shard
from disttree.engines import Distributed

_STEPS_A_SHARD = 2  # a thread is worth a shard if that holds the values of this many steps


def coalesced(dataset: EncodedData) -> Distributed[Shard]:
    """A copy in equal shards, the same number for each thread that is worth waking; or else the shards."""
    shards, sizes, n_rows = dataset.shards, tuning(), dataset.plan.n_rows
    if not dataset.is_in_memory or dataset.n_bytes > min(sizes.replica_bytes, sizes.in_memory_bytes // 4):
        return shards
    n_features = dataset.layout.n_features
    n_threads = max(1, min(shards.parallelism, n_rows * n_features // (_STEPS_A_SHARD * sizes.thread_values)))
    n_shards = n_threads * -(-n_rows * (n_features + 8) // (n_threads * sizes.shard_bytes))
    if n_shards >= len(small := shards.reduce(list, list.__add__)):
        return shards
    whole = Shard.concatenate(small)
    return dataset.threads.spread(
        [whole.take(rows) for rows in np.array_split(np.arange(len(whole)), n_shards)]
    )
