"""Say how new data differs from what a model was trained on."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from disttree._io import Progress
from disttree.columns import Kind, Labels, describe_type, kind_of, value_words
from disttree.columns.nested import possible_parents
from disttree.dataset.matching import engine_for
from disttree.errors import InputError, InputTypeError, counted, listed, warn
from disttree.inspection.drift_counts import DriftCounts, DriftTask, distributions_by_name, trained_answers
from disttree.inspection.stability import categorical_psi, ordered_psi
from disttree.model import Feature, Fitted
from disttree.model.distributions import Distribution
from disttree.model.offsets import can_be_offset
from disttree.model.predictor import can_read
from disttree.sources import Request, Source

_EXAMPLES = 5
OFFSET_TYPE = "offset"  # stands for its trained type, since any numbers will do
_FEW_ROWS = 100
NO_DISTRIBUTIONS = (
    "The model does not hold its training distributions, so its drift (PSI) cannot be measured. Models that "
    "disttree 0.2.0 or earlier trained have none, nor has a fold's model or one tree of an ensemble. "
    "Train it again."
)
NO_ROWS = (
    "The data has no rows, so its drift cannot be measured. Check the path, and the step that writes it."
)


@dataclass(frozen=True)
class ColumnDrift:
    name: str
    status: str  # ok, absent or changed type; for the offset, also missing or infinite values
    type: str | None
    trained_type: str
    missing_share: float | None
    trained_missing_share: float | None  # None for a model that did not record it
    unseen_rows: int = 0
    unseen_examples: list[str] = field(default_factory=list)
    # These are None for the offset, and where the rows or the model do not tell.
    psi: float | None = None
    unseen_share: float | None = None
    trained_unseen_share: float | None = None  # of the rows whose category no other row had
    out_of_range_share: float | None = None
    importance: float | None = None
    is_ignored: bool = False


@dataclass(frozen=True)
class Drift:
    rows: int
    columns: list[ColumnDrift]
    extra_columns: list[str]
    prediction_psi: float | None
    has_distributions: bool

    @property
    def watched(self) -> list[ColumnDrift]:
        """The features that are not ignored."""
        return [each for each in self.columns if each.trained_type != OFFSET_TYPE and not each.is_ignored]

    @property
    def cautions(self) -> list[str]:
        if not self.has_distributions or not self.rows:
            return [NO_DISTRIBUTIONS] * (not self.has_distributions) + [NO_ROWS] * (not self.rows)
        few = f"With only {counted(self.rows, 'row')}, chance alone can give a high PSI. Check more at once."
        return [few] * (self.rows < _FEW_ROWS)

    def worst(self, measure: str) -> tuple[float | None, str | None]:
        """The largest value among the watched features, and whose it is. None if that of any is unknown."""
        values = [(_measured(each, measure), each.name) for each in self.watched]
        known = [(value, name) for value, name in values if value is not None]
        if not self.rows or not known or len(known) < len(values):
            return None, None
        return max(known, key=lambda pair: pair[0])

    def require_usable(self) -> None:
        if faults := [f"{each.name!r} ({each.status})" for each in self.columns if each.status != "ok"]:
            raise InputError(
                f"The data does not suit the model: {', '.join(faults[:8])}. Mend it, or train again."
            )


def _measured(column: ColumnDrift, measure: str) -> float | None:
    if measure != "missing_rise":
        value: float | None = getattr(column, measure)
        return value
    now, before = column.missing_share, column.trained_missing_share
    return None if now is None or before is None else now - before


def features_named(model: Fitted, source: Source, names: Iterable[str]) -> set[str]:
    """The features that have these names, or lie in columns that do. Other columns may be named too."""
    wanted = set(names)
    spellings = {
        each.name: {each.name, *possible_parents(each.name)} for each in model.features if each.nesting
    }
    spellings = {each.name: {each.name} for each in model.features} | spellings
    if unknown := wanted.difference(source.holders(wanted), *spellings.values()):
        warn(f"There is no column {listed(sorted(unknown))} to ignore. Check the spelling.")
    return {name for name, own in spellings.items() if own & wanted}


def compare(
    model: Fitted, source: Source, n_jobs: int | None, progress: Progress, ignored: Collection[str] = ()
) -> Drift:
    """One pass, which reports absent or unreadable columns and does not refuse them."""
    known = {feature.name: feature for feature in model.features}
    features = {name: known[name] for name in model.columns if name in known}
    offset = {} if model.offset is None else {model.offset: Kind.NUMBER}
    names, lengths = list(source.holders([*features, *offset])), model.list_lengths
    kinds = offset | {name: feature.kind for name, feature in known.items()}
    with engine_for(source, n_jobs) as engine:
        try:
            rows = source.select(Request(names, {}, kinds, engine.map, lengths=lengths))
        except InputTypeError:  # CSV text does not parse as the model's type: infer its type instead
            text = {name: kind for name, kind in kinds.items() if kind is Kind.STRING}
            rows = source.select(Request(names, {}, text, engine.map, lengths=lengths))
        totals = engine.spread(rows.partitions).reduce(
            DriftTask(model, rows.schema), DriftCounts.merge, partial(progress, "compare")
        )
    trained, differences = distributions_by_name(model), []
    for name, feature in features.items():
        column = _difference(model, feature, rows.schema, totals)
        column = replace(column, importance=model.importances[name], is_ignored=name in ignored)
        is_measured = totals.n_rows and column.status == "ok"
        differences.append(_with_shares(column, trained.get(name), totals) if is_measured else column)
    differences += [_offset_difference(name, rows.schema, totals) for name in offset]
    used = {*source.holders([*model.columns, *offset], only_columns=True).values(), model.target.name}
    extra = [name for name in source.columns if name not in used]
    return Drift(totals.n_rows, differences, extra, _prediction_psi(model, totals), bool(trained))


def _prediction_psi(model: Fitted, totals: DriftCounts) -> float | None:
    """A forest is surer of its own rows than of new ones, so it takes the nearer of its two distributions."""
    if not totals.n_rows or totals.n_predicted < totals.n_rows:
        return None
    pairs = ((own, totals.predictions[name]) for name, own in trained_answers(model).items())
    return min((ordered_psi(own, found) for own, found in pairs if found.any()), default=None)


def _with_shares(column: ColumnDrift, trained: Distribution | None, totals: DriftCounts) -> ColumnDrift:
    n_rows, n_missing = totals.n_rows, totals.missing[column.name]
    column = replace(column, unseen_share=column.unseen_rows / n_rows)
    if trained is None:
        return column
    if (found := totals.by_bin.get(column.name)) is None or len(trained.counts) == 1:
        # It has no values now, or had none in training.
        n_outside, n_bins = n_rows - n_missing, len(trained.counts) - 1
        found = np.array([n_missing, *[0] * n_bins, n_outside])
        psi = categorical_psi(replace(trained, bin_of_code=()), found)
    elif trained.edges:
        psi, n_outside = ordered_psi(trained, found), int(found[1] + found[-1])
    else:
        psi, n_outside = categorical_psi(trained, found), 0
    usual = trained.n_singletons / sum(trained.counts)
    return replace(column, psi=psi, trained_unseen_share=usual, out_of_range_share=n_outside / n_rows)


def _offset_difference(name: str, schema: pa.Schema, totals: DriftCounts) -> ColumnDrift:
    if name not in schema.names:
        return ColumnDrift(name, "absent", None, OFFSET_TYPE, None, 0.0)
    stored_as = schema.field(name).type
    status = "missing or infinite values" if totals.n_without_offset else "ok"
    facts = (describe_type(stored_as), OFFSET_TYPE, totals.missing[name] / max(1, totals.n_rows), 0.0)
    return ColumnDrift(name, status if can_be_offset(stored_as) else "changed type", *facts)


def _difference(model: Fitted, feature: Feature, schema: pa.Schema, totals: DriftCounts) -> ColumnDrift:
    name, trained_type = feature.name, describe_type(feature.type)
    if name not in schema.names:
        return ColumnDrift(name, "absent", None, trained_type, None, feature.missing_share)
    stored_as, n_missing = schema.field(name).type, totals.missing[name]
    is_read = can_read(model, feature, stored_as) and name not in totals.refused
    is_usable = is_read or n_missing == totals.n_rows or feature.kind is Kind.EMPTY
    facts = (describe_type(stored_as), trained_type, n_missing / max(1, totals.n_rows), feature.missing_share)
    if not is_read or name not in totals.unseen or kind_of(stored_as) is Kind.EMPTY:
        return ColumnDrift(name, "ok" if is_usable else "changed type", *facts)
    labels, counts = totals.unseen[name].in_order()
    commonest = Labels(stored_as).values(labels.take(np.argsort(-counts, kind="stable")[:_EXAMPLES]))
    return ColumnDrift(name, "ok", *facts, totals.unseen[name].n_rows, value_words(commonest, stored_as))
