"""Turn `memory_limit` into the sizes of batches, passes and shuffles. None of them changes the model."""

import shutil
from contextlib import AbstractContextManager

from disttree._io.spill import spill_folder
from disttree._native.tuning import tuned, tuning
from disttree.engines import Engine, ThreadEngine
from disttree.errors import InputError
from disttree.sources import Source
from disttree.sources.dataframes.sparse import SparseSource
from disttree.sources.held import Allowance

_SAMPLED_ROWS, _BYTES_A_SAMPLED_VALUE = 4096, 32  # the profile's smallest sample is dense, and has copies
_LEAST_ROOM = 1 << 23  # for each thread; with less, passes would be too many to finish


def _at_most(**sizes: int) -> dict[str, int]:
    return {name: min(size, getattr(tuning(), name)) for name, size in sizes.items()}


def reading_within(limit: int | None, engine: Engine) -> AbstractContextManager[None]:
    if limit is None:
        return tuned()
    room = max(_LEAST_ROOM, limit * engine.n_processes // engine.parallelism)
    for_batches = _at_most(batch_values=room // 48, shard_bytes=room // 64, text_bytes=room // 64)
    return tuned(**for_batches, **_at_most(reused_bytes=limit // 8))


def allowance_within(limit: int | None, engine: Engine) -> Allowance | None:
    """For the rows that one reading of files leaves to the next. A cluster's tasks hold nothing over."""
    if not isinstance(engine, ThreadEngine):
        return None
    return Allowance(min(tuning().reread_bytes, (limit or engine.memory_bytes or 0) // 8))


def require_room(source: Source, n_features: int, engine: Engine) -> None:
    """A sparse matrix can be small while its codes, a byte for every zero too, fit nowhere."""
    if (
        not isinstance(source, SparseSource)
        or (memory := engine.memory_bytes or ThreadEngine(1).memory_bytes) is None
    ):
        return
    n_bytes, sampled = (
        source.n_rows * n_features,
        min(source.n_rows, _SAMPLED_ROWS) * n_features * _BYTES_A_SAMPLED_VALUE,
    )
    room = engine.n_processes * (memory // 2 + shutil.disk_usage(spill_folder()).free)
    if n_bytes > room or sampled > memory:
        needed, where = (n_bytes, "memory and on disk") if n_bytes > room else (sampled, "memory")
        raise InputError(
            f"A sparse matrix of {source.n_rows:,} rows and {n_features:,} columns takes "
            f"{needed / 1e9:,.1f} GB to train on, since its zeros are encoded too, and there is room for "
            f"{(room if n_bytes > room else memory) / 1e9:,.1f} GB in {where}. Select fewer columns."
        )


def readers_within(limit: int | None, reader_bytes: int) -> int | None:
    """How many partitions to read at once. Half of the limit is left for the shards that they become."""
    return max(1, limit // (2 * reader_bytes)) if limit and reader_bytes else None


def held_at_most(limit: int | None, shard_bytes: int, engine: Engine) -> int | None:
    """How much of the shards each process may hold. Without a limit, they spill only if they must."""
    share = shard_bytes // engine.n_processes
    if engine.spills_by_itself:
        return None
    if limit is not None:  # even if they fit now, since a survivor takes on the lost workers' shards
        return limit // 2 if share <= limit // 2 else limit // 4
    available = engine.memory_bytes
    return available // 3 if available and share > available // 2 else None


def _histogram_room(memory_bytes: int | None, n_threads: int) -> int:
    """For each thread, since each fills a copy of its own."""
    budget = tuning().process_histogram_bytes
    return min(budget, memory_bytes // 8 if memory_bytes else budget) // n_threads


def working_within(limit: int | None, held_bytes: int, engine: Engine) -> AbstractContextManager[None]:
    """Share out what the shards in one process leave. Each divisor covers the copies of its step."""
    threads = max(1, engine.parallelism // engine.n_processes)
    histograms = _histogram_room(engine.memory_bytes, threads)
    if limit is None:
        spare = max(0, (engine.memory_bytes or 1 << 62) // 2 - held_bytes)
        return tuned(**_at_most(histogram_bytes=histograms, block_bytes=histograms, in_memory_bytes=spare))
    held = min(held_bytes, limit // 2)
    room = max(_LEAST_ROOM, (limit - held) // threads)
    sizes = _at_most(histogram_bytes=min(histograms, room // 6), block_bytes=min(histograms, room // 48))
    sizes |= _at_most(exchange_values=room // 512, in_memory_bytes=room * threads // 2)
    sizes |= _at_most(large_node_bytes=room // 8, replica_bytes=room // 8, position_bytes=room * threads // 8)
    return tuned(**sizes, **_at_most(parent_bytes=room * threads // 10), most_rounds=1 << 62)
