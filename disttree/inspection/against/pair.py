"""Two models that are to be scored on the same rows, and the classes that they are judged over."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Real

import numpy as np

from disttree._native import Array, Int64s
from disttree.columns import Kind, Labels, Value, describe_type, value_words
from disttree.dataset.matching import names_by_width, offset_names, open_for
from disttree.dataset.records import as_records, frame_of
from disttree.engines import map_on_engine
from disttree.errors import InputError, listed, warn
from disttree.model import Fitted, Predictions, Target
from disttree.model.predictor import accepts
from disttree.sources import open_source
from disttree.sources.base import Source

USUAL_TOLERANCE = 0.01
_SAME_TARGET = "Compare models of one target."


@dataclass(frozen=True)
class AlignedModel:
    """A model whose answers are given over the classes of both. It gives 0 to those that it lacks."""

    model: Fitted
    places: Int64s  # of its own classes among them
    n_classes: int

    @staticmethod
    def of(model: Fitted, target: Target) -> "AlignedModel":
        place_of = {label: at for at, label in enumerate(target.classes or ())}
        places = [place_of[label] for label in model.target.classes or ()]
        return AlignedModel(model, np.array(places, np.int64), len(place_of))

    @property
    def majority_class(self) -> int:
        return int(self.places[self.model.majority_class]) if self.model.is_classifier else 0

    def answers(self, routed: Predictions) -> list[Array]:
        """The predictions and, for classes, their probabilities."""
        if not self.model.is_classifier:
            return [routed.predictions(self.model)]
        own = routed.probabilities(self.model)
        shares = np.zeros((len(own), self.n_classes))
        shares[:, self.places] = own
        return [self.places[routed.predictions(self.model)], shares]


@dataclass(frozen=True)
class ModelPair:
    new: AlignedModel
    old: AlignedModel
    target: Target  # with the classes of both
    tolerance: float  # a number has changed if it moves by more than this share of the old prediction

    @staticmethod
    def of(new: Fitted, old: Fitted, tolerance: object = None) -> "ModelPair":
        """Refuses models that cannot be compared, before the pass over the data."""
        _require_one_target(new, old)
        if tolerance is not None and new.is_classifier:
            raise InputError("A tolerance is for numbers, but these models predict classes. Leave it out.")
        tolerance = USUAL_TOLERANCE if tolerance is None else tolerance
        if not (isinstance(tolerance, Real | float) and 0 <= float(tolerance) < math.inf):
            raise InputError(f"The tolerance is {tolerance!r}. Give a share of 0 or more, such as 0.05.")
        for name, length in old.list_lengths.items():
            if (own := new.list_lengths.get(name, length)) != length:
                raise InputError(
                    f"The new model needs lists of {own:,} in {name!r}, and the old one lists of {length:,}, "
                    "so no data suits both. Evaluate each on its own data."
                )
        target = _with_both_classes(new.target, old.target) if new.is_classifier else new.target
        return ModelPair(AlignedModel.of(new, target), AlignedModel.of(old, target), target, float(tolerance))

    @property
    def reader(self) -> Fitted:
        """The new model with the old one's other features too, so that each is read in its trained type."""
        new = self.new.model
        names = {feature.name for feature in new.features}
        others = [feature for feature in self.old.model.features if feature.name not in names]
        return replace(new, features=(*new.features, *others))

    def open(self, data: object, estimator_name: str) -> Source:
        """Open data that must have the features of both."""
        old, records = self.old.model, as_records(data)
        source = open_source(data if records is None else frame_of(self.reader, records), map_on_engine)
        given = list(source.columns)
        open_for(self.new.model, source, estimator_name)
        # Arrays of different widths have the same names, x0 and so on, for what may be other columns.
        is_by_position = not source.has_names or source.columns != given
        if is_by_position and old.columns[0] == "x0" and len(given) not in names_by_width(old):
            raise InputError(
                f"X has {len(source.columns)} features, but the old model is expecting "
                f"{len(old.all_columns or old.columns)}. Train both on named columns, and give those."
            )
        # Dicts may lack a nested feature, so those are left for `reader` to ask for.
        source.require([each.name for each in old.features if not each.nesting], "a feature of the old model")
        source.require(offset_names(old), "the offset of the old model")
        return source

    def changes(self, new: list[Array], old: list[Array]) -> dict[str, Array]:
        """Each row's part in each of `CHANGES`, from both models' `answers`."""
        if self.target.classes is None:
            change = new[0] - old[0]
            is_changed = np.abs(change) > self.tolerance * np.abs(old[0])
            return {
                "changed_share": is_changed,
                "mean_absolute_change": np.abs(change),
                "mean_change": change,
            }
        moved = reduce(np.add, np.abs(new[1] - old[1]).T) / 2  # in a fixed order
        return {"changed_share": new[0] != old[0], "mean_absolute_change": moved}


def _require_one_target(new: Fitted, old: Fitted) -> None:
    if new.is_classifier != old.is_classifier:
        ours, theirs = ("classes", "numbers") if new.is_classifier else ("numbers", "classes")
        raise InputError(
            f"The new model predicts {ours} and the old one {theirs}, so they share no metric. "
            "Compare two classifiers, or two regressors."
        )
    if len({new.target.name, old.target.name} - {None}) > 1:
        raise InputError(
            f"The new model predicts {new.target.name!r} and the old one {old.target.name!r}. {_SAME_TARGET}"
        )


def _with_both_classes(new: Target, old: Target) -> Target:
    ours, theirs = set(new.classes or ()), set(old.classes or ())
    if not accepts(new.kind, old.type) or (new.kind is Kind.STRING) != (old.kind is Kind.STRING):
        raise InputError(
            f"The new model's classes are {describe_type(new.type)} and the old one's are "
            f"{describe_type(old.type)}. {_SAME_TARGET}"
        )
    if not ours & theirs:
        raise InputError(
            f"The models share no class: the new one has {_named(ours, new)}, and the old one "
            f"{_named(theirs, old)}. {_SAME_TARGET}"
        )
    target = new if theirs <= ours else _holding(sorted(theirs | ours), new, old)
    for which, lacking, whose in (("old", ours - theirs, new), ("new", theirs - ours, old)):
        if lacking:
            warn(
                f"The {which} model lacks the class {_named(lacking, whose)}. Both models are scored over "
                f"all {len(ours | theirs):,} classes, with a probability of 0 for any that a model lacks."
            )
    return target


def _holding(classes: list[Value], new: Target, old: Target) -> Target:
    for each in (new, old):
        if not Labels(each.type).of(classes).null_count:
            return replace(each, name=new.name, classes=tuple(classes))
    raise InputError(
        f"The new model's classes are {new.type} and the old one's are {old.type}, and neither type holds "
        f"them all. {_SAME_TARGET}"
    )


def _named(classes: set[Value], target: Target) -> str:
    ordered = sorted(classes)
    return listed(ordered if target.kind is Kind.STRING else value_words(ordered, target.type))
