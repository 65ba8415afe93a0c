"""From the user's input to shards: the two passes that training and ranking share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from disttree.binning.bins import ExactBins
from disttree.binning.labelled import Labelling
from disttree.binning.plan import BinningOptions, Plan, make_plan, require_rows
from disttree.binning.summaries import Span
from disttree.engines import Dataset, Engine, ThreadEngine, choose_engine
from disttree.errors import InputError
from disttree.histograms.layout import Layout
from disttree.histograms.shard import EncodeTask, Shard
from disttree.histograms.statistics import ClassCounts, FractionalCounts, Medians, Moments, Statistic
from disttree.impurity import ABSOLUTE_ERROR
from disttree.jit import Array
from disttree.jobs.class_weights import class_weights, weights_by_value
from disttree.jobs.memory import readers_within, reading_within, working_within
from disttree.jobs.parameters import Parameters, Resources
from disttree.jobs.roles import Outcome, choose_features, column_names, find_outcome, testable
from disttree.model.codes import Encoder
from disttree.progress import Progress
from disttree.sources import open_source
from disttree.sources.base import Request, Rows, Source
from disttree.tuning import tuning

_SHARDS_PER_THREAD = 4
_LARGEST_C45_WEIGHT = 1e100


@dataclass(frozen=True)
class Encoded:
    shards: Dataset[Shard]
    plan: Plan
    layout: Layout
    statistic: Statistic
    columns: tuple[str, ...]  # in the input's order
    target_name: str | None
    driver_threads: Engine


@contextmanager
def encoded(
    data: object,
    y: object,
    sample_weight: object,
    parameters: Parameters,
    resources: Resources,
    progress: Progress,
) -> Iterator[Encoded]:
    """The shards are freed when the block ends."""
    source = open_source(data)
    outcome = find_outcome(source, y, sample_weight)
    candidates = choose_features(source, outcome, parameters.features)
    categorical = column_names(source, parameters.categorical, "named in `categorical`")
    with (
        choose_engine(resources.n_jobs) as engine,
        ThreadEngine(resources.n_jobs) as driver_threads,
        reading_within(resources.memory_bytes, engine),
    ):
        rows, features = _select(source, outcome, candidates, engine)
        target_type = rows.schema.field(outcome.target).type
        labelling = Labelling(outcome.target, outcome.weight, parameters.is_regression)
        labelling.check(rows.schema)
        given_weights = weights_by_value(parameters.class_weight, target_type)
        labelling = replace(labelling, ignored_classes=tuple(v for v, w in given_weights.items() if not w))
        options = BinningOptions(
            features,
            {*categorical, *rows.declared_categorical},
            {*categorical, *(() if parameters.features is None else features)},
            parameters.max_bins,
            parameters.max_categories,
        )
        partitions = engine.spread(rows.partitions, readers_within(resources.memory_bytes, rows.reader_bytes))
        plan = make_plan(partitions, rows.schema, labelling, options, progress)

        encoder, row_bytes = plan.encoder(rows.schema), _row_bytes(plan)
        encode = _encode_task(plan, labelling, encoder, target_type, engine)
        per_class = class_weights(parameters.class_weight, given_weights, plan)
        statistic = _statistic(parameters, plan, per_class, encode.weight)
        with working_within(resources.memory_bytes, plan.n_rows * row_bytes, engine):
            shards = partitions.keep(encode, partial(progress, "encode"))
            columns = tuple(features if source.has_names else source.columns)
            layout = Layout.of(plan.bins, encoder)
            yield Encoded(shards, plan, layout, statistic, columns, outcome.target_name, driver_threads)


def _select(
    source: Source, outcome: Outcome, candidates: list[str], engine: Engine
) -> tuple[Rows, list[str]]:
    rows = source.select(Request([*candidates, *outcome.stored], outcome.attached, run=engine.map))
    if not rows.partitions:
        require_rows(0, {}, outcome.target)
    features = testable(candidates, rows.schema)
    if len(features) < len(candidates):  # so that the others are never read
        rows = source.select(Request([*features, *outcome.stored], outcome.attached, run=engine.map))
    return rows, features


def _row_bytes(plan: Plan) -> int:
    """A row's codes and keys, then its target, weight and node."""
    return (
        sum(1 + (each.n_codes > 255) + 8 * isinstance(each, ExactBins) for each in plan.bins)
        + 12
        + 8 * bool(plan.weight_span)
    )


def _encode_task(
    plan: Plan, labelling: Labelling, encoder: Encoder, target_type: pa.DataType, engine: Engine
) -> EncodeTask:
    weights = plan.weight_span
    shard_rows = min(
        tuning().shard_bytes // (len(plan.bins) + 8), 4 * tuning().shard_bytes // _row_bytes(plan)
    )
    return EncodeTask(
        labelling,
        encoder,
        plan.target_span or plan.target.class_coder(target_type),
        None if weights is None or weights.low == weights.high else weights,
        min(shard_rows, plan.n_rows // (_SHARDS_PER_THREAD * engine.parallelism)),
    )


def _statistic(parameters: Parameters, plan: Plan, per_class: Array, varied_weight: Span | None) -> Statistic:
    if plan.target_span is not None:
        kind = Medians if parameters.criterion_code == ABSOLUTE_ERROR else Moments
        return kind(plan.target_span, varied_weight)
    if parameters.algorithm != "c45":
        return ClassCounts(per_class, varied_weight, plan.n_rows)
    heaviest = plan.weight_span.high if plan.weight_span else 1.0
    if not 1 / _LARGEST_C45_WEIGHT < heaviest < _LARGEST_C45_WEIGHT:
        raise InputError(
            f"C4.5 reads weights as numbers of rows, and the largest is {heaviest:g}. Scale them."
        )
    return FractionalCounts(np.asarray(per_class * (1.0 if varied_weight else heaviest)), varied_weight)
