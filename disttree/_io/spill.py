"""Keep items in memory up to a budget for each process, and the rest in a file.

The file has no name, so the system frees it when the last item goes, even if the process is killed.
"""

import mmap
import pickle
import sys
import tempfile
import threading
import uuid
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

from disttree.errors import OutputError, reason

_ALIGNMENT = 64


@dataclass(frozen=True)
class Budget:
    held_bytes: int
    content: str = "the encoded data"  # for messages
    name: str = field(default_factory=lambda: uuid.uuid4().hex)


class _Store:
    """One process's share of one data set."""

    def __init__(self, budget: Budget) -> None:
        self.budget, self._room, self._lock = budget, budget.held_bytes, threading.Lock()
        self._file: IO[bytes] | None = None
        self._end = 0

    def takes(self, n_bytes: int) -> bool:
        with self._lock:
            fits = n_bytes <= self._room
            self._room -= n_bytes * fits
        return fits

    def write(self, buffers: list[memoryview]) -> tuple[int, list[slice]]:
        """Returns where the record starts, and where each buffer is within it."""
        places, length = [], 0
        for buffer in buffers:
            places.append(slice(length, length + len(buffer)))
            length = _rounded_up(places[-1].stop, _ALIGNMENT)
        with self._lock:
            start, self._end = self._end, _rounded_up(self._end + length, mmap.ALLOCATIONGRANULARITY)
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile(buffering=0, prefix="disttree-", dir=spill_folder())  # noqa: SIM115
                    weakref.finalize(self, self._file.close)
                for buffer, place in zip(buffers, places, strict=True):
                    self._file.seek(start + place.start)
                    while len(buffer):
                        buffer = buffer[self._file.write(buffer) :]
            except OSError as error:
                raise OutputError(
                    f"Cannot spill {self.budget.content} to {spill_folder()}: {reason(error)}. "
                    "Free some space, raise `memory_limit`, or choose another disk with TMPDIR (on Dask, "
                    "--local-directory)."
                ) from error
        return start, places

    def read(self, start: int, places: list[slice]) -> list[memoryview]:
        """A private mapping: it is writable, as kernels expect, and leaves memory with its last array."""
        assert self._file is not None
        length = max(place.stop for place in places if place.stop > place.start)
        record = memoryview(mmap.mmap(self._file.fileno(), length, access=mmap.ACCESS_COPY, offset=start))
        return [record[place] for place in places]


_stores: weakref.WeakValueDictionary[Budget, _Store] = weakref.WeakValueDictionary()
_stores_lock = threading.Lock()


def spill_folder() -> str:
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # outside a Dask worker
            return str(distributed.get_worker().local_directory)
    return tempfile.gettempdir()


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step


class Stored:
    """An item, in memory if its budget has room and otherwise in the file."""

    def __init__(self, budget: Budget, item: Any) -> None:
        with _stores_lock:
            self._store = _stores.setdefault(budget, _Store(budget))
        self._item, self._record = item, None
        if not self._store.takes(sys.getsizeof(item)):
            buffers: list[pickle.PickleBuffer] = []
            outline = pickle.dumps(item, protocol=5, buffer_callback=buffers.append)
            self._item = None
            self._record = self._store.write([memoryview(outline), *(each.raw() for each in buffers)])

    def load(self) -> Any:
        if self._record is None:
            return self._item
        outline, *buffers = self._store.read(*self._record)
        return pickle.loads(outline, buffers=buffers)  # only this process can reach the file

    def __sizeof__(self) -> int:
        return sys.getsizeof(self._item)

    def __reduce__(self) -> tuple[Any, ...]:
        """In another process, it counts against that one's budget."""
        return Stored, (self._store.budget, self.load())
