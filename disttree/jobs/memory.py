"""Turn `memory_limit` into the sizes of batches, passes and shuffles. None of them changes the model."""

import re
from contextlib import AbstractContextManager
from numbers import Real

from disttree.engines import Engine
from disttree.errors import InputError
from disttree.tuning import tuned, tuning

_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d+)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_LEAST_ROOM = 1 << 23  # for each thread; with less, passes would be too many to finish


def parse_size(size: object) -> int | None:
    """Bytes, from a number or from text such as `500MB` or `2 GiB`."""
    number = 0.0
    if isinstance(size, Real) and not isinstance(size, bool):
        number = float(size)
    elif isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
        number = float(match[1]) * (1024 if match[3] else 1000) ** power
    if size is not None and not 1 <= number < 2**63:
        raise InputError(
            f"`memory_limit` is {size!r}, but must be a size such as '2GB', or a number of bytes."
        )
    return None if size is None else int(number)


def _at_most(**sizes: int) -> AbstractContextManager[None]:
    return tuned(**{name: min(size, getattr(tuning(), name)) for name, size in sizes.items()})


def reading_within(limit: int | None, engine: Engine) -> AbstractContextManager[None]:
    if limit is None:
        return tuned()
    room = max(_LEAST_ROOM, limit * engine.n_processes // engine.parallelism)
    return _at_most(
        batch_values=room // 48, shard_bytes=room // 64, text_bytes=room // 64, reused_bytes=limit // 8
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


def working_within(limit: int | None, held_bytes: int, engine: Engine) -> AbstractContextManager[None]:
    """Share out what the shards in one process leave. Each divisor covers the copies of its step."""
    if limit is None:
        return tuned()
    held = min(held_bytes, limit // 2)
    threads = max(1, engine.parallelism // engine.n_processes)
    room = max(_LEAST_ROOM, (limit - held) // threads)
    sizes = {"histogram_bytes": room // 6, "block_bytes": room // 48, "exchange_values": room // 512}
    sizes["large_node_bytes"] = room // 8
    sizes["placement_bytes"] = room * threads // 8
    sizes = {name: min(size, getattr(tuning(), name)) for name, size in sizes.items()}
    return tuned(
        **sizes, retained_bytes=min(room * threads // 10, tuning().retained_bytes), most_rounds=1 << 62
    )
