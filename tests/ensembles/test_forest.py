"""A forest draws its rows and features as it should, and scores as scikit-learn's does."""

import numpy as np
import pyarrow as pa
import pytest
import sklearn.ensemble

import disttree
from disttree import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor
from tests.helpers import tables


def test_without_draws_a_forests_trees_are_the_single_tree():
    table = tables.class_table(500)
    forest = RandomForestClassifier(2, bootstrap=False, max_features=None).fit(table, "label")
    assert {tree.fingerprint_ for tree in forest.estimators_} == {
        DecisionTreeClassifier().fit(table, "label").fingerprint_
    }


def test_the_seed_changes_the_model_and_none_means_zero():
    found = [
        RandomForestClassifier(2, random_state=seed).fit(tables.class_table(200), "label")
        for seed in (None, 0, 1)
    ]
    assert found[0].fingerprint_ == found[1].fingerprint_ != found[2].fingerprint_


@pytest.mark.parametrize("n_copies", [1, 400])
def test_a_row_that_occurs_m_times_draws_poisson_m(n_copies):
    table = pa.table({"x": np.arange(400) // n_copies, "y": np.zeros(400)})
    rows = np.array(
        [tree.rows[0] for tree in RandomForestRegressor(600, max_samples=0.5).fit(table, "y").model_.trees]
    )
    assert (rows.mean(), rows.var()) == (pytest.approx(200, rel=0.015), pytest.approx(200, rel=0.2))


def test_each_node_draws_its_own_features_and_passes_over_constant_ones():
    x = np.random.default_rng(0).random((300, 4))
    forest = RandomForestClassifier(200, max_features=1, max_depth=2).fit(
        np.hstack([x, np.ones((300, 4))]), x[:, 0] > x[:, 1]
    )
    features = np.array([tree.branching.feature[:2] for tree in forest.model_.trees])
    assert np.bincount(features[:, 0]).tolist() == pytest.approx([50] * 4, abs=20)
    assert (features[:, 0] == features[:, 1]).mean() < 0.4


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_a_forest_scores_as_scikit_learns_does_in_and_out_of_bag(kind):
    random = np.random.default_rng(0)
    x = random.integers(0, 60, (8000, 5))
    y = x[:, 0] * x[:, 1] / 1000 + x[:, 2] / 30 + random.normal(0, 0.4, 8000)
    y, found = y > 2 if kind == "Classifier" else y, []
    for library in (disttree, sklearn.ensemble):
        model = getattr(library, f"RandomForest{kind}")(40, max_features=2, oob_score=True, random_state=0)
        found.append([model.fit(x[:3000], y[:3000]).score(x[3000:], y[3000:]), model.oob_score_])
    assert found[0] == pytest.approx(found[1], abs=0.012)
