"""Packed sums of gradients, where their fields are fullest."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from disttree.dataset.shard import Targets
from disttree.histograms.accumulate import Tile
from disttree.histograms.gradients import Gradients, QuantizedGradients
from disttree.histograms.packed import PACKED_ROWS, add_packed

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(
    ("statistic", "gradient_bits", "hessian_bits"),
    [(Gradients(0.99, 0.99), 48, 27), (QuantizedGradients(0.99, 0.99, 8), 7, 11)],
)
def test_the_largest_terms_in_one_bin_do_not_overflow(statistic, gradient_bits, hessian_bits, sign):
    n_rows = 2 * PACKED_ROWS + 3
    gradient, hessian, rows = (
        np.full(n_rows, float(sign)),
        np.ones(n_rows),
        np.arange(n_rows, dtype=np.uint32),
    )
    tile = Tile(np.ones((n_rows, 5), np.uint8), 0, 2 * np.arange(5, dtype=np.uint64))
    out = np.zeros((1, 10, 4), np.int64)
    add_packed([tile], rows, np.array([0, n_rows]), statistic.packed_terms(gradient, hessian), out)
    assert_array_equal(out[0, ::2], 0)
    for count, weight, low, high in out[0, 1::2].tolist():
        expected = (n_rows, n_rows << hessian_bits, sign * n_rows << gradient_bits)
        assert (count, weight, low + (high << 28)) == expected


def test_wide_codes_equal_add_at():
    random, statistic = np.random.default_rng(0), Gradients(1, 1)
    codes, starts = random.integers(0, 700, (3000, 5), np.uint16), 700 * np.arange(5, dtype=np.uint64)
    (gradient, hessian), rows = random.random((2, 3000)), np.arange(1, 3000, 2, dtype=np.uint32)
    out, expected = np.zeros((2, 1, 3500, 4), np.int64)
    terms = statistic.packed_terms(gradient, hessian, rows)
    add_packed([Tile(codes, 0, starts)], rows, np.array([0, len(rows)]), terms, out)
    np.add.at(
        expected[0], starts + codes[rows], statistic.terms(Targets(gradient, hessian, None))[rows, None]
    )
    assert_array_equal(statistic.floats(out[0, :, None]), statistic.floats(expected[0, :, None]))
    assert_array_equal(out[..., 0], expected[..., 0])
