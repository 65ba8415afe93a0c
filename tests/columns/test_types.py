"""Every plain Arrow type is a feature, and outputs speak in its values."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import disttree
from disttree import DecisionTreeClassifier, DecisionTreeRegressor, DisttreeError, DisttreeWarning

NOON = dt.datetime(2024, 2, 29, 12)
INTEGERS = [pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
DECIMALS = [
    *([pa.decimal32(5, 2), pa.decimal64(12, 2)] if hasattr(pa, "decimal32") else []),
    pa.decimal128(9, 2),
    pa.decimal128(38, 2),
    pa.decimal256(60, 2),
]
TEXTS = [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
PAIRS = [
    *((each, 1, 4, "x <= 2.5") for each in INTEGERS),
    *((each, -1.5, 2.5, "x <= 0.5") for each in (pa.float16(), pa.float32(), pa.float64())),
    *((each, Decimal("-1.10"), Decimal("1.21"), "x <= 0.055") for each in DECIMALS),
    *((each, "ant", "bee", "x is ant") for each in TEXTS),
    (pa.bool_(), False, True, "x is false"),
    *((each, dt.date(1, 1, 1), dt.date(1, 1, 5), "x <= 0001-01-03") for each in (pa.date32(), pa.date64())),
    *((each, dt.time(1), dt.time(2), "x <= 01:30:00") for each in (pa.time32("ms"), pa.time64("ns"))),
    *(
        (pa.timestamp(unit), NOON, NOON + dt.timedelta(hours=1), "x <= 2024-02-29 12:30:00")
        for unit in ("s", "ms", "us", "ns")
    ),
    (pa.timestamp("us", "Asia/Tokyo"), NOON, NOON + dt.timedelta(hours=2), "x <= 2024-02-29 22:00:00+09:00"),
    (pa.duration("ms"), dt.timedelta(days=-3), dt.timedelta(hours=1), "x <= -1d 11:30:00"),
]


@pytest.mark.parametrize(("arrow_type", "low", "high", "words"), PAIRS, ids=[str(pair[0]) for pair in PAIRS])
def test_a_feature_of_each_type_with_nulls(arrow_type, low, high, words, tmp_path):
    table = pa.table({"x": pa.array([high, None, low, high, low], arrow_type), "y": list("hnlhl")})
    pq.write_table(table, tmp_path / "data.parquet")
    DecisionTreeClassifier().fit(tmp_path / "data.parquet", "y").save(tmp_path / "model.json")
    model = disttree.load(tmp_path / "model.json")
    assert model.fingerprint_ == DecisionTreeClassifier().fit(table, "y").fingerprint_
    assert model.predict(table[1:]).tolist() == list("nlhl")
    assert words in model.to_text()
    assert model.to_frame()["condition"][1].removesuffix(" or missing") == words


@pytest.mark.parametrize(("arrow_type", "low", "high", "_"), PAIRS, ids=[str(pair[0]) for pair in PAIRS])
def test_classes_of_each_type(arrow_type, low, high, _, tmp_path):
    table = pa.table({"x": [2, 1, 2], "y": pa.array([high, low, high], arrow_type)})
    DecisionTreeClassifier().fit(table, "y").save(tmp_path / "model.json")
    model = disttree.load(tmp_path / "model.json")
    assert model.predict(table).tolist() == model.classes_[[1, 0, 1]].tolist()
    assert model.classes_.tolist() == table["y"].to_numpy()[[1, 0]].tolist()
    assert model.score(table, "y") == 1


@pytest.mark.parametrize("arrow_type", [pa.int8(), pa.uint64(), pa.float32(), pa.decimal128(25, 3)], ids=str)
def test_a_numeric_target_and_weight_of_any_type(arrow_type):
    y, weight = (pa.array(values, pa.int8()).cast(arrow_type) for values in ([1, 5, 7], [3, 1, 1]))
    model = DecisionTreeRegressor().fit(pa.table({"x": [0, 0, 1], "y": y, "w": weight}), "y", "w")
    assert model.predict(pa.table({"x": [0, 1]})).tolist() == [2, 7]


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (pa.array([1, 2]), pa.array([1.5, 1.5000001])),
        (pa.array([1.0, 2.0]), pa.array([Decimal("1.50"), Decimal("1.51")])),
        (pa.array([0.0, 1000.0]), pa.array([127, None], pa.int8())),
        (pa.array([-9.0, -1.0]), pa.array([-5, 0])),
        (pa.array([0, 3], pa.timestamp("s")), pa.array([1500, 1501], pa.timestamp("ms"))),
        (pa.array([0, 3], pa.timestamp("s", "UTC")), pa.array([1, 2], pa.timestamp("s", "Asia/Tokyo"))),
        (pa.array([0, 2], pa.date32()), pa.array([86_400, 86_401], pa.timestamp("s"))),
    ],
)
def test_prediction_compares_values_whatever_their_storage(trained, given):
    model = DecisionTreeClassifier().fit(pa.table({"x": trained}), ["low", "high"])
    assert model.predict(pa.table({"x": given})).tolist() == ["low", "high"]


def test_another_kind_of_value_at_prediction_is_an_error():
    model = DecisionTreeClassifier().fit(pa.table({"x": [1, 2]}), ["low", "high"])
    with pytest.raises(DisttreeError, match="'x' is string here, but the model was trained on int64"):
        model.predict(pa.table({"x": ["1"]}))
    assert model.predict(pd.DataFrame({"x": pd.Series([None], dtype="string")})).tolist() == ["high"]


@pytest.mark.parametrize("values", [[[1], [2, 3]], [[{"a": 1}], [{"a": 2}]], [b"a", b"b"]])
def test_columns_that_cannot_be_flattened_are_left_out(values):
    table = pa.table({"odd": values, "x": [1, 2], "y": [0, 1]})
    with pytest.warns(DisttreeWarning, match="'odd' is left out"):
        model = DecisionTreeClassifier().fit(table, "y")
    assert model.feature_names_in_.tolist() == ["x"]
    assert model.predict(table).tolist() == [0, 1]


def test_int96_timestamps_outside_the_range_of_nanoseconds_keep_their_order(tmp_path):
    years = [1500, 2000, 2500, 9999]
    table = pa.table({"x": [dt.datetime(year, 1, 1, tzinfo=dt.UTC) for year in years], "y": np.array(years)})
    pq.write_table(table, tmp_path / "old.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    model = DecisionTreeClassifier().fit(tmp_path / "old.parquet", "y")
    assert model.fingerprint_ == DecisionTreeClassifier().fit(table, "y").fingerprint_


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (pd.cut([1, 9], [0, 5, 10]), "x is '(0, 5]'"),
        (pd.period_range("2024-01", periods=2, freq="M"), "x <= 2024-01-16"),
    ],
)
def test_pandas_intervals_and_periods(column, words):
    assert words in DecisionTreeClassifier().fit(pd.DataFrame({"x": column}), [0, 1]).to_text()


def test_chunks_whose_dictionaries_together_outgrow_their_index():
    chunks = [pa.array(pd.Categorical([f"{part} {n}" for n in range(100)] * 2)) for part in "ab"]
    table = pa.table({"x": pa.chunked_array(chunks), "y": [0] * 200 + [1] * 200})
    assert DecisionTreeClassifier().fit(table, "y").get_n_leaves() == 2
