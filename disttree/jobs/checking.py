"""Say, before a long run, what training would make of each column."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from disttree.binning.bins import Bins, CategoryBins, ExactBins, ValueBins
from disttree.columns.labels import Value
from disttree.columns.types import describe_type, kind_of
from disttree.engines import choose_engine
from disttree.errors import counted
from disttree.jobs.encoding import planned, row_bytes
from disttree.jobs.parameters import Parameters
from disttree.jobs.roles import find_outcome
from disttree.progress import Progress
from disttree.sources.base import Partition, Request, Rows, Source


@dataclass(frozen=True)
class ColumnFate:
    name: str
    type: str
    role: str  # ordered, categorical, target, weight or left out
    missing_share: float | None
    detail: str


@dataclass(frozen=True)
class Outlook:
    rows: int
    encoded_bytes: int
    columns: list[ColumnFate]


def foresee(
    source: Source,
    target: str | None,
    weight: str | None,
    parameters: Parameters,
    n_jobs: int | None,
    progress: Progress,
) -> Outlook:
    """Runs training's own first pass, so it warns and fails as training would."""
    names = list(source.columns)
    if target is None:
        source = _WithOneClass(source)
        target = source.columns[-1]
    with choose_engine(n_jobs) as engine:
        job = planned(source, find_outcome(source, target, weight), parameters, engine, None, progress)
    plan, bins = job.plan, {each.feature.name: each for each in job.plan.bins}
    fates = []
    for name in names:
        stored_as, share = job.types.get(name), plan.missing_shares.get(name)
        if name in bins:
            role, detail = _fate(bins[name])
        elif name == target:
            classes, span, n_without = plan.target.classes, plan.target_span, plan.left_out["missing_target"]
            role, share = "target", n_without / (plan.n_rows + n_without)
            detail = (
                f"numbers from {span.low:g} to {span.high:g}"
                if span
                else f"{len(classes or ()):,} classes{_look_alikes(classes or ())}"
            )
        elif name == weight:
            role, detail = "weight", f"0 in {counted(plan.left_out['zero_weight'], 'row')}"
        else:
            why = "not among the features" if stored_as is None else "a tree cannot test its type"
            role, detail = "left out", "looks like an identifier" if stored_as and kind_of(stored_as) else why
        fates.append(
            ColumnFate(name, "" if stored_as is None else describe_type(stored_as), role, share, detail)
        )
    return Outlook(plan.n_rows, plan.n_rows * row_bytes(plan), fates)


def _fate(bins: Bins) -> tuple[str, str]:
    feature = bins.feature
    if isinstance(bins, CategoryBins):
        if not feature.categories:
            return "categorical", "has no values, so no split can use it"
        rare = "; the rarer ones count as one more" if feature.unseen_code > feature.rare_code else ""
        return (
            "categorical",
            f"{counted(len(feature.categories), 'value')}{rare}{_look_alikes(feature.categories)}",
        )
    if isinstance(bins, ValueBins):
        return "ordered", f"{counted(len(bins.keys), 'value')}; every threshold is tried"
    if isinstance(bins, ExactBins):
        return "ordered", "many values; every threshold is tried"
    return "ordered", f"cut into {bins.n_codes - 1:,} quantile bins"


def _look_alikes(categories: Sequence[Value]) -> str:
    """Training keeps them apart, which may not be what their writer meant."""
    first: dict[str, str] = {}
    for text in (each for each in categories if isinstance(each, str)):
        twin = first.setdefault(unicodedata.normalize("NFKC", text).casefold().strip().rstrip("."), text)
        if twin != text:
            return f"; {twin!a} and {text!a} count as two"
    return ""


class _WithOneClass(Source):
    """Lends a target to data that has none."""

    def __init__(self, source: Source) -> None:
        self._source, self.label, self.hint = source, source.label, source.hint
        self.columns = [*source.columns, max(source.columns, key=len) + "_"]

    def select(self, request: Request) -> Rows:
        rows = self._source.select(
            replace(request, columns=[n for n in request.columns if n != self.columns[-1]])
        )
        schema = rows.schema.append(pa.field(self.columns[-1], pa.bool_()))
        return replace(rows, schema=schema, partitions=[_Lent(each, schema) for each in rows.partitions])


class _Lent(Partition):
    def __init__(self, whole: Partition, schema: pa.Schema) -> None:
        super().__init__(whole.label, schema, whole.batch_rows)
        self._whole = whole

    def _read(self) -> Iterator[tuple[int, Mapping[str, pa.Array]]]:
        for batch in self._whole.batches():
            columns = [*batch.columns, pa.repeat(True, len(batch))]
            yield len(batch), dict(zip(self.schema.names, columns, strict=True))
