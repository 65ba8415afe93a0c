"""Run the profile pass, and turn its summary into a plan for encoding."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from disttree._io import Progress
from disttree._native import Int64s
from disttree._native.tuning import tuning
from disttree.columns import Kind, kind_of, ordering_of
from disttree.dataset.binning import categories
from disttree.dataset.binning.bins import Bins, CategoryBins, ExactBins, ValueBins, quantile_bins
from disttree.dataset.binning.cuts import CutTable
from disttree.dataset.binning.labelled import FILTERED, NO_TARGET, NO_WEIGHT, Labelling
from disttree.dataset.binning.profile import Profile, ProfileTask, RecountTask
from disttree.dataset.binning.row_numbers import telling_row_numbers
from disttree.dataset.binning.summaries import LabelCounts, Span
from disttree.engines import Distributed
from disttree.engines.threads import ThreadEngine, thread_count
from disttree.errors import InputError, counted, warn
from disttree.model import Feature, Target
from disttree.model.codes import NARROW_CODES, Encoder
from disttree.sources import Partition

MOST_BINS = 65_535
MOST_ROWS = 1 << 34
_MOST_EXPECTED_ROWS = 1 << 24  # with more, a guess saves too little to risk a second profile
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
    class_rows: Int64s | None
    target_span: Span | None
    weight_span: Span | None
    missing_shares: dict[str, float]  # of the rows, for each column that was profiled
    checksum: int  # of the ordered features' values
    offset_span: Span | None = None
    singletons: dict[str, int] = field(default_factory=dict)  # how many categories just one row has

    @property
    def varied_weights(self) -> Span | None:
        """None if all the rows weigh the same, so that shards need not hold weights."""
        span = self.weight_span
        return span if span is not None and span.low < span.high else None

    @property
    def heaviest(self) -> float:
        """The largest weight that shards hold; 1 if they hold none."""
        return self.varied_weights.high if self.varied_weights else 1.0

    @cached_property
    def cuts(self) -> CutTable:
        return CutTable(self.bins)

    @cached_property
    def row_bytes(self) -> int:
        """The size of an encoded row: codes and keys, then its target, its weight and its node.

        A class takes at most 4 bytes, which also covers the index that groups rows by class.
        """
        n_wide = sum(each.n_codes + each.feature.is_categorical > NARROW_CODES for each in self.bins)
        n_keys = sum(isinstance(each, ExactBins) for each in self.bins)
        outcome = (8 if self.target_span else 4) + 8 * (self.varied_weights is not None)
        outcome += 8 * (self.offset_span is not None)
        return len(self.bins) + n_wide + 8 * n_keys + outcome + 4

    def encoder(self, schema: pa.Schema) -> Encoder:
        return Encoder([bins.coder(schema.field(bins.feature.name).type) for bins in self.bins])


def make_plan(
    data: Distributed[Partition],
    schema: pa.Schema,
    labelling: Labelling,
    options: BinningOptions,
    progress: Progress,
    is_filtered: bool = False,
    stored_rows: int = 0,
) -> Plan:
    types = {name: schema.field(name).type for name in sorted(options.features)}
    sortable = {name for name, each in types.items() if (kind_of(each) or Kind.EMPTY).is_ordered}
    ordered = {name: types[name] for name in sorted(sortable.difference(options.categorical))}
    labelled = {name: arrow_type for name, arrow_type in types.items() if name not in ordered}
    target, target_type = labelling.target, schema.field(labelling.target).type
    measured = [name for name in (labelling.weight, labelling.offset) if name]
    if options.max_bins is None:
        measured += [name for name, each in ordered.items() if ordering_of(each).key_dtype != np.int64]
    task = ProfileTask(
        labelling,
        ordered,
        labelled if labelling.is_regression else labelled | {target: target_type},
        (*measured, target) if labelling.is_regression else tuple(measured),
        options.max_bins or tuning().guide_bins,
        stored_rows if not is_filtered and stored_rows <= _MOST_EXPECTED_ROWS else 0,
    )
    profile = data.reduce(task, Profile.merge, partial(progress, "profile"))
    if profile.sample.is_too_small() or profile.labelled_sample.is_too_small():
        # Many rows were copies or were left out, and the first batches gave no sign of it.
        profile = data.reduce(replace(task, expected_rows=0), Profile.merge)
    _check_rows(profile, target, is_filtered)
    classes = profile.counts.pop(target, None)
    column = Target(target, pa.float64())
    if classes is not None:
        column = categories.class_target(target, target_type, classes)

    counts = _without_identifiers(profile.counts, options.named)
    if overflowed := {name: summary.labels for name, summary in counts.items() if not summary.is_exact}:
        recount = RecountTask(labelling, labelled, overflowed)
        for name, rows in data.reduce(recount, RecountTask.merge, partial(progress, "recount")).items():
            counts[name] = categories.frequent_only(counts[name], rows)
    bins = _ordered_bins(ordered, profile, options.max_bins, data.parallelism) + [
        CategoryBins(categories.categorical_feature(name, types[name], summary, options.max_categories))
        for name, summary in counts.items()
    ]
    if not bins:
        raise InputError("Every feature looks like an identifier. Name those to keep in `features`.")
    if len(bins) > 1:  # the only feature cannot be left out
        _warn_of_row_numbers(profile, labelling, options.named)
    missing = {name: profile.missing[name] for name in ordered}
    missing |= {name: profile.n_rows - each.n_rows for name, each in profile.counts.items()}
    return Plan(
        bins=tuple(sorted(bins, key=lambda each: each.feature.name)),
        target=replace(column, is_weighted=labelling.weight is not None),
        n_rows=profile.n_rows,
        left_out=profile.left_out,
        class_rows=None if classes is None else classes.in_order()[1],
        target_span=profile.spans.get(target),
        weight_span=profile.spans.get(labelling.weight or ""),
        missing_shares={name: n_missing / profile.n_rows for name, n_missing in missing.items()},
        checksum=profile.checksum % 2**64,
        offset_span=profile.spans.get(labelling.offset or ""),
        singletons={name: int((each.counts == 1).sum()) * each.is_exact for name, each in counts.items()},
    )


def _check_rows(profile: Profile, target: str, is_filtered: bool) -> None:
    n_rows, no_target = profile.n_rows, profile.left_out[NO_TARGET]
    require_rows(n_rows, profile.left_out + Counter({FILTERED: is_filtered}), target)
    if profile.n_rows > MOST_ROWS:
        raise InputError(f"The data has {n_rows:,} rows, and the limit is {MOST_ROWS:,}. Use a sample.")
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
        if name not in named and (evidence := categories.identifier_evidence(summary)):
            warn(
                f"Column {name!r} is left out: with {evidence}, it looks like an identifier. "
                "To keep it, name it in `features` or `categorical`."
            )
        else:
            kept[name] = summary
    return kept


def _warn_of_row_numbers(profile: Profile, labelling: Labelling, named: Collection[str]) -> None:
    for name in telling_row_numbers(profile, labelling.target, labelling.is_regression):
        if name not in named:
            warn(
                f"Column {name!r} looks like an identifier, and its order gives the target away, as when "
                "rows are sorted and then numbered. To leave it out, drop it or list the others in "
                "`features`. To keep it without this warning, name it there."
            )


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
        sample = table[name].combine_chunks().take(rows)
        bins = quantile_bins(feature, sample, max_bins or guide_bins, len(rows) < profile.sample.size)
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
