"""The estimators' surface: parameters, attributes, text and errors."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from disttree import DecisionTreeClassifier, DecisionTreeRegressor, DisttreeError, DisttreeWarning
from tests.helpers import tables

TABLE = tables.class_table(600)


@pytest.fixture(scope="module")
def model():
    return DecisionTreeClassifier(max_depth=4).fit(TABLE, "label")


def test_fitted_attributes(model):
    assert model.classes_.tolist() == ["high", "low", "mid"]
    assert model.feature_names_in_.tolist() == ["size", "count", "colour", "when"]
    assert model.feature_importances_.argmax() == 0
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.get_depth() == 4
    nodes = model.to_frame()
    assert model.predict(TABLE).tolist() == nodes["prediction"][model.apply(TABLE)].tolist()
    assert model.predict(TABLE).tolist() == model.classes_[model.predict_proba(TABLE).argmax(axis=1)].tolist()


def test_text_speaks_in_the_datas_words():
    table = pa.table(
        {
            "age": [20, 30, 40, None, 20],
            "town": ["Ely", "Ely", "Ely", "Ely", "St Ives"],
            "buys": list("nnyyy"),
        }
    )
    assert DecisionTreeClassifier().fit(table, "buys").to_text().splitlines() == [
        "buys: y (60.0% of 5 rows)",
        "|-- age <= 35: n (66.7% of 3 rows)",
        "|   |-- town is Ely: n (100.0% of 2 rows)",
        "|   `-- town is St Ives: y (100.0% of 1 row)",
        "`-- age > 35 or missing: y (100.0% of 2 rows)",
    ]


def test_text_holds_no_terminal_escapes():
    table = pa.table({"\x1b[2J": ["\x1b]0;a\x07", "b\nc"], "y\r": ["\x9b1m", "\u202e"]})
    lines = DecisionTreeClassifier().fit(table, "y\r").to_text().split("\n")
    assert len(lines) == 3
    assert all(line.isprintable() for line in lines)


def test_prediction_matches_columns_by_name(model):
    assert model.predict(TABLE.select([3, 2, 1, 0])).tolist() == model.predict(TABLE).tolist()
    with pytest.raises(DisttreeError, match="no column 'colour'"):
        model.predict(TABLE.drop_columns("colour"))


def test_prediction_keeps_the_order_of_rows(model, tmp_path):
    expected = model.predict(TABLE).tolist()
    with tables.tiny_pieces(11):
        assert model.predict(tables.write_parts(TABLE, tmp_path, 12, row_group_size=20)).tolist() == expected
        assert model.predict(TABLE).tolist() == expected
    assert model.predict_proba(TABLE[:0]).shape == (0, 3)


def test_rows_without_a_target_are_left_out_and_counted():
    with pytest.warns(DisttreeWarning, match="Left out 2 rows"):
        model = DecisionTreeRegressor().fit(np.arange(4)[:, None], [1, None, np.nan, 2])
    assert model.to_frame()["rows"][0] == 2


def test_one_class_gives_one_leaf_and_a_warning():
    with pytest.warns(DisttreeWarning, match="only one class"):
        model = DecisionTreeClassifier().fit([[1], [2]], ["same", "same"])
    assert model.get_n_leaves() == 1
    assert model.predict([[5]]).tolist() == ["same"]


def test_a_shuffled_series_is_reported():
    frame = TABLE.to_pandas()
    with pytest.warns(DisttreeWarning, match="another order"):
        DecisionTreeClassifier(max_depth=1).fit(frame.drop(columns="label"), frame["label"][::-1])


def test_verbose_reports_each_pass(capsys):
    DecisionTreeClassifier(max_depth=2, verbose=1).fit(TABLE, "label")
    stages = [line.partition(":")[0] for line in capsys.readouterr().err.splitlines()]
    assert stages == ["open", "profile", "encode", "level 1", "level 2"]


def test_works_with_scikit_learn_tools(model):
    frame = TABLE.to_pandas()
    search = GridSearchCV(clone(model), {"max_depth": [1, 4]}, cv=2).fit(
        frame.drop(columns="label"), frame["label"]
    )
    assert pickle.loads(pickle.dumps(search.best_estimator_)).fingerprint_ == model.fingerprint_
    with pytest.raises(NotFittedError):
        clone(model).predict(frame)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"criterion": "ginny"}, "`criterion` is 'ginny', but must be one of 'gini'"),
        ({"max_depth": 0}, "`max_depth` is 0"),
        ({"max_depth": 2.5}, "`max_depth` is 2.5"),
        ({"min_samples_leaf": 0}, "`min_samples_leaf` is 0"),
        ({"min_impurity_decrease": np.nan}, "`min_impurity_decrease` is nan"),
        ({"max_bins": 1}, "`max_bins` is 1"),
        ({"n_jobs": 0}, "`n_jobs` is 0"),
        ({"class_weight": {"low": -1}}, "`class_weight`"),
        ({"class_weight": {"lo": 2}}, "Use its classes: 'high', 'low', 'mid'"),
        ({"class_weight": {"lo": 0}}, "Use its classes"),
        ({"ccp_alpha": -1}, "`ccp_alpha` is -1"),
        ({"memory_limit": "lots"}, "`memory_limit` is 'lots'"),
        ({"features": ["Colour"]}, "Did you mean 'colour'"),
        ({"features": ["label"]}, "holds the target"),
        ({"categorical": ["cuont"]}, "Did you mean 'count'"),
        ({"max_nodes": 10}, "passed 10 nodes.*`max_depth`"),
    ],
)
def test_bad_parameters_are_named(parameters, words):
    with pytest.raises(ValueError, match=words) as caught:
        DecisionTreeClassifier(**parameters).fit(TABLE, "label")
    assert isinstance(caught.value, DisttreeError)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((TABLE, "labl"), "Did you mean 'label'"),
        ((TABLE, "label"), "regression needs numbers"),
        ((TABLE[:0], "count"), "no rows"),
        (([[1], [2]], [1, np.inf]), "infinite"),
        (([[1], [2]], [1, 1e200]), "limit"),
        (([[1], [2]], [None, None]), "missing in every row"),
        (([[1], [2]], [1, 2, 3]), "3 values but the data has 2 rows"),
        (([[1], [2]], [1, 2], [1, -1]), "negative"),
        (([[1], [2]], [1, 2], [1, np.nan]), "missing"),
        (([[1], [2]], [1, 2], [0, 0]), "weight is zero"),
        (([[1], [2]], [1, 2], np.inf), "sample_weight is inf"),
        ((pd.DataFrame({"x": ["a\udc80"]}, dtype=object), [1]), "Cannot read.*'x'"),
        (([1, 2], [1, 2]), "2D array"),
        ((None, [1]), "Cannot read data from a NoneType"),
        ((pd.DataFrame({"x": [1, "a"]}), [1, 2]), "Cannot read.*'x'"),
        ((pd.DataFrame([[1, 2]], columns=["x", "x"]), [1]), "more than one column is called 'x'"),
    ],
)
def test_bad_data_gets_its_cause(arguments, words):
    with pytest.raises(DisttreeError, match=words):
        DecisionTreeRegressor().fit(*arguments)


def test_a_continuous_target_is_not_a_class():
    with pytest.raises(DisttreeError, match="continuous or an identifier"):
        DecisionTreeClassifier().fit(tables.number_table(), "amount")
