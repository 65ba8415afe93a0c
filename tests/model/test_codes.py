"""Kernels that move and route codes, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from disttree.model.bit_routing import BitRouter
from disttree.model.codes import Codes
from disttree.model.routing import Router
from disttree.model.tree import Branching

pytestmark = pytest.mark.quick

SEEDS = st.integers(0, 2**32)


@given(n_rows=st.integers(0, 600), n_columns=st.integers(0, 20))
def test_codes_are_turned_from_columns_to_rows(n_rows, n_columns):
    narrow = np.random.default_rng(n_rows).integers(0, 256, (n_columns, n_rows), np.uint8).T
    by_column = Codes(narrow, np.empty((n_rows, 0), np.uint16), np.empty((0, n_rows), np.int64))
    codes = by_column.room_for(n_rows + 6)
    codes.narrow[:] = 7
    codes.put(3, by_column)
    assert_array_equal(codes.narrow, np.pad(narrow, ((3, 3), (0, 0)), constant_values=7))


@given(SEEDS)
def test_steps_equal_a_walk_in_numpy(seed):
    random, n_splits, n_nodes = np.random.default_rng(seed), 15, 31
    is_split, is_subset = np.arange(n_nodes) < n_splits, random.random(n_nodes) < 0.5
    default, missing = random.integers(0, 2, n_nodes), random.integers(-1, 2, n_nodes)
    place, cut = random.integers(0, 3, n_nodes), random.integers(0, 257, n_nodes)
    is_listed = (random.random((n_nodes, 256)) < 0.5) & (is_subset & is_split)[:, None] & (np.arange(256) > 0)
    sides, stop = random.integers(0, 2, is_listed.shape), np.cumsum(is_listed.sum(axis=1))
    first_child = np.where(is_split, 2 * np.arange(n_nodes) + 1, -1)
    listed = (stop - is_listed.sum(axis=1), stop, np.nonzero(is_listed)[1], sides[is_listed])
    tree = Branching(2 * is_split, first_child, place, missing, default, *listed)
    branch = np.where(
        is_subset[:, None], np.where(is_listed, sides, default[:, None]), np.arange(256) > cut[:, None]
    )
    branch[:, 0] = np.where(missing < 0, default, missing)

    narrow, rows = random.integers(0, 256, (900, 3), np.uint8), random.integers(0, 900, 3000, np.uint32)
    expected = nodes = random.integers(0, n_nodes, len(rows), np.int32)
    for _ in range(4):
        expected = np.where(
            is_split[expected],
            first_child[expected] + branch[expected, narrow[rows, place[expected]]],
            expected,
        )
    steps = BitRouter.of(Router.of(tree, place, cut), 3)
    assert_array_equal(steps.descend(narrow, nodes, rows), expected)
    assert_array_equal(steps.descend(narrow[rows], nodes, None), expected)
