"""The first pass over the input: which columns are features, and how each will be binned."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol

import pyarrow as pa

from disttree._io.progress import Progress, stage
from disttree._native import Array
from disttree._native.compile_ahead import expect_columns
from disttree.columns import Kind, kind_of
from disttree.columns.intervals import may_stand_for_objects
from disttree.dataset.binning.labelled import FILTERED, Labelling, account
from disttree.dataset.binning.plan import BinningOptions, Plan, make_plan, require_rows
from disttree.dataset.class_weights import class_weights, weights_by_value
from disttree.dataset.flattening import Flattened, flatten, warn_of_left_out
from disttree.dataset.folds.keys import FoldKey, FoldKind, KeyMaker, key_maker
from disttree.dataset.memory import allowance_within, readers_within, require_room
from disttree.dataset.roles import Outcome, choose_features, column_names
from disttree.engines import Distributed, Engine
from disttree.engines.viewed import Viewed
from disttree.model.schema import required_lengths
from disttree.sources.base import Partition, Request, Source
from disttree.sources.dataframes.convert import pandas_type_of


class DatasetParameters(Protocol):
    """The parameters of a fit that shape its encoded data, or say what it may use."""

    is_regression: bool
    features: list[str | int] | None
    categorical: list[str | int] | None
    class_weight: Mapping[Any, float] | str | None
    max_bins: int | None
    max_categories: int
    n_jobs: int | None
    memory_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class FirstPass:
    plan: Plan
    partitions: Distributed[Partition]
    schema: pa.Schema
    types: dict[str, pa.DataType]  # also of the columns that no tree can test
    flattened: Flattened
    labelling: Labelling
    class_weights: Array
    key_makers: dict[str, KeyMaker]  # of the fold keys that come from columns, by name
    left_out: dict[str, int]  # rows, by the reason


@stage("profile")
def first_pass(
    source: Source,
    outcome: Outcome,
    parameters: DatasetParameters,
    engine: Engine,
    progress: Progress,
    fold_keys: Collection[FoldKey] = (),
) -> FirstPass:
    keys = sorted((key for key in fold_keys if key.column), key=lambda key: key.name)
    for key in keys:
        source.require(key.stored, key.kind.value)
    given_folds = [key.column for key in keys if key.kind is FoldKind.GIVEN]
    candidates = choose_features(source, outcome, parameters.features, given_folds)
    others = [*outcome.stored, *(name for key in keys for name in key.stored)]
    attached = outcome.attached | {name: each for key in keys for name, each in key.attached.items()}
    named = column_names(source, parameters.categorical, "named in `categorical`")
    require_room(source, len(candidates), engine)
    holders = source.holders(candidates, only_columns=True)
    columns = list(dict.fromkeys([*holders.values(), *others]))
    allowance = allowance_within(parameters.memory_bytes, engine)
    request = Request(
        columns, attached, run=engine.map, is_read_twice=True, allowance=allowance, target=outcome.target
    )
    rows = source.select(request)
    if not rows.partitions:
        require_rows(0, {FILTERED: source.is_filtered}, outcome.target)
    flattened = flatten(source, holders, rows.schema, [*outcome.stored, *given_folds], engine)
    warn_of_left_out(flattened)
    features, categorical = flattened.features, flattened.within(named)
    if (needed := list(dict.fromkeys([*features, *others]))) != columns:  # so that the others are never read
        lengths = required_lengths(flattened.nesting.values())
        rows = source.select(replace(request, columns=needed, lengths=lengths))
    types = flattened.types | {each.name: each.type for each in rows.schema}
    progress("open", 1.0)

    labelling = Labelling(outcome.target, outcome.weight, parameters.is_regression, offset=outcome.offset)
    labelling.check(rows.schema)
    pandas_type = cache(partial(_pandas_type, source, outcome))
    given_weights = weights_by_value(parameters.class_weight, types[outcome.target], pandas_type)
    labelling = replace(labelling, ignored_classes=tuple(v for v, w in given_weights.items() if not w))
    options = BinningOptions(
        features,
        {*categorical, *rows.declared_categorical},
        {*categorical, *(() if parameters.features is None else features)},
        parameters.max_bins,
        parameters.max_categories,
    )
    kinds = {kind_of(types[name]) for name in features}
    expect_columns(has_categories=bool(options.categorical or kinds & {Kind.STRING, Kind.BOOLEAN}))
    partitions = engine.spread(rows.partitions, readers_within(parameters.memory_bytes, rows.reader_bytes))
    partitions = partitions if rows.view is None else Viewed(partitions, rows.view)
    n_stored = rows.reading.get("rows_read", 0)
    plan = make_plan(partitions, rows.schema, labelling, options, progress, source.is_filtered, n_stored)
    if plan.target.classes and may_stand_for_objects(plan.target.classes, plan.target.type):
        plan = replace(plan, target=replace(plan.target, pandas_type=pandas_type()))
    type_of = labelling.schema_of_batches(rows.schema).field
    return FirstPass(
        plan=plan,
        partitions=partitions,
        schema=rows.schema,
        types=types,
        flattened=flattened,
        labelling=labelling,
        class_weights=class_weights(parameters.class_weight, given_weights, plan),
        key_makers={key.name: key_maker(key, source, type_of(key.column).type, engine) for key in keys},
        left_out=account(plan.n_rows, plan.left_out, rows.reading),
    )


def _pandas_type(source: Source, outcome: Outcome) -> str | None:
    name = outcome.target
    if name in outcome.attached:
        return pandas_type_of(outcome.attached[name])
    return pandas_type_of(source.held_column(name)) if name in source.columns else None
