"""A data set whose items are made afresh from another's, inside each task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from disttree._io.progress import Tick, silent
from disttree.engines.base import Distributed, Piece, Result, Round

View = Callable[[Any], Iterable[Any]]


def _on_views(view: View, task: Callable[[Iterable[Any]], Any], items: Iterable[Any]) -> Any:
    return task(chain.from_iterable(map(view, items)))


def _on_each(view: View, task: Callable[[Any], Any], item: Any) -> list[Any]:
    return list(map(task, view(item)))


@dataclass(frozen=True)
class Viewed:
    base: Distributed[Any]
    view: View  # gives any number of items for one
    is_movable: bool = True  # whether tasks have the room to take whole shares of it
    is_shared = False  # views are meant to be dropped as soon as they are used

    @property
    def parallelism(self) -> int:
        return self.base.parallelism

    @property
    def pass_bytes(self) -> int:
        return self.base.pass_bytes * self.is_movable

    def reduce(
        self,
        task: Callable[[Iterable[Any]], Result],
        merge: Callable[[Result, Result], Result],
        tick: Tick = silent,
    ) -> Result:
        return self.base.reduce(partial(_on_views, self.view, task), merge, tick)

    def keep(
        self, task: Callable[[Iterable[Any]], Iterable[Result]], tick: Tick = silent, is_local: bool = False
    ) -> Distributed[Result]:
        return self.base.keep(partial(_on_views, self.view, task), tick, is_local)

    def exchange(
        self,
        scatter: Callable[[Iterable[Any]], Sequence[Piece]],
        gathers: Sequence[Callable[[list[Piece]], Result]],
        tick: Tick = silent,
    ) -> list[Result]:
        return self.base.exchange(partial(_on_views, self.view, scatter), gathers, tick)

    def regroup(self, rounds: Sequence[Round], is_local: bool = False) -> Distributed[Any]:
        viewed = [(partial(_on_views, self.view, scatter), gathers) for scatter, gathers in rounds]
        return self.base.regroup(viewed, is_local)

    def stream(self, task: Callable[[Any], Result], tick: Tick = silent) -> Iterator[Result]:
        return chain.from_iterable(self.base.stream(partial(_on_each, self.view, task), tick))

    def release(self) -> None:
        self.base.release()
