"""Leave out the rows that fail a filter, as they are read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from disttree.sources.base import Chunk, Partition, Request, Rows, Source
from disttree.sources.nested import Extraction
from disttree.sources.schemas import conform
from disttree.sources.where import matching
from disttree.sources.where.syntax import Filter, columns_in, parse


class FilteredPartition(Partition):
    def __init__(self, whole: Partition, where: Filter, operands: Extraction, schema: pa.Schema) -> None:
        super().__init__(whole.label, schema, whole.batch_rows)
        self._whole, self._where, self._operands = whole, where, operands

    def _read(self) -> Iterator[Chunk]:
        for batch in self._whole.batches():
            operands = conform(
                self._operands(batch, self.label), len(batch), self._operands.schema, self.label
            )
            is_kept = matching.matches(self._where, operands)
            kept = batch.select(self.schema.names).filter(is_kept)
            yield int(is_kept.sum()), dict(zip(kept.schema.names, kept.columns, strict=True))


class FilteredSource(Source):
    """Some rows of a dataframe, an array or a stream. Aligned arrays join the rows before the filter does.

    Files and tables filter themselves, since they can also skip what they need not read.
    """

    is_filtered = True

    def __init__(self, whole: Source, where: str) -> None:
        self._whole, self._text, self._where = whole, where, parse(where)
        self.label, self.columns, self.fields = whole.label, whole.columns, whole.fields
        self.is_local, self.has_names = whole.is_local, whole.has_names
        self.index_names, self.stored_indexes = whole.index_names, whole.stored_indexes
        self.spark_session = whole.spark_session
        whole.require(columns_in(self._where), "named in the filter")

    def lineage(self) -> dict[str, Any]:
        return self._whole.lineage() | {"where": self._text}

    def nested_type(self, name: str) -> pa.DataType | None:
        return self._whole.nested_type(name)

    def held_column(self, name: str) -> Any:
        return self._whole.held_column(name)

    def _wrapped(self, partitions: Sequence[Any], wrap: Callable[[Partition], Partition]) -> Sequence[Any]:
        return self._whole._wrapped(partitions, wrap)

    def _select(self, request: Request) -> Rows:
        tested = self.holders(columns_in(self._where))
        wider = list(dict.fromkeys([*request.columns, *tested.values()]))
        rows = self._whole._select(replace(request, columns=wider))
        operands = Extraction(tested, rows.schema, {})
        matching.check(self._where, operands.schema)
        schema = pa.schema([rows.schema.field(name) for name in (*request.columns, *request.attached)])
        filtered = partial(FilteredPartition, where=self._where, operands=operands, schema=schema)
        return replace(rows, schema=schema, partitions=self._wrapped(rows.partitions, filtered))
