"""Run the profile pass, and turn its summary into a plan for encoding."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from disttree.binning.bins import Bins, CategoryBins, ExactBins, ValueBins, quantile_bins
from disttree.binning.categories import categorical_feature, class_target, frequent_only, identifier_evidence
from disttree.binning.labelled import FILTERED, NO_TARGET, NO_WEIGHT, Labelling
from disttree.binning.profile import Profile, ProfileTask, RecountTask
from disttree.binning.summaries import LabelCounts, Span
from disttree.columns.ordering import ordering_of
from disttree.columns.types import Kind, kind_of
from disttree.engines import Dataset
from disttree.engines.threads import ThreadEngine, thread_count
from disttree.errors import InputError, counted, warn
from disttree.jit import Array
from disttree.model.codes import Encoder
from disttree.model.schema import Feature, Target
from disttree.progress import Progress
from disttree.sources.base import Partition
from disttree.tuning import tuning

MOST_BINS = 65_535
MOST_ROWS = 1 << 34
_FEW_ROWS = 4096  # of a sample; threads would only queue for the GIL


@dataclass(frozen=True)
class BinningOptions:
    features: Sequence[str]
    categorical: Collection[str]
    named: Collection[str]  # the user asked for these, so none is left out as an identifier
    max_bins: int | None
    max_categories: int


@dataclass(frozen=True)
class Plan:
    bins: tuple[Bins, ...]  # sorted by feature name, which is the order that breaks ties
    target: Target
    n_rows: int
    left_out: Counter[str]
    class_rows: Array | None
    target_span: Span | None
    weight_span: Span | None
    missing_shares: dict[str, float]  # of the rows, for each column that was profiled
    checksum: int  # of the ordered features' values

    def encoder(self, schema: pa.Schema) -> Encoder:
        return Encoder([bins.coder(schema.field(bins.feature.name).type) for bins in self.bins])


def make_plan(
    data: Dataset[Partition],
    schema: pa.Schema,
    labelling: Labelling,
    options: BinningOptions,
    progress: Progress,
    is_filtered: bool = False,
) -> Plan:
    types = {name: schema.field(name).type for name in sorted(options.features)}
    ordered = {
        name: arrow_type
        for name, arrow_type in types.items()
        if (kind_of(arrow_type) or Kind.EMPTY).is_ordered and name not in options.categorical
    }
    labelled = {name: arrow_type for name, arrow_type in types.items() if name not in ordered}
    target, target_type = labelling.target, schema.field(labelling.target).type
    measured = [labelling.weight] if labelling.weight else []
    if options.max_bins is None:
        measured += [name for name, each in ordered.items() if ordering_of(each).key_dtype != np.int64]
    task = ProfileTask(
        labelling,
        ordered,
        labelled if labelling.is_regression else labelled | {target: target_type},
        (*measured, target) if labelling.is_regression else tuple(measured),
        options.max_bins or tuning().guide_bins,
    )
    profile = data.reduce(task, Profile.merge, partial(progress, "profile"))
    _check_rows(profile, target, is_filtered)
    classes = profile.counts.pop(target, None)
    outcome = Target(target, pa.float64()) if classes is None else class_target(target, target_type, classes)

    counts = _without_identifiers(profile.counts, options.named)
    if overflowed := {name: summary.labels for name, summary in counts.items() if not summary.is_exact}:
        recount = RecountTask(labelling, labelled, overflowed)
        for name, rows in data.reduce(recount, RecountTask.merge, partial(progress, "recount")).items():
            counts[name] = frequent_only(counts[name], rows)
    bins = _ordered_bins(ordered, profile, options.max_bins, data.parallelism) + [
        CategoryBins(categorical_feature(name, types[name], summary, options.max_categories))
        for name, summary in counts.items()
    ]
    if not bins:
        raise InputError("Every feature looks like an identifier. Name those to keep in `features`.")
    return Plan(
        tuple(sorted(bins, key=lambda each: each.feature.name)),
        outcome,
        profile.n_rows,
        profile.left_out,
        None if classes is None else classes.in_order()[1],
        profile.spans.get(target),
        profile.spans.get(labelling.weight or ""),
        {name: profile.missing[name] / profile.n_rows for name in ordered}
        | {name: (profile.n_rows - each.n_rows) / profile.n_rows for name, each in profile.counts.items()},
        profile.checksum % 2**64,
    )


def _check_rows(profile: Profile, target: str, is_filtered: bool) -> None:
    no_target = profile.left_out[NO_TARGET]
    require_rows(profile.n_rows, profile.left_out + Counter({FILTERED: is_filtered}), target)
    if profile.n_rows > MOST_ROWS:
        raise InputError(
            f"The data has {profile.n_rows:,} rows, and the limit is {MOST_ROWS:,}. Use a sample."
        )
    if no_target:
        warn(f"Left out {counted(no_target, 'row')} in which the target {target!r} is missing.")


def require_rows(n_rows: int, left_out: Mapping[str, int], target: str) -> None:
    if n_rows:
        return
    if left_out.get(FILTERED) and not left_out.get(NO_WEIGHT) and not left_out.get(NO_TARGET):
        raise InputError("No row passes the filter. Check it, and the step that writes the data.")
    if left_out.get(NO_WEIGHT):
        raise InputError("Every row's weight is zero. Give at least one row a positive weight.")
    if left_out.get(NO_TARGET):
        raise InputError(f"The target {target!r} is missing in every row. Choose a column that has values.")
    raise InputError("The data is empty: it has no rows. Check the path and the step that writes it.")


def _without_identifiers(counts: dict[str, LabelCounts], named: Collection[str]) -> dict[str, LabelCounts]:
    kept = {}
    for name, summary in counts.items():
        if name not in named and (evidence := identifier_evidence(summary)):
            warn(
                f"Column {name!r} is left out: with {evidence}, it looks like an identifier. "
                "To keep it, name it in `features` or `categorical`."
            )
        else:
            kept[name] = summary
    return kept


def _ordered_bins(
    types: dict[str, pa.DataType], profile: Profile, max_bins: int | None, n_threads: int
) -> list[Bins]:
    if not types:
        return []
    _, table, rows = profile.sample.chosen()

    def bins_of(name: str) -> Bins:
        feature, keys = Feature(name, types[name]), profile.distinct[name].keys
        if keys is not None and not len(keys):  # its type is a writer's guess, and must not reach the model
            return CategoryBins(Feature(name, pa.null(), ()))
        if keys is not None:
            return ValueBins(feature, keys)
        bins = quantile_bins(feature, table[name].combine_chunks().take(rows), max_bins or guide_bins)
        return bins if max_bins else ExactBins.of(bins, _key_type(feature.type, profile.spans.get(name)))

    guide_bins = tuning().guide_bins
    with ThreadEngine(min(n_threads, thread_count(None)) if len(rows) > _FEW_ROWS else 1) as threads:
        return threads.map_all(bins_of, list(types))


def _key_type(arrow_type: pa.DataType, wide_decimals: Span | None) -> pa.DataType:
    """A wide decimal gets the 18 digits that begin at its largest value."""
    if wide_decimals is None:
        return arrow_type
    largest = max(-wide_decimals.low, wide_decimals.high) * (1 + 1e-12)
    return pa.decimal128(18, min(arrow_type.scale, 18 - len(str(int(largest)))))
