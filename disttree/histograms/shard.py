"""Pass 2: turn partitions into shards, the immutable blocks of encoded rows that every level reads."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from disttree.binning.labelled import Labelling
from disttree.binning.summaries import Span
from disttree.columns.labels import LabelCoder
from disttree.errors import InputError
from disttree.histograms.placement import GrowingTree, Placed
from disttree.jit import Array
from disttree.model.codes import Codes, Encoder
from disttree.sources.base import Partition


class Outcomes(NamedTuple):
    """All that a statistic needs of some rows."""

    target: Array
    weight: Array | None
    fraction: Array | None

    def take(self, rows: Array) -> "Outcomes":
        return Outcomes._make(None if each is None else each.take(rows) for each in self)


class Shard:
    def __init__(self, codes: Codes, target: Array, weight: Array | None) -> None:
        self.codes = codes
        self.target = target  # class indices, or floats
        self.weight = weight
        # The latest placement for each purpose, under a name and a step. It is only ever a head start, so
        # a task may run again anywhere.
        self.head_starts: dict[str, tuple[str, int, Placed]] = {}

    def __len__(self) -> int:
        return len(self.target)

    def __sizeof__(self) -> int:
        """Dask spills by this."""
        arrays = (*self.codes, self.target, self.weight)
        return 4 * len(self) + sum(array.nbytes for array in arrays if array is not None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.codes, self.target, self.weight)

    def placed(self, tree: GrowingTree) -> Placed:
        """The rows at the tree's leaves."""
        name, n_nodes, placed = self.head_starts.get("growth", ("", 0, tree.at_root(0)))
        if name != tree.name or n_nodes > len(tree):
            n_nodes, placed = 1, tree.at_root(len(self))
        if n_nodes < len(tree):
            placed = tree.to_leaves(self.codes, placed)
        self.head_starts["growth"] = (tree.name, len(tree), placed)
        return placed

    def outcomes(self, placed: Placed, entries: Array) -> Outcomes:
        whole = Outcomes(self.target, self.weight, None).take(placed.rows_of(entries))
        return whole if placed.fractions is None else whole._replace(fraction=placed.fractions.take(entries))

    def take(self, rows: Array) -> "Shard":
        target, weight, _ = Outcomes(self.target, self.weight, None).take(rows)
        return Shard(self.codes.take(rows), target, weight)

    @staticmethod
    def concatenate(shards: Sequence["Shard"]) -> "Shard":
        weights = [shard.weight for shard in shards if shard.weight is not None]
        return Shard(
            Codes.concatenate([shard.codes for shard in shards]),
            np.concatenate([shard.target for shard in shards]),
            np.concatenate(weights) if weights else None,
        )


def data_changed() -> InputError:
    return InputError(
        "The data changed between two passes over it. Train on files that nothing is writing to, or "
        "`.persist()` a Dask collection that gives other rows each time."
    )


@dataclass(frozen=True)
class EncodeTask:
    labelling: Labelling
    encoder: Encoder
    target: LabelCoder | Span
    weight: Span | None  # None if the weights are all equal
    shard_rows: int

    def __call__(self, partitions: Iterable[Partition]) -> Iterator[Shard]:
        waiting: list[Shard] = []
        for batch in self.labelling.batches(partitions, Counter()):
            waiting.append(self._encode(batch))
            if sum(map(len, waiting)) >= self.shard_rows:
                yield Shard.concatenate(waiting)
                waiting = []
        if waiting:
            yield Shard.concatenate(waiting)

    def _encode(self, batch: pa.RecordBatch) -> Shard:
        """Values that the profile did not see would send the kernels out of bounds, so they stop here."""
        codes = self.encoder(batch)
        column = batch.column(self.labelling.target)
        if isinstance(self.target, Span):
            target = _within(column, self.target)
        elif (target := self.target(column)).min() < 0:
            raise data_changed()
        if self.encoder.unseen(codes):
            raise data_changed()
        weight = None if self.weight is None else _within(batch.column(self.labelling.weight), self.weight)
        return Shard(codes, target, weight)


def _within(column: pa.Array, span: Span) -> Array:
    values: Array = column.to_numpy()
    if values.min() < span.low or values.max() > span.high:
        raise data_changed()
    return values
