"""Hold a batch's feature values as small integer codes, which is all that routing needs."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._native import Array, Int64s, Ints, UInt8s, inner, scratch
from disttree._native.intrinsics import TILE, transpose_tile
from disttree.columns import LabelCoder
from disttree.columns.ordering import Keys, ordering_of, plain_floats
from disttree.columns.ranking import LookUp, Ranker, look_up
from disttree.errors import InputError

NARROW_CODES = 256
_BLOCK = 256


class Codes(NamedTuple):
    """Row-major codes: a byte a value, and more only for the features that need it."""

    narrow: UInt8s  # (rows, features of at most 256 codes)
    wide: Ints  # (rows, the other features): uint16, or uint32 if one needs it
    keys: Int64s  # (features, rows) for those features whose thresholds may fall inside a bin

    def take(self, rows: Array) -> "Codes":
        return Codes(
            narrow=self.narrow.take(rows, 0), wide=self.wide.take(rows, 0), keys=self.keys.take(rows, 1)
        )

    @staticmethod
    def concatenate(parts: Sequence["Codes"]) -> "Codes":
        narrow, wide, keys = zip(*parts, strict=True)
        return Codes(
            narrow=np.concatenate(narrow), wide=np.concatenate(wide), keys=np.concatenate(keys, axis=1)
        )

    def room_for(self, n_rows: int) -> "Codes":
        narrow = np.empty((n_rows, self.narrow.shape[1]), np.uint8)
        wide = np.empty((n_rows, self.wide.shape[1]), self.wide.dtype)
        return Codes(narrow=narrow, wide=wide, keys=np.empty((len(self.keys), n_rows), np.int64))

    def put(self, first: int, by_column: "Codes") -> None:
        """Copy in what `Encoder.by_column` gave, from this row on."""
        rows = slice(first, first + len(by_column.narrow))
        _copy_transposed(by_column.narrow.T, self.narrow[rows])
        self.wide[rows], self.keys[:, rows] = by_column.wide, by_column.keys

    def column_major(self) -> tuple[UInt8s, Ints]:
        """Copies of `narrow` and `wide`, as (features, rows)."""
        narrow = np.empty(self.narrow.shape[::-1], np.uint8)
        _copy_transposed(self.narrow, narrow)
        return narrow, np.ascontiguousarray(self.wide.T)

    def column(self, place: int) -> Array:
        """Places count through `narrow` and go on through `wide`."""
        n_narrow = self.narrow.shape[1]
        return self.narrow[:, place] if place < n_narrow else self.wide[:, place - n_narrow]


def _copy_transposed(source: UInt8s, out: UInt8s) -> None:
    if min(source.shape) >= TILE:
        _transpose(source, out)
    else:
        out[:] = source.T


@inner
def _transpose(columns: UInt8s, out: UInt8s) -> None:
    """Copy columns (n_columns, n_rows) to out (n_rows, n_columns), a tile at a time.

    Assumes that both are contiguous, and that each side is at least TILE. The last tile in each direction
    overlaps the one before it.
    """
    n_columns, n_rows = columns.shape
    for block in range(0, n_rows, _BLOCK):
        for left in range(0, n_columns, TILE):
            column = min(left, n_columns - TILE)
            for top in range(block, min(block + _BLOCK, n_rows), TILE):
                row = min(top, n_rows - TILE)
                at, to = column * n_rows + row, row * n_columns + column
                transpose_tile(columns, at, n_rows, out, to, n_columns)


class ThresholdCoder:
    """Codes an ordered column by its rank among sorted cuts."""

    def __init__(self, stored_as: pa.DataType, cuts: Keys) -> None:
        self._ordering = ordering_of(stored_as)
        self._ranker = Ranker(cuts)

    def fill(self, column: pa.Array, out: Array) -> Array:
        """Write the column's codes to `out`, and return its keys."""
        keys = self._ordering.keys(column)
        self._ranker.fill(keys, out)
        return keys.values

    def look_up_for(self, column: pa.Array, out: Array) -> LookUp | None:
        floats = plain_floats(column)
        return None if floats is None else self._ranker.look_up_for(floats, out)


class KeyCoder(ThresholdCoder):
    """Its column's keys are kept beside the codes, so they must fit an int64."""

    def __init__(self, name: str, key_type: pa.DataType, cuts: Keys) -> None:
        super().__init__(key_type, cuts)
        self._name = name

    def fill(self, column: pa.Array, out: Array) -> Array:
        try:
            narrowed = column.cast(self._ordering.type) if column.type != self._ordering.type else column
        except pa.ArrowInvalid as error:
            raise InputError(
                f"Column {self._name!r} needs over 18 digits, which is the limit for exact splits on "
                "decimals. Round it, convert it to floats, or set `max_bins`."
            ) from error
        return super().fill(narrowed, out)


class FeatureCoder(NamedTuple):
    name: str
    n_codes: int
    coder: ThresholdCoder | LabelCoder | None  # None codes every row as missing


class Encoder:
    """Turns batches into `Codes`. `place[i]` says where the codes of feature i go."""

    def __init__(self, features: Sequence[FeatureCoder]) -> None:
        self._features = features
        n_codes = np.array([feature.n_codes for feature in features], np.int64)
        # Categories need room for one more code, which marks a value that the coder does not know.
        n_codes += [isinstance(feature.coder, LabelCoder) for feature in features] if features else 0
        is_wide = n_codes > NARROW_CODES
        self.place = np.argsort(np.argsort(is_wide, kind="stable"))
        self.n_narrow = int((~is_wide).sum())
        self._labelled = [
            (feature, place)
            for feature, place in zip(features, self.place.tolist(), strict=True)
            if isinstance(feature.coder, LabelCoder)
        ]
        self._n_keyed = sum(isinstance(feature.coder, KeyCoder) for feature in features)
        self.wide_dtype = np.dtype(np.uint16 if n_codes.max(initial=0) <= 1 << 16 else np.uint32)

    def __call__(self, batch: pa.RecordBatch) -> Codes:
        codes = (by_column := self.by_column(batch)).room_for(len(batch))
        codes.put(0, by_column)
        return codes

    def by_column(self, batch: pa.RecordBatch) -> Codes:
        """The codes in column-major order, which is far quicker to write. `Codes.put` transposes them."""
        codes = Codes(
            narrow=scratch((self.n_narrow, len(batch)), np.uint8).T,
            wide=np.empty((len(self._features) - self.n_narrow, len(batch)), self.wide_dtype).T,
            keys=np.empty((self._n_keyed, len(batch)), np.int64),
        )
        key_rows, jobs = iter(codes.keys), []
        for (name, _, coder), place in zip(self._features, self.place, strict=True):
            if isinstance(coder, KeyCoder):
                next(key_rows)[:] = coder.fill(batch.column(name), codes.column(place))
            elif isinstance(coder, ThresholdCoder):
                if (job := coder.look_up_for(batch.column(name), codes.column(place))) is None:
                    coder.fill(batch.column(name), codes.column(place))
                else:
                    jobs.append(job)
            else:
                codes.column(place)[:] = 0 if coder is None else coder(batch.column(name))
        look_up(jobs)
        return codes

    def unseen(self, codes: Codes) -> Counter[str]:
        """For each categorical feature, how many rows have a value that it has no code for."""
        unseen: Counter[str] = Counter()
        for (name, n_codes, _), place in self._labelled:
            if n_rows := int(np.count_nonzero(codes.column(place) == n_codes)):
                unseen[name] = n_rows
        return unseen
