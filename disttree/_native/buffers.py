"""Short-lived arrays, on pages that are used again.

Dask tells its workers' malloc to give every freed megabyte back to the system, and touching it again costs
more than most kernels' work on it. There they come from Arrow's pool.
"""

import math
import os

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from disttree._native.arrays import Array, Bools, Ints, Numbers, UInt32s
from disttree._native.jit import inner

_CACHE_LINE = 64
_MALLOC_RETURNS_PAGES = "MALLOC_TRIM_THRESHOLD_" in os.environ


def scratch(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """Not initialised. It starts on a cache line's edge."""
    size = shape if isinstance(shape, int) else math.prod(shape)
    n_bytes = size * np.dtype(dtype).itemsize
    if _MALLOC_RETURNS_PAGES:
        return np.frombuffer(pa.allocate_buffer(n_bytes), dtype).reshape(shape)
    room = np.empty(n_bytes + _CACHE_LINE, np.uint8)  # a second pool would only hold more memory
    return room[-room.ctypes.data % _CACHE_LINE :][:n_bytes].view(dtype).reshape(shape)


def taken(values: Array, indices: Array) -> Array:
    """`values[indices]`, for indices that are in range. NumPy would first widen them all."""
    out = scratch(len(indices), values.dtype)
    _take(values, read_only(indices), out)
    return out


@inner
def _take(values: Numbers, indices: Ints, out: Numbers) -> None:
    """Write `values[indices]` to `out`. Shapes: indices and out (n,). Assumes that indices are in range."""
    for at in range(len(indices)):
        out[at] = values[np.uint64(indices[at])]


def rows_where(mask: Bools) -> UInt32s:
    """`np.flatnonzero`, as the 32-bit row numbers that kernels take. NumPy's is slow on a sparse mask."""
    rows = scratch(int(np.count_nonzero(mask)) + 1, np.uint32)
    _list_rows(read_only(mask), rows)
    return rows[:-1]


@inner
def _list_rows(mask: Bools, out: UInt32s) -> None:
    """`out` has one spare place. There is no branch, since whether a row is drawn is a coin toss."""
    n_rows = 0
    for row in range(len(mask)):
        out[np.uint64(n_rows)] = row
        n_rows += mask[row]


def read_only(values: Array) -> Array:
    """A view that is like Arrow's arrays, so that one compiled version of a kernel serves both."""
    view = values.view()
    view.flags.writeable = False
    return view


def address_of(vector: Array) -> int:
    """For `intrinsics.array_at`."""
    assert vector.flags.c_contiguous
    return int(vector.__array_interface__["data"][0])


def filled(shape: int | tuple[int, ...], value: int, dtype: DTypeLike) -> Array:
    out = scratch(shape, dtype)
    out.fill(value)
    return out
