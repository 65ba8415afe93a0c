"""Answer for a Dask collection lazily, a block at a time, as a collection of the same kind."""

from collections.abc import Callable, Sequence
from typing import Any

from disttree._native import Array
from disttree.engines import Engine, ThreadEngine
from disttree.sources import MemorySource, Source

Compute = Callable[[Source, Engine], Any]  # an array, or an Arrow table
Wrap = Callable[[Any, Any], Any]  # gives the answers a dataframe's index


class _OnBlock:
    """Not a dataclass, which Dask would take apart."""

    def __init__(self, compute: Compute, wrap: Wrap, array_names: list[str] | None) -> None:
        self.compute, self.wrap, self.array_names = compute, wrap, array_names

    def __call__(self, block: Any) -> Any:
        source = MemorySource(block)
        if self.array_names is not None:
            source.rename(self.array_names)
        with ThreadEngine(1) as engine:
            values = self.compute(source, engine)
        return self.wrap(values, block) if self.array_names is None else values


def blockwise(source: Any, names: Sequence[str], compute: Compute, wrap: Wrap, empty: Array) -> Any:
    """Only the named columns are read. `empty` is the answer for no rows."""
    data = source.project(names)
    task = _OnBlock(compute, wrap, None if source.has_names else source.columns)
    if source.has_names:
        return data.map_partitions(task, meta=wrap(empty, data._meta), enforce_metadata=False)
    if empty.ndim == 2:
        return data.map_blocks(task, chunks=(data.chunks[0], empty.shape[1:]), meta=empty)
    return data.map_blocks(task, drop_axis=1, meta=empty)


def framewise(source: Any, names: Sequence[str], compute: Compute, wrap: Wrap, empty: Any) -> Any:
    """For an answer whose columns differ in type: even an array gives a dataframe."""
    import dask

    if source.has_names:
        data = source.project(names)
    else:
        with dask.config.set({"dataframe.convert-string": False}):  # objects may be numbers
            data = source.data.to_dask_dataframe(columns=source.columns)
    meta = wrap(empty, data._meta)
    return data.map_partitions(_OnBlock(compute, wrap, None), meta=meta, enforce_metadata=False)
