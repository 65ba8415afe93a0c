"""Score a model on labelled data. Partitions return summaries; no prediction reaches the driver."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from disttree.jit import Array
from disttree.jobs.held_out import HeldOut, Seen, held_out
from disttree.jobs.metrics import Tally
from disttree.model.ensemble import Fitted
from disttree.progress import Progress, silent
from disttree.sources.base import Partition


@dataclass(frozen=True)
class Evaluation:
    rows: int
    metrics: dict[str, float | None]  # None where the data leaves one undefined
    left_out: dict[str, int]
    unseen: dict[str, int]
    confusion: Array | None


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
        task = partial(_tally, model, rows, with_probabilities)
        tally, seen = partitions.reduce(task, _merge, partial(progress, "evaluate"))
    left_out = rows.report(seen)
    return Evaluation(seen.n_rows, tally.metrics(), left_out, dict(seen.unseen), tally.confusion)


def _tally(
    model: Fitted, rows: HeldOut, with_probabilities: bool, partitions: Iterable[Partition]
) -> tuple[Tally, Seen]:
    tally, seen = Tally(), Seen(0, Counter(), Counter())
    for partition in partitions:  # one by one, so that the batches are the same on every run
        for routed, truth, weight in rows.batches([partition], seen):
            predicted = routed.predictions(model)
            if model.is_classifier:
                shares = routed.probabilities(model) if with_probabilities else None
                tally = tally.merge(Tally.of_classes(truth, predicted, model.majority_class, shares, weight))
            else:
                tally = tally.merge(Tally.of_numbers(truth, predicted, weight))
    return tally, seen


def _merge(first: tuple[Tally, Seen], second: tuple[Tally, Seen]) -> tuple[Tally, Seen]:
    return first[0].merge(second[0]), first[1].merge(second[1])
