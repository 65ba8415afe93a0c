"""Score a model on labelled data. Partitions return summaries; no prediction reaches the driver."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from disttree._io import Progress, silent
from disttree._io.progress import stage
from disttree._native import Array
from disttree.dataset.matching import tested_names
from disttree.errors import InputError, counted, warn
from disttree.inspection.against.pair import ModelPair
from disttree.inspection.against.paired_sums import PairedSums
from disttree.inspection.deviances import DEVIANCES, TWEEDIE, own_deviance, own_power
from disttree.inspection.groups import GroupAccumulator, GroupedSums
from disttree.inspection.held_out import HeldOut, RowCounts, held_out, merge_passes
from disttree.inspection.metrics import (
    DECILES,
    HUBER,
    USUAL_NUMBER_METRICS,
    MetricSums,
    own_quantile,
    positive_class,
)
from disttree.model import Fitted, Predictions, Predictor, predictor_of
from disttree.sources import Partition


@dataclass(frozen=True)
class Measurement:
    """What one pass found."""

    rows: int
    sums: MetricSums
    groups: GroupedSums | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    unseen: dict[str, int] = field(default_factory=dict)
    unseen_by_old: dict[str, int] = field(default_factory=dict)

    def merge(self, other: "Measurement") -> "Measurement":
        groups = None if self.groups is None or other.groups is None else self.groups.merge(other.groups)
        unseen = Counter(self.unseen_by_old) + Counter(other.unseen_by_old)
        return Measurement(self.rows + other.rows, self.sums.merge(other.sums), groups, unseen_by_old=unseen)

    @property
    def of_old(self) -> "Measurement":
        """The same for the model that this one was set against."""
        groups = self.groups and self.groups.mapped(_old_sums)
        return Measurement(self.rows, _old_sums(self.sums), groups, self.left_out, self.unseen_by_old)

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """None where the data leaves one undefined."""
        return self.sums.metrics()


def _old_sums(sums: MetricSums) -> MetricSums:
    assert isinstance(sums, PairedSums)
    return sums.old


@stage("evaluate")
def evaluate(
    model: Fitted,
    data: object,
    y: object,
    sample_weight: object = None,
    n_jobs: int | None = None,
    progress: Progress = silent,
    estimator_name: str = "the model",
    with_probabilities: bool = True,
    *,
    by: object = None,
    positive: int | None = None,
    quantile: float | None = None,
    power: float | None = None,
    delta: float | None = None,
    also: Collection[str] = (),
    pair: ModelPair | None = None,
) -> Measurement:
    """Without probabilities, a classifier gets only its accuracy, and a regressor no deciles or deviance.

    `positive` is an index into the classes. A `power` adds the Tweedie deviance, a `delta` the Huber loss,
    and `also` the deviances that it names. With a `pair`, whose new model is `model`, the old one is scored
    too, with the same options, and the sums are `PairedSums`.
    """
    reader, target, more = model, model.target, []
    if pair is not None:
        reader, target, more = pair.reader, pair.target, tested_names(pair.old.model)
        data = pair.open(data, estimator_name)
    classes = target.classes
    positive = positive_class(classes) if positive is None else positive
    quantile = own_quantile(model) if quantile is None else quantile
    asked = (name for name, option in ((TWEEDIE, power), (HUBER, delta)) if option is not None)
    wanted = {*USUAL_NUMBER_METRICS, DECILES, own_deviance(model), *asked, *also}
    of_numbers = {
        "wanted": wanted if with_probabilities else None,
        "quantile": quantile,
        "power": own_power(model) if power is None else float(power),
        "delta": 1.0 if delta is None else float(delta),
    }
    reading = held_out(reader, data, y, sample_weight, n_jobs, estimator_name, by, more, target)
    with reading as (partitions, rows):
        groups = None if rows.by is None else GroupedSums.empty(rows.by, len(classes or ()))
        old = None if pair is None else predictor_of(pair.old.model, rows.schema)
        task = _MeasureTask(model, rows, with_probabilities, positive, of_numbers, groups, pair, old)
        found, seen = partitions.reduce(task, merge_passes, partial(progress, "evaluate"))
    left_out = rows.report(seen)
    for name in DEVIANCES:
        found.sums.warn_if_undefined(name)
    found = replace(
        found, left_out=left_out, unseen=dict(seen.unseen), unseen_by_old=dict(found.unseen_by_old)
    )
    if pair is not None:
        _warn_of_old(found.of_old)
    return found


def _warn_of_old(old: Measurement) -> None:
    for name, n_rows in sorted(old.unseen.items()):
        warn(f"Column {name!r} has a category that the old model never saw in {counted(n_rows, 'row')}.")
    for name in DEVIANCES:
        if why := old.sums.why_undefined(name):
            warn(f"The old model's {name} is undefined: there is {why}. Compare by another metric.")


@dataclass(frozen=True)
class _MeasureTask:
    model: Fitted
    rows: HeldOut
    with_probabilities: bool
    positive: int
    of_numbers: dict[str, Any]  # the options of `MetricSums.of_numbers`
    groups: GroupedSums | None  # empty
    pair: ModelPair | None = None
    old_predictor: Predictor | None = None

    def __call__(self, partitions: Iterable[Partition]) -> tuple[Measurement, RowCounts]:
        totals, seen, unseen_by_old = MetricSums(), RowCounts(), Counter[str]()
        groups = None if self.groups is None else GroupAccumulator(self.groups, self._summarise)
        for batch, (routed, truth, weight) in self.rows.with_columns(partitions, seen):
            arrays = [truth, weight, *self._answers(batch, routed, unseen_by_old)]
            if groups is not None and self.rows.by is not None and len(batch):
                groups.add(batch.column(self.rows.by.name), *arrays)
            totals = totals.merge(self._summarise(*arrays))
        by_group = None if groups is None else groups.total()
        return Measurement(seen.n_rows, totals, by_group, unseen_by_old=unseen_by_old), seen

    def _answers(
        self, batch: pa.RecordBatch, routed: Predictions, unseen_by_old: Counter[str]
    ) -> list[Array]:
        """The predictions and perhaps the probabilities, and then the same of any old model."""
        if self.pair is None or self.old_predictor is None:
            has_shares = self.model.is_classifier and self.with_probabilities
            return [
                routed.predictions(self.model),
                *([routed.probabilities(self.model)] if has_shares else []),
            ]
        answers = self.pair.new.answers(routed)
        try:
            of_old = self.old_predictor(batch)
        except InputError as error:
            raise type(error)(f"The old model cannot read the data. {error}") from None
        unseen_by_old += of_old.unseen
        return answers + self.pair.old.answers(of_old)

    def _summarise(self, truth: Array, weight: Array, *answers: Array) -> MetricSums:
        if self.pair is None or not len(truth):
            majority = self.model.majority_class if self.model.is_classifier else 0
            return self._of_one(majority, truth, weight, *answers[:2])
        half = len(answers) // 2
        both = [list(answers[:half]), list(answers[half:])]
        models = zip((self.pair.new, self.pair.old), both, strict=True)
        sums = [self._of_one(model.majority_class, truth, weight, *own) for model, own in models]
        return PairedSums.of(self.pair, sums, truth, weight, both)

    def _of_one(
        self, majority: int, truth: Array, weight: Array, predicted: Array, shares: Array | None = None
    ) -> MetricSums:
        if not self.model.is_classifier:
            return MetricSums.of_numbers(truth, predicted, weight, **self.of_numbers)
        return MetricSums.of_classes(truth, predicted, majority, shares, weight, positive=self.positive)
