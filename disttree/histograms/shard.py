"""Pass 2: turn partitions into shards, the immutable blocks of encoded rows that every level reads."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from disttree.binning.labelled import Labelling
from disttree.binning.sample import add_column_to_hashes, add_to_hashes, mixed
from disttree.binning.summaries import Span
from disttree.buffers import taken
from disttree.columns.labels import LabelCoder
from disttree.errors import InputError
from disttree.histograms.placement import GrowingTree, Placed
from disttree.jit import Array
from disttree.model.codes import Codes, Encoder
from disttree.model.schema import Feature
from disttree.sources.base import Partition

IDENTITY = "identity"


class Outcomes(NamedTuple):
    """All that a statistic needs of some rows."""

    target: Array
    weight: Array | None
    fraction: Array | None

    def take(self, rows: Array) -> "Outcomes":
        return Outcomes._make(None if each is None else each.take(rows) for each in self)


class Shard:
    purpose = "growth"

    def __init__(
        self, codes: Codes, target: Array, weight: Array | None, extras: dict[str, Array] | None = None
    ) -> None:
        self.codes = codes
        self.target = target  # class indices, or floats
        self.weight = weight
        self.extras = extras or {}  # more for each row, which only ensembles need
        # The latest placement for each purpose, under a name and a step. It is only ever a head start, so
        # a task may run again anywhere.
        self.head_starts: dict[str, tuple[str, int, Any]] = {}

    def __len__(self) -> int:
        return len(self.target)

    def __sizeof__(self) -> int:
        """Dask spills by this."""
        arrays = (*self.codes, self.target, self.weight, *self.extras.values())
        return 4 * len(self) + sum(array.nbytes for array in arrays if array is not None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.codes, self.target, self.weight, self.extras)

    def placed(self, tree: GrowingTree) -> Placed:
        """The rows at the tree's leaves."""
        placed: Placed
        name, n_nodes, placed = self.head_starts.get(self.purpose, ("", 0, tree.at_root(0)))
        if name != tree.name or n_nodes > len(tree):
            n_nodes, placed = 1, self.at_root(tree)
        if n_nodes < len(tree):
            placed = tree.to_leaves(self.codes, placed)
        self.head_starts[self.purpose] = (tree.name, len(tree), placed)
        return placed

    def at_root(self, tree: GrowingTree) -> Placed:
        return tree.at_root(len(self))

    def row_hashes(self) -> Array:
        """Of all that the shard holds of each row."""
        hashes, (narrow, wide, keys) = np.zeros(len(self), np.uint64), self.codes
        for index, column in enumerate((*narrow.T, *wide.T, *keys, *self.outcome_bits())):
            add_to_hashes(hashes, str(index), column.astype(np.int64), None)
        return hashes

    def outcome_bits(self) -> list[Array]:
        return [(each + 0.0).view(np.int64) for each in (self.target, self.weight) if each is not None]

    def targets_of(self, placed: Placed) -> Array:
        return self.target if placed.rows is None else taken(self.target, placed.rows)

    def outcomes(self, placed: Placed, entries: Array) -> Outcomes:
        whole = Outcomes(self.target, self.weight, None).take(placed.rows_of(entries))
        return whole if placed.fractions is None else whole._replace(fraction=placed.fractions.take(entries))

    def take(self, rows: Array) -> "Shard":
        target, weight, _ = Outcomes(self.target, self.weight, None).take(rows)
        return Shard(
            self.codes.take(rows), target, weight, {k: v.take(rows, 0) for k, v in self.extras.items()}
        )

    @staticmethod
    def concatenate(shards: Sequence["Shard"]) -> "Shard":
        weights = [shard.weight for shard in shards if shard.weight is not None]
        return Shard(
            Codes.concatenate([shard.codes for shard in shards]),
            np.concatenate([shard.target for shard in shards]),
            np.concatenate(weights) if weights else None,
            {name: np.concatenate([shard.extras[name] for shard in shards]) for name in shards[0].extras},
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
    identified_by: Sequence[Feature] | None = None  # the encoder's features, if rows need identities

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
            self._refuse_unseen(is_class=True)
        if self.encoder.unseen(codes):
            self._refuse_unseen(is_class=False)
        weight = None if self.weight is None else _within(batch.column(self.labelling.weight), self.weight)
        shard = Shard(codes, target, weight)
        if self.identified_by is not None:
            shard.extras[IDENTITY] = self._identities(batch, shard, self.identified_by)
        return shard

    def _refuse_unseen(self, is_class: bool) -> None:
        raise data_changed()

    def _identities(self, batch: pa.RecordBatch, shard: Shard, features: Sequence[Feature]) -> Array:
        """From values, not bins, so that neither storage nor `max_bins` changes what a row draws."""
        hashes = np.zeros(len(batch), np.uint64)
        for index, (feature, place) in enumerate(zip(features, self.encoder.place, strict=True)):
            if feature.is_categorical:
                add_to_hashes(hashes, str(index), shard.codes.column(place).astype(np.int64), None)
            else:
                add_column_to_hashes(hashes, str(index), batch.column(feature.name))
        for index, bits in enumerate(shard.outcome_bits(), len(features)):
            add_to_hashes(hashes, str(index), bits, None)
        return mixed(hashes)


def _within(column: pa.Array, span: Span) -> Array:
    values: Array = column.to_numpy()
    if values.min() < span.low or values.max() > span.high:
        raise data_changed()
    return values
