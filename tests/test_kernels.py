"""Kernels against plain NumPy or Python."""

import hashlib
import itertools
import math
import pickle
from fractions import Fraction

import cloudpickle
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from disttree import impurity
from disttree.binning.sample import add_columns_to_hashes
from disttree.binning.summaries import DistinctKeys, Span
from disttree.columns.ordering import Keys, float_keys
from disttree.columns.ranking import Ranker
from disttree.growth.scan import Scoring
from disttree.growth.screen import rough_costs
from disttree.histograms import fixed_point
from disttree.histograms.accumulate import Tile
from disttree.histograms.gradients import Gradients
from disttree.histograms.grouping import group_rows
from disttree.histograms.layout import Block
from disttree.histograms.placement import Placed
from disttree.histograms.plain_moments import add_squares
from disttree.histograms.shard import Outcomes, Shard
from disttree.histograms.statistics import ClassCounts, Moments, Ready
from disttree.histograms.steps import Steps
from disttree.model.codes import Codes, Encoder, FeatureCoder, ThresholdCoder
from disttree.model.routing import Router
from disttree.model.tree import Branching

INT64 = st.integers(-(2**63), 2**63 - 1) | st.integers(-9, 9)


SEEDS = st.integers(0, 2**32)
LONG = 2100  # past the rows for which no table is made


def spaced(first, steps):
    return [cut for cut in itertools.accumulate(steps, initial=first) if cut < 2**63]


EVEN_CUTS = st.builds(
    lambda first, steps, scale: spaced(first, [step << scale for step in steps]),
    INT64,
    st.lists(st.integers(1, 20), max_size=40),
    st.integers(0, 60),
)


@settings(max_examples=600)
@given(
    cuts=st.lists(INT64, max_size=40) | EVEN_CUTS,
    others=st.lists(INT64, max_size=20),
    n_below=st.integers(0, 2),
)
def test_ranking_equals_a_binary_search(cuts, others, n_below):
    cuts = np.sort(np.array(cuts, np.int64))
    keys = np.concatenate([cuts, cuts + 1, cuts - 1, [0, 1, -1, -(2**63), 2**63 - 1, *others]])
    ranker = Ranker(
        Keys(np.append([0] * n_below, cuts) if n_below else cuts, np.arange(len(cuts) + n_below) < n_below)
    )
    for own in (keys, np.resize(keys, LONG)):
        codes = np.empty(len(own), np.uint8)
        ranker.fill(Keys(own, None), codes)
        assert_array_equal(codes, np.searchsorted(cuts, own) + 1 + n_below)


@settings(max_examples=300)
@given(
    cuts=st.lists(st.floats(allow_nan=False, width=32), max_size=9)
    | st.lists(st.integers(-40, 40).map(lambda n: n / 4), unique=True),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_ranking_floats_equals_a_binary_search(cuts, dtype):
    cuts = np.sort(np.array(cuts, np.float64))
    exact = np.append(cuts, [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf]).astype(dtype)
    with np.errstate(over="ignore"):
        floats = np.resize([exact, np.nextafter(exact, np.inf), np.nextafter(exact, -np.inf)], LONG)
    batch = pa.record_batch({"a": floats, "b": floats[::-1], "c": floats.astype(np.float64)})[3:]
    coders = [
        FeatureCoder(each.name, len(cuts) + 2, ThresholdCoder(each.type, float_keys(cuts)))
        for each in batch.schema
    ]
    values = np.stack(batch.columns, axis=1)
    assert_array_equal(
        Encoder(coders)(batch).narrow, np.where(np.isnan(values), 0, np.searchsorted(cuts, values) + 1)
    )


@given(n_rows=st.integers(0, 600), n_columns=st.integers(0, 20))
def test_codes_are_turned_from_columns_to_rows(n_rows, n_columns):
    narrow = np.random.default_rng(n_rows).integers(0, 256, (n_columns, n_rows), np.uint8).T
    by_column = Codes(narrow, np.empty((n_rows, 0), np.uint16), np.empty((0, n_rows), np.int64))
    codes = by_column.room_for(n_rows + 6)
    codes.narrow[:] = 7
    codes.put(3, by_column)
    assert_array_equal(codes.narrow, np.pad(narrow, ((3, 3), (0, 0)), constant_values=7))


@pytest.mark.parametrize("arrow_type", [pa.int8(), pa.int64(), pa.uint16(), pa.float32(), pa.float64()])
@pytest.mark.parametrize("absent", [[], [None]])
def test_hashes_are_splitmix_of_the_floats(arrow_type, absent):
    values = [0, 1, 5, 127, *absent]
    hashes, salt = np.zeros(len(values), np.uint64), int.from_bytes(hashlib.sha256(b"x").digest()[:8])
    assert add_columns_to_hashes(hashes, {"x": pa.array(values, arrow_type)}) == {"x": len(absent)}
    mixed = np.array(values[:4], np.float64).view(np.uint64) + np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    assert hashes.tolist() == mixed.tolist() + [0] * len(absent)


@pytest.mark.parametrize("n_values", [1, 200, 9000, 20_000])
def test_distinct_keys_equal_unique(n_values):
    random = np.random.default_rng(n_values)
    keys = random.choice(random.integers(-(2**63), 2**63, n_values), 50_000)
    missing = random.random(len(keys)) < 0.1
    found = DistinctKeys(10_000, keys[:0]).add(pa.array(keys, mask=missing)).keys
    assert found is None if n_values > 10_000 else np.array_equal(found, np.unique(keys[~missing]))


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
    ("statistic", "scale"),
    [
        (ClassCounts(np.ones(2), None, 100), 1),
        (Moments(Span(-8, 8, -52), None), 1),  # in registers
        (Moments(Span(-(2.0**83), 2.0**83, 0), None), 2.0**80),
        (Moments(Span(-8, 8, -120), Span(0, 1, -53)), 1),
        (Gradients(8, 1), 1),
    ],
)
def test_histograms_equal_add_at(statistic, scale):
    random, n_rows, n_codes = np.random.default_rng(0), 70_000, 11
    narrow, target = random.integers(0, n_codes, (n_rows, 7), np.uint8), random.uniform(-8, 8, n_rows) * scale
    weight = None if statistic.is_plain else random.random(n_rows)
    shard = Shard(Codes(narrow, narrow[:, :0], np.empty((0, n_rows))), target, weight)
    placed = Placed(random.choice(4, n_rows, p=[0.1, 0.1, 0.7, 0.1]).astype(np.int32))
    grouped, starts = (
        group_rows(placed.nodes, np.arange(4, dtype=np.int32), 4),
        n_codes * np.arange(5, dtype=np.uint64),
    )
    out, expected = np.zeros((2, 4, 5 * n_codes, statistic.width), statistic.dtype)
    statistic.add(
        Ready(shard, placed, grouped, grouped.entries, [Tile(narrow, 2, starts)]), grouped.bounds[1:], out[1:]
    )
    terms = statistic.terms(Outcomes(target, weight, None))
    np.add.at(
        expected, (placed.nodes[:, None], starts + narrow[:, 2:]), terms[:, None].astype(statistic.dtype)
    )
    if isinstance(statistic, Gradients):  # its two digits may be carried differently
        out, expected = (
            np.dstack([each[..., :2], each[..., 2] + (each[..., 3] << 28)]) for each in (out, expected)
        )
    assert_array_equal(out[1:], expected[1:])
    assert not out[0].any()


