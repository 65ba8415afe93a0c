"""A pass's tasks go to the scheduler as one graph, with the worker that each should run on."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import dask

from disttree.engines.calls import Call

if TYPE_CHECKING:
    from disttree.engines.dask.engine import DaskEngine

_INLINE_BYTES = 1 << 16  # to send less than this to each worker is quicker than to have them fetch it
_GRAPH_BYTES = 1 << 22  # rows from the driver's memory leave in several graphs; Dask warns of a large one


class Node(NamedTuple):
    """A task, and the worker that is meant to run it."""

    key: str
    worker: str | None


@dataclass(frozen=True)
class _Placement:
    """Annotations, which the scheduler evaluates for each key."""

    near: Mapping[str, str]
    pinned: Collection[str]

    def workers(self, key: str) -> list[str]:
        return [self.near[key]] if key in self.near else []

    def allow_other_workers(self, key: str) -> bool:
        return key not in self.pinned


class TaskGraph:
    def __init__(self, engine: "DaskEngine") -> None:
        self.engine = engine
        self.pinned_workers: set[str] = set()
        self._tasks: dict[str, tuple[Any, ...]] = {}
        self._near: dict[str, str] = {}
        self._pinned: set[str] = set()
        self._futures: dict[str, Any] = {}  # of the inputs that the scheduler knows already
        self._n_bytes = 0

    def add(
        self, step: str, call: Call, inputs: Sequence[Node | Call], near: str | None, is_pinned: bool = False
    ) -> Node:
        """A pinned task would wait for ever for a dead worker, so whoever waits must watch that one."""
        if self._n_bytes > _GRAPH_BYTES:
            self._futures |= zip(list(self._tasks), self._send(list(self._tasks)), strict=True)
        key = self.engine.key(step)
        known = [self._futures.get(each.key, each.key) if isinstance(each, Node) else each for each in inputs]
        self._tasks[key], self._n_bytes = (call, *known), self._n_bytes + call.n_bytes
        if near:
            self._near[key] = near
            if is_pinned:
                self._pinned.add(key)
                self.pinned_workers.add(near)
        return Node(key, near)

    def known(self, future: Any, worker: str | None = None) -> Node:
        self._futures[future.key] = future
        return Node(future.key, worker)

    def share(self, step: str, call: Call) -> Node | Call:
        """What many tasks need. It reaches the scheduler once, and each worker once."""
        if call.n_bytes <= _INLINE_BYTES:
            return call  # the graph is one pickle, which holds an object once
        return self.add(f"{step}_broadcast", Call(same, call), [], None)

    def send(self, wanted: Sequence[Node]) -> list[Any]:
        """Start the tasks. Any other result is freed as soon as it has been used."""
        keys = [node.key for node in wanted if node.key not in self._futures]
        futures = self._futures | dict(zip(keys, self._send(keys), strict=True))
        self._futures = {}
        return [futures[node.key] for node in wanted]

    def _send(self, keys: list[str]) -> list[Any]:
        tasks, placement = self._tasks, _Placement(self._near, self._pinned)
        self._tasks, self._near, self._pinned, self._n_bytes = {}, {}, set(), 0

        async def submit() -> list[Any]:
            """On the client's own loop the last pass is freed in the same message, not 10 ms apart."""
            with dask.annotate(workers=placement.workers, allow_other_workers=placement.allow_other_workers):
                futures = list(map(self.engine.own, self.engine.client.get(tasks, keys, sync=False)))
            self.engine.spent = []
            return futures

        return list(self.engine.watch.ask(submit)) if keys else []


def same(value: Any) -> Any:
    return value


def release_all(futures: Iterable[Any]) -> None:
    for future in futures:
        with suppress(Exception):
            future.release()


def step_name(task: Callable[..., Any]) -> str:
    """What the dashboard calls a task: the name of its function or class, inside any wrappers."""
    while isinstance(task, partial) and not hasattr(task, "__wrapped__"):
        is_wrapper = getattr(task.func, "__module__", "").startswith("disttree.engines.")
        task = next(filter(callable, reversed(task.args)), task.func) if is_wrapper else task.func
    name = getattr(task, "__qualname__", type(task).__name__)
    return "_".join(re.findall(r"[A-Z]?[a-z0-9]+", name.removesuffix("Task"))).lower()
