"""Score a model on labelled data. Partitions return summaries; no prediction reaches the driver."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from disttree._io import Progress, silent
from disttree._io.progress import stage
from disttree._native import Floats
from disttree.inspection.held_out import HeldOut, RowCounts, held_out, merge_passes
from disttree.inspection.metrics import MetricSums
from disttree.model import Fitted
from disttree.sources import Partition


@dataclass(frozen=True)
class Evaluation:
    rows: int
    metrics: dict[str, float | None]  # None where the data leaves one undefined
    left_out: dict[str, int]
    unseen: dict[str, int]
    confusion: Floats | None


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
) -> Evaluation:
    with held_out(model, data, y, sample_weight, n_jobs, estimator_name) as (partitions, rows):
        task = partial(_score_partitions, model, rows, with_probabilities)
        totals, seen = partitions.reduce(task, merge_passes, partial(progress, "evaluate"))
    left_out = rows.report(seen)
    return Evaluation(seen.n_rows, totals.metrics(), left_out, dict(seen.unseen), totals.confusion)


def _score_partitions(
    model: Fitted, rows: HeldOut, with_probabilities: bool, partitions: Iterable[Partition]
) -> tuple[MetricSums, RowCounts]:
    totals, seen = MetricSums(), RowCounts()
    for routed, truth, weight in rows.batches(partitions, seen):
        predicted = routed.predictions(model)
        if model.is_classifier:
            shares = routed.probabilities(model) if with_probabilities else None
            totals = totals.merge(
                MetricSums.of_classes(truth, predicted, model.majority_class, shares, weight)
            )
        else:
            totals = totals.merge(MetricSums.of_numbers(truth, predicted, weight))
    return totals, seen
