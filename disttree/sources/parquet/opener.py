"""Open many Parquet files for a quick look at each, where the job's tasks run."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial, update_wrapper
from itertools import chain
from typing import Any

import pyarrow as pa

from disttree._io import Location
from disttree.sources.base import Run
from disttree.sources.listing import OPENING_THREADS
from disttree.sources.parquet.footer import Footer, read_footers

_FEW_FILES = 2 * OPENING_THREADS  # the driver opens these sooner than it could start a pass
_FILES_AN_ITEM = 8 * OPENING_THREADS

Look = Callable[[Sequence[Any]], list[Any]]  # gives an answer for each of some jobs


class FileOpener:
    def __init__(self, locations: Sequence[Location], run: Run) -> None:
        self._is_remote, self._run = any(each.store is not None for each in locations), run

    def answers(self, look: Look, jobs: Sequence[Any]) -> list[Any]:
        """In the order of the jobs, each of which opens one file."""
        task = update_wrapper(partial(overlapped, look, self._is_remote), look)  # for the dashboard's name
        if len(jobs) <= _FEW_FILES:
            return task(jobs) if jobs else []
        return list(chain.from_iterable(self._run(task, _cut(jobs, _FILES_AN_ITEM))))

    def footers(self, locations: Sequence[Location], table: pa.Schema | None) -> list[Footer]:
        """Neighbours that have one schema share their `types`, whichever tasks read them."""
        footers: list[Footer] = []
        last = shared = None
        read = self.answers(update_wrapper(partial(read_footers, table), read_footers), locations)
        for location, found in zip(locations, read, strict=True):
            if last is None or shared is None or not found.has_schema_of(last):
                shared = _with_own_extensions(found)
            footers.append(replace(shared, location=location, group_rows=found.group_rows))
            last = found
        return footers


def _cut(jobs: Sequence[Any], size: int) -> list[Sequence[Any]]:
    return [jobs[first : first + size] for first in range(0, len(jobs), size)]


def overlapped(look: Look, is_remote: bool, jobs: Sequence[Any]) -> list[Any]:
    """Wait for several of a store's answers at once. On a local disk, threads would queue for the GIL."""
    if not is_remote:
        return look(jobs)
    with ThreadPoolExecutor(OPENING_THREADS) as pool:
        return list(chain.from_iterable(pool.map(look, _cut(jobs, -(-len(jobs) // OPENING_THREADS)))))


def _with_own_extensions(footer: Footer) -> Footer:
    """Which extension types Arrow knows depends on the process. The driver's decide, as on threads."""
    if not footer.extensions:
        return footer
    fields = pa.ipc.read_schema(pa.py_buffer(footer.extensions))
    return replace(footer, types=footer.types | {each.name: each.type for each in fields})
