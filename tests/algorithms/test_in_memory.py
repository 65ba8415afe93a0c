"""Boosted trees that are grown whole in kernels are those that a pass a level gives."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from disttree import GradientBoostingClassifier, GradientBoostingRegressor, HistGradientBoostingRegressor
from disttree._native.tuning import tuned
from disttree.algorithms.newton.in_memory.screen import Screen, least_cost_bound
from disttree.algorithms.newton.splitter import NewtonLimits
from disttree.histograms.builder import HistogramBuilder
from tests.helpers import tables


def varied_table(n_rows=3000):
    """With one-byte codes that fill a word and that do not, wide codes of both kinds, and missing values."""
    table, random = tables.mixed_table(n_rows), np.random.default_rng(1)
    shop, noise = random.integers(0, 300, n_rows), random.integers(0, 400, n_rows)
    amount = table["amount"].to_numpy() + 2 * (shop % 7 == 0) + (noise > 300)
    more = {"shop": [f"s{each}" for each in shop], "noise": noise, "flag": shop % 2 == 0}
    more |= {"few": noise // 50 * 3, "amount": amount, "cost": np.exp(amount), "w": 1.0 + shop % 3}
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | more)


TABLE = varied_table()
NUMBERS = ["size", "count", "when", "few", "noise"]
MIXED = [*NUMBERS, "colour", "shop", "flag"]
CONSTRAINTS = {"monotonic_cst": {"size": 1, "count": -1}, "interaction_cst": [["size", "count", "shop"]]}
FITS = [
    (GradientBoostingRegressor(4, max_depth=5, features=NUMBERS, subsample=0.3), "amount"),
    (GradientBoostingRegressor(3, max_depth=9, features=NUMBERS, max_delta_step=0.2), "amount"),
    (GradientBoostingRegressor(3, max_depth=4, features=MIXED, min_impurity_decrease=0.01), "amount"),
    (GradientBoostingRegressor(3, loss="quantile", max_leaf_nodes=7, features=MIXED), "amount"),
    (GradientBoostingClassifier(3, max_depth=1, features=MIXED, min_child_weight=100), "label"),
    (HistGradientBoostingRegressor(max_iter=4, early_stopping=True, features=MIXED, max_bins=500), "amount"),
    (HistGradientBoostingRegressor("gamma", max_iter=4, max_leaf_nodes=70, features=NUMBERS), "cost"),
    (HistGradientBoostingRegressor(max_iter=4, features=NUMBERS, gradient_bits=3), "amount"),
    (GradientBoostingClassifier(2, max_depth=7, features=MIXED, max_features=1), "label"),
    (GradientBoostingRegressor(3, max_depth=5, features=MIXED, max_features=3, **CONSTRAINTS), "amount"),
    (HistGradientBoostingRegressor(max_iter=3, features=MIXED, max_delta_step=0.5, **CONSTRAINTS), "amount"),
]


def count_passes(monkeypatch):
    passes, original = [], HistogramBuilder.__init__
    monkeypatch.setattr(HistogramBuilder, "__init__", lambda *a, **k: passes.append(original(*a, **k)))
    return passes


@pytest.mark.parametrize(("model", "target"), FITS, ids=repr)
def test_the_same_model_with_no_passes(model, target, monkeypatch):
    passes = count_passes(monkeypatch)
    alone = clone(model).fit(TABLE, target, "w")
    with tuned(thread_values=1, batch_rows=400, partition_rows=400, shard_bytes=8000):
        shared = clone(model).set_params(n_jobs=3).fit(TABLE, target, "w")
    assert not passes
    with tuned(in_memory_bytes=0):
        expected = clone(model).fit(TABLE, target, "w")
    assert passes
    for fitted in (alone, shared):
        assert (fitted.fingerprint_, fitted.model_.history) == (
            expected.fingerprint_,
            expected.model_.history,
        )


@pytest.mark.parametrize(("limit", "takes_passes"), [("1GB", False), ("100kB", True)])
def test_it_needs_room_within_the_memory_limit(limit, takes_passes, monkeypatch):
    passes = count_passes(monkeypatch)
    GradientBoostingRegressor(1, features=NUMBERS, memory_limit=limit).fit(TABLE, "amount")
    assert bool(passes) == takes_passes


@settings(max_examples=40)
@pytest.mark.filterwarnings("ignore:.*near-identical spellings")
@given(
    table=tables.labelled_tables(st.integers(-2, 2).map(float), tables.SMALL_VALUES),
    max_leaf_nodes=st.none() | st.integers(2, 12),
    min_samples_leaf=st.integers(1, 3),
    subsample=st.sampled_from([0.6, 1.0]),
    max_features=st.sampled_from([1, None]),
)
def test_ties_and_tiny_nodes(table, **parameters):
    model = GradientBoostingRegressor(2, max_depth=4, **parameters)
    with tuned(in_memory_bytes=0):
        expected = model.fit(table, "y", "w").fingerprint_
    assert model.fit(table, "y", "w").fingerprint_ == expected


@given(
    seed=st.integers(0, 2**32),
    bits=st.sampled_from([(7, 11), (48, 27), (80, 52)]),
    min_rows=st.integers(1, 9),
)
def test_the_bound_is_just_below_the_least_cost(seed, bits, min_rows):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 4, 9).tolist()
    gradients = [n * int(random.uniform(-1, 1) * 2.0 ** bits[0]) for n in rows]
    hessians = [n * (1 + int(random.random() * 2.0 ** bits[1])) for n in rows]
    bins = np.array([(n, h, g % 2**28, g >> 28) for n, h, g in zip(rows, hessians, gradients, strict=True)])

    def cost(side):
        is_enough = sum(rows[at] for at in side) >= min_rows
        return (
            -(sum(gradients[at] for at in side) ** 2) / sum(hessians[at] for at in side)
            if is_enough
            else np.inf
        )

    lefts = [set(range(first, stop)) for first in (0, 1) for stop in range(2, 10)]
    least = min(cost(left) + cost(set(range(9)) - left) for left in lefts)
    screen, limits = Screen.of(bits[0] + 5, bits[1] + 5, 9), NewtonLimits(0.0, 0.0, min_rows, 0.0)
    bound = least_cost_bound(bins, bins.sum(axis=0), limits, screen)
    assert bound <= least
    assert bound == pytest.approx(least, rel=1e-6)
