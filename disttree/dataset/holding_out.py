"""Cut one input in two by a filter: the rows to train on, and those that match it, to validate on."""

from collections.abc import Iterable
from enum import IntEnum
from functools import partial

from disttree._io.progress import stage
from disttree.dataset.matching import engine_for
from disttree.engines import map_on_engine
from disttree.errors import InputError
from disttree.sources import Partition, Request, Source, open_split
from disttree.sources.where.matching import matches
from disttree.sources.where.syntax import Test


class _Finding(IntEnum):
    NO_ROW = 0
    NO_TARGET = 1
    LABELLED_ROW = 2


def held_out_by(data: object, where: str, y: object, n_jobs: int | None) -> tuple[Source, Source]:
    """The training rows and the validation rows, of which neither is empty."""
    training, validation = open_split(data, where, map_on_engine)
    require_both_sides(training, validation, where, y, n_jobs)
    return training, validation


@stage("hold out")
def require_both_sides(
    training: Source, validation: Source, where: str, y: object, n_jobs: int | None
) -> None:
    """A tree meets its validation rows only once it is grown, so look first. Each task stops at one row."""
    target = y if isinstance(y, str) else None
    held, rest = (_finding(each, target, n_jobs) for each in (validation, training))
    if held is rest is _Finding.NO_ROW:
        raise InputError("There are no rows to train or validate on. Check the data, and any other filter.")
    given = f"`validate_where` ({where})"
    if held is _Finding.NO_ROW:
        raise InputError(f"No row matches {given}, so there is nothing to validate on. Widen it.")
    if rest is _Finding.NO_ROW:
        raise InputError(f"Every row matches {given}, so there is nothing to train on. Narrow it.")
    if _Finding.NO_TARGET in (held, rest):
        which = "matches" if held is _Finding.NO_TARGET else "does not match"
        raise InputError(
            f"The target {target!r} is missing in every row that {which} {given}. "
            "Choose a filter that leaves labelled rows on both sides."
        )


def _finding(source: Source, target: str | None, n_jobs: int | None) -> _Finding:
    names = [] if target is None else [target]
    source.require(names, "the target")
    with engine_for(source, n_jobs) as engine:
        rows = source.select(Request(names, run=engine.map, target=target))
        if not rows.partitions:
            return _Finding.NO_ROW
        return engine.spread(rows.partitions).reduce(partial(_look, target), max)


def _look(target: str | None, partitions: Iterable[Partition]) -> _Finding:
    found = _Finding.NO_ROW
    for batch in (batch for partition in partitions for batch in partition.batches()):
        if target is None or matches(Test(target, "is not null"), batch).any():
            return _Finding.LABELLED_ROW
        found = _Finding.NO_TARGET
    return found
