"""Turn nested columns into features: one for each field of a struct, and for each element of a list."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from disttree._io.progress import stage
from disttree.columns import describe_type, kind_of
from disttree.columns.nested import (
    MOST_ELEMENTS,
    ColumnPath,
    element_type,
    flat_name,
    has_fields,
    is_ml_vector,
    leaves,
    names_along,
    possible_parents,
    steps_to,
    type_at,
)
from disttree.dataset.roles import NoFeatureError
from disttree.engines import Engine
from disttree.errors import InputError, counted, listed, unknown_column, warn
from disttree.model.schema import Nesting
from disttree.sources import Partition, Request, Source
from disttree.sources.base import require_few_columns
from disttree.sources.nested import list_lengths

_GUESSED_LENGTH = 256  # of a list that has not been measured, to size its batches


@dataclass(frozen=True)
class Flattened:
    names: list[str]  # in the input's order, with those that are left out
    types: dict[str, pa.DataType]  # of those that are left out
    why_left_out: dict[str, str]
    nesting: dict[str, Nesting]  # of the features that are not columns themselves

    @property
    def features(self) -> list[str]:
        return [name for name in self.names if name not in self.why_left_out]

    def within(self, parents: Collection[str]) -> set[str]:
        """These names, and the features that lie in them."""
        named = set(parents)
        return named | {
            name for name, each in self.nesting.items() if named.intersection(names_along(each.path))
        }


class _Lengths(NamedTuple):
    shortest: int = 2**62
    longest: int = -1  # if every list is missing

    def merge(self, other: "_Lengths") -> "_Lengths":
        return _Lengths(min(self.shortest, other.shortest), max(self.longest, other.longest))

    @property
    def flaw(self) -> str | None:
        """Why the elements cannot all be features."""
        if self.shortest < self.longest:
            return "its lists differ in length"
        if self.longest > MOST_ELEMENTS:
            return f"its lists have more than {MOST_ELEMENTS:,} elements"
        return "its lists have no elements" if self.longest < 1 else None


def flatten(
    source: Source, holders: Mapping[str, str], schema: pa.Schema, outcome: Collection[str], engine: Engine
) -> Flattened:
    """`holders` has the column that each candidate is or lies in, and `schema` the types of those columns."""
    unwanted = {*source.ignored, *set(outcome).difference(source.columns)}
    found: dict[ColumnPath, pa.DataType] = {}
    for name, column in holders.items():
        found |= _leaves_of(name, column, schema.field(column).type)
    found = {path: each for path, each in found.items() if unwanted.isdisjoint(names_along(path))}
    lists = {path: each for path, each in found.items() if element_type(each) is not None}
    picked = {path[:-1] for path in found if isinstance(path[-1], int)}
    lists |= {path: type_at(path[1:], schema.field(path[0]).type) for path in picked}
    require_distinct_paths(source, [*found, *picked.difference(found)])
    lengths = _measured(source, lists, picked, engine)

    def nesting(path: ColumnPath) -> Nesting:
        if not isinstance(path[-1], int):
            return Nesting(path)
        shortest, longest = lengths[path[:-1]]
        if path[-1] >= longest:
            raise InputError(
                f"There is no {flat_name(path)!r}: the longest list in {flat_name(path[:-1])!r} has "
                f"{counted(max(0, longest), 'element')}, and they count from 0. Name another."
            )
        return Nesting(path, longest if shortest == longest else None, is_ml_vector(lists[path[:-1]]))

    paths: dict[ColumnPath, None] = {}
    left_out = {}
    for path, arrow_type in found.items():
        if path in lists and not lengths[path].flaw:
            elements = ((*path, index) for index in range(lengths[path].longest))
            paths |= dict.fromkeys(each for each in elements if flat_name(each) not in unwanted)
            require_few_columns(len(paths), source.label)
            continue
        paths[path] = None
        if kind_of(arrow_type) is None:
            family = describe_type(arrow_type).partition("<")[0]
            left_out[path] = lengths[path].flaw if path in lists else f"a tree cannot test its type, {family}"
    require_distinct_paths(source, list(paths))
    return Flattened(
        names=list(map(flat_name, paths)),
        types={flat_name(path): found[path] for path in left_out},
        why_left_out={flat_name(path): str(why) for path, why in left_out.items()},
        nesting={flat_name(path): nesting(path) for path in paths if path[1:] and path not in left_out},
    )


def with_parts(source: Source, parts: Iterable[str]) -> list[str]:
    """The columns that are not ignored, with any of these parts in their column's place."""
    inside: dict[str, list[str]] = {}
    for name, column in source.holders(parts, only_columns=True).items():
        inside.setdefault(column, []).append(name)
    shown = (column for column in source.columns if column in inside or column not in source.ignored)
    return [name for column in shown for name in inside.get(column, [column])]


