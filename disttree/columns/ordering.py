"""Give ordered values two forms: keys for kernels, and exact numbers for models.

A *key* is an int64 (or, for wide decimals, a byte string) that sorts as the value does. Keys belong to
one storage type. An *exact number* belongs to none: it is the value itself, or nanoseconds for dates
and times. So a threshold learnt from one type routes any other type of its kind without rounding.
"""

import math
from abc import ABC, abstractmethod
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._native import Array, Bools, Int64s, Numbers, inlined, inner
from disttree._native.buffers import read_only
from disttree.columns.types import TICK_NANOSECONDS

Exact = float | Fraction
"""A Fraction only where a float would not do. Arrays of these have dtype object."""

_INT64_MAX = (1 << 63) - 1
_DAY_NANOSECONDS = 86_400 * 10**9
_PLAIN_FLOATS = {pa.float32().id: "float32", pa.float64().id: "float64"}
_HALVES_EXACT = 1 << 51  # below this, floats hold every sum and midpoint of two integers


class Keys(NamedTuple):
    values: Array  # arbitrary where missing
    missing: Bools | None  # None if nothing is

    def present(self) -> Array:
        return self.values if self.missing is None else self.values[~self.missing]


class Ordering(ABC):
    """The keys of one storage type."""

    def __init__(self, arrow_type: pa.DataType, key_dtype: str = "int64") -> None:
        self.type = arrow_type
        self.key_dtype = np.dtype(key_dtype)

    @abstractmethod
    def keys(self, column: pa.Array) -> Keys:
        """Null and NaN are missing, and -0.0 is 0.0."""

    @abstractmethod
    def column(self, keys: Array) -> pa.Array:
        """Undo `keys`."""

    @abstractmethod
    def exact(self, keys: Array) -> Array:
        """The exact number of each key."""

    @abstractmethod
    def floor(self, numbers: Array) -> Keys:
        """The last key at or below each exact number; missing where every key is above it."""

    @abstractmethod
    def midpoints(self, low: Array, high: Array) -> Array:
        """Exact numbers midway between keys, with low <= midpoint < high."""

    @abstractmethod
    def tokens(self, keys: Array) -> Array:
        """An int64 to hash for each value, the same for any width, unit or scale that stores it."""


@cache
def ordering_of(arrow_type: pa.DataType) -> Ordering:
    if pa.types.is_floating(arrow_type):
        return _Floats(arrow_type)
    if pa.types.is_integer(arrow_type):
        return _Integers(arrow_type)
    if pa.types.is_boolean(arrow_type):
        return _Bits(pa.uint8())
    if pa.types.is_decimal(arrow_type):
        return _Decimals(arrow_type)
    return _Temporals(arrow_type)


def exact_number(number: Fraction) -> Exact:
    """The one form in which a model holds this number."""
    return float(number) if abs(number) <= 1 << 53 and float(number) == number else number


def decimal_text(number: Fraction) -> str:
    """Every digit of a fraction whose denominator divides a power of ten."""
    places = number.denominator.bit_length()
    digits = format(Decimal(f"{number.numerator * 10**places // number.denominator}e-{places}"), "f")
    return digits.rstrip("0").removesuffix(".")


@inlined
def float_key(value: float) -> int:
    """A float's bits, reordered to sort as an integer. -0.0 becomes 0.0; a NaN's key is arbitrary."""
    bits = np.float64(np.float64(value) + 0.0).view(np.int64)
    return int(bits ^ ((bits >> 63) & _INT64_MAX))


def plain_floats(column: pa.Array) -> Array | None:
    """With NaN for null, if the column holds floats that a kernel can take without making keys first."""
    if (dtype := _PLAIN_FLOATS.get(column.type.id)) is None:
        return None
    # `to_numpy` gives up the GIL even when it has nothing to do.
    values = column.to_numpy(zero_copy_only=False) if column.null_count else _stored(column, dtype)[:, 0]
    return read_only(values)


def fit_floats(integers: Array) -> bool:
    return bool(int(integers.min(initial=0)) >= -(2**53) and int(integers.max(initial=0)) <= 2**53)


@inner
def _fill_float_keys(values: Numbers, out: Int64s) -> int:
    """Write the keys of floats of either width, and count the NaNs. Both arrays are (n_rows,)."""
    n_missing = 0
    for row in range(len(values)):
        out[row] = float_key(values[row])
        n_missing += values[row] != values[row]
    return n_missing


