"""MAE trees that peel a few rows off at each level, against the same trees searched level by level."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from disttree import DecisionTreeRegressor
from disttree._native.tuning import tuned
from disttree.algorithms.mae import chains
from disttree.algorithms.mae.chains import ChainSearch
from disttree.growth import shortcuts
from disttree.growth.search.presorted_search import PresortedSearch

N_ROWS = 240


def mostly_one_target(seed, n_rows=N_ROWS):
    random = np.random.default_rng(seed)

    def with_gaps(share):
        return np.where(random.random(n_rows) < share, np.nan, random.normal(size=n_rows))

    X = pd.DataFrame(
        {
            "a": np.where(np.arange(n_rows) == 7, 1.0, 0.0),
            "b": with_gaps(0.02),
            "c": np.round(with_gaps(0.3) * 8),
            "d": random.choice(["p", "q", None], n_rows),
            "e": with_gaps(0.0),
        }
    )
    return X, 0.7 + (random.random(n_rows) < 0.15) * random.choice([-0.3, 0.1, 0.2, 5.0], n_rows)


@pytest.fixture
def searched_rows(monkeypatch):
    """How many rows each level has searched in full."""
    counts, split = [], PresortedSearch.split

    def counting(search, nodes, tick):
        splits = split(search, nodes, tick)
        counts.append(search._tree.rows(nodes).sum())
        return splits

    monkeypatch.setattr(PresortedSearch, "split", counting)
    return counts


@pytest.mark.parametrize(
    ("seed", "options", "weights"),
    [
        (0, {}, None),
        (1, {"max_bins": 128}, None),
        (2, {"min_samples_leaf": 2}, None),
        (3, {"max_depth": 40}, np.arange(N_ROWS) % 4),
        (4, {"min_samples_split": 60}, 1.1 + np.sin(np.arange(N_ROWS))),
    ],
)
def test_the_ends_give_the_splits_of_a_full_search(monkeypatch, searched_rows, seed, options, weights):
    monkeypatch.setattr(chains, "_FIRST_LINKS", 4)
    tree = DecisionTreeRegressor(criterion="absolute_error", **{"max_bins": None} | options)
    by_ends, n_searched = tree.fit(*mostly_one_target(seed), weights).fingerprint_, sum(searched_rows)
    monkeypatch.setattr(ChainSearch, "grow", PresortedSearch.grow)
    assert tree.fit(*mostly_one_target(seed), weights).fingerprint_ == by_ends
    assert n_searched < sum(searched_rows) - n_searched


def test_a_large_chain_is_handed_off_and_searched_only_a_few_times(searched_rows):
    X, y = mostly_one_target(5, 3000)
    with tuned(hand_off_rows=8):
        tree = DecisionTreeRegressor(criterion="absolute_error", max_bins=None).fit(X[["e"]], y)
    assert tree.get_depth() > 1000
    assert len(y) // 2 < sum(searched_rows) < 40 * len(y)
    assert_array_equal(tree.predict(X[["e"]]), y)


def test_each_node_of_a_chain_has_the_median_and_deviation_of_its_rows(monkeypatch):
    monkeypatch.setattr(shortcuts, "_LONG", 4)
    X, y = mostly_one_target(6)
    model = DecisionTreeRegressor(criterion="absolute_error", max_bins=None).fit(X, y)
    tree = model.model_.tree
    assert model.get_depth() > 50
    is_in = model.apply(X) == np.arange(len(tree))[:, None]
    for node in range(len(tree) - 1, 0, -1):
        is_in[tree.parent[node]] |= is_in[node]
    medians = [np.median(y[rows]) for rows in is_in]
    assert_array_equal(tree.value[:, 0], medians)
    assert_allclose(tree.impurity, np.average(abs(y - tree.value), axis=1, weights=is_in), atol=1e-14)
