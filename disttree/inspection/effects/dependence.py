"""Partial dependence: the mean answer over all rows, with one or two features set to each point of a grid.

One pass counts the features' values to choose the grid. The next codes each row once, and routes it again for
each point. Points that no split tells apart are routed only once.
"""

import math
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import product
from numbers import Real
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._io import Progress, silent
from disttree._io.progress import stage
from disttree._native import Array, Floats
from disttree.columns import describe_type
from disttree.dataset.binning.labelled import account
from disttree.dataset.matching import engine_for, open_for, select_for, warn_of_unseen
from disttree.errors import InputError, InputTypeError, listed
from disttree.inspection.effects.arguments import named_features, small_batches, whole_number
from disttree.inspection.effects.grids import (
    MOST_POINTS,
    NO_VALUES,
    FeatureGrid,
    GridChooser,
    ValueCounts,
    given_grid,
)
from disttree.inspection.exact_sums import sum_of_products
from disttree.model import Ensemble, Feature, Fitted, Predictions, Predictor, predictor_of
from disttree.model.ensemble_predictor import EnsemblePredictions, offsets_in
from disttree.model.offsets import can_be_offset, offset_floats
from disttree.sources import Partition, Source
from disttree.sources.schemas import coalesce, conform

RESPONSES = ("auto", "predict_proba", "decision_function")
_USUAL_POINTS = {1: 50, 2: 20}  # of each feature, by their number
_MOST_CELLS = 10_000


class MeanAnswers(NamedTuple):
    grids: list[FeatureGrid]
    means: (
        Floats  # (points of each grid ..., outputs): each class's probability, each score, or the prediction
    )
    is_score: bool
    rows: int


@stage("partial dependence")
def mean_answers(
    model: Fitted,
    data: object,
    features: object,
    sample_weight: object = None,
    grid_resolution: object = None,
    custom_values: object = None,
    response: object = "auto",
    n_jobs: int | None = None,
    progress: Progress = silent,
    estimator_name: str = "the model",
) -> MeanAnswers:
    chosen, is_score = _chosen_features(model, features), _wants_scores(model, response)
    n_points = _USUAL_POINTS[len(chosen)] if grid_resolution is None else grid_resolution
    n_points = whole_number("grid_resolution", n_points, 2, MOST_POINTS)
    grids = _given_grids(model, chosen, custom_values)
    source = open_for(model, data, estimator_name)
    weight, attached = _weight_column(source, sample_weight)
    with small_batches(model), engine_for(source, n_jobs) as engine:
        stored = [*(each.name for each in chosen), *([] if weight is None or attached else [weight])]
        rows = select_for(model, source, engine, stored, attached)
        partitions, schema = engine.spread(rows.partitions), rows.schema
        if weight is not None and not can_be_offset(stored_as := schema.field(weight).type):
            raise InputTypeError(
                f"The weight {weight!r} is {describe_type(stored_as)}. Give a column of numbers."
            )
        open_ones = (each for each in chosen if each.name not in grids)
        if choosers := [GridChooser.of(model, each, schema.field(each.name).type) for each in open_ones]:
            counting = partial(_count_values, choosers, weight)
            counts = partitions.reduce(counting, _merged_counts, partial(progress, "count"))
            grids |= {
                each.feature.name: each.grid(own, n_points)
                for each, own in zip(choosers, counts, strict=True)
            }
        ordered = [grids[each.name] for each in chosen]
        task, cells = _AverageTask.of(model, schema, ordered, weight, is_score)
        totals = partitions.reduce(task, _AnswerSums.merge, partial(progress, "average"))
    if not totals.n_rows:
        raise InputError(
            f"There is no row{' with a weight' * bool(weight)} in {source.label} to average over."
        )
    warn_of_unseen(totals.unseen)
    account(totals.n_rows, Counter(), rows.reading)
    means = (totals.sums / totals.weight).astype(np.float64)
    return MeanAnswers(ordered, means[cells], is_score, totals.n_rows)


def _chosen_features(model: Fitted, given: object) -> list[Feature]:
    names, known = named_features(model, given), {each.name: each for each in model.features}
    if len(names) > 2:
        raise InputError(
            f"Partial dependence is on one feature or two, not {listed(names)}. Ask for each apart."
        )
    if left_out := [name for name in names if name not in known]:
        raise InputError(f"Training left out {listed(left_out)}, so nothing depends on it. Choose a feature.")
    return [known[name] for name in names]


def _wants_scores(model: Fitted, response: object) -> bool:
    if response not in RESPONSES:
        raise InputError(f"`response_method` is {response!r}, but must be one of {listed(RESPONSES)}.")
    if response == "predict_proba" and not model.is_classifier:
        raise InputError(
            "This model predicts numbers, so it has no probabilities. Leave the response as auto."
        )
    if response == "decision_function" and not (isinstance(model, Ensemble) and model.is_boosted):
        raise InputError("Only boosting has raw scores. Leave the response as auto.")
    return response == "decision_function"


def _given_grids(model: Fitted, chosen: Sequence[Feature], given: object) -> dict[str, FeatureGrid]:
    if not isinstance(given, Mapping | None):
        raise InputTypeError("`custom_values` must be a dict, from a feature to a list of its values.")
    known, grids = {each.name: each for each in chosen}, {}
    for key, values in (given or {}).items():
        name = named_features(model, [key])[0]
        if name not in known:
            raise InputError(f"There are values for {name!r}, but the dependence is on {listed(known)}.")
        grids[name] = given_grid(model, known[name], values)
    return grids