def float_keys(values: Array) -> Keys:
    out = np.empty(len(values), np.int64)
    return Keys(out, np.isnan(values) if _fill_float_keys(read_only(values), out) else None)


def _floats_of(keys: Array) -> Array:
    return np.asarray(keys ^ ((keys >> 63) & _INT64_MAX)).view(np.float64)


def _nulls(column: pa.Array) -> Array | None:
    return column.is_null().to_numpy(zero_copy_only=False) if column.null_count else None


def _stored(column: pa.Array, dtype: str) -> Array:
    """A column's value buffer without a copy, as a row of `dtype` items for each value."""
    per_value = column.type.bit_width // (8 * np.dtype(dtype).itemsize)
    if not len(column):
        return np.empty((0, per_value), dtype)
    items = np.frombuffer(column.buffers()[1], dtype, (column.offset + len(column)) * per_value)
    return items.reshape(-1, per_value)[column.offset :]


class _Floats(Ordering):
    def keys(self, column: pa.Array) -> Keys:
        if pa.types.is_float16(column.type):
            column = column.cast(pa.float32())
        return float_keys(column.to_numpy(zero_copy_only=False))

    def column(self, keys: Array) -> pa.Array:
        return pa.array(_floats_of(keys)).cast(self.type)

    def exact(self, keys: Array) -> Array:
        return _floats_of(keys).astype(object)

    def floor(self, numbers: Array) -> Keys:
        nearest = numbers.astype(np.float64)
        return Keys(float_keys(nearest).values - (nearest.astype(object) > numbers), None)

    def midpoints(self, low: Array, high: Array) -> Array:
        low, high = _floats_of(low), _floats_of(high)
        with np.errstate(invalid="ignore", under="ignore"):
            middle = low / 2 + high / 2  # the sum could overflow
        return np.asarray(np.where((low <= middle) & (middle < high), middle, low) + 0.0, dtype=object)

    def tokens(self, keys: Array) -> Array:
        return keys


class _Multiples(Ordering):
    """Types that store a whole number of some unit."""

    def __init__(self, arrow_type: pa.DataType, unit: Fraction, span: range, key_dtype: str = "int64"):
        super().__init__(arrow_type, key_dtype)
        self.unit, self.span = unit, span

    def _counts(self, keys: Array) -> Array:
        """How many units each key stands for, as Python integers."""
        return keys.astype(object)

    def _keys_of(self, counts: list[int]) -> Array:
        return np.array(counts, np.int64)

    def _exact(self, counts: Array, divisor: int) -> Array:
        if self.unit == 1 and np.all(abs(counts) < _HALVES_EXACT):
            return np.asarray(counts.astype(np.float64) / divisor, dtype=object)
        return np.array([exact_number(count * self.unit / divisor) for count in counts], object)

    def exact(self, keys: Array) -> Array:
        return self._exact(self._counts(keys), 1)

    def midpoints(self, low: Array, high: Array) -> Array:
        return self._exact(self._counts(low) + self._counts(high), 2)

    def floor(self, numbers: Array) -> Keys:
        first, last = self.span[0], self.span[-1]
        floor = math.floor if self.unit == 1 else lambda number: Fraction(number) // self.unit
        counts = [number if math.isinf(number) else floor(number) for number in numbers]
        below = np.array([count < first for count in counts], bool)
        keys = self._keys_of([min(max(count, first), last) for count in counts])
        return Keys(keys, below if below.any() else None)


