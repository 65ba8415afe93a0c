"""SHAP values against Shapley's definition, and against the shap package."""

import math
import pickle
from itertools import combinations

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    DisttreeWarning,
)
from disttree.inference.explainer import Explainer
from tests.helpers import hard_cases, tables
from tests.helpers.hard_cases import chain, shaped

ignore_new_categories = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")
ROWS = tables.class_table(300, seed=3).drop_columns("label")


def branch_of(model, node, value):
    """Follows docs/model-file.md. Negative if the value has no branch."""
    tree, branching = model.tree, model.tree.branching
    feature, default = model.features[branching.feature[node]], branching.default_branch[node]
    if value is None or value != value:
        return branching.missing_branch[node] if branching.missing_branch[node] >= 0 else default
    if not feature.is_categorical:
        return int(value > tree.threshold[node])
    entries = range(branching.category_start[node], branching.category_stop[node])
    listed = {
        feature.categories[branching.category_code[each] - 1]: branching.category_branch[each]
        for each in entries
    }
    return listed.get(value, default)


def expectation(model, known, node=0):
    """The answer when only the values in `known` are."""
    tree = model.tree
    if tree.is_leaf[node]:
        return tree.value[node]
    children = tree.branching.first_child[node] + np.arange(tree.branching.n_children[node])
    name = model.features[tree.branching.feature[node]].name
    if name in known:
        branch = branch_of(model, node, known[name])
        if branch >= 0:
            return expectation(model, known, children[branch])
        if model.algorithm == "id3":
            return tree.value[node]
    return np.average([expectation(model, known, child) for child in children], 0, tree.share[children])


def shapley_values(model, row):
    """A row for each feature and one for the baseline; a column for each output."""
    subsets = [subset for size in range(len(row) + 1) for subset in combinations(row, size)]
    worth = {
        frozenset(subset): expectation(model, {name: row[name] for name in subset}) for subset in subsets
    }
    return [
        sum(
            (worth[others | {name}] - worth[others]) / (len(row) * math.comb(len(row) - 1, len(others)))
            for others in worth
            if name not in others
        )
        for name in row
    ] + [worth[frozenset()]]


@ignore_new_categories
@pytest.mark.parametrize("algorithm", ["cart", "regression", "id3", "c45"])
def test_values_are_shapleys(algorithm):
    model, table = hard_cases.mixed_models()[algorithm], hard_cases.mixed_rows(70)
    in_nanoseconds = table.set_column(3, "when", table["when"].cast(pa.timestamp("ns")).cast(pa.int64()))
    expected = np.array([shapley_values(model.model_, row) for row in in_nanoseconds.to_pylist()])
    for index, label in enumerate(getattr(model, "classes_", [None])):
        found = model.explain(table, of_class=label)
        assert list(found) == [*table.column_names, "baseline"]
        np.testing.assert_allclose(found, expected[:, :, index], atol=1e-13)


@ignore_new_categories
@pytest.mark.parametrize("algorithm", ["cart", "regression", "id3", "c45"])
def test_rows_add_up_to_the_prediction(algorithm):
    model, table = hard_cases.mixed_models()[algorithm], hard_cases.mixed_rows(2000)
    expected = model.predict(table) if algorithm == "regression" else model.predict_proba(table).max(axis=1)
    np.testing.assert_allclose(model.explain(table).sum(axis=1), expected, atol=1e-13)


@pytest.mark.parametrize("estimator", [DecisionTreeRegressor, DecisionTreeClassifier])
def test_values_equal_the_shap_packages(estimator):
    shap = pytest.importorskip("shap")
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 20)).astype(np.float32)
    y = X.sum(axis=1) + random.normal(size=len(X))
    X[random.random(X.shape) < 0.02] = np.nan
    model = estimator(max_depth=16).fit(X, y if estimator is DecisionTreeRegressor else y > 0)
    explainer = shap.TreeExplainer(model.to_sklearn())
    expected = explainer.shap_values(X[:100]).reshape(100, 20, -1)[:, :, -1]  # the second of two classes
    found = model.explain(X[:100])
    np.testing.assert_allclose(found.iloc[:, :-1], expected, atol=1e-11)
    np.testing.assert_allclose(found["baseline"], np.ravel(explainer.expected_value)[-1], atol=1e-12)


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, C45Classifier])
@pytest.mark.parametrize("shape", [chain(5000), [0]], ids=["chain", "leaf"])
def test_trees_of_any_depth(estimator, shape):
    model, table = shaped(estimator(), shape), pa.table({"x": [None, 0.0, 2500.0, 4000.0]})
    np.testing.assert_allclose(
        model.explain(table, of_class="b").sum(axis=1), model.predict_proba(table)[:, 1], atol=1e-11
    )


