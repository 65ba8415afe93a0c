"""The kernels that route rows and add up leaves, against a walk in NumPy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from disttree import DecisionTreeRegressor, GradientBoostingClassifier, RandomForestRegressor
from disttree.model.bit_routing import BitRouter
from disttree.model.ensemble_predictor import predictor_of
from disttree.model.links import probabilities_of
from disttree.model.threshold_routing import ThresholdTrees

pytestmark = pytest.mark.quick

N_ROWS = 5000  # over two blocks of every kernel, and a multiple of none


def walk(model, tree, frame):
    """Each row's leaf, a level at a time, from the raw values."""
    branching, nodes = tree.branching, np.zeros(len(frame), int)
    for node in np.flatnonzero(~tree.is_leaf):
        feature = model.features[branching.feature[node]]
        column = frame[feature.name]
        if feature.is_categorical:
            codes, branches = branching.categories_at(node)
            listed = {feature.categories[code - 1]: each for code, each in zip(codes, branches, strict=True)}
            branch = column.map(listed).fillna(branching.default_branch[node]).to_numpy(int)
        else:
            branch = (column > tree.threshold[node]).to_numpy(int)
        missing = branching.missing_branch[node]
        branch = np.where(column.isna(), missing if missing >= 0 else branching.default_branch[node], branch)
        nodes = np.where(nodes == node, branching.first_child[node] + branch, nodes)
    return nodes


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    a, b, kind = random.normal(size=N_ROWS), random.normal(size=N_ROWS), random.integers(0, 300, N_ROWS)
    y = a + np.sin(3 * b) + kind % 3
    a[random.random(N_ROWS) < 0.1] = np.nan
    return pd.DataFrame({"a": a, "b": b, "kind": [f"k{each}" for each in kind]}), y


def predictions(model, frame):
    batch = pa.RecordBatch.from_pandas(frame)
    return predictor_of(model, batch.schema)(batch)


@pytest.mark.parametrize("columns", [["a", "b"], ["a", "b", "kind"]], ids=["by value", "by code"])
def test_a_tree_ends_where_numpy_does(data, columns):
    frame, y = data
    model = DecisionTreeRegressor(max_depth=5).fit(frame[columns], y).model_
    assert_array_equal(predictions(model, frame).nodes, walk(model, model.tree, frame))


@pytest.mark.parametrize(
    ("columns", "router"), [("a b", ThresholdTrees), ("a b letter", BitRouter), ("a b kind", type(None))]
)
def test_a_forest_is_the_mean_of_its_leaves(data, columns, router):
    frame, y = data
    frame = frame.assign(letter=frame["kind"].str[-1], b=frame["b"].mask(y > 2.5))[columns.split()]
    model = RandomForestRegressor(3, max_depth=6, max_features=1, category_penalty=0).fit(frame, y).model_
    leaves = [walk(model, tree, frame) for tree in model.trees]
    found = predictions(model, frame)
    assert type(found.quicker) is router
    assert_array_equal(found.nodes, np.transpose(leaves))
    values = [tree.value[own] for tree, own in zip(model.trees, leaves, strict=True)]
    assert_array_equal(found.scores, sum(values) / 3)


@pytest.mark.parametrize("shape", [{"max_depth": 9}, {"max_leaf_nodes": 64}, {"max_leaf_nodes": 65}], ids=str)
def test_trees_on_either_side_of_the_size_that_is_swept(data, shape):
    frame, y = data[0][["a", "b"]], data[1]
    model = RandomForestRegressor(2, **shape).fit(frame, y).model_
    found = predictions(model, frame)
    assert all(found.quicker.n_stepped > 0) == (shape != {"max_leaf_nodes": 64})
    assert_array_equal(found.scores, sum(tree.value[walk(model, tree, frame)] for tree in model.trees) / 2)


def test_every_code_of_a_byte_and_a_lone_leaf():
    """The highest code must not wrap round with the missing ones, nor move a row off a leaf."""
    frame = pd.DataFrame({"a": np.tile(np.append(np.arange(255.0), np.nan), 4)})
    y = frame["a"].fillna(255).to_numpy()
    model = RandomForestRegressor(1, bootstrap=False, max_depth=60).fit(frame, y).model_
    model = replace(model, trees=(*model.trees, model.trees[0].pruned(np.zeros(len(model.trees[0]), bool))))
    found = predictions(model, frame)
    assert type(found.quicker) is ThresholdTrees
    assert_allclose(found.scores[:, 0], (y + y.mean()) / 2, atol=1e-12)


@pytest.mark.parametrize("columns", [["a", "b"], ["a", "b", "kind"]])
def test_boosted_trees_take_the_scores_in_turn(data, columns):
    frame, y = data[0][columns], data[1]
    model = GradientBoostingClassifier(n_estimators=2).fit(frame, np.digitize(y, [0, 2])).model_
    scores = np.tile(model.prior, (N_ROWS, 1))
    for index, tree in enumerate(model.trees):
        scores[:, index % 3] += tree.value[walk(model, tree, frame), 0]
    assert_array_equal(predictions(model, frame).scores, scores)
    assert_allclose(probabilities_of(scores), np.exp(scores) / np.exp(scores).sum(axis=1)[:, None], 1e-14)
