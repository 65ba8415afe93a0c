"""Keep a data set within a budget of memory for each process. What does not fit is spilled to disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from disttree._io.progress import Tick, silent
from disttree._io.spill import Budget, Stored
from disttree.engines.base import Distributed, Result, Round
from disttree.engines.viewed import Viewed


@dataclass(frozen=True)
class StorageLevel:
    """Keeps data sets, each with this many bytes in memory in each process. None leaves it to the engine."""

    held_bytes: int | None
    is_resident: bool  # whether items are expected to stay, as objects, from one pass to the next

    def keep(
        self, data: Distributed[Any], task: Callable[[Iterable[Any]], Iterable[Result]], tick: Tick = silent
    ) -> Distributed[Result]:
        if self.held_bytes is None:
            return data.keep(task, tick)
        stored = data.keep(partial(_storing, Budget(self.held_bytes), task), tick, is_local=True)
        return Viewed(stored, _loaded, is_movable=False)

    def regroup(self, data: Distributed[Any], rounds: Sequence[Round]) -> Distributed[Any]:
        if self.held_bytes is None:
            return data.regroup(rounds)
        storing = partial(partial, _storing, Budget(self.held_bytes))
        stored = data.regroup(
            [(scatter, list(map(storing, gathers))) for scatter, gathers in rounds], is_local=True
        )
        return Viewed(stored, _loaded, is_movable=False)


def _storing(budget: Budget, task: Callable[[Any], Iterable[Any]], items: Any) -> Iterator[Any]:
    return map(partial(Stored, budget), task(items))


def _loaded(item: Stored) -> list[Any]:
    return [item.load()]
