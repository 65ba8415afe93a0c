"""One fit, from the user's input to a model: profile, encode, grow."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from disttree.binning.labelled import Labelling
from disttree.binning.plan import BinningOptions, Plan, make_plan, require_rows
from disttree.binning.summaries import Span
from disttree.columns.words import value_words
from disttree.engines import Dataset, Engine, ThreadEngine, choose_engine
from disttree.errors import warn
from disttree.growth.cart import Cart
from disttree.growth.draft import Draft
from disttree.growth.finish import finish
from disttree.growth.grower import Grower
from disttree.growth.rules import StoppingRule
from disttree.growth.scan import Scoring
from disttree.histograms.layout import Layout
from disttree.histograms.shard import EncodeTask, Shard, data_changed
from disttree.histograms.statistics import ClassCounts, Moments, Statistic
from disttree.jobs.class_weights import class_weights, weights_by_value
from disttree.jobs.parameters import Parameters, check_n_jobs, row_count
from disttree.jobs.roles import Outcome, choose_features, column_names, find_outcome, testable
from disttree.model.codes import Encoder
from disttree.model.model import Model
from disttree.model.tree import Tree
from disttree.progress import Progress, silent
from disttree.sources import open_source
from disttree.sources.base import Request, Rows, Source
from disttree.tuning import tuning

_SHARDS_PER_THREAD = 4


@dataclass(frozen=True)
class Fit:
    model: Model
    left_out: dict[str, int]  # rows, by the reason


def train(
    data: object,
    y: object,
    sample_weight: object,
    parameters: Parameters,
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> Fit:
    check_n_jobs(n_jobs)
    source = open_source(data)
    outcome = find_outcome(source, y, sample_weight)
    candidates = choose_features(source, outcome, parameters.features)
    categorical = column_names(source, parameters.categorical, "named in `categorical`")
    with choose_engine(n_jobs) as engine, ThreadEngine(n_jobs) as driver_threads:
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
        partitions = engine.spread(rows.partitions)
        plan = make_plan(partitions, rows.schema, labelling, options, progress)
        _warn_of_one_class(plan)

        encoder = plan.encoder(rows.schema)
        encode = _encode_task(plan, labelling, encoder, target_type, engine)
        shards = partitions.keep(encode, partial(progress, "encode"))
        if plan.class_rows is None:
            statistic: Statistic = Moments(plan.target_span or Span(), encode.weight)
        else:
            per_class = class_weights(parameters.class_weight, given_weights, plan.target, plan.class_rows)
            statistic = ClassCounts(per_class, encode.weight, plan.n_rows)
        draft = Draft(Layout.of(plan.bins, encoder), statistic)
        tree = _grow(shards, draft, plan, parameters, driver_threads, progress)

    columns = tuple(features if source.has_names else source.columns)
    schema = tuple(bins.feature for bins in plan.bins)
    model = Model(
        schema, replace(plan.target, name=outcome.target_name), tree, columns, "cart", parameters.as_json()
    )
    return Fit(model, dict(+plan.left_out))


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


def _warn_of_one_class(plan: Plan) -> None:
    target = plan.target
    if target.classes is not None and len(target.classes) == 1:
        (word,) = value_words(target.classes, target.type)
        warn(f"The target {target.name!r} has only one class, {word}, so the tree is a single leaf.")


def _encode_task(
    plan: Plan, labelling: Labelling, encoder: Encoder, target_type: pa.DataType, engine: Engine
) -> EncodeTask:
    weights = plan.weight_span
    shard_rows = min(
        tuning().shard_bytes // (len(plan.bins) + 8), plan.n_rows // (_SHARDS_PER_THREAD * engine.parallelism)
    )
    return EncodeTask(
        labelling,
        encoder,
        plan.target_span or plan.target.class_coder(target_type),
        None if weights is None or weights.low == weights.high else weights,
        shard_rows,
    )


def _grow(
    shards: Dataset[Shard],
    draft: Draft,
    plan: Plan,
    parameters: Parameters,
    threads: Engine,
    progress: Progress,
) -> Tree:
    min_leaf_rows = row_count(parameters.min_samples_leaf, plan.n_rows)
    min_gain = float(parameters.min_impurity_decrease)
    if isinstance(draft.statistic, Moments):
        with np.errstate(over="ignore"):
            min_gain = float(np.ldexp(min_gain, -2 * draft.statistic.target.exponent))
    stop = StoppingRule(
        parameters.max_depth,
        max(row_count(parameters.min_samples_split, plan.n_rows), 2 * min_leaf_rows),
        min_gain,
        None if parameters.max_leaf_nodes is None else min(int(parameters.max_leaf_nodes), plan.n_rows),
        parameters.max_nodes,
    )
    rule = Cart(Scoring(parameters.criterion_code, min_leaf_rows))
    is_split = Grower(shards, draft, rule, stop, threads).grow(progress)
    if draft.statistic.rows(draft.totals[:1])[0] != plan.n_rows:
        raise data_changed()
    return finish(draft, is_split, plan.bins, parameters.criterion_code, shards)
