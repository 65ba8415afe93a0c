"""Pass 2: turn partitions into shards."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns.labels import LabelCoder
from disttree.dataset.binning.labelled import Labelling
from disttree.dataset.binning.sample import add_columns_to_hashes, add_to_hashes, mixed
from disttree.dataset.binning.summaries import Span
from disttree.dataset.folds.keys import ROW_KEY, KeyMaker
from disttree.dataset.shard import EARLIER_SCORES, IDENTITY, OFFSET, Shard, data_changed
from disttree.model.codes import NARROW_CODES, Encoder
from disttree.model.ensemble_predictor import EnsemblePredictor
from disttree.model.schema import Feature
from disttree.sources.base import Partition

_SHORT_SHARD = 1 << 15  # a batch is not cut into shards of fewer rows


@dataclass(frozen=True)
class EncodeTask:
    labelling: Labelling
    encoder: Encoder
    target: LabelCoder | Span
    weight: Span | None  # None if the weights are all equal
    shard_rows: int
    features: Sequence[Feature] = ()  # the encoder's, for the hashes that the next two need
    with_row_ids: bool = False
    with_row_keys: bool = False
    key_makers: Mapping[str, KeyMaker] = field(default_factory=dict)  # of the other fold keys, by name
    earlier: EnsemblePredictor | None = None

    def __call__(self, partitions: Iterable[Partition]) -> Iterator[Shard]:
        """Rows go straight into a shard's own arrays, since fresh memory costs as much as binning does."""
        shard, size, n_filled = None, 0, 0
        for batch in self.labelling.batches(partitions, Counter()):
            size = size or max(self.shard_rows, min(len(batch), _SHORT_SHARD))
            while len(batch):
                piece, batch = self._encode(batch.slice(0, size - n_filled)), batch.slice(size - n_filled)
                shard = _room_for(piece, size) if shard is None else shard
                _put(shard, n_filled, piece)
                n_filled += len(piece)
                if n_filled == size:
                    yield shard
                    shard, n_filled = None, 0
        pa.default_memory_pool().release_unused()  # what follows allocates through NumPy
        if shard is not None:
            yield shard.take(np.arange(n_filled))

    def _encode(self, batch: pa.RecordBatch) -> Shard:
        """Values that the profile did not see would send the kernels out of bounds, so they stop here."""
        codes = self.encoder.by_column(batch)
        column = batch.column(self.labelling.target)
        if isinstance(self.target, Span):
            target = _within(column, self.target)
        elif (target := self.target(column)).min() < 0:
            self._refuse_unseen(is_class=True)
        if not isinstance(self.target, Span) and self.target.n_codes <= NARROW_CODES:
            target = target.astype(np.uint8)
        if self.encoder.unseen(codes):
            self._refuse_unseen(is_class=False)
        weight = None if self.weight is None else _within(batch.column(self.labelling.weight), self.weight)
        shard = Shard(codes, target, weight, {name: make(batch) for name, make in self.key_makers.items()})
        if self.labelling.offset is not None:
            shard.extras[OFFSET] = batch.column(self.labelling.offset).to_numpy()
        if self.earlier is not None:
            shard.extras[EARLIER_SCORES] = self.earlier(batch).scores
        if self.with_row_ids or self.with_row_keys:
            hashes = self._feature_hashes(batch, shard)
        if self.with_row_keys:
            # With the target in it, equal rows would part by label, and a fold would learn the wrong one.
            shard.extras[ROW_KEY.name] = mixed(hashes).astype(np.uint16)
        if self.with_row_ids:
            for index, bits in enumerate(shard.outcome_bits(), len(self.features)):
                add_to_hashes(hashes, str(index), bits, None)
            shard.extras[IDENTITY] = mixed(hashes)
        return shard

    def _refuse_unseen(self, is_class: bool) -> None:
        raise data_changed()

    def _feature_hashes(self, batch: pa.RecordBatch, shard: Shard) -> Array:
        """From values, not bins, so that neither storage nor `max_bins` changes what a row draws."""
        hashes = np.zeros(len(batch), np.uint64)
        ordered = {}
        for index, (feature, place) in enumerate(zip(self.features, self.encoder.place, strict=True)):
            if feature.is_categorical:
                add_to_hashes(hashes, str(index), shard.codes.column(place).astype(np.int64), None)
            else:
                ordered[str(index)] = batch.column(feature.name)
        add_columns_to_hashes(hashes, ordered)
        return hashes


def _room_for(like: Shard, n_rows: int) -> Shard:
    extras = {name: np.empty((n_rows, *each.shape[1:]), each.dtype) for name, each in like.extras.items()}
    weight = None if like.weight is None else np.empty(n_rows)
    return Shard(like.codes.room_for(n_rows), np.empty(n_rows, like.target.dtype), weight, extras)


def _put(shard: Shard, first: int, piece: Shard) -> None:
    shard.codes.put(first, piece.codes)
    for whole, part in zip(shard.by_row(), piece.by_row(), strict=True):
        whole[first : first + len(piece)] = part


def _within(column: pa.Array, span: Span) -> Array:
    values: Array = column.to_numpy()
    if values.min() < span.low or values.max() > span.high:
        raise data_changed()
    return values