def _weight_column(source: Source, given: object) -> tuple[str | None, dict[str, object]]:
    """Its name, and the values to attach under that name if it is no column of the data."""
    if given is None or isinstance(given, str):
        source.require([] if given is None else [given], "the weight")
        return given, {}
    if isinstance(given, Real):
        raise InputError(f"sample_weight is {given!r}. Give a column's name, or one value for each row.")
    name = "sample_weight"
    while name in source.columns:
        name += "_"
    return name, {name: given}


def _weighted_batches(
    partitions: Iterable[Partition], weight: str | None
) -> Iterator[tuple[pa.RecordBatch, list[Floats]]]:
    """The rows that have weight, and a list of their weights which is empty if they have no column."""
    remaining = iter(partitions)
    for first in remaining:
        batches = (batch for own in ([first], remaining) for each in own for batch in each.batches())
        for batch in coalesce(batches, first.batch_rows):
            if weight is None:
                yield batch, []
                continue
            weights = offset_floats(batch.column(weight))
            if not np.all((weights >= 0) & (weights < np.inf)):
                raise InputError(
                    f"The weight {weight!r} has a value that is missing, negative or infinite. "
                    "Make every weight a finite number, or 0 to leave its row out."
                )
            if (is_used := weights > 0).any():
                yield batch.filter(is_used), [weights[is_used]]


def _count_values(
    choosers: Sequence[GridChooser], weight: str | None, partitions: Iterable[Partition]
) -> list[ValueCounts]:
    counts = [NO_VALUES] * len(choosers)
    for batch, _ in _weighted_batches(partitions, weight):
        counts = _merged_counts(counts, [each.count(batch.column(each.feature.name)) for each in choosers])
    return counts


def _merged_counts(first: list[ValueCounts], second: list[ValueCounts]) -> list[ValueCounts]:
    return list(map(ValueCounts.merge, first, second))


class _AnswerSums(NamedTuple):
    sums: Array  # (points, outputs) of weighted answers, as exact fractions
    weight: Fraction
    n_rows: int
    unseen: Counter[str]

    def merge(self, other: "_AnswerSums") -> "_AnswerSums":
        return _AnswerSums._make(map(operator.add, self, other))


@dataclass(frozen=True)
class _AverageTask:
    model: Fitted
    predictor: Predictor  # for the grids' types, which need not be the data's
    blanks: pa.Schema  # the grids' features
    points: list[dict[int, int]]  # each has the codes to set, by their places
    weight: str | None
    is_score: bool

    @staticmethod
    def of(
        model: Fitted, schema: pa.Schema, grids: Sequence[FeatureGrid], weight: str | None, is_score: bool
    ) -> tuple["_AverageTask", Array]:
        """Also gives, for each cell of the grids, its index into the task's points."""
        if (n_cells := math.prod(len(each.values) for each in grids)) > _MOST_CELLS:
            raise InputError(
                f"The grid has {n_cells:,} points, and the limit is {_MOST_CELLS:,}. Ask for fewer."
            )
        blanks = pa.schema({each.feature.name: each.values.type for each in grids})
        schema = pa.schema(
            [blanks.field(each.name) if each.name in blanks.names else each for each in schema]
        )
        predictor, settings, indices = predictor_of(model, schema), [], []
        for feature, values, _ in grids:
            codes = predictor.coding.codes(conform({feature.name: values}, len(values), schema, "the grid"))
            warn_of_unseen(predictor.coding.encoder.unseen(codes))
            place = predictor.coding.places.get(feature.name)
            own = np.zeros(len(values), int) if place is None else codes.column(place)
            distinct, index = np.unique(own, return_inverse=True)
            settings.append([] if place is None else [(place, code) for code in distinct.tolist()])
            indices.append(index)
        points = [dict(pairs) for pairs in product(*filter(None, settings))]
        cells = np.ravel_multi_index(np.ix_(*indices), [len(each) or 1 for each in settings])
        return _AverageTask(model, predictor, blanks, points, weight, is_score), np.asarray(cells)

    def __call__(self, partitions: Iterable[Partition]) -> _AnswerSums:
        totals, coding = (
            _AnswerSums(np.zeros((1, 1), object), Fraction(0), 0, Counter()),
            self.predictor.coding,
        )
        for batch, weights in _weighted_batches(partitions, self.weight):
            blank = conform({}, len(batch), self.blanks, "the grid")
            columns = {name: each.column(name) for each in (batch, blank) for name in each.schema.names}
            codes, offsets = coding.codes(pa.record_batch(columns)), offsets_in(self.model, batch)
            sums, unseen = [], coding.encoder.unseen(codes)
            for point in self.points:
                for place, code in point.items():
                    codes.column(place)[:] = code
                answers = self._answers(self.predictor.route(codes, offsets))
                sums.append([sum_of_products(*weights, each) for each in answers.T.copy()])
            weight = sum_of_products(*weights) if weights else Fraction(len(batch))
            totals = totals.merge(_AnswerSums(np.array(sums, object), weight, len(batch), unseen))
        return totals

    def _answers(self, routed: Predictions) -> Floats:
        """(rows, outputs)."""
        if self.is_score and isinstance(routed, EnsemblePredictions):
            return routed.scores
        if self.model.is_classifier:
            return routed.probabilities(self.model)
        return routed.predictions(self.model)[:, None]
