"""Work out which columns are the target, the weight and the features."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Real

from disttree.errors import InputError, InputTypeError, listed, warn
from disttree.sources.base import Source


class NoFeatureError(InputTypeError):
    """Nothing is left for a tree to test."""


@dataclass(frozen=True)
class Outcome:
    """The target's and the weight's columns. Those given as arrays are attached under names of their own."""

    target: str
    weight: str | None
    attached: dict[str, object]
    target_name: str | None  # what the user calls it
    offset: str | None = None

    @property
    def stored(self) -> list[str]:
        names = (self.target, self.weight, self.offset)
        return [name for name in names if name is not None and name not in self.attached]


def find_outcome(source: Source, y: object, sample_weight: object, offset: object = None) -> Outcome:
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
    given_name = getattr(y, "name", None) if hasattr(y, "to_frame") else None
    name = given_name if target in attached else target
    own_name = name if isinstance(name, str) and name else None
    return Outcome(target, weight, attached, own_name, _offset_column(source, offset, target, weight))


def _offset_column(source: Source, offset: object, target: str, weight: str | None) -> str | None:
    if offset is None:
        return None
    if not isinstance(offset, str):
        raise InputTypeError(
            f"`offset` is of type {type(offset).__name__}, but must be a column's name, since prediction "
            "reads it again. Put the values in a column; those of an array are x0, x1 and so on."
        )
    source.require([offset], "the offset")
    if offset not in source.columns:
        raise InputError(f"The offset {offset!r} lies inside another column. Make it a column of its own.")
    if offset in (target, weight):
        role = "target" if offset == target else "weight"
        raise InputError(f"{offset!r} is both the {role} and the offset. Choose another column for one.")
    return offset


def column_names(source: Source, given: Iterable[str | int] | None, role: str) -> list[str]:
    """Names, from names or positions."""

    def name_of(item: str | int) -> str:
        is_position = isinstance(item, int) and 0 <= item < len(source.columns)
        return source.columns[int(item)] if is_position and str(item) not in source.columns else str(item)

    names = list(map(name_of, given or ()))
    source.require(names, role)
    return list(dict.fromkeys(names))


def choose_features(
    source: Source, outcome: Outcome, given: Iterable[str | int] | None, fold_columns: Collection[str] = ()
) -> list[str]:
    if given is None:
        unwanted = {*outcome.stored, *source.ignored}
        features = [name for name in source.columns if name not in unwanted]
        named = [outcome.target_name] if outcome.target_name and outcome.target in outcome.attached else []
        if set(source.holders(named, only_columns=True).values()).intersection(features):
            warn(f"The target {outcome.target_name!r} is also a feature. Pass its name as y, or drop it.")
        _warn_of_indexes(source, features)
    else:
        features = column_names(source, given, "named in `features`")
        if clash := set(features) & set(outcome.stored):
            role = "the offset" if clash == {outcome.offset} else "the target or the weight"
            raise InputError(f"`features` holds {role}, {listed(sorted(clash))}. Remove it.")
    if not (features := [name for name in features if name not in fold_columns]):
        raise NoFeatureError(
            f"There is no column in {source.label} to use as a feature. Add one beside the target."
        )
    return features


def _warn_of_indexes(source: Source, features: list[str]) -> None:
    """A named index is no column of a dataframe, but it is one of the file or table that is made from it."""
    if source.index_names:
        warn(
            f"The dataframe's index, {listed(source.index_names)}, is not a feature, though it may be one "
            "in a Parquet file. Call `.reset_index()` to use it, or `.reset_index(drop=True)` to drop it."
        )
    for name in sorted(source.stored_indexes.intersection(features)):
        warn(
            f"Column {name!r} is a feature here, but it was a pandas index, which is none in a dataframe. "
            "List the columns to use in `features`, with or without it; or call `.reset_index()` on the "
            "dataframe to use it there too."
        )
