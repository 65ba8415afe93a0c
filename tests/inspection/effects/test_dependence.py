"""Partial dependence, against scikit-learn's brute force and against predictions for changed rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection

from disttree import C45Classifier, DecisionTreeRegressor, DisttreeError, DisttreeWarning, use_engine
from tests.helpers import hard_cases, offsets, tables
from tests.helpers.trained import every_kind, trained

pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new categories
FRAME = tables.mixed_table(200, seed=3).to_pandas().assign(w=np.arange(200) % 4 / 2)
X = FRAME[["size", "count", "colour", "when"]].astype({"count": float})


@every_kind
def test_it_is_scikit_learns(kind):
    model, values = trained(kind), {"size": [-1.0, 0.2, 0.21, 3.0], "count": [7.0, 0.0, 2.5]}
    for features in (["size"], ["count", "size"]):
        options = {"custom_values": {name: values[name] for name in features}, "sample_weight": FRAME["w"]}
        expected = inspection.partial_dependence(model, X, features, method="brute", **options)
        assert_allclose(model.partial_dependence(X, features, **options).average, expected["average"], 1e-12)


def by_predicting(method, table, result):
    """The mean answer with the features set to each row of the result's own table."""
    points = result.table.index.to_frame(index=False)
    for point in points.astype(object).where(points.notna(), None).to_dict("records"):
        rows = table
        for name, value in point.items():
            rows = rows.drop_columns(name).append_column(
                name, pa.array([value] * len(rows), table[name].type)
            )
        yield np.atleast_1d(method(rows).mean(axis=0))


def test_categories_timestamps_missing_values_and_an_offset():
    model, rows = offsets.counting(), offsets.ROWS
    found = model.partial_dependence(rows, ["colour", "when"], grid_resolution=3)
    assert [len(each) for each in found.grid_values] == [4, 4]
    assert set(found.grid_values[1][:-1]) <= set(rows["when"].to_numpy())
    assert_allclose(found.table, list(by_predicting(model.predict, rows, found)))
    scores = model.partial_dependence(rows, "count", response_method="decision_function")
    assert_allclose(scores.table, list(by_predicting(lambda own: np.log(model.predict(own)), rows, scores)))
    assert list(scores.table.index) == [*range(12), 99, None]
    mixing = C45Classifier(max_depth=3).fit(tables.class_table(300), "label")
    found = mixing.partial_dependence(rows, "size", grid_resolution=4)
    assert_allclose(found.table, list(by_predicting(mixing.predict_proba, rows, found)))


@pytest.mark.parametrize("name", hard_cases.COLUMNS)
def test_every_type_of_column(name):
    table = pa.table({"x": hard_cases.with_missing(hard_cases.COLUMNS[name])})
    model = DecisionTreeRegressor().fit(table, np.arange(len(table)) ** 2.0)
    found = model.partial_dependence(table, "x")
    assert sorted(set(found.table["prediction"])) == sorted(set(model.predict(table)))
    assert len(found.table) == len(hard_cases.COLUMNS[name]) + 1
    assert "nan" not in found.to_svg()
    assert len(found._as_json()["features"][0]["values"]) == len(found.table)


def test_the_grid_has_the_common_values_and_spreads_over_the_rest():
    data = pd.DataFrame({"gain": np.r_[np.full(9000, 7.0), np.arange(100.0, 1100)], "y": np.arange(10000.0)})
    found = DecisionTreeRegressor(max_depth=3).fit(data, "y").partial_dependence(data, 0, grid_resolution=6)
    assert found.grid_values[0].tolist() == [7, 200, 400, 600, 800, 1000]


def test_no_bit_depends_on_the_order_or_the_pieces(client, monkeypatch):
    def table(data):
        return trained("forest").partial_dependence(data, ["size", "colour"], "w", grid_resolution=4).table

    expected, other = table(FRAME), FRAME.sample(frac=1, random_state=0).reset_index(drop=True)
    assert table(dd.from_pandas(other, 3)).equals(expected)
    assert table(FRAME[FRAME["w"] > 0]).equals(expected)
    monkeypatch.setattr("disttree.inspection.effects.grids._DISTINCT_VALUES", 9)
    sampled = table(FRAME)
    with tables.tiny_pieces(30), use_engine("threads"):
        assert table(other).equals(sampled)
    assert not sampled.equals(expected)


def test_classes_and_values_of_the_users_own():
    pair, values = trained("boosted pair"), {"when": ["2021-03-01", None], "colour": ["red", "mauve"]}
    with pytest.warns(DisttreeWarning, match="never saw"):
        found = pair.partial_dependence(X.assign(when=None), ["when", "colour"], custom_values=values)
    assert found.table.index[0] == (pd.Timestamp("2021-03-01"), "red")
    expected = pair.predict_proba(X.assign(when=pd.Timestamp("2021-03-01"), colour="red"))[:, 1].mean()
    assert found.table["probability_true"].iloc[0] == pytest.approx(expected)
    scores = [pair.partial_dependence(X, 1, response_method="decision_function", of_class=c) for c in (0, 1)]
    assert_array_equal(scores[0].table["score_false"], -scores[1].table["score_true"])
    assert list(trained("forest").partial_dependence(X, 1, of_class="mid").table) == ["probability_mid"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"features": [0, 1, 2]}, "one feature or two"),
        ({"features": [("size", "count")]}, "names or positions"),
        ({"grid_resolution": 1}, "from 2 to"),
        ({"features": ["size", "when"], "grid_resolution": 200}, "limit is 10,000"),
        ({"custom_values": {"count": [1]}}, "the dependence is on 'size'"),
        ({"custom_values": {"size": ["big"]}}, "takes a list of double"),
        ({"custom_values": {"size": 3}}, "takes a list of double"),
        ({"custom_values": {"size": []}}, "0 values"),
        ({"response_method": "decision_function"}, "Only boosting"),
        ({"of_class": "low"}, "predicts numbers"),
        ({"sample_weight": -FRAME["w"]}, "negative"),
        ({"sample_weight": 0 * FRAME["w"]}, "no row with a weight"),
        ({"sample_weight": "colour"}, "column of numbers"),
        ({"X": X[:0]}, "no row"),
        ({"X": X.assign(size="a")}, "is string here"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(DisttreeError, match=words):
        trained("forest of numbers").partial_dependence(**{"X": X, "features": "size"} | options)
