"""Batches that wait in memory for their next reader, within an allowance that threads share."""

import threading
from collections import deque
from collections.abc import Iterator

import pyarrow as pa


class Allowance:
    """Bytes of this process's memory. It cannot be sent to a worker."""

    def __init__(self, n_bytes: int) -> None:
        self._room, self._lock = n_bytes, threading.Lock()

    def takes(self, n_bytes: int) -> bool:
        with self._lock:
            fits = n_bytes <= self._room
            self._room -= n_bytes * fits
        return fits

    def give_back(self, n_bytes: int) -> None:
        with self._lock:
            self._room += n_bytes


class HeldBatches:
    """All the batches of one reading, or none. Without an allowance it holds nothing."""

    def __init__(self, allowance: Allowance | None = None) -> None:
        self._allowance, self._is_whole = allowance, False
        self._batches: deque[tuple[pa.RecordBatch, int]] = deque()

    def __reduce__(self) -> tuple[type["HeldBatches"], tuple[()]]:
        """Rows never travel with a task."""
        return HeldBatches, ()

    def add(self, batch: pa.RecordBatch) -> None:
        if self._allowance is None:
            return
        if self._allowance.takes(n_bytes := batch.get_total_buffer_size()):
            self._batches.append((batch, n_bytes))
        else:
            self.drop()

    def finish(self) -> None:
        """Say that the reading came to its end."""
        self._is_whole = self._allowance is not None

    def drop(self) -> None:
        if self._allowance is not None:
            self._allowance.give_back(sum(n_bytes for _, n_bytes in self._batches))
        self._allowance, self._is_whole, self._batches = None, False, deque()

    def take(self) -> Iterator[pa.RecordBatch] | None:
        """The batches, once, each freed when the reader is done with it. None if it lacks any."""
        if self._allowance is None or not self._is_whole:
            self.drop()
            return None
        batches, allowance = self._batches, self._allowance
        self._allowance, self._batches = None, deque()
        return _drained(batches, allowance)


def _drained(batches: deque[tuple[pa.RecordBatch, int]], allowance: Allowance) -> Iterator[pa.RecordBatch]:
    while batches:
        batch, n_bytes = batches.popleft()
        allowance.give_back(n_bytes)
        yield batch
