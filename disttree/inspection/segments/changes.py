"""How much each row's prediction changes from one model to another."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from disttree.errors import InputError, listed
from disttree.inspection.against.pair import ModelPair
from disttree.inspection.metrics import positive_class
from disttree.inspection.segments.measure import Measurer, RowValues, followed_class
from disttree.model import Fitted, Predictor, predictor_of

_NAMES = {"signed": "change", "absolute": "absolute_change", "class": "class_change"}


def pair_of(old: Fitted, new: Fitted) -> ModelPair:
    """No target is read, so the two models may know theirs by different names."""
    pair = ModelPair.of(new, replace(old, target=replace(old.target, name=None)))
    return replace(pair, old=replace(pair.old, model=old))


@dataclass(frozen=True)
class PredictionChange:
    pair: ModelPair
    kind: str  # one of _NAMES
    followed: int | None  # the class whose probability is compared; None for numbers, or for all classes
    needs_target = False

    @staticmethod
    def of(pair: ModelPair, change: object, of_class: int | None) -> "PredictionChange":
        """`of_class` is an index into the classes of the pair."""
        classes = pair.target.classes or ()
        followed = positive_class(classes) if of_class is None and len(classes) == 2 else of_class
        has_direction = followed is not None or not classes
        kind = ("signed" if has_direction else "absolute") if change is None else change
        if not isinstance(kind, str) or kind not in _NAMES:
            raise InputError(f"The change is {kind!r}, but must be one of {listed(_NAMES)}.")
        if kind == "class" and not classes:
            raise InputError("These models predict numbers, so no class can change. Use signed or absolute.")
        if kind == "signed" and not has_direction:
            raise InputError(
                f"Among {len(classes):,} classes, a change has no one direction. Name the class to follow, "
                "or use absolute or class."
            )
        return PredictionChange(pair, kind, followed)

    @property
    def name(self) -> str:
        return _NAMES[self.kind]

    @property
    def models(self) -> dict[str, Fitted]:
        return {"old": self.pair.old.model, "new": self.pair.new.model}

    @property
    def is_signed(self) -> bool:
        return self.kind == "signed"

    @property
    def settings(self) -> dict[str, Any]:
        return followed_class(self.pair.target, self.followed)

    def measurer(self, schema: pa.Schema, target: str) -> Measurer:
        return partial(self._measured, [predictor_of(model, schema) for model in self.models.values()])

    def _measured(self, predictors: list[Predictor], batch: pa.RecordBatch, _: str) -> RowValues:
        routed = [predictor(batch) for predictor in predictors]
        old, new = self.pair.old.answers(routed[0]), self.pair.new.answers(routed[1])
        changes, unseen = self.pair.changes(new, old), [each.unseen for each in routed]
        has_classes, size = self.pair.target.classes is not None, changes["mean_absolute_change"]
        details = {"changed": 1.0 * changes["changed_share"]} if has_classes else {}
        if self.followed is not None or not has_classes:
            was, now = (each[1][:, self.followed] if has_classes else each[0] for each in (old, new))
            size = np.abs(now - was)
            details |= {"mean_old": was, "mean_new": now}
            if self.is_signed:
                return RowValues(now - was, {"mean_absolute": size} | details, unseen)
        return RowValues(details["changed"] if self.kind == "class" else size, details, unseen)
