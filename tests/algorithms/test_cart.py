"""Promise 2: each split is the one that an exhaustive search finds."""

import json
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st

from disttree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.helpers import brute_force, tables

pytestmark = pytest.mark.filterwarnings("ignore:.*only one class")


# With the usual sizes these tables fit their bins and are handed off; with tiny ones, they are refined.
SIZES = st.none() | st.integers(1, 8)


def check_against_brute_force(model, table, weighted, size):
    with tables.tiny_pieces(size) if size else nullcontext():
        model.set_params(max_bins=None).fit(
            table if weighted else table.drop_columns("w"), "y", "w" if weighted else None
        )
    columns = table.to_pydict()
    targets, weights = columns.pop("y"), columns.pop("w")
    weights = weights if weighted else [1] * len(table)
    nodes, rows_of = model.to_frame(), brute_force.rows_by_node(model, table)
    for node, rows in zip(nodes.itertuples(), rows_of, strict=True):
        own_weights = [weights[row] for row in rows]
        unsplit = brute_force.cost(model.criterion, [targets[row] for row in rows], own_weights)
        assert node.rows == len(rows)
        assert node.impurity * sum(own_weights) == pytest.approx(float(unsplit), rel=1e-9, abs=0)
        splits = list(
            brute_force.all_splits(columns, rows, targets, weights, model.criterion, model.min_samples_leaf)
        )
        if model.criterion == "mae":
            own_targets = [targets[row] for row in rows]
            assert node.prediction == brute_force.weighted_median(own_targets, own_weights)
        if node.feature is None:
            assert unsplit == 0 or not splits
            continue
        least = min(cost for cost, _, _ in splits)
        tolerance = (1e-14 if model.criterion == "mae" else 1e-11) * unsplit
        tied = [(name, left) for cost, name, left in splits if cost - least <= tolerance]
        chosen = (node.feature, rows_of[nodes.index[nodes["parent"] == node.node][0]])
        assert node.feature == tied[0][0]
        assert chosen in (tied if node.threshold is None else tied[:1])
        assert node.gain * sum(own_weights) == pytest.approx(float(unsplit - least), abs=1e-9 * unsplit)


@settings(max_examples=120)
@given(
    table=tables.labelled_tables(columns=tables.SMALL_VALUES, max_rows=30),
    criterion=st.sampled_from(["gini", "entropy", "error"]),
    min_leaf=st.integers(1, 3),
    weighted=st.booleans(),
    size=SIZES,
)
def test_classification_equals_brute_force(table, criterion, min_leaf, weighted, size):
    check_against_brute_force(
        DecisionTreeClassifier(criterion, min_samples_leaf=min_leaf), table, weighted, size
    )


