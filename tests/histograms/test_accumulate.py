"""Kernels that fill histograms, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from disttree.dataset.binning.summaries import Span
from disttree.dataset.positions import Positions
from disttree.dataset.shard import Shard, Targets
from disttree.histograms.accumulate import Tile
from disttree.histograms.gradients import Gradients, QuantizedGradients, WideGradients
from disttree.histograms.grouping import group_rows
from disttree.histograms.statistics import ClassCounts, GroupedShard, Moments
from disttree.model.codes import Codes

pytestmark = pytest.mark.quick

SEEDS = st.integers(0, 2**32)


@given(seed=SEEDS, n_groups=st.integers(1, 3))
def test_grouping_equals_a_stable_sort(seed, n_groups):
    random = np.random.default_rng(seed)
    nodes, slots = random.integers(0, 9, 300, np.int32), random.integers(0, 5, 9, np.int32)
    labels = random.integers(0, n_groups, 300, np.uint8)
    grouped = group_rows(nodes, slots, 4, labels if n_groups > 1 else None, n_groups)
    cells = slots[nodes] * n_groups + labels
    expected = np.argsort(cells, kind="stable")[: np.count_nonzero(slots[nodes] < 4)]
    assert_array_equal(grouped.entries, expected)
    assert_array_equal(grouped.cells(), cells[expected])


@pytest.mark.parametrize(
    ("statistic", "packing"),
    [
        (ClassCounts(np.ones(2), None, 100), 1),
        (Moments(Span(-8, 8, -52), None), 1),  # in registers
        (Moments(Span(-(2.0**83), 2.0**83, 0), None), 2.0**80),
        (Moments(Span(-8, 8, -120), Span(0, 1, -53)), 1),
        (Gradients(8, 1), 1),
        (WideGradients(8e5, 1e5), 1),
        (QuantizedGradients(8, 1, 8), 1),
    ],
)
def test_histograms_equal_add_at(statistic, packing):
    random, n_rows, n_codes = np.random.default_rng(0), 70_000, 11
    narrow, target = (
        random.integers(0, n_codes, (n_rows, 7), np.uint8),
        random.uniform(-8, 8, n_rows) * packing,
    )
    weight = None if statistic.is_plain else random.random(n_rows)
    shard = Shard(Codes(narrow, narrow[:, :0], np.empty((0, n_rows))), target, weight)
    positions = Positions(random.choice(4, n_rows, p=[0.1, 0.1, 0.7, 0.1]).astype(np.int32))
    grouped, starts = (
        group_rows(positions.nodes, np.arange(4, dtype=np.int32), 4),
        n_codes * np.arange(5, dtype=np.uint64),
    )
    out, expected = np.zeros((2, 4, 5 * n_codes, statistic.width), statistic.dtype)
    statistic.add(
        GroupedShard(shard, positions, grouped, grouped.entries, [Tile(narrow, 2, starts)]),
        grouped.bounds[1:],
        out[1:],
    )
    terms = statistic.terms(Targets(target, weight, None))
    np.add.at(
        expected, (positions.nodes[:, None], starts + narrow[:, 2:]), terms[:, None].astype(statistic.dtype)
    )
    if isinstance(statistic, Gradients):  # its two digits may be carried differently
        out, expected = (
            np.dstack([each[..., :2], each[..., 2] % 2**28, each[..., 3] + (each[..., 2] >> 28)])
            for each in (out, expected)
        )
    assert_array_equal(out[1:], expected[1:])
    assert not out[0].any()
