"""Encode separate validation data as shards, which boosting scores after each round."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree.binning.bins import Bins, ExactBins, ValueBins
from disttree.binning.labelled import Labelling
from disttree.binning.plan import require_rows
from disttree.binning.summaries import Span
from disttree.columns.ordering import ordering_of
from disttree.columns.types import Kind, describe_type
from disttree.engines import Dataset
from disttree.errors import InputError, InputTypeError
from disttree.histograms.encode import EncodeTask
from disttree.histograms.layout import Layout
from disttree.histograms.shard import Shard
from disttree.jobs.encoding import Encoded
from disttree.jobs.roles import find_outcome
from disttree.model.codes import Encoder, FeatureCoder
from disttree.model.predictor import accepts
from disttree.progress import Tick
from disttree.sources import open_source
from disttree.sources.base import Request, positional_names

_ANY_NUMBER = Span(-np.inf, np.inf)


class Validation(NamedTuple):
    shards: Dataset[Shard]
    bins: tuple[Bins, ...]
    layout: Layout


def encode_validation(job: Encoded, data: object, y: object, sample_weight: object, tick: Tick) -> Validation:
    source, target = open_source(data), job.plan.target
    if (source.spark_session is None) == job.engine.spills_by_itself:
        raise InputError(
            "The training and validation data must both be Spark dataframes, or neither. Convert one."
        )
    if not source.has_names and job.columns != tuple(positional_names(len(job.columns))):
        source.rename(job.columns[: len(source.columns)])
    kinds = {bins.feature.name: bins.feature.kind for bins in job.plan.bins}
    source.require(kinds, "a feature, in the validation data")
    outcome = find_outcome(source, y, sample_weight)
    request = Request(
        [*kinds, *outcome.stored], outcome.attached, kinds | {outcome.target: target.kind}, job.engine.map
    )
    rows = source.select(replace(request, columns=list(dict.fromkeys(request.columns))))
    labelling = Labelling(outcome.target, outcome.weight, target.classes is None)
    labelling.check(rows.schema)
    schema = labelling.schema_of_batches(rows.schema)
    bins, coders = zip(
        *(_for_new_values(each, schema.field(each.feature.name).type) for each in job.plan.bins), strict=True
    )
    encoder, classes = Encoder(coders), target.class_coder(schema.field(outcome.target).type)
    weight = None if outcome.weight is None else _ANY_NUMBER
    task = _EncodeNewRows(
        labelling, encoder, _ANY_NUMBER if target.classes is None else classes, weight, job.shard_rows
    )
    shards = job.keeper.keep(job.engine.spread(rows.partitions), task, tick)
    require_rows(shards.reduce(_count, int.__add__), Counter(), outcome.target)
    return Validation(shards, bins, Layout.of(bins, encoder))


def _for_new_values(bins: Bins, stored_as: pa.DataType) -> tuple[Bins, FeatureCoder]:
    """A threshold may fall between two training values, where a new one can lie, so those keep their keys."""
    feature = bins.feature
    if feature.kind is Kind.EMPTY or pa.types.is_null(stored_as):
        return bins if not isinstance(bins, ExactBins) else ValueBins(feature, bins.cuts), FeatureCoder(
            feature.name, 1, None
        )
    if not accepts(feature.kind, stored_as):
        raise InputTypeError(
            f"Column {feature.name!r} is {describe_type(stored_as)} in the validation data, but "
            f"{describe_type(feature.type)} in training. Convert one of them."
        )
    if isinstance(bins, ValueBins | ExactBins):
        is_wide = ordering_of(stored_as).key_dtype != np.int64
        key_type = pa.decimal128(18, min(stored_as.scale, 17)) if is_wide else stored_as
        bins = ExactBins(feature, key_type, np.empty(0, np.int64))
    return bins, bins.coder(stored_as)


class _EncodeNewRows(EncodeTask):
    def _refuse_unseen(self, is_class: bool) -> None:
        if is_class:
            raise InputError("The validation data has a class that the training data lacks. Remove its rows.")


def _count(shards: Iterable[Shard]) -> int:
    return sum(map(len, shards))
