"""Each row's loss. The mean of one is the metric that `evaluate` gives."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from disttree._native import Floats
from disttree.algorithms import MEDIAN_CRITERIA
from disttree.columns import LabelCoder
from disttree.dataset.binning.labelled import Labelling
from disttree.errors import InputError, listed
from disttree.inspection.deviances import DEVIANCES, TWEEDIE, RowDeviances, own_deviance, own_power, power_of
from disttree.inspection.held_out import class_coder
from disttree.inspection.metrics import HUBER, class_losses, number_losses, own_quantile, positive_class
from disttree.inspection.segments.measure import (
    UNKNOWN_CLASS,
    ZERO_PROBABILITY,
    Measurer,
    RowValues,
    followed_class,
)
from disttree.model import Fitted, Predictor, predictor_of
from disttree.model.offsets import offset_floats

_PINBALL = "pinball_loss"
_OF_CLASSES = ("log_loss", "brier", "error")
_OF_NUMBERS = ("squared_error", "absolute_error", _PINBALL, HUBER, *DEVIANCES)
# What `evaluate` and training call them.
_ALIASES = {"mse": "squared_error", "mae": "absolute_error", "quantile": _PINBALL, "huber": HUBER}
_ALIASES |= {name.removesuffix("_deviance"): name for name in DEVIANCES}
_OPTIONS = {_PINBALL: "quantile", TWEEDIE: "Tweedie power", HUBER: "Huber delta"}


@dataclass(frozen=True)
class RowLoss:
    model: Fitted
    name: str
    option: float | None  # the quantile, the Tweedie power or the Huber delta
    needs_target = True
    is_signed = False

    @staticmethod
    def of(
        model: Fitted, loss: object, quantile: float | None, power: float | None, delta: float | None
    ) -> "RowLoss":
        """With no `loss`, it is the one whose option is given, or else the model's own."""
        options = {_PINBALL: quantile, TWEEDIE: power, HUBER: delta}
        given = {name: float(value) for name, value in options.items() if value is not None}
        name = next(iter(given), _own_loss(model)) if loss is None else _named_loss(model, loss)
        if idle := [each for each in given if each != name]:
            raise InputError(
                f"A {_OPTIONS[idle[0]]} is for {idle[0]}, but the loss is {name}. Leave one of them out."
            )
        if name == HUBER and delta is None:
            raise InputError(f"{HUBER} needs a Huber delta. Give the error past which the loss is linear.")
        usual = {_PINBALL: own_quantile(model), TWEEDIE: own_power(model)}
        return RowLoss(model, name, (usual | given).get(name))

    @property
    def models(self) -> dict[str, Fitted]:
        return {"model": self.model}

    @property
    def settings(self) -> dict[str, Any]:
        if self.option is None:
            return followed_class(self.model.target, self._positive)
        return {_OPTIONS[self.name].lower().replace(" ", "_"): self.option}

    @property
    def _positive(self) -> int | None:
        classes = self.model.target.classes or ()
        return positive_class(classes) if len(classes) == 2 else None

    def measurer(self, schema: pa.Schema, target: str) -> Measurer:
        Labelling(target, None, not self.model.is_classifier).check(schema)
        classes = class_coder(self.model.target, target, schema.field(target).type)
        predictor = predictor_of(self.model, schema)
        if classes is None:
            return partial(self._of_numbers, predictor, target)
        return partial(self._of_classes, predictor, target, classes)

    def _of_classes(
        self, predictor: Predictor, target: str, classes: LabelCoder, batch: pa.RecordBatch, _: str
    ) -> RowValues:
        routed, truth = predictor(batch), classes(batch.column(target))
        shares, is_wrong = routed.probabilities(self.model), 1.0 * (truth != routed.predictions(self.model))
        values = is_wrong if self.name == "error" else class_losses(truth, shares, {self.name})[self.name][0]
        details = {"error_rate": is_wrong}
        if (positive := self._positive) is not None:
            details |= {"mean_target": 1.0 * (truth == positive), "mean_prediction": shares[:, positive]}
        is_ruled_out = (truth < 0) | (shares[np.arange(len(truth)), truth] == 0)
        odd_rows = {UNKNOWN_CLASS: int((truth < 0).sum()), ZERO_PROBABILITY: int(is_ruled_out.sum())}
        return RowValues(values, details, [routed.unseen], odd_rows)

    def _of_numbers(self, predictor: Predictor, target: str, batch: pa.RecordBatch, where: str) -> RowValues:
        routed, truth = predictor(batch), offset_floats(batch.column(target))
        if np.isinf(truth).any():
            raise InputError(
                f"In {where}, the target {target!r} has an infinite value. "
                "Replace it with a finite one, or with null to leave its row out."
            )
        predicted = routed.predictions(self.model)
        details = {"mean_target": truth, "mean_prediction": predicted}
        return RowValues(self._losses_of(truth, predicted, where), details, [routed.unseen])

    def _losses_of(self, truth: Floats, predicted: Floats, where: str) -> Floats:
        option = self.option or 0.0
        if self.name in DEVIANCES:
            found = RowDeviances.of(truth, predicted, np.ones(len(truth)), power_of(self.name, option))
            if faults := [words for words, n_rows in found.faults.items() if n_rows]:
                raise InputError(
                    f"In {where}, {self.name} is undefined: a row has {faults[0]}. Leave such rows out, or "
                    "choose another loss, such as absolute_error."
                )
            return found.values
        return number_losses("mse" if self.name == "squared_error" else self.name, truth, predicted, option)


def _own_loss(model: Fitted) -> str:
    """What training lowered. A Huber model has no one delta, and so is judged by the absolute error."""
    if model.is_classifier:
        return "log_loss"
    trained = model.parameters.get("loss") or model.parameters.get("criterion")
    if trained in (*MEDIAN_CRITERIA, "huber"):
        return "absolute_error"
    return _PINBALL if trained == "quantile" else own_deviance(model) or "squared_error"


def _named_loss(model: Fitted, loss: object) -> str:
    known, kind = (_OF_CLASSES, "classifier") if model.is_classifier else (_OF_NUMBERS, "regressor")
    if not isinstance(loss, str) or (name := _ALIASES.get(loss, loss)) not in known:
        raise InputError(f"The loss is {loss!r}, but that of a {kind} must be one of {listed(known)}.")
    return name