class _Integers(_Multiples):
    def __init__(self, arrow_type: pa.DataType) -> None:
        self._dtype = str(arrow_type)
        self._shift = 1 << 63 if self._dtype == "uint64" else 0
        self._flip = np.int64(-self._shift)
        limits = np.iinfo(self._dtype)
        super().__init__(arrow_type, Fraction(1), range(limits.min, limits.max + 1))

    def _values(self, keys: Array) -> Array:
        return np.asarray(keys ^ self._flip).view(np.uint64) if self._shift else keys

    def _counts(self, keys: Array) -> Array:
        return self._values(keys).astype(object)

    def _keys_of(self, counts: list[int]) -> Array:
        return np.array([count - self._shift for count in counts], np.int64)

    def keys(self, column: pa.Array) -> Keys:
        keys = _stored(column, self._dtype)[:, 0].astype(np.int64, copy=False)
        return Keys(keys ^ self._flip if self._shift else keys, _nulls(column))

    def column(self, keys: Array) -> pa.Array:
        return pa.array(self._values(keys), self.type)

    def tokens(self, keys: Array) -> Array:
        values = self._values(keys)
        nearest = values.astype(np.float64)
        tokens = float_keys(nearest).values
        if not fit_floats(values):  # tell apart the integers that share a float
            in_range = np.minimum(nearest, np.nextafter(float(self.span.stop), 0))
            tokens += (values - in_range.astype(values.dtype)).view(np.int64) * 0x2545F4914F6CDD1D
        return tokens


class _Bits(_Integers):
    """Booleans that stand in for the numbers 0 and 1."""

    def keys(self, column: pa.Array) -> Keys:
        return super().keys(column.cast(self.type))


class _Temporals(_Multiples):
    def __init__(self, arrow_type: pa.DataType) -> None:
        if pa.types.is_date(arrow_type):
            tick = _DAY_NANOSECONDS if pa.types.is_date32(arrow_type) else TICK_NANOSECONDS["ms"]
        else:
            tick = TICK_NANOSECONDS[arrow_type.unit]
        self._dtype = f"int{arrow_type.bit_width}"
        half = 1 << (arrow_type.bit_width - 1)
        super().__init__(arrow_type, Fraction(tick), range(-half, half))

    def keys(self, column: pa.Array) -> Keys:
        return Keys(_stored(column, self._dtype)[:, 0].astype(np.int64, copy=False), _nulls(column))

    def column(self, keys: Array) -> pa.Array:
        return pa.array(keys.astype(self._dtype)).view(self.type)

    def tokens(self, keys: Array) -> Array:
        return keys * int(self.unit)  # nanoseconds, wrapping round


class _Decimals(_Multiples):
    """Up to 18 digits fit an int64. Longer ones become big-endian bytes, which NumPy sorts."""

    _PRIMES = (2_147_483_647, 2_147_483_629)

    def __init__(self, arrow_type: pa.DataType) -> None:
        self._wide = arrow_type.precision > 18
        self._width: int = arrow_type.byte_width if self._wide else 8
        self._shift = 1 << (8 * self._width - 1)
        limit = 10**arrow_type.precision
        key_dtype = f"S{self._width}" if self._wide else "int64"
        super().__init__(arrow_type, Fraction(10) ** -arrow_type.scale, range(1 - limit, limit), key_dtype)

    def _counts(self, keys: Array) -> Array:
        if not self._wide:
            return super()._counts(keys)
        return np.array([int.from_bytes(key.ljust(self._width, b"\0")) - self._shift for key in keys], object)

    def _keys_of(self, counts: list[int]) -> Array:
        if not self._wide:
            return super()._keys_of(counts)
        return np.array([(count + self._shift).to_bytes(self._width) for count in counts], self.key_dtype)

    def keys(self, column: pa.Array) -> Keys:
        if not self._wide:
            lowest_word = _stored(column, "<i4" if column.type.byte_width == 4 else "<i8")[:, 0]
            return Keys(lowest_word.astype(np.int64), _nulls(column))
        big_endian = _stored(column, "uint8")[:, ::-1].copy()
        big_endian[:, 0] ^= 0x80
        return Keys(big_endian.view(self.key_dtype)[:, 0], _nulls(column))

    def column(self, keys: Array) -> pa.Array:
        return pa.array([Decimal(f"{count}e{-self.type.scale}") for count in self._counts(keys)], self.type)

    def tokens(self, keys: Array) -> Array:
        # The value modulo two primes: there, dividing by ten to the scale is exact.
        tokens = np.zeros(len(keys), np.int64)
        for prime in self._PRIMES:
            if self._wide:
                residue = np.zeros(len(keys), np.int64)
                for word in np.ascontiguousarray(keys).view(">u4").reshape(len(keys), self._width // 4).T:
                    residue = ((residue << 32) + word) % prime
                residue -= self._shift % prime
            else:
                residue = keys % prime
            tokens = (tokens << 31) + residue * pow(10, -self.type.scale, prime) % prime
        return tokens
