"""Exact splits and the true MAE on hard shapes, with refinement and shuffles really running."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
import sklearn.tree

from disttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, DisttreeError
from disttree._native.tuning import tuned
from tests.helpers import tables


def hard_shape(name, n_rows=20_000):
    random = np.random.default_rng(5)
    x, noise = random.normal(size=(n_rows, 4)).astype(np.float32), random.normal(size=n_rows)
    if name == "ties":
        x = np.where(random.random(x.shape) < 0.6, 0, x.round(2)).astype(np.float32)
    y = noise if name == "noise" else x[:, 0] + x[:, 1] * x[:, 2] + noise / 2
    if name == "outlier":
        y[17], x[40, 0] = 1e4, 1e30
    if name == "missing":
        x[random.random(x.shape) < 0.1] = np.nan
    return x, y, random.uniform(0.5, 2, n_rows)  # weights that make ties between splits rare


def remaining_impurity(model):
    if isinstance(model, sklearn.tree.BaseDecisionTree):
        tree = model.tree_
        return (tree.impurity * tree.weighted_n_node_samples)[
            tree.feature < 0
        ].sum() / tree.weighted_n_node_samples[0]
    leaves = model.to_frame().query("feature.isna()")
    return (leaves["impurity"] * leaves["share"]).sum()


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
@pytest.mark.parametrize("shape", ["noise", "ties", "outlier", "missing", "50 classes"])
def test_leaves_the_impurity_that_scikit_learn_does(criterion, shape):
    x, y, weight = hard_shape(shape)
    ours, theirs = DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor
    if "error" not in criterion:
        ours, theirs = DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, 51 if shape == "50 classes" else 3)[1:-1]))
    model = ours(criterion, max_depth=4, max_bins=None).fit(x, y, weight)
    expected = theirs(criterion=criterion, max_depth=4, random_state=0).fit(x, y, weight)
    assert remaining_impurity(model) == pytest.approx(remaining_impurity(expected), rel=1e-7)
    fingerprint = model.fingerprint_
    with tuned(hand_off_rows=0, guide_bins=16, exchange_values=3000, batch_rows=3000):
        assert model.fit(x, y, weight).fingerprint_ == fingerprint


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_equals_scikit_learn_on_a_million_rows(name):
    random = np.random.default_rng(0)
    x = (random.normal(size=(1_000_000, 3)) * 1000).astype(np.float32)  # wide apart: it merges within 1e-7
    y = np.sin(x[:, 0] / 700) + x[:, 1] * x[:, 2] / 2e6 + random.normal(size=len(x))
    y = y > 0 if name == "DecisionTreeClassifier" else y
    ours = globals()[name](max_depth=5, min_samples_leaf=50, max_bins=None).fit(x, y)
    theirs = getattr(sklearn.tree, name)(max_depth=5, min_samples_leaf=50, random_state=0).fit(x, y)
    assert sorted(ours.to_frame()["threshold"].dropna()) == sorted(
        theirs.tree_.threshold[theirs.tree_.feature >= 0]
    )
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-9)


def test_weighted_absolute_error():
    x, y, weight = np.arange(1, 7)[:, None], [2, 2, 9, 3, 8, 8], [4, 1, 1, 5, 1, 2]
    nodes = DecisionTreeRegressor("mae", max_depth=1).fit(x, y, weight).to_frame()
    totals = nodes["impurity"] * nodes["share"] * sum(weight)
    assert (nodes["threshold"][0], totals[0], totals[1:].sum()) == pytest.approx((4.5, 26, 11))
    assert nodes["prediction"].tolist() == [3, 3, 8]


def test_absolute_error_orders_many_categories():
    numbers = np.tile(np.arange(40), 5)
    y = np.where(np.arange(200) < 20, 1e6, numbers % 2 * 10.0)  # outliers, which would mislead means
    model = DecisionTreeRegressor("mae", max_depth=1).fit(pa.table({"x": numbers.astype(str)}), y)
    assert model.predict(pa.table({"x": numbers.astype(str)})).tolist() == (numbers % 2 * 10).tolist()


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, C45Classifier])
@pytest.mark.parametrize(
    "column",
    [
        pa.array(2**60 + np.arange(1000)),
        pa.array(2**63 + np.arange(1000, dtype=np.uint64)),
        pa.array(10**18 + np.arange(1000), pa.timestamp("ns")),
        pa.array([Decimal(10**9 + n) / 100 for n in range(1000)], pa.decimal128(38, 18)),
    ],
    ids=lambda column: str(column.type),
)
def test_neighbours_of_any_type_are_parted(estimator, column):
    table = pa.table({"x": column, "y": np.arange(1000) > 612})
    model = estimator(max_bins=None).fit(table, "y")
    assert (model.get_n_leaves(), model.score(table, "y")) == (2, 1)


def test_decimals_too_long_for_exact_splits_are_refused():
    table = pa.table({"x": [Decimal(n) + Decimal("1e-20") for n in range(300)], "y": [0, 1] * 150})
    with pytest.raises(DisttreeError, match="'x' needs over 18 digits"):
        DecisionTreeClassifier(max_bins=None).fit(table, "y")


@pytest.mark.parametrize("criterion", ["variance", "mae"])
def test_a_cluster_gives_the_same_tree(criterion, cluster, tmp_path):
    table, model = (
        tables.number_table(30_000),
        DecisionTreeRegressor(criterion, min_samples_leaf=20, max_bins=None),
    )
    expected = model.fit(table, "amount").fingerprint_
    with cluster.get_client():
        assert model.fit(tables.write_parts(table, tmp_path, 5), "amount").fingerprint_ == expected


def test_an_outlier_does_not_blur_absolute_errors():
    x = np.arange(200.0)[:, None]
    y = np.where(x[:, 0] == 150, 1e12, x[:, 0] >= 100)
    assert (
        DecisionTreeRegressor("mae", max_depth=1, min_samples_leaf=2).fit(x, y).to_frame()["threshold"][0]
        == 99.5
    )
