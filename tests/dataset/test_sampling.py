"""The kernels that draw rows, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import poisson

from disttree.dataset import Shard
from disttree.dataset.binning.sample import mixed
from disttree.dataset.positions import repeated_indices
from disttree.dataset.sampling import Sampling
from disttree.dataset.shard import IDENTITY
from disttree.model.codes import Codes

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("n_rows", [0, 1, 5000])
@pytest.mark.parametrize(("rate", "with_replacement"), [(1.0, True), (0.01, True), (0.3, False)])
def test_a_row_is_drawn_as_often_as_its_hash_says(rate, with_replacement, n_rows):
    ids, none = np.random.default_rng(0).integers(0, 2**64, n_rows, np.uint64), np.empty((n_rows, 0))
    shard, key = Shard(Codes(none, none, none.T), np.zeros(n_rows), None, {IDENTITY: ids}), 2**64 - 3
    uniform = mixed(ids + np.uint64(key)) / 2.0**64
    expected = poisson.ppf(uniform, rate).astype(int) if with_replacement else (uniform >= 1 - rate) * 1
    sampling = Sampling(rate=rate, with_replacement=with_replacement)
    assert_array_equal(sampling.rows(shard, key), np.repeat(np.arange(n_rows), expected))
    rows, copies = sampling.distinct_rows(shard, key)
    assert_array_equal(rows, np.flatnonzero(expected))
    assert_array_equal(copies, expected[rows])


@pytest.mark.parametrize("counts", [[0, 0], [20], [3, 0, 4, 5, 0, 20, 1, 0]])
def test_repeated_indices(counts):
    assert_array_equal(repeated_indices(np.uint8(counts)), np.repeat(np.arange(len(counts)), counts))
