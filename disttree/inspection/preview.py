"""Say, before a long run, what training would make of each column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from disttree._io import Progress
from disttree.algorithms.parameters import Parameters
from disttree.columns import Value, both_spellings, describe_type, kind_of, look_alikes
from disttree.dataset.binning.bins import Bins, CategoryBins, ExactBins, ValueBins
from disttree.dataset.first_pass import first_pass
from disttree.dataset.flattening import with_parts
from disttree.dataset.roles import find_outcome
from disttree.engines import choose_engine
from disttree.errors import counted
from disttree.sources import Request, Rows, Source
from disttree.sources.base import Chunk, Partition


@dataclass(frozen=True)
class ColumnPreview:
    name: str
    type: str
    role: str  # ordered, categorical, target, weight or left out
    missing_share: float | None
    detail: str


@dataclass(frozen=True)
class Preview:
    rows: int
    encoded_bytes: int
    columns: list[ColumnPreview]


def preview(
    source: Source,
    target: str | None,
    weight: str | None,
    parameters: Parameters,
    n_jobs: int | None,
    progress: Progress,
) -> Preview:
    """Runs training's own first pass, so it warns and fails as training would."""
    given, outcome = source, [name for name in (target, weight) if name]
    if target is None:
        source = _OneClassSource(source)
        target = source.columns[-1]
    with choose_engine(n_jobs) as engine:
        first = first_pass(source, find_outcome(source, target, weight), parameters, engine, progress)
    plan, bins = first.plan, {each.feature.name: each for each in first.plan.bins}
    columns = []
    for name in with_parts(given, [*first.flattened.names, *outcome]):
        stored_as, share = first.types.get(name), plan.missing_shares.get(name)
        if name in bins:
            role, detail = _role_of(bins[name])
        elif name == target:
            classes, span, n_without = plan.target.classes, plan.target_span, plan.left_out["missing_target"]
            role, share = "target", n_without / (plan.n_rows + n_without)
            detail = f"{len(classes or ()):,} classes{_look_alikes(classes or ())}"
            detail = f"numbers from {span.low:g} to {span.high:g}" if span else detail
        elif name == weight:
            role, detail = "weight", f"0 in {counted(plan.left_out['zero_weight'], 'row')}"
        else:
            why = first.flattened.why_left_out.get(name, "not among the features").partition(",")[0]
            role, detail = "left out", "looks like an identifier" if stored_as and kind_of(stored_as) else why
        type_name = "" if stored_as is None else describe_type(stored_as)
        columns.append(ColumnPreview(name, type_name, role, share, detail))
    return Preview(plan.n_rows, plan.n_rows * plan.row_bytes, columns)


def _role_of(bins: Bins) -> tuple[str, str]:
    feature = bins.feature
    if isinstance(bins, CategoryBins):
        if not feature.categories:
            return "categorical", "has no values, so no split can use it"
        rare = "; the rarer ones count as one more" if feature.unseen_code > feature.rare_code else ""
        values = counted(len(feature.categories), "value")
        return "categorical", f"{values}{rare}{_look_alikes(feature.categories)}"
    if isinstance(bins, ValueBins):
        return "ordered", f"{counted(len(bins.keys), 'value')}; every threshold is tried"
    if isinstance(bins, ExactBins):
        return "ordered", "many values; every threshold is tried"
    return "ordered", f"cut into {bins.n_codes - 1:,} quantile bins"


def _look_alikes(categories: Sequence[Value]) -> str:
    """Training keeps them apart, which may not be what their writer meant."""
    pairs = look_alikes(categories)
    return f"; {both_spellings(*pairs[0])} count as two" if pairs else ""


class _OneClassSource(Source):
    """Adds a constant target to data that has none, so that the first pass can run."""

    def __init__(self, source: Source) -> None:
        self._source, self.label, self.hint = source, source.label, source.hint
        self.fields, self.ignored, self.is_filtered = source.fields, source.ignored, source.is_filtered
        self.columns = [*source.columns, max(source.columns, key=len) + "_"]

    def lineage(self) -> dict[str, Any]:
        return self._source.lineage()

    def nested_type(self, name: str) -> pa.DataType | None:
        return self._source.nested_type(name)

    def _select(self, request: Request) -> Rows:
        target = self.columns[-1]
        rows = self._source.select(
            replace(request, columns=[name for name in request.columns if name != target])
        )
        schema = rows.schema.append(pa.field(target, pa.bool_()))
        return replace(
            rows,
            schema=schema,
            partitions=[_OneClassRows(each, schema) for each in rows.partitions],
        )


class _OneClassRows(Partition):
    def __init__(self, whole: Partition, schema: pa.Schema) -> None:
        super().__init__(whole.label, schema, whole.batch_rows)
        self._whole = whole

    def _read(self) -> Iterator[Chunk]:
        for batch in self._whole.batches():
            columns = [*batch.columns, pa.repeat(True, len(batch))]
            yield len(batch), dict(zip(self.schema.names, columns, strict=True))