@settings(max_examples=120)
@given(
    table=tables.labelled_tables(st.integers(-50, 50).map(lambda n: n / 10), tables.SMALL_VALUES, 30),
    criterion=st.sampled_from(["squared_error", "mae"]),
    min_leaf=st.integers(1, 3),
    weighted=st.booleans(),
    size=SIZES,
)
def test_regression_equals_brute_force(table, criterion, min_leaf, weighted, size):
    check_against_brute_force(
        DecisionTreeRegressor(criterion, min_samples_leaf=min_leaf), table, weighted, size
    )


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_ordering_many_categories_finds_the_best_subset(criterion):
    random = np.random.default_rng(1)
    x = [f"c{n}" for n in [*range(12), *random.integers(0, 12, 48)]]
    y = random.integers(0, 9 if criterion == "squared_error" else 2, 60).tolist()
    estimator = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    root = estimator(criterion, max_depth=1).fit(pa.table({"x": x}), y).to_frame().iloc[0]
    least = min(cost for cost, _, _ in brute_force.all_splits({"x": x}, range(60), y, [1] * 60, criterion))
    assert 60 * (root["impurity"] - root["gain"]) == pytest.approx(float(least))


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 60},
        {"min_samples_leaf": 0.03},
        {"min_samples_split": 400, "min_samples_leaf": 20},
        {"min_impurity_decrease": 0.004},
        {"max_leaf_nodes": 19},
        {"max_leaf_nodes": 12, "max_depth": 4},
    ],
    ids=str,
)
@pytest.mark.parametrize("with_missing", [False, True])
def test_equals_scikit_learn(criterion, parameters, with_missing):
    random = np.random.default_rng(7)
    x = (random.integers(0, 200, (4000, 5)) / 8).astype(np.float32)
    y = np.sin(x[:, 0] / 4) + x[:, 1] * x[:, 2] / 300 + random.normal(0, 0.6, len(x))
    if with_missing:
        x[random.random(x.shape) < 0.1] = np.nan
    weight = random.uniform(0.5, 2, len(x))  # continuous, so that no two splits tie
    name = "DecisionTreeRegressor"
    if criterion != "squared_error":
        name, y = "DecisionTreeClassifier", np.digitize(y, [0, 1])
        parameters = parameters | {"class_weight": {0: 2.0, 1: 0.7, 2: 1.0}}
    ours = globals()[name](criterion=criterion, **parameters).fit(x, y, weight)
    theirs = getattr(sklearn.tree, name)(criterion=criterion, random_state=0, **parameters).fit(x, y, weight)

    fresh = np.vstack([x, random.uniform(-1, 26, (2000, 5)).astype(np.float32)])
    method = "predict" if criterion == "squared_error" else "predict_proba"
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(getattr(ours, method)(fresh), getattr(theirs, method)(fresh), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert ours.score(x, y, weight) == pytest.approx(theirs.score(x, y, weight))


def test_balanced_class_weights_equal_scikit_learn():
    random = np.random.default_rng(3)
    x = random.integers(0, 100, (3000, 3))
    y = x[:, 0] + random.normal(0, 30, len(x)) > 100
    ours = DecisionTreeClassifier(max_depth=3, class_weight="balanced").fit(x, y)
    theirs = sklearn.tree.DecisionTreeClassifier(max_depth=3, class_weight="balanced", random_state=0).fit(
        x, y
    )
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x))


def test_a_split_without_gain_solves_xor():
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert DecisionTreeClassifier().fit(x, [0, 1, 1, 0]).predict(x).tolist() == [0, 1, 1, 0]


def test_equals_rpart(reference_data):
    answers = [json.loads(path.read_text()) for path in sorted(reference_data.glob("reference/*.rpart.json"))]
    assert answers
    for answer in answers:
        table, target = (
            pq.read_table(reference_data / f"datasets/{answer['dataset']}.parquet"),
            answer["target"],
        )
        for criterion, expected in answer["with_columns_sorted_by_name"].items():
            where = (answer["dataset"], criterion)
            if criterion == "anova":
                model = DecisionTreeRegressor(max_depth=3, max_bins=None).fit(table, target)
                error = ((model.predict(table) - table[target].to_numpy()) ** 2).sum()
                assert error == pytest.approx(expected["training_sse"], rel=1e-9), where
            else:
                name = {"gini": "gini", "information": "entropy"}[criterion]
                model = DecisionTreeClassifier(name, max_depth=3, max_bins=None).fit(table, target)
                assert (model.predict(table) != table[target].to_numpy()).sum() == expected[
                    "training_errors"
                ], where
            assert model.get_n_leaves() == expected["num_leaves"], where
            check_root(model, table, expected["root"])


def check_root(model, table, expected):
    root = model.to_frame().iloc[0]
    assert root["feature"] == expected["feature"]
    if "threshold" in expected:
        assert root["threshold"] == pytest.approx(expected["threshold"], rel=1e-14)
    else:
        values = table[root["feature"]].to_pylist()
        left = {values[row] for row in brute_force.rows_by_node(model, table)[1]}
        assert left in (set(expected["left_categories"]), set(expected["right_categories"]))
