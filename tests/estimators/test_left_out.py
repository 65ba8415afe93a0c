"""Called as in scikit-learn, a model has a slot for each column of X."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel

import disttree
from disttree import DecisionTreeClassifier, DisttreeError, GradientBoostingClassifier
from tests.helpers.trained import ESTIMATORS, with_few_trees

pytestmark = pytest.mark.filterwarnings("ignore:Column '(tags|name|x0|x2)' is left out")

Y = np.tile([0, 1, 1], 40)
X = pd.DataFrame({"tags": [["a"]] * 120, "noise": 0.5, "name": np.arange(120).astype(str), "x": 2.0 * Y})
IMPORTANCES = {"tags": 0, "noise": 0, "name": 0, "x": 1}


def importances(model):
    assert model.n_features_in_ == len(model.feature_names_in_)
    return dict(zip(model.feature_names_in_, model.feature_importances_, strict=True))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_importances_line_up_with_the_columns(estimator, tmp_path):
    model = with_few_trees(estimator())
    model.fit(X, Y).save(tmp_path / "model.json")
    without = clone(model).fit(X[["noise", "x"]], Y)
    for each in (model, disttree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        for part in (each, *getattr(each, "estimators_", [])[:1]):
            assert list(importances(part).items()) == list(IMPORTANCES.items())
        assert each.fingerprint_ == without.fingerprint_
        for data in (X, X[["x", "noise"]], X.to_numpy(), X[["noise", "x"]].to_numpy()):
            assert each.predict(data).tolist() == without.predict(X).tolist()
        assert each.explain(X).equals(without.explain(X))


def test_every_kind_of_input_has_the_slots(tmp_path):
    X.to_parquet(path := tmp_path / "x.parquet")
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(X, 3)
    for data in (path, pa.table(X), pl.from_pandas(X), lazy):
        assert importances(DecisionTreeClassifier().fit(data, Y)) == IMPORTANCES
    model = DecisionTreeClassifier().fit(X.to_numpy(), Y)
    assert importances(model) == {"x0": 0, "x1": 0, "x2": 0, "x3": 1}
    with pytest.raises(DisttreeError, match=r"X has 3 features, but .* is expecting 4"):
        model.predict(X.to_numpy()[:, 1:])


def test_a_column_of_weights_has_a_slot():
    assert importances(DecisionTreeClassifier().fit(X.assign(w=2), Y, "w")) == IMPORTANCES | {"w": 0}


def test_a_named_target_or_a_list_of_features_gives_only_the_features():
    assert importances(DecisionTreeClassifier().fit(X.assign(y=Y), "y")) == {"noise": 0, "x": 1}
    assert importances(DecisionTreeClassifier(features=["tags", "x"]).fit(X, Y)) == {"x": 1}


def test_scikit_learn_selects_the_right_column():
    assert SelectFromModel(DecisionTreeClassifier()).fit(X, Y).get_feature_names_out().tolist() == ["x"]


def test_exports_need_no_column_that_was_left_out():
    model = DecisionTreeClassifier().fit(X, Y)
    assert model.to_sklearn().predict(X[["noise", "x"]]).tolist() == Y.tolist()
    pytest.importorskip("onnx")
    assert [each.name for each in model.to_onnx().graph.input] == ["noise", "x"]


def test_a_validation_matrix_may_hold_the_columns_that_were_left_out():
    model = GradientBoostingClassifier(n_estimators=3, n_iter_no_change=5)
    curves = [model.fit(X, Y, X_val=each, y_val=Y).model_.history for each in (X, X.to_numpy())]
    assert curves[0] == curves[1]
