"""Work out which columns are the target, the weight and the features."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

import pyarrow as pa

from disttree.columns.types import kind_of
from disttree.errors import InputError, InputTypeError, listed, warn
from disttree.sources.base import Source


@dataclass(frozen=True)
class Outcome:
    """The target's and the weight's columns. Those given as arrays are attached under names of their own."""

    target: str
    weight: str | None
    attached: dict[str, object]
    target_name: str | None  # what the user calls it

    @property
    def stored(self) -> list[str]:
        return [name for name in (self.target, self.weight) if name is not None and name not in self.attached]


def find_outcome(source: Source, y: object, sample_weight: object) -> Outcome:
    if y is None:
        raise InputError("This job requires y to be passed, but the target y is None. Give a column's name.")
    attached = {}

    def column(given: object, name: str, role: str) -> str:
        if isinstance(given, str) or (role == "the target" and isinstance(given, int)):
            source.require([str(given)], role)
            return str(given)
        if isinstance(given, Real):
            raise InputError(f"{name} is {given!r}. Give a column's name, or one value for each row.")
        while name in source.columns:
            name += "_"
        attached[name] = given
        return name

    target = column(y, "y", "the target")
    weight = None if sample_weight is None else column(sample_weight, "sample_weight", "the weight")
    if weight == target:
        raise InputError(f"{target!r} is both the target and the weight. Choose another column for one.")
    given_name = (
        target if target not in attached else getattr(y, "name", None) if hasattr(y, "to_frame") else None
    )
    return Outcome(
        target, weight, attached, given_name if isinstance(given_name, str) and given_name else None
    )


def column_names(source: Source, given: Iterable[str | int] | None, role: str) -> list[str]:
    """Names, from names or positions."""
    names = []
    for item in given or ():
        is_position = isinstance(item, int) and str(item) not in source.columns
        names.append(
            source.columns[int(item)] if is_position and 0 <= int(item) < len(source.columns) else str(item)
        )
    source.require(names, role)
    return list(dict.fromkeys(names))


def choose_features(source: Source, outcome: Outcome, given: Iterable[str | int] | None) -> list[str]:
    if given is None:
        features = [name for name in source.columns if name not in outcome.stored]
        if outcome.target_name in features:
            warn(f"The target {outcome.target_name!r} is also a feature. Pass its name as y, or drop it.")
    else:
        features = column_names(source, given, "named in `features`")
        if clash := set(features) & set(outcome.stored):
            raise InputError(
                f"`features` holds the target or the weight, {listed(sorted(clash))}. Remove it."
            )
    if not features:
        raise InputError(
            f"There is no column in {source.label} to use as a feature. Add one beside the target."
        )
    return features


def testable(features: list[str], schema: pa.Schema) -> list[str]:
    """Leave out nested and binary columns."""
    unusable = {
        name: schema.field(name).type for name in features if kind_of(schema.field(name).type) is None
    }
    if len(unusable) == len(features):
        raise InputTypeError(
            f"No feature can be used: {listed(unusable)} are nested or binary. "
            "Flatten them, or convert them to strings or numbers."
        )
    for name, arrow_type in unusable.items():
        family = str(arrow_type).partition("<")[0]
        warn(
            f"Column {name!r} is left out: a tree cannot test its type, {family}. "
            "Flatten or convert it to use it."
        )
    return [name for name in features if name not in unusable]
