"""Encode separate validation data as shards, which boosting scores after each round."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._io.progress import Tick, stage
from disttree.columns.ordering import ordering_of
from disttree.columns.types import Kind, describe_type
from disttree.dataset.binning.bins import Bins, ExactBins, ValueBins
from disttree.dataset.binning.labelled import Labelling
from disttree.dataset.binning.plan import require_rows
from disttree.dataset.binning.summaries import Span
from disttree.dataset.dataset import EncodedData
from disttree.dataset.earlier import earlier_predictor
from disttree.dataset.encode import EncodeTask
from disttree.dataset.flattening import require_distinct_paths
from disttree.dataset.layout import FeatureLayout
from disttree.dataset.roles import find_outcome
from disttree.dataset.shard import Shard
from disttree.engines import Distributed, map_on_engine
from disttree.errors import InputError, InputTypeError
from disttree.model.codes import Encoder, FeatureCoder
from disttree.model.ensemble import Ensemble
from disttree.model.predictor import accepts
from disttree.model.schema import outer_columns, required_lengths
from disttree.sources import open_source
from disttree.sources.base import Request, positional_names

_ANY_NUMBER = Span(-np.inf, np.inf)


class Validation(NamedTuple):
    shards: Distributed[Shard]
    bins: tuple[Bins, ...]
    layout: FeatureLayout


@stage("validation")
def encode_validation(
    dataset: EncodedData,
    data: object,
    y: object,
    sample_weight: object,
    tick: Tick,
    earlier: Ensemble | None = None,
) -> Validation:
    source, target = open_source(data, map_on_engine), dataset.plan.target
    if source.spark_session is not None and not dataset.engine.spills_by_itself:
        raise InputError(
            "The validation data is a Spark dataframe, but the fit does not run on Spark. "
            "Convert it, or fit inside `disttree.use_engine(spark)`."
        )
    named, everything = (
        outer_columns(each, dataset.nesting) for each in (dataset.columns, dataset.all_columns)
    )
    if not source.has_names and named != positional_names(len(named)):
        source.rename(everything if len(source.columns) == len(everything) else named[: len(source.columns)])
    kinds = {bins.feature.name: bins.feature.kind for bins in dataset.plan.bins}
    require_distinct_paths(source, [each.path for each in dataset.nesting.values()])
    source.require(kinds, "a feature, in the validation data")
    source.require([dataset.offset] if dataset.offset else [], "the offset, in the validation data")
    outcome = find_outcome(source, y, sample_weight, dataset.offset)
    columns = list(dict.fromkeys([*kinds, *outcome.stored]))
    kinds[outcome.target] = target.kind
    lengths = required_lengths(dataset.nesting.values())
    request = Request(
        columns, outcome.attached, kinds, dataset.engine.map, target=outcome.target, lengths=lengths
    )
    rows = source.select(request)
    labelling = Labelling(outcome.target, outcome.weight, target.classes is None, offset=outcome.offset)
    labelling.check(rows.schema)
    schema = labelling.schema_of_batches(rows.schema)
    coded = (_for_new_values(each, schema.field(each.feature.name).type) for each in dataset.plan.bins)
    bins, coders = zip(*coded, strict=True)
    encoder, classes = Encoder(coders), target.class_coder(schema.field(outcome.target).type)
    weight = None if outcome.weight is None else _ANY_NUMBER
    outcomes = _ANY_NUMBER if target.classes is None else classes
    scores = None if earlier is None else earlier_predictor(earlier, dataset.plan, schema)
    task = _EncodeNewRows(labelling, encoder, outcomes, weight, dataset.shard_rows, earlier=scores)
    shards = dataset.storage.keep(dataset.engine.spread(rows.partitions), task, tick)
    require_rows(shards.reduce(_count_rows, int.__add__), Counter(), outcome.target)
    return Validation(shards, bins, FeatureLayout.of(bins, encoder))


def _for_new_values(bins: Bins, stored_as: pa.DataType) -> tuple[Bins, FeatureCoder]:
    """A threshold may fall between two training values, where a new one can lie, so those keep their keys."""
    feature = bins.feature
    if feature.kind is Kind.EMPTY or pa.types.is_null(stored_as):
        bins = ValueBins(feature, bins.cuts) if isinstance(bins, ExactBins) else bins
        return bins, FeatureCoder(feature.name, 1, None)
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


def _count_rows(shards: Iterable[Shard]) -> int:
    return sum(map(len, shards))
