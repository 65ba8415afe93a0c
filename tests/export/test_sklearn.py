"""Trees handed over to scikit-learn, against `predict`."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.tree
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_iris
from sklearn.pipeline import Pipeline

from disttree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    ID3Classifier,
)
from tests.helpers import hard_cases
from tests.helpers.hard_cases import COLUMNS, separating


def assert_agrees(model, X):
    stored = pickle.dumps(model.to_sklearn())
    assert b"disttree" not in stored
    exported = pickle.loads(stored)
    assert exported.predict(X).tolist() == model.predict(X).tolist()
    if not is_regressor(model):
        assert exported.predict_proba(X).tolist() == model.predict_proba(X).tolist()
    return exported


@pytest.mark.parametrize(
    "estimator",
    [DecisionTreeClassifier(), DecisionTreeRegressor(), ID3Classifier(), DecisionTreeRegressor("mae")],
    ids=repr,
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("has_names", [False, True])
def test_to_sklearn_with_missing_values(estimator, dtype, has_names):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 4)).astype(dtype)
    y = np.digitize(X.sum(axis=1), [-1, 1])
    X[:, :2][random.random((600, 2)) < 0.1] = np.nan
    X[300:][random.random((300, 4)) < 0.1] = np.nan  # also where training saw none
    X = pd.DataFrame(X, columns=list("dbca")) if has_names else X
    exported = assert_agrees(clone(estimator).fit(X[:300], y[:300]), X)
    assert isinstance(exported, Pipeline) == (dtype == np.float64)


@pytest.mark.parametrize("name", ["float32", "float64", "int8", "boolean"])
def test_to_sklearn_parts_neighbouring_values(name):
    model, table = separating(COLUMNS[name])
    frame = table.to_pandas().astype(np.float32 if name == "float32" else np.float64)
    if name == "float32":  # scikit-learn's own check of its input refuses the largest
        frame = frame[~(frame["x"].abs() > 1e38)]
    assert model.to_sklearn().predict(frame).tolist() == model.predict(table)[frame.index].tolist()


def test_to_sklearn_parts_integers_that_share_a_float32():
    frame = pd.DataFrame({"unused": ["a"] * 3, "day": pd.array([20250311, 20250312, None], "Int64")})
    assert_agrees(DecisionTreeRegressor().fit(frame, [1, 2, 4]), frame)
    assert_agrees(DecisionTreeRegressor().fit(frame, [1, 1, 1]), frame)


def test_to_sklearn_gives_a_tree_that_scikit_learn_can_describe():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = DecisionTreeClassifier(max_depth=3).fit(X.astype(np.float32), y)
    exported = model.to_sklearn()
    assert (exported.get_depth(), exported.get_n_leaves()) == (3, model.get_n_leaves())
    assert exported.feature_importances_ == pytest.approx(model.feature_importances_)
    assert exported.apply(X.astype(np.float32)).tolist() == model.apply(X.astype(np.float32)).tolist()
    assert "petal length (cm) <= 2.45" in sklearn.tree.export_text(exported, feature_names=list(X))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("string", "holds categories"),
        ("date", "holds date32"),
        ("decimal", "holds decimal"),
        ("int64", r"past 2\^53"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*near-identical spellings")
def test_to_sklearn_refuses_what_floats_cannot_decide(name, words):
    with pytest.raises(DisttreeError, match=words):
        separating(COLUMNS[name])[0].to_sklearn()


def test_to_sklearn_refuses_c45():
    with pytest.raises(DisttreeError, match="down every branch"):
        hard_cases.mixed_models()["c45"].to_sklearn()


def test_to_sklearn_follows_id3_on_booleans():
    table = pa.table({"a": [True, False, None, True, False], "b": [True, True, False, False, False]})
    model = ID3Classifier().fit(table, list("xyzyz"))
    rows = pa.table({"a": [True, False, None] * 3, "b": [True] * 3 + [False] * 3 + [None] * 3})
    assert (
        model.to_sklearn().predict_proba(rows.to_pandas().astype(float)).tolist()
        == model.predict_proba(rows).tolist()
    )
