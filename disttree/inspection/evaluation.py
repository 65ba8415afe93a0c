"""Score a model on labelled data. Partitions return summaries; no prediction reaches the driver."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from disttree._io import Progress, silent
from disttree._io.progress import stage
from disttree._native import Array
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
from disttree.model import Fitted
from disttree.sources import Partition


@dataclass(frozen=True)
class Measurement:
    """What one pass found."""

    rows: int
    sums: MetricSums
    groups: GroupedSums | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    unseen: dict[str, int] = field(default_factory=dict)

    def merge(self, other: "Measurement") -> "Measurement":
        groups = None if self.groups is None or other.groups is None else self.groups.merge(other.groups)
        return Measurement(self.rows + other.rows, self.sums.merge(other.sums), groups)

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """None where the data leaves one undefined."""
        return self.sums.metrics()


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
) -> Measurement:
    """Without probabilities, a classifier gets only its accuracy, and a regressor no deciles or deviance.

    `positive` is an index into the classes. A `power` adds the Tweedie deviance, a `delta` the Huber loss,
    and `also` the deviances that it names.
    """
    classes = model.target.classes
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
    with held_out(model, data, y, sample_weight, n_jobs, estimator_name, by) as (partitions, rows):
        groups = None if rows.by is None else GroupedSums.empty(rows.by, len(classes or ()))
        task = _MeasureTask(model, rows, with_probabilities, positive, of_numbers, groups)
        found, seen = partitions.reduce(task, merge_passes, partial(progress, "evaluate"))
    left_out = rows.report(seen)
    for name in DEVIANCES:
        found.sums.warn_if_undefined(name)
    return Measurement(found.rows, found.sums, found.groups, left_out, dict(seen.unseen))


@dataclass(frozen=True)
class _MeasureTask:
    model: Fitted
    rows: HeldOut
    with_probabilities: bool
    positive: int
    of_numbers: dict[str, Any]  # the options of `MetricSums.of_numbers`
    groups: GroupedSums | None  # empty

    def __call__(self, partitions: Iterable[Partition]) -> tuple[Measurement, RowCounts]:
        totals, seen = MetricSums(), RowCounts()
        groups = None if self.groups is None else GroupAccumulator(self.groups, self._summarise)
        for batch, (routed, truth, weight) in self.rows.with_columns(partitions, seen):
            arrays = [truth, routed.predictions(self.model), weight]
            if self.model.is_classifier and self.with_probabilities:
                arrays.append(routed.probabilities(self.model))
            if groups is not None and self.rows.by is not None and len(batch):
                groups.add(batch.column(self.rows.by.name), *arrays)
            totals = totals.merge(self._summarise(*arrays))
        return Measurement(seen.n_rows, totals, None if groups is None else groups.total()), seen

    def _summarise(
        self, truth: Array, predicted: Array, weight: Array, shares: Array | None = None
    ) -> MetricSums:
        if not self.model.is_classifier:
            return MetricSums.of_numbers(truth, predicted, weight, **self.of_numbers)
        return MetricSums.of_classes(
            truth, predicted, self.model.majority_class, shares, weight, positive=self.positive
        )
