"""What an evaluation keeps of its model."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from disttree.errors import InputError, listed
from disttree.export.style import class_colour
from disttree.inspection.against.pair import ModelPair
from disttree.inspection.metrics import MOST_RANKED_CLASSES, positive_class, ranked_classes
from disttree.model import Fitted, Target

OTHER = "(other)"  # the labels that the model lacks


@dataclass(frozen=True)
class EvaluationSubject:
    target: Target
    fingerprint: str
    positive: int | None  # the class that curves are of by default; None among several
    old_fingerprint: str | None = None  # of the model that it is set against
    tolerance: float | None = None  # of that comparison, for regressors
    own_classes: tuple[int, ...] = ()  # the places of this model's among those of both

    @staticmethod
    def of(
        model: Fitted,
        pos_label: object,
        quantile: object,
        power: object = None,
        delta: object = None,
        pair: ModelPair | None = None,
    ) -> "EvaluationSubject":
        """Refuses bad options, before the pass over the data."""
        if quantile is not None and model.is_classifier:
            raise InputError(
                "A quantile is for the pinball loss, but this model predicts classes. Leave it out."
            )
        if quantile is not None and not (isinstance(quantile, Real) and 0 <= float(quantile) <= 1):
            raise InputError(f"The quantile is {quantile!r}. Give a number from 0 to 1.")
        if model.is_classifier and (power is not None or delta is not None):
            what = "A Huber delta" if power is None else "A Tweedie power"
            raise InputError(f"{what} is for numbers, but this model predicts classes. Leave it out.")
        if power is not None and not (isinstance(power, Real) and 1 <= float(power) < math.inf):
            raise InputError(f"The Tweedie power is {power!r}. Give 1 (Poisson) or more; 2 is gamma.")
        if delta is not None and not (isinstance(delta, Real) and 0 < float(delta) < math.inf):
            raise InputError(f"The Huber delta is {delta!r}. Give a positive number, in the target's unit.")
        target = model.target if pair is None else pair.target
        classes = target.classes or ()
        positive = positive_class(classes) if len(classes) == 2 else None
        if pos_label is not None:
            positive = class_index(target, pos_label, "The positive class")
        subject = EvaluationSubject(target, model.fingerprint, positive)
        if pair is None:
            return subject
        return replace(
            subject,
            old_fingerprint=pair.old.model.fingerprint,
            tolerance=None if model.is_classifier else pair.tolerance,
            own_classes=tuple(pair.new.places.tolist()),
        )

    @property
    def words(self) -> list[str]:
        return class_words(self.target)

    @property
    def ranked(self) -> list[int]:
        """The classes that have curves, in the curves' order."""
        return list(ranked_classes(len(self.target.classes or ()), self.positive or 0))

    def colour(self, place: int) -> str:
        """Of the curve at this place. A class has the colour that the model's own pictures give it."""
        if self.target.classes is None:
            return class_colour(0)
        order = list(dict.fromkeys([*self.own_classes, *range(len(self.target.classes))]))
        return class_colour(order.index(self.ranked[place]))

    def require_curves(self) -> None:
        if self.target.classes is None:
            raise InputError(
                "Thresholds and their curves are for classes, but this model predicts numbers. "
                "Look at its lift and calibration instead."
            )
        if not self.ranked:
            raise InputError(
                f"Curves and thresholds need at most {MOST_RANKED_CLASSES} classes, and this model has "
                f"{len(self.target.classes):,}. Use the metrics of each class instead."
            )

    def curve_of(self, of_class: object) -> int | None:
        """The place among the curves of this class, or of the positive one. None if neither is set."""
        self.require_curves()
        index = self.positive if of_class is None else class_index(self.target, of_class, "`of_class`")
        if index is not None and index not in self.ranked:
            raise InputError(
                f"Of two classes only the positive one has curves. Evaluate with pos_label={of_class!r}."
            )
        return None if index is None else self.ranked.index(index)


def class_words(target: Target) -> list[str]:
    return [name.removeprefix("probability_") for name in target.probability_names]


def class_index(target: Target, label: object, role: str) -> int:
    """Of a class that is given as its value, or as the command line must give it: as its text."""
    if target.classes is None:
        raise InputError(f"{role} is {label!r}, but this model predicts numbers. Leave it out.")
    for candidates in (target.labels, class_words(target), map(str, target.labels)):
        for index, each in enumerate(candidates):
            with suppress(TypeError, ValueError):
                if np.ndim(label) == 0 and each == label:  # type: ignore[arg-type]
                    return index
    raise InputError(f"{role} is {label!r}. Use one of the classes: {listed(class_words(target))}.")
