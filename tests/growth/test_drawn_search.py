"""Counting only the features that a node drew gives the trees that counting them all does."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor

from disttree import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor, use_engine
from disttree._native.tuning import tuned
from disttree.growth.search.drawn_search import DrawnSearch
from tests.helpers.clusters import in_process, logged

pytestmark = pytest.mark.quick

N_ROWS = 1500
MODELS = [
    DecisionTreeClassifier(max_features=2, max_depth=7, random_state=3),
    RandomForestClassifier(3, max_features=2, max_depth=7, min_samples_leaf=3),
    RandomForestClassifier(2, max_features=1, max_leaf_nodes=9, class_weight="balanced"),
    RandomForestRegressor(3, max_features=2, max_depth=6, monotonic_cst={"x0": 1}),
    RandomForestRegressor(2, max_features=3, max_depth=6, max_samples=0.5),
]


def rows(model, with_categories):
    """Below a split on `x0`, the features `x4` and `x5` cannot split a node, which then has to draw on."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 20, (N_ROWS, 12)), dtype=float).add_prefix("x")
    X[["x4", "x5"]] = X[["x4", "x5"]].where(X["x0"] < 4, 0)
    y = X["x0"] + X["x1"] * (X["x2"] > 9) + random.normal(0, 4, N_ROWS)
    X["x1"] = X["x1"].mask(random.random(N_ROWS) < 0.1)
    X = X.astype({"x2": str, "x7": str}) if with_categories else X
    return X, y if is_regressor(model) else np.digitize(y, [15, 25][: 1 + with_categories])


def counting_all(model, *data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DrawnSearch, "suits", lambda *_: False)
        return clone(model).fit(*data).fingerprint_


@pytest.mark.parametrize("is_mixed", [False, True], ids=["numbers", "categories and weights"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_trees_are_the_same(model, is_mixed, monkeypatch):
    data = *rows(model, is_mixed), np.arange(N_ROWS) % 3 + 0.5 if is_mixed else None
    expected, n_places, search = counting_all(model, *data), set(), DrawnSearch._search_block

    def watched(self, block, *others):
        n_places.add(len(block.features))
        search(self, block, *others)

    monkeypatch.setattr(DrawnSearch, "_search_block", watched)
    # In turn: small nodes handed off; histograms filled on demand; several passes a level.
    for sizes in ({}, {"hand_off_rows": 0, "cached_bytes": 0}, {"hand_off_rows": 0, "histogram_bytes": 9000}):
        with tuned(batch_rows=400, shard_bytes=1, **sizes):
            assert clone(model).fit(*data).fingerprint_ == expected
    assert model.max_features in n_places
    assert 12 in n_places or model.max_features > 1


def test_on_a_cluster():
    data = rows(MODELS[1], True)
    with (
        in_process(2) as client,
        use_engine(client),
        logged(client) as log,
        tuned(hand_off_rows=0, replica_bytes=0),
    ):
        found = clone(MODELS[1]).fit(*data).fingerprint_
    assert log.of("drawn_builder")
    assert found == counting_all(MODELS[1], *data)