def nested_columns(source: Source) -> list[str]:
    """Those whose types show that they may hold features."""
    types = {name: source.nested_type(name) or pa.null() for name in source.columns}
    return [name for name, each in types.items() if has_fields(each) or element_type(each) is not None]


def warn_of_left_out(flattened: Flattened) -> None:
    if not flattened.features:
        raise NoFeatureError(
            f"No feature can be used: {listed(flattened.why_left_out)} are nested or binary. "
            "Flatten them, or convert them to strings or numbers."
            if flattened.why_left_out
            else "Every feature is ignored, or is the target or the weight. Leave at least one."
        )
    for name, why in flattened.why_left_out.items():
        warn(f"Column {name!r} is left out: {why}. Flatten or convert it to use it.")


def _leaves_of(name: str, column: str, column_type: pa.DataType) -> Iterator[tuple[ColumnPath, pa.DataType]]:
    steps = steps_to(name[len(column) :], column_type)
    if steps is None or (name != column and not steps):
        inside = [flat_name(path) for path, _ in leaves((column,), column_type)]
        raise unknown_column(name, inside, "named in `features`")
    found = list(leaves((column, *steps), type_at(steps, column_type)))
    if len(dict(found)) < len(found):
        raise InputError(f"In column {column!r}, two fields have the same name. Rename one.")
    return iter(found)


def require_distinct_paths(source: Source, paths: Sequence[ColumnPath]) -> None:
    """A name must lead to one place, also where the other is no feature."""
    counts, columns = Counter(map(flat_name, paths)), set(source.columns)
    inner = {flat_name(path): path for path in paths if path[1:] and path[0] in columns}
    for name, path in inner.items():
        others = columns.intersection(possible_parents(name)) - {path[0]}
        is_in_other = any(
            steps_to(name[len(each) :], source.nested_type(each) or pa.null()) for each in others
        )
        if counts[name] > 1 or name in columns or is_in_other:
            raise InputError(
                f"Two things would be called {name!r}: a part of column {path[0]!r}, and another column or "
                f"field. Rename one, or list the features without {path[0]!r}."
            )


def _measured(
    source: Source, lists: Mapping[ColumnPath, pa.DataType], picked: Collection[ColumnPath], engine: Engine
) -> dict[ColumnPath, _Lengths]:
    """Unless their type gives it, the lists' lengths take a pass over those columns."""
    known = {
        path: _Lengths(each.list_size, each.list_size)
        for path, each in lists.items()
        if pa.types.is_fixed_size_list(each)
    }
    if not (unknown := [path for path in lists if path not in known]):
        return known
    names = list(map(flat_name, unknown))
    with stage("measure lists"):
        rows = source.select(Request(names, run=engine.map, lengths=dict.fromkeys(names, _GUESSED_LENGTH)))
        task = partial(_list_lengths, names, bool(picked))
        found = engine.spread(rows.partitions).reduce(task, _merged) if rows.partitions else task([])
    return known | dict(zip(unknown, found, strict=True))


def _list_lengths(
    names: Sequence[str], needs_longest: bool, partitions: Iterable[Partition]
) -> list[_Lengths]:
    found = [_Lengths()] * len(names)
    for batch in (batch for partition in partitions for batch in partition.batches()):
        present = (each[each >= 0] for each in map(list_lengths, map(batch.column, names)))
        found = _merged(
            found,
            [_Lengths(int(each.min()), int(each.max())) if len(each) else _Lengths() for each in present],
        )
        if not needs_longest and all(each.shortest < each.longest for each in found):
            break
    return found


def _merged(first: list[_Lengths], second: list[_Lengths]) -> list[_Lengths]:
    return list(map(_Lengths.merge, first, second))
