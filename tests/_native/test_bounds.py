"""NUMBA_BOUNDSCHECK=1 catches an index out of range wherever a kernel can make one."""

import os

import numpy as np
import pytest

from disttree._native import inlined, inner, kernel
from disttree._native.intrinsics import TILE, add_vector, transpose_tile

pytestmark = pytest.mark.quick


@kernel
def _directly(values, at):
    values[at] += 1


@inlined
def _inlined(values, at):
    values[at] += 1


@inner
def _inner(values, at):
    _inlined(values[:], at)


@kernel
def _through_helpers(values, at):
    _inner(values, at)


@kernel
def _as_a_vector(values, at):
    add_vector(values, at - 1, (0, 1))


@kernel
def _as_a_tile(values, at):
    transpose_tile(np.ones(TILE * TILE, np.uint8), 0, TILE, values, at + 1 - TILE * TILE, TILE)


@pytest.mark.parametrize(
    ("write", "dtype"),
    [(_directly, np.int64), (_through_helpers, np.int64), (_as_a_vector, np.int64), (_as_a_tile, np.uint8)],
)
def test_a_write_past_the_end_raises_if_bounds_are_checked(write, dtype):
    """The view ends before its array does, so that an unchecked write is harmless."""
    whole = np.zeros(101, dtype)
    write(whole[:100], 99)
    assert whole[99:].tolist() == [1, 0]
    if os.environ.get("NUMBA_BOUNDSCHECK") == "1":
        with pytest.raises(IndexError, match="out of bounds"):
            write(whole[:100], 100)
        assert whole[100] == 0
    else:
        write(whole[:100], 100)
        assert whole[100] == 1
