"""Numbers that trainers tend to get wrong."""

import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import disttree
from disttree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.helpers import tables


def splits_of(model):
    return model.to_frame()[["parent", "feature", "threshold", "rows"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "pair",
    [
        pa.array([1, 1 + 1e-9]),
        pa.array([20250311, 20250312]),
        pa.array([2**53, 2**53 + 1]),
        pa.array([-(2**63), -(2**63) + 1]),
        pa.array([2**64 - 2, 2**64 - 1], pa.uint64()),
        pa.array([1_700_000_000_000_000_001, 1_700_000_000_000_000_002], pa.timestamp("ns")),
        pa.array([1.2e308, 1.6e308]),
        pa.array([-1.7e308, 1.7e308]),
        pa.array([np.nextafter(1.0, 0), 1.0]),
        pa.array([np.nextafter(1.0, 2), np.nextafter(np.nextafter(1.0, 2), 2)]),
        pa.array([0.0, 5e-324]),
        pa.array([1, np.nextafter(np.float32(1), np.float32(2))], pa.float32()),
        pa.array([-np.inf, np.inf]),
        pa.array([1.7e308, np.inf]),
        pa.array([-np.inf, -1.7e308]),
    ],
    ids=lambda pair: f"{pair.type}-{pair[0]}",
)
def test_one_split_separates_close_or_extreme_values(pair, tmp_path):
    table = pa.table({"x": pair})
    model = DecisionTreeClassifier().fit(table, ["low", "high"])
    model.save(tmp_path / "model.json")
    for each in (model, disttree.load(tmp_path / "model.json")):
        assert each.get_n_leaves() == 2
        assert each.predict(table).tolist() == ["low", "high"]


def test_infinities_are_values_and_nan_is_missing(tmp_path):
    table = pa.table({"x": [-np.inf, 0.0, np.inf, np.nan], "y": list("abcd")})
    DecisionTreeClassifier().fit(table, "y").save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    fresh = pa.table({"x": [-np.inf, 0.0, np.inf, np.nan, None]})
    assert disttree.load(tmp_path / "model.json").predict(fresh).tolist() == list("abcdd")


def test_nan_null_and_na_agree():
    columns = [
        pd.Series([1.0, np.nan, 3.0, -0.0]),
        pd.Series([1, pd.NA, 3, 0], dtype="Int64"),
        pd.Series([1.0, None, 3.0, 0.0], dtype=object),
        pd.Series([1.0, pd.NA, 3.0, 0.0], dtype=object),
        pd.Series([1.0, None, 3.0, 0.0], dtype="float32[pyarrow]"),
    ]
    assert (
        len({DecisionTreeClassifier().fit(x.to_frame("x"), [0, 1, 0, 2]).fingerprint_ for x in columns}) == 1
    )


@pytest.mark.parametrize("change", [lambda y: y + 1e12, lambda y: y * 1e-12, lambda y: y * 1e100 - 1e101])
def test_offset_and_scale_keep_the_splits(change):
    x, y = np.arange(8)[:, None], np.array([0, 0, 1, 1, 4, 4, 5, 5.0])
    assert splits_of(DecisionTreeRegressor().fit(x, change(y))) == splits_of(
        DecisionTreeRegressor().fit(x, y)
    )


def test_variance_survives_an_offset():
    y = 1e12 + np.array([0, 0, 1, 1, 4, 4, 5, 5])
    assert DecisionTreeRegressor().fit(np.arange(8)[:, None], y).to_frame()["impurity"][0] == 4.25


def test_an_outlier_does_not_blur_the_other_rows():
    random = np.random.default_rng(0)
    x, y = np.arange(200)[:, None], random.normal(size=200)
    clean = DecisionTreeRegressor(max_depth=4).fit(x, y)
    spoilt = DecisionTreeRegressor(max_depth=5).fit(np.vstack([x, [[1000]]]), np.append(y, 1e12))
    assert spoilt.predict(x).tolist() == clean.predict(x).tolist()
    assert clean.to_frame()["prediction"][0] == float(sum(map(Fraction, y)) / 200)


def test_a_constant_target_is_one_leaf(tmp_path):
    table = pa.table({"x": np.arange(1000), "y": np.full(1000, 0.7)})
    with tables.tiny_pieces(30):
        nodes = DecisionTreeRegressor().fit(tables.write_parts(table, tmp_path, 12), "y").to_frame()
    assert nodes[["impurity", "prediction"]].to_numpy().tolist() == [[0.0, 0.7]]


@pytest.mark.parametrize(
    ("model", "table", "target"),
    [
        (DecisionTreeClassifier(max_depth=6), tables.class_table(), "label"),
        (DecisionTreeRegressor(max_depth=6), tables.number_table(), "amount"),
    ],
)
def test_weights_of_zero_two_and_three_billion(model, table, target):
    def fingerprint(rows, weight=None):
        return model.fit(rows, target, weight).fingerprint_

    is_early = np.arange(len(table)) < 500
    assert fingerprint(table, np.where(is_early, 0, 1)) == fingerprint(table[500:])
    assert fingerprint(table, np.where(is_early, 2, 1)) == fingerprint(pa.concat_tables([table, table[:500]]))
    assert fingerprint(table, np.full(len(table), 3e9)) == fingerprint(table)


def test_a_class_of_weight_zero_is_as_if_deleted():
    table = tables.class_table()
    without = DecisionTreeClassifier(max_depth=4).fit(
        table.filter(pa.compute.field("label") != "mid"), "label"
    )
    weighted = DecisionTreeClassifier(max_depth=4, class_weight={"mid": 0}).fit(table, "label")
    assert weighted.fingerprint_ == without.fingerprint_


def test_leaves_with_one_majority_both_stay():
    y = [1] * 5 + [0] * 95 + [1] * 40 + [0] * 60
    model = DecisionTreeClassifier().fit(np.repeat([[0], [1]], 100, axis=0), y)
    assert model.predict_proba([[0], [1]])[:, 1].tolist() == [0.05, 0.40]


@pytest.mark.parametrize("names", [["a", "b"], ["b", "a"]])
def test_of_identical_columns_the_first_by_name_wins(names):
    table = tables.number_table(500)
    twins = pa.table(dict.fromkeys(names, table["size"]))
    assert set(DecisionTreeRegressor().fit(twins, table["amount"]).to_frame()["feature"]) == {"a", None}


def test_missing_values_that_training_never_saw_take_the_larger_child():
    model = DecisionTreeClassifier().fit([[1], [2], [3]], ["many", "many", "few"])
    assert model.predict(np.array([[np.nan]])).tolist() == ["many"]


@pytest.mark.parametrize("max_bins", [7, 255, 1000])
def test_quantile_thresholds_route_raw_values_as_the_bins_did(max_bins):
    table = tables.number_table(20_000)
    model = DecisionTreeRegressor(max_depth=9, max_bins=max_bins).fit(table, "amount")
    nodes = model.to_frame()
    leaves = nodes[nodes["feature"].isna()]
    assert np.bincount(model.apply(table))[leaves.index].tolist() == leaves["rows"].tolist()
    assert nodes["threshold"][nodes["feature"] == "size"].nunique() <= max_bins
