"""Tell from their bytes how else cells that Arrow casts to floats could be read. Patterns are far slower.

Such a cell has an optional sign, and then either digits with at most one point and one exponent, or a word
for infinity. No function here takes nulls.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree._native import Array, Bools

_POINT, _ZERO, _ONE, _NINE = b".019"  # the signs come before these, and letters after
_LONG = 19  # digits that may not fit an int64


class PlainNumbers:
    def __init__(self, cells: pa.Array) -> None:
        _, offsets, text = cells.buffers()
        edges = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
        self._cells, self._text = cells, np.frombuffer(text, np.uint8, edges[-1])[edges[0] :]
        self._starts, self._lengths = edges[:-1] - edges[0], edges[1:] - edges[:-1]

    def has_point(self) -> bool:
        return bool((self._text == _POINT).any())

    def are_bits(self) -> Bools:
        """Which cells are 0 or 1."""
        return np.asarray((self._lengths == 1) & (self._text.take(self._starts) <= _ONE))

    def without_fraction(self) -> tuple[Bools, Bools]:
        """Which cells have no point, and which have one that could be a thousands mark, as in 1.234."""
        point = pc.find_substring(self._cells, ".").to_numpy()
        letters, ends = np.flatnonzero(self._text > _NINE), self._lengths.copy()
        owners = np.searchsorted(self._starts, letters, "right") - 1
        ends[owners] = letters - self._starts[owners]  # an exponent is no part of the last group
        n_signs, first = self._signs_and_first_digits()
        is_grouped = (ends - point == 4) & (point > n_signs) & (point <= n_signs + 3) & (first != _ZERO)
        return point < 0, is_grouped

    def are_short_integers(self) -> bool:
        return bool(self._lengths.max() < _LONG and self._text.max() <= _NINE) and not self.has_point()

    def has_leading_zero(self) -> bool:
        n_signs, first = self._signs_and_first_digits()
        return bool(((first == _ZERO) & (self._lengths > n_signs + 1)).any())

    def _signs_and_first_digits(self) -> tuple[Array, Array]:
        n_signs = (self._text.take(self._starts) < _POINT).view(np.uint8)
        return n_signs, self._text.take(self._starts + n_signs)