def test_a_path_through_a_hundred_features():
    X, y = np.eye(101)[:, :100], np.random.default_rng(0).permutation(101) / 7
    model = DecisionTreeRegressor().fit(X, y)
    assert model.get_depth() == 100
    np.testing.assert_allclose(model.explain(X).sum(axis=1), y, atol=1e-11)


def test_an_offset_in_the_target_costs_no_digits():
    X, y = np.arange(16).reshape(8, 2) % 5, np.arange(8.0)
    plain, offset = (DecisionTreeRegressor().fit(X, y + each).explain(X) for each in (0, 2.0**40))
    np.testing.assert_allclose(offset.iloc[:, :-1], plain.iloc[:, :-1], atol=1e-13)


def test_every_input_gives_the_same_table(tmp_path):
    model, frame = hard_cases.mixed_models()["cart"], ROWS.to_pandas().set_axis(np.arange(300) * 2)
    expected = model.explain(frame)
    assert expected.index.equals(frame.index)
    with tables.tiny_pieces(11):
        assert np.array_equal(model.explain(tables.write_parts(ROWS, tmp_path, 7)), expected)
    assert np.array_equal(model.explain(ROWS.select([3, 1, 2, 0])), expected)
    assert model.explain(ROWS[:0]).shape == (0, 5)
    explainer = pickle.loads(pickle.dumps(Explainer(model.model_, ROWS.schema, None)))
    assert np.array_equal(explainer(ROWS.to_batches()[0]), expected)


def test_dask_input_is_explained_lazily():
    model, frame, reads = hard_cases.mixed_models()["c45"], ROWS.to_pandas(), []

    def noted(part):
        reads.append(len(part))
        return part

    lazy = model.explain(dd.from_pandas(frame, 4).map_partitions(noted, meta=frame[:0]))
    assert isinstance(lazy, dd.DataFrame)
    assert not any(reads)
    pd.testing.assert_frame_equal(lazy.compute(), model.explain(frame))

    X = np.random.default_rng(0).normal(size=(50, 3))
    model = DecisionTreeRegressor(max_depth=3).fit(X, X.sum(axis=1))
    pd.testing.assert_frame_equal(model.explain(da.from_array(X, (16, 2))).compute(), model.explain(X))


def test_files_are_explained_on_a_cluster(tmp_path, client):
    model = hard_cases.mixed_models()["id3"]
    pd.testing.assert_frame_equal(model.explain(tables.write_parts(ROWS, tmp_path, 3)), model.explain(ROWS))


def test_a_feature_may_be_called_baseline():
    frame = pd.DataFrame({"baseline": [0, 1], "constant": [1, 1]})
    found = DecisionTreeRegressor().fit(frame, [2, 6]).explain(frame)
    assert found.to_dict("list") == {"baseline": [-2, 2], "constant": [0, 0], "baseline_": [4, 4]}


def test_new_categories_are_reported():
    with pytest.warns(DisttreeWarning, match="'colour' has a category that training never saw"):
        hard_cases.mixed_models()["cart"].explain(hard_cases.mixed_rows())


@pytest.mark.parametrize(
    ("algorithm", "words"),
    [("cart", "Use one of the classes: 'high', 'low', 'mid'"), ("regression", "predicts numbers")],
)
def test_a_wrong_class_is_named(algorithm, words):
    with pytest.raises(DisttreeError, match=words):
        hard_cases.mixed_models()[algorithm].explain(ROWS, of_class="tall")
