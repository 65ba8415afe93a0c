"""Permutation importance in two passes, in which no row moves.

Prediction sees a value only as its code, and a feature has few. So the first pass counts each feature's
codes, and the second gives each row a code drawn from those counts. On average that is what a shuffle of the
column gives. The draw is a hash of the row's values, so neither order nor partitioning can change it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._io import Progress, silent
from disttree._io.progress import stage
from disttree._native import Array, Floats, Int64s, UInt64s
from disttree.dataset.binning.sample import add_columns_to_hashes, add_to_hashes, mixed
from disttree.errors import InputError, counted
from disttree.inspection.deviances import own_power
from disttree.inspection.effects.arguments import named_features, small_batches, whole_number
from disttree.inspection.held_out import HeldOut, RowCounts, held_out, merge_passes
from disttree.inspection.metrics import PROBABILITY_METRICS, MetricSums, own_quantile, positive_class
from disttree.inspection.scoring import Scorer, check_classes, wanted_by
from disttree.model import Fitted, Predictions
from disttree.model.ensemble_predictor import offsets_in
from disttree.model.predictor import can_read
from disttree.sources import Partition

MOST_REPEATS = 1000
_ORDERS = 256
_CURVE_POINTS, _FEWEST_POINTS = 1 << 21, 256  # that all the curves of a pass share, and that each one keeps


class PermutedScores(NamedTuple):
    """By one scorer."""

    scorer: Scorer
    features: list[str]
    baseline: float
    importances: Floats  # (features, repeats): how much worse the score is
    rows: int
    offset: str | None  # it has a slot among the features if it has one in `feature_names_in_`


@stage("permutation importance")
def permuted_scores(
    model: Fitted,
    labelled: tuple[object, object, object],
    scorers: Mapping[str, Scorer],
    features: object = None,
    n_repeats: object = 5,
    seed: object = None,
    n_jobs: int | None = None,
    progress: Progress = silent,
    estimator_name: str = "the model",
) -> dict[str, PermutedScores]:
    """`labelled` is the data, the target and the weights. The result has the labels of `scorers`."""
    names = list(model.importances) if features is None else named_features(model, features)
    repeats = whole_number("n_repeats", n_repeats, 1, MOST_REPEATS)
    own_seed = whole_number("random_state", 0 if seed is None else seed, 0, 2**64 - 1)
    check_classes(scorers.values(), len(model.target.classes or ()))
    reading = held_out(model, *labelled, n_jobs, estimator_name, also=model.feature_names)
    with small_batches(model), reading as (partitions, rows):
        tested = [name for name in names if name in rows.predictor.coding.places]
        counting = partial(_count_codes, rows, tested)
        counts, seen = partitions.reduce(counting, merge_passes, partial(progress, "count"))
        rows.report(seen)
        draws = {name: _Draws.of(counts[name], f"{own_seed} {name}") for name in tested}
        task = _PermuteTask(model, rows, draws, repeats, wanted_by(scorers))
        sums = partitions.reduce(task, _merged, partial(progress, "permute"))

    def by(scorer: Scorer) -> PermutedScores:
        if sums[0].metric(scorer.metric) is None:
            why = sums[0].why_undefined(scorer.metric)
            raise InputError(
                f"{scorer.name} is undefined on these {counted(seen.n_rows, 'row')}"
                f"{f': there is {why}' if why else ''}. Choose another metric, or other rows."
            )
        baseline, *permuted = map(scorer, sums)
        losses = np.subtract(baseline, permuted) * (1 if scorer.greater_is_better else -1) + 0.0
        by_name = dict(zip(tested, losses.reshape(-1, repeats), strict=True))
        importances = np.array([by_name.get(name, np.zeros(repeats)) for name in names])
        return PermutedScores(scorer, names, baseline, importances, seen.n_rows, model.offset)

    return {label: by(scorer) for label, scorer in scorers.items()}


class _CodeCounts(dict[str, Int64s]):
    """For each feature, the rows that have each code, up to the last that is used."""

    def merge(self, other: "_CodeCounts") -> "_CodeCounts":
        merged = _CodeCounts(self | other)
        for name in self.keys() & other.keys():
            shorter, longer = sorted((self[name], other[name]), key=len)
            merged[name] = longer + np.pad(shorter, (0, len(longer) - len(shorter)))
        return merged


def _count_codes(
    rows: HeldOut, names: Sequence[str], partitions: Iterable[Partition]
) -> tuple[_CodeCounts, RowCounts]:
    counts, seen, coding = _CodeCounts(), RowCounts(), rows.predictor.coding
    for batch, _ in rows.with_columns(partitions, seen):
        codes = coding.codes(batch)
        own = {name: np.bincount(codes.column(coding.places[name])) for name in names}
        counts = counts.merge(_CodeCounts(own))
    return counts, seen


class _Draws(NamedTuple):
    """Draws one feature's codes, each as often as the data has it."""

    bounds: UInt64s  # where each code's part of the numbers below 2 ** 63 ends
    salt: str

    @staticmethod
    def of(counts: Int64s, salt: str) -> "_Draws":
        totals = list(accumulate(counts.tolist()))
        return _Draws(np.array([(each << 63) // totals[-1] for each in totals], np.uint64), salt)

    def codes(self, hashes: UInt64s, n_repeats: int) -> Iterable[Array]:
        """A row's draws are evenly spaced from a random start, which steadies their mean.

        Rows take them in different orders, or else the repeats would rise and fall as one wave.
        """
        add_to_hashes(start := np.zeros_like(hashes), self.salt, hashes, None)
        steps = np.array([(repeat << 64) // n_repeats for repeat in range(n_repeats)], np.uint64)
        orders = mixed(np.arange(n_repeats * _ORDERS, dtype=np.uint64)).reshape(n_repeats, -1).argsort(axis=0)
        own_order = (start % np.uint64(_ORDERS)).astype(np.intp)
        for by_order in steps[orders]:
            numbers = (start + by_order.take(own_order)) >> np.uint64(1)
            yield np.searchsorted(self.bounds, numbers, "right")


def _merged(first: list[MetricSums], second: list[MetricSums]) -> list[MetricSums]:
    return list(map(MetricSums.merge, first, second))


@dataclass(frozen=True)
class _PermuteTask:
    """Sums the metrics of the rows as they are, and then for each feature and repeat."""

    model: Fitted
    rows: HeldOut
    draws: Mapping[str, _Draws]
    n_repeats: int
    wanted: frozenset[str]

    def __call__(self, partitions: Iterable[Partition]) -> list[MetricSums]:
        totals, predictor = [MetricSums()] * self._n_variants, self.rows.predictor
        for batch, (routed, truth, weight) in self.rows.with_columns(partitions, RowCounts()):
            if not len(batch):
                continue
            codes, offsets = predictor.coding.codes(batch), offsets_in(self.model, batch)
            hashes, sums = self._row_hashes(batch, truth, offsets), [self._summarise(routed, truth, weight)]
            for name, draws in self.draws.items():
                column = codes.column(predictor.coding.places[name])
                own = column.copy()
                for drawn in draws.codes(hashes, self.n_repeats):
                    column[:] = drawn
                    sums.append(self._summarise(predictor.route(codes, offsets), truth, weight))
                column[:] = own
            totals = _merged(totals, sums)
        return totals

    @property
    def _n_variants(self) -> int:
        return 1 + len(self.draws) * self.n_repeats

    def _row_hashes(self, batch: pa.RecordBatch, truth: Array, offsets: Floats | None) -> UInt64s:
        """Of untested features too, since rows that share a hash share their draws."""
        hashes, ordered = np.zeros(len(batch), np.uint64), {}
        for feature in self.model.features:
            column, stored_as = batch.column(feature.name), self.rows.schema.field(feature.name).type
            if not can_read(self.model, feature, stored_as) or column.null_count == len(column):
                continue
            if feature.is_categorical:
                codes = feature.category_coder(stored_as)(column).astype(np.int64)
                add_to_hashes(hashes, f"feature {feature.name}", codes, codes == 0)
            else:
                ordered[f"feature {feature.name}"] = column
        others = {"target": truth} | ({} if offsets is None else {"offset": offsets})
        ordered |= {name: pa.array(values, pa.float64()) for name, values in others.items()}
        add_columns_to_hashes(hashes, ordered)
        return hashes

    def _summarise(self, routed: Predictions, truth: Array, weight: Array) -> MetricSums:
        model, predicted = self.model, routed.predictions(self.model)
        if model.target.classes is None:
            quantile, power = own_quantile(model), own_power(model)
            return MetricSums.of_numbers(
                truth, predicted, weight, wanted=self.wanted, quantile=quantile, power=power
            )
        shares = routed.probabilities(model) if self.wanted & PROBABILITY_METRICS else None
        classes = {"positive": positive_class(model.target.classes), "n_classes": len(model.target.classes)}
        sums = MetricSums.of_classes(
            truth, predicted, model.majority_class, shares, weight, wanted=self.wanted, **classes
        )
        limit = max(_FEWEST_POINTS, math.ceil(_CURVE_POINTS / self._n_variants / max(1, len(sums.curves))))
        return replace(sums, curves=tuple(each.limited(limit) for each in sums.curves))