@given(st.lists(st.floats(-(2.0**30), 2.0**30).map(lambda x: round(x * 2**53) / 2**53), min_size=1))
def test_squares_in_registers_are_exact(values):
    out = np.zeros((1, 6), np.int64)
    add_squares(np.zeros(len(values), np.int32), np.array(values), 2.0**53, out)
    assert fixed_point.to_integers(out)[0] == sum((Fraction(value) * 2**53) ** 2 for value in values)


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
    steps = Steps.of(Router.of(tree, place, cut), 3)
    assert_array_equal(steps.descend(narrow, nodes, rows), expected)
    assert_array_equal(steps.descend(narrow[rows], nodes, None), expected)


@given(seed=SEEDS, min_rows=st.integers(1, 40), is_regression=st.booleans(), least_code=st.integers(0, 1))
def test_rough_costs_equal_a_search_in_numpy(seed, min_rows, is_regression, least_code):
    random = np.random.default_rng(seed)
    codes, target = (
        random.integers(least_code, 6, 70),
        random.integers(0, 2**60 if is_regression else 2, 70).astype(float),
    )
    statistic = (
        Moments(Span(0, 2.0**60, 0), None) if is_regression else ClassCounts(np.array([0.5, 0.75]), None, 70)
    )
    histogram = np.zeros((1, statistic.n_groups, 6, statistic.width), statistic.dtype)
    np.add.at(
        histogram[0],
        (statistic.groups(target), codes),
        statistic.terms(Outcomes(target, None, None)).astype(statistic.dtype),
    )

    def cost(own):
        if is_regression:
            return -((own - target.mean()).sum() ** 2) / len(own)
        weights = np.bincount(own.astype(int), minlength=2) * [0.5, 0.75]
        return weights.sum() - (weights**2).sum() / weights.sum()

    lefts = [(codes <= cut) & (codes >= least) for cut in range(6) for least in (0, 1)]
    costs = [
        cost(target[left]) + cost(target[~left]) for left in lefts if min_rows <= left.sum() <= 70 - min_rows
    ]
    scoring = Scoring.of(impurity.VARIANCE if is_regression else impurity.GINI, min_rows, statistic.scale)
    block, centres = (
        Block(np.arange(1), np.array([0, 6]), np.arange(1)),
        statistic.centres(histogram.sum(axis=2)),
    )
    found = rough_costs(histogram, block, np.arange(1), centres, scoring)[0, 0]
    assert found == pytest.approx(min(costs, default=np.inf), rel=1e-9, abs=1e-12 * target.max() ** 2)


@settings(max_examples=300)
@given(st.floats(1e-300, 1e300) | st.floats(0.5, 2))
def test_log2_is_accurate(x):
    assert impurity.log2(x) == pytest.approx(math.log2(x), rel=1e-15, abs=0)


@settings(max_examples=200)
@given(st.lists(st.floats(1e-3, 1e12) | st.floats(-1e12, -1e-3) | st.just(0.0), min_size=1))
def test_fixed_point_sums_and_squares_are_exact(values):
    point = fixed_point.FixedPoint.holding(Span().add(np.array(values)))
    digits = fixed_point.digits(point.units(np.array(values)), point.n_digits)
    for power, terms in ((1, digits), (2, fixed_point.products(digits, digits))):
        total = fixed_point.to_integers(terms.sum(axis=0, keepdims=True))[0]
        assert total * Fraction(2) ** (power * point.exponent) == sum(Fraction(v) ** power for v in values)


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(cloudpickle.dumps(impurity.log2)) is impurity.log2
