"""Treat a column's values as labels: categories or classes, matched by value and never by code."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree._native import Array, scratch, taken
from disttree.columns.ordering import Exact, Keys, ordering_of
from disttree.columns.types import TEXT, kind_of, plain_type
from disttree.errors import InputTypeError

Value = str | bool | Exact

_FEW_INTEGERS = 1024

BOOLEAN_WORDS = {"False": False, "True": True}
"""What Dask's `convert-string` makes of Python booleans that have a None among them."""


class Labels:
    """One storage type's values as Arrow *labels*, which hash and sort as the values do."""

    def __init__(self, arrow_type: pa.DataType) -> None:
        plain = plain_type(arrow_type)
        kind = kind_of(plain)
        self._value_type = plain
        self._ordering = ordering_of(plain) if kind and kind.is_ordered else None
        if self._ordering is None:
            self.type = pa.bool_() if pa.types.is_null(plain) else plain
        else:
            key = self._ordering.key_dtype
            self.type = pa.int64() if key == np.int64 else pa.binary(key.itemsize)

    def encode(self, column: pa.Array) -> tuple[pa.Array, Array]:
        """Labels, used or not, and each row's index into them. A missing value's is one past the end."""
        if pa.types.is_boolean(column.type):
            column = pa.DictionaryArray.from_arrays(column.cast(pa.int32()), [False, True], safe=False)
        elif self._ordering is not None and pa.types.is_integer(column.type) and len(column):
            stored = (column.fill_null(0) if column.null_count else column).to_numpy()
            low, high = int(stored.min()), int(stored.max())
            if high - low < _FEW_INTEGERS:  # each one's distance from the least needs no hashing
                indices, wide = scratch(len(stored), np.int32), np.int32 if stored.itemsize < 4 else None
                np.subtract(stored, low, out=indices, dtype=wide, casting="unsafe")
                if column.null_count:
                    indices[column.is_null().to_numpy(zero_copy_only=False)] = high - low + 1
                labels = self._ordering.keys(pa.array(range(low, high + 1), column.type))
                return self._from_keys(labels), indices
            column = self._from_keys(self._ordering.keys(column))
        elif self._ordering is not None:
            column = self._from_keys(self._ordering.keys(column))
        if not pa.types.is_dictionary(column.type):
            column = column.cast(self.type).dictionary_encode()
        indices = column.indices.fill_null(len(column.dictionary)) if column.null_count else column.indices
        return column.dictionary, indices.to_numpy()

    def values(self, labels: pa.Array) -> tuple[Value, ...]:
        if self._ordering is None:
            return tuple(labels.to_pylist())
        return tuple(self._ordering.exact(np.array(labels.to_pylist(), self._ordering.key_dtype)))

    def of(self, values: Sequence[Value]) -> pa.Array:
        """The label of each value; null where this type cannot hold it."""
        if self._ordering is None:
            if self.type == TEXT:
                return pa.array([str(value) for value in values], TEXT)  # booleans by their words
            return pa.array([bool(value) if value in (0, 1) else None for value in values], self.type)
        numbers = np.array(values, object)
        keys = self._ordering.floor(numbers).values
        return self._from_keys(Keys(keys, self._ordering.exact(keys) != numbers))

    def column(self, values: Sequence[Value]) -> pa.Array:
        """The values in their storage type."""
        if self._ordering is None:
            return pa.array(values, self._value_type)
        return self._ordering.column(self._ordering.floor(np.array(values, object)).values)

    def _from_keys(self, keys: Keys) -> pa.Array:
        return pa.array(keys.values, self.type, mask=keys.missing)


class LabelCoder:
    """Looks up the code of each row's value."""

    def __init__(
        self, arrow_type: pa.DataType, values: Sequence[Value], codes: Array, *, missing: int, unknown: int
    ) -> None:
        self._labels = Labels(arrow_type)
        self._known = self._labels.of(values)
        self._codes = np.append(codes, unknown).astype(np.int32)
        self._missing = missing
        self.n_codes = 1 + max(int(self._codes.max()), missing)

    def __call__(self, column: pa.Array) -> Array:
        labels, indices = self._labels.encode(column)
        found = pc.index_in(labels, self._known).fill_null(len(self._known)).to_numpy()
        return taken(np.append(self._codes[found], np.int32(self._missing)), indices)


class BitCoder(LabelCoder):
    """Looks up numbers that stand in for booleans, and refuses any but 0 and 1."""

    def __init__(
        self, subject: str, arrow_type: pa.DataType, values: Sequence[Value], codes: Array, **others: int
    ) -> None:
        super().__init__(arrow_type, values, codes, **others)
        self._subject = subject
        self._is_other = LabelCoder(arrow_type, (0.0, 1.0), np.zeros(2), missing=0, unknown=1)

    def __call__(self, column: pa.Array) -> Array:
        if len(others := np.flatnonzero(self._is_other(column))):
            raise InputTypeError(
                f"{self._subject} holds the number {column[others[0]]}, but the model was trained on "
                "booleans. Give booleans, or only 0 and 1."
            )
        return super().__call__(column)
