"""The estimators among scikit-learn's tools, and trees handed over to scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.tree
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    ID3Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from tests import hard_cases, tables
from tests.hard_cases import COLUMNS, separating

ESTIMATORS = [DecisionTreeClassifier(), DecisionTreeRegressor(), ID3Classifier(), C45Classifier()]
ESTIMATORS += [RandomForestClassifier(4), RandomForestRegressor(4)]
ESTIMATORS += [
    GradientBoostingClassifier(5, learning_rate=0.5),
    GradientBoostingRegressor(5, learning_rate=0.5),
]


def expected_failures(estimator):
    failures = {}
    if isinstance(estimator, RandomForestClassifier | RandomForestRegressor):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "A row of weight 2 is drawn as one row, and its two copies as two, as in scikit-learn's forest."
        )
    if isinstance(estimator, GradientBoostingClassifier):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "Hessians are rounded to fixed point after weighting, so probabilities agree only to about 1e-8."
        )
    if not isinstance(estimator, DecisionTreeClassifier | ID3Classifier | RandomForestClassifier):
        return failures
    return failures | {
        "check_class_weight_classifiers": "A tree grown to pure leaves keeps even the lightest class. "
        "scikit-learn's own passes only because the check sets `min_weight_fraction_leaf`, which we lack."
    }


@pytest.fixture(autouse=True)
def _allow_the_array_api_check(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")


@pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_searches_and_cross_validation_on_a_frame_with_strings_and_nulls(estimator):
    frame = tables.mixed_table(400).to_pandas()
    X, y = frame.drop(columns=["label", "amount"]), frame["amount" if is_regressor(estimator) else "label"]
    folds, shallow = KFold(2), clone(estimator).set_params(max_depth=3)
    by_hand = [
        clone(shallow).fit(X.iloc[a], y.iloc[a]).score(X.iloc[b], y.iloc[b]) for a, b in folds.split(X)
    ]
    assert cross_val_score(shallow, X, y, cv=folds).tolist() == by_hand
    search = GridSearchCV(Pipeline([("tree", estimator)]), {"tree__max_depth": [1, 3]}, cv=folds).fit(X, y)
    assert search.cv_results_["mean_test_score"][1] == np.mean(by_hand)
    best = clone(estimator).set_params(max_depth=search.best_params_["tree__max_depth"]).fit(X, y)
    assert pickle.loads(pickle.dumps(search)).predict(X).tolist() == best.predict(X).tolist()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_after_a_transformer(estimator):
    X, y = load_iris(return_X_y=True)
    assert make_pipeline(StandardScaler(), clone(estimator)).fit(X, y).score(X, y) > 0.95


def assert_agrees(model, X):
    stored = pickle.dumps(model.to_sklearn())
    assert b"disttree" not in stored
    exported = pickle.loads(stored)
    assert exported.predict(X).tolist() == model.predict(X).tolist()
    if not is_regressor(model):
        assert exported.predict_proba(X).tolist() == model.predict_proba(X).tolist()
    return exported


@pytest.mark.parametrize("estimator", [*ESTIMATORS[:3], DecisionTreeRegressor("mae")], ids=repr)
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
