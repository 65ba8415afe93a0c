"""From the user's input to shards: the two passes that training and ranking share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from disttree.binning.bins import ExactBins
from disttree.binning.labelled import FILTERED, Labelling, account
from disttree.binning.plan import BinningOptions, Plan, make_plan, require_rows
from disttree.binning.summaries import Span
from disttree.engines import Dataset, Engine, ThreadEngine, choose_engine
from disttree.engines.spill import Keeper
from disttree.errors import InputError
from disttree.histograms.encode import EncodeTask
from disttree.histograms.identity import with_numbered_copies
from disttree.histograms.layout import Layout
from disttree.histograms.shard import Shard
from disttree.histograms.statistics import ClassCounts, FractionalCounts, Medians, Moments, Statistic
from disttree.impurity import ABSOLUTE_ERROR
from disttree.jit import Array
from disttree.jobs.class_weights import class_weights, weights_by_value
from disttree.jobs.memory import held_at_most, readers_within, reading_within, working_within
from disttree.jobs.parameters import Parameters, Resources
from disttree.jobs.roles import Outcome, choose_features, column_names, find_outcome, testable
from disttree.journal import note
from disttree.model.codes import NARROW_CODES, Encoder
from disttree.progress import Progress
from disttree.sources import open_source
from disttree.sources.base import Partition, Request, Source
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
    left_out: dict[str, int]  # rows, by the reason
    engine: Engine
    keeper: Keeper  # for further data sets
    shard_rows: int


@dataclass(frozen=True)
class Planned:
    """The outcome of the first pass."""

    plan: Plan
    partitions: Dataset[Partition]
    schema: pa.Schema
    types: dict[str, pa.DataType]  # also of the columns that no tree can test
    features: list[str]
    labelling: Labelling
    class_weights: Array
    left_out: dict[str, int]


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
    source, limit = open_source(data), resources.memory_bytes
    outcome = find_outcome(source, y, sample_weight)
    with (
        choose_engine(resources.n_jobs, source.spark_session) as engine,
        ThreadEngine(resources.n_jobs) as driver_threads,
        reading_within(limit, engine),
    ):
        first = planned(source, outcome, parameters, engine, limit, progress)
        plan, target_type = first.plan, first.types[outcome.target]
        encoder, per_row = plan.encoder(first.schema), row_bytes(plan) + _ensemble_bytes(plan, parameters)
        encode = _encode_task(plan, first.labelling, encoder, target_type, engine, per_row)
        if parameters.draws_rows:
            encode = replace(encode, identified_by=[bins.feature for bins in plan.bins])
        statistic = _statistic(parameters, plan, first.class_weights, encode.weight)
        n_bytes = plan.n_rows * per_row
        most, share = held_at_most(limit, n_bytes, engine), n_bytes // engine.n_processes
        held = share if most is None else min(share, most)
        is_resident = held == share and not engine.spills_by_itself
        note(encoded_bytes=n_bytes, spilled_bytes=(share - held) * engine.n_processes)
        with working_within(limit, held, engine):
            shards = Keeper(most, is_resident).keep(first.partitions, encode, partial(progress, "encode"))
            keeper = Keeper(most and most * is_resident, is_resident)
            if parameters.draws_rows:
                shards = with_numbered_copies(shards, plan.n_rows, per_row, keeper)
                progress("copies", 1.0)
            yield Encoded(
                shards,
                plan,
                Layout.of(plan.bins, encoder),
                statistic,
                tuple(first.features if source.has_names else source.columns),
                outcome.target_name,
                driver_threads,
                first.left_out,
                engine,
                keeper,
                encode.shard_rows,
            )


def planned(
    source: Source,
    outcome: Outcome,
    parameters: Parameters,
    engine: Engine,
    limit: int | None,
    progress: Progress,
) -> Planned:
    candidates = choose_features(source, outcome, parameters.features)
    categorical = column_names(source, parameters.categorical, "named in `categorical`")
    request = Request([*candidates, *outcome.stored], outcome.attached, run=engine.map, is_read_twice=True)
    rows = source.select(request)
    if not rows.partitions:
        require_rows(0, {FILTERED: source.is_filtered}, outcome.target)
    types, features = {each.name: each.type for each in rows.schema}, testable(candidates, rows.schema)
    if len(features) < len(candidates):  # so that the others are never read
        rows = source.select(replace(request, columns=[*features, *outcome.stored]))
    progress("open", 1.0)

    labelling = Labelling(outcome.target, outcome.weight, parameters.is_regression)
    labelling.check(rows.schema)
    given_weights = weights_by_value(parameters.class_weight, types[outcome.target])
    labelling = replace(labelling, ignored_classes=tuple(v for v, w in given_weights.items() if not w))
    options = BinningOptions(
        features,
        {*categorical, *rows.declared_categorical},
        {*categorical, *(() if parameters.features is None else features)},
        parameters.max_bins,
        parameters.max_categories,
    )
    partitions = engine.spread(rows.partitions, readers_within(limit, rows.reader_bytes))
    plan = make_plan(partitions, rows.schema, labelling, options, progress, source.is_filtered)
    per_class = class_weights(parameters.class_weight, given_weights, plan)
    left_out = account(plan.n_rows, plan.left_out, rows.reading)
    return Planned(plan, partitions, rows.schema, types, features, labelling, per_class, left_out)


def row_bytes(plan: Plan) -> int:
    """A row's codes and keys, then its target, weight and node. A class's spare bytes cover its grouping."""
    is_wide = [each.n_codes + each.feature.is_categorical > NARROW_CODES for each in plan.bins]
    n_keys, weights = sum(isinstance(each, ExactBins) for each in plan.bins), plan.weight_span
    outcome = (8 if plan.target_span else 4) + 8 * (weights is not None and weights.low < weights.high)
    return len(plan.bins) + sum(is_wide) + 8 * n_keys + outcome + 4


def _ensemble_bytes(plan: Plan, parameters: Parameters) -> int:
    """A row's identity; and for each boosted score, itself, a snapshot, two derivatives and a place."""
    n_classes = len(plan.target.classes or ())
    n_scores = (n_classes if n_classes > 2 else 1) * (parameters.algorithm == "boosting")
    return 8 * parameters.draws_rows + 40 * n_scores


def _encode_task(
    plan: Plan, labelling: Labelling, encoder: Encoder, target_type: pa.DataType, engine: Engine, per_row: int
) -> EncodeTask:
    weights = plan.weight_span
    shard_rows = min(tuning().shard_bytes // (len(plan.bins) + 8), 4 * tuning().shard_bytes // per_row)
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
