"""Dicts, and the short way for a few rows or a short dataframe, against the same rows in an Arrow table."""

import gc
import json
import pickle
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import disttree
from disttree.dataset import matching
from disttree.errors import DisttreeWarning, InputError
from disttree.inference import prediction
from disttree.inference.few_rows import MOST_ROWS, route_few

N_ROWS = 300
NULLABLE = {pa.int64(): pd.Int64Dtype()}  # as floats, the long integers would be rounded
MODELS = {
    "tree": lambda: disttree.DecisionTreeClassifier(max_bins=None),
    "c45": lambda: disttree.C45Classifier(),
    "id3": lambda: disttree.ID3Classifier(),
    "forest": lambda: disttree.RandomForestClassifier(n_estimators=8, max_bins=None),
    "boosting": lambda: disttree.GradientBoostingClassifier(n_estimators=4, max_depth=5, min_samples_leaf=2),
}


def mixed(seed):
    random = np.random.default_rng(seed)

    def column(values, kind=None):
        return pa.array(values, kind, mask=random.random(N_ROWS) < 0.1)

    hours = [timedelta(hours=each) for each in random.integers(-900, 900, N_ROWS).tolist()]
    return pa.table(
        {
            "x": column(random.normal(size=N_ROWS), pa.float32()),
            "big": column(2**60 + random.integers(0, 9, N_ROWS)),
            "city": column(random.choice(["Oslo", "Lima", "", "2024-01-01"], N_ROWS)),
            "flag": column(random.random(N_ROWS) < 0.5),
            "day": column([date(1970, 1, 1) + each for each in hours]),
            "local": column([datetime(2024, 1, 1) + each for each in hours[::-1]], pa.timestamp("ns")),
            "zoned": column([datetime(2024, 1, 1, tzinfo=UTC) + each * 2 for each in hours]),
        }
    ), random.integers(0, 3, N_ROWS)


def as_json(table):
    return json.loads(json.dumps(table.to_pylist(), default=lambda moment: moment.isoformat()))


@pytest.fixture(scope="module")
def tree():
    return MODELS["tree"]().fit(*mixed(0))


@pytest.mark.parametrize("name", MODELS)
def test_dicts_get_the_answers_of_a_table(name):
    model, table = MODELS[name]().fit(*mixed(0)), pa.concat_tables([mixed(0)[0][:50], mixed(1)[0][:50]])
    assert route_few(model.model_, as_json(table)[:MOST_ROWS]) is not None
    assert route_few(model.model_, as_json(table)) is None
    for records in (table.to_pylist(), as_json(table)):
        for method in (model.predict, model.predict_proba, model.apply):
            expected = method(table)
            assert_array_equal(method(records), expected, strict=True)
            assert_array_equal(method(records[:MOST_ROWS]), expected[:MOST_ROWS], strict=True)
            assert_array_equal(np.concatenate(list(map(method, records))), expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, object])
def test_values_on_and_beside_each_threshold(dtype):
    """Over 255 thresholds, whose codes take two bytes; and a column with no values."""
    values = np.arange(0, 1200, 2.0)
    X = np.column_stack([values, np.full(600, np.nan), values % 7])
    model = disttree.DecisionTreeRegressor(max_bins=None, categorical=[2]).fit(X, np.sin(values))
    cuts = np.concatenate([values + 1, np.nextafter(values + 1, 0), np.nextafter(values + 1, 9999)])
    cuts = cuts if dtype is np.int64 else np.append(cuts, [np.nan, np.inf, -np.inf, -0.0])
    rows = np.column_stack([cuts, np.zeros_like(cuts), np.arange(len(cuts)) % 7]).astype(dtype)
    parts = np.array_split(rows, len(rows) // MOST_ROWS + 1)
    assert route_few(model.model_, parts[0]) is not None
    assert_array_equal(np.concatenate([model.predict(part) for part in parts]), model.predict(rows))
    assert_array_equal(np.concatenate([model.predict(part.tolist()) for part in parts]), model.predict(rows))


def test_values_that_are_not_plain_go_the_usual_way(tree):
    row = as_json(mixed(0)[0].drop_null())[0] | {"x": 0.25}
    for other in ({"x": Decimal("0.25")}, {"x": np.float32(0.25)}, {"flag": int(row["flag"])}):
        assert route_few(tree.model_, row | other) is None
        assert tree.apply(row | other) == tree.apply(row)


def test_an_offset_names_an_instant(tree):
    rows = as_json(mixed(1)[0].drop_null())
    shifted = [
        row | {"zoned": f"{datetime.fromisoformat(row['zoned']) + timedelta(hours=11):%FT%T}+11:00"}
        for row in rows
    ]
    mixed_zones = [pair[index % 2] for index, pair in enumerate(zip(rows, shifted, strict=True))]
    assert_array_equal(tree.apply(mixed_zones), tree.apply(rows))
    assert_array_equal(tree.apply(mixed_zones[:MOST_ROWS]), tree.apply(rows)[:MOST_ROWS])


def test_times_of_day_nested_values_and_an_offset():
    records = [
        {"at": time(hour), "place": {"floor": hour % 3}, "vector": [hour % 2, 1.0 * hour], "base": hour / 9}
        for hour in range(24)
    ]
    table, y = pa.Table.from_pylist(records), np.arange(24.0) % 5
    model = disttree.GradientBoostingRegressor(n_estimators=3, min_samples_leaf=1).fit(
        table, y, offset="base"
    )
    assert_array_equal(model.predict(as_json(table)), model.predict(table))
    assert_array_equal(model.predict(records[7]), model.predict(table[7:8]))


def test_other_methods_take_dicts(tree):
    table, y = mixed(1)
    records = as_json(table.append_column("y", [y]))
    assert tree.score(records, "y") == tree.score(table, y)
    assert_array_equal(tree.explain(records[0]), tree.explain(table[:1]))


@pytest.mark.parametrize("n_rows", [1, MOST_ROWS + 1])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"day": "31/12/2024"}, "'day' is '31/12/2024', but the model needs a date. Write it as ISO 8601"),
        ({"local": "2024-01-01T10:00Z"}, "'local' .* without a zone. Give the local time"),
        ({"zoned": "2024-01-01T10:00"}, "'zoned' .* with a zone. Add its offset"),
        ({"x": "1.5"}, "'x' is string here, but the model was trained on float"),
        ({"x": True}, "'x' is bool here"),
        ({"city": 3}, "'city' is int64 here"),
        ({"x": [1.0, 2.0]}, "A dict is one row, but 'x' holds several values"),
    ],
)
def test_a_wrong_value_is_named(tree, change, message, n_rows):
    with pytest.raises(disttree.DisttreeError, match=message):
        tree.predict([as_json(mixed(0)[0])[0] | change] * n_rows)


def test_a_misspelt_key_is_no_missing_value(tree):
    first, second = as_json(mixed(0)[0])[:2]
    second["City"] = second.pop("city")
    with pytest.raises(InputError, match=r"no column 'city' .* row 2.* Did you mean 'City'"):
        tree.predict([first, second])
    with pytest.raises(InputError, match="Row 1 is an empty dict"):
        tree.predict({})
    with pytest.raises(disttree.DisttreeError, match="Row 2 is a list"):
        tree.predict([first, [1]])


def test_a_dict_is_never_matched_by_position():
    model = disttree.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    with pytest.raises(InputError, match="no column 'x0'"):
        model.predict({"age": 1})


def test_an_unseen_category_warns(tree):
    with pytest.warns(DisttreeWarning, match="'city' has a category that training never saw in 1 row"):
        tree.predict(as_json(mixed(0)[0])[0] | {"city": "Rome"})


def test_threads_share_a_model_from_its_first_row():
    model, table = MODELS["boosting"]().fit(*mixed(0)), mixed(1)[0]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(model.predict_proba, as_json(table)))
    assert_array_equal(np.concatenate(found), model.predict_proba(table))


def test_threads_share_a_model_between_layouts_of_a_dataframe(tree):
    frame = mixed(1)[0].to_pandas(types_mapper=NULLABLE.get)[:100]
    rows = [frame.iloc[at : at + 1, :: 1 if at % 2 else -1] for at in range(len(frame))]
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(np.concatenate(list(pool.map(tree.apply, rows))), tree.apply(frame))


def test_no_engine_is_opened_even_with_a_client(tree, client, monkeypatch):
    table = mixed(1)[0][:3]
    expected, frame = tree.apply(table), table.to_pandas(types_mapper=NULLABLE.get)
    monkeypatch.delattr(matching, "engine_for")
    for rows in (as_json(table), table.to_pylist(), frame):
        assert_array_equal(tree.apply(rows), expected)


def outcome(model, data):
    """The leaves or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = model.apply(data).tolist()
        except disttree.DisttreeError as error:
            found = repr(error)
    return found, [str(each.message) for each in caught]


def assert_as_the_usual_way(model, frames, monkeypatch):
    found = [outcome(model, frame) for frame in frames]
    monkeypatch.setattr(prediction, "route_few", lambda model, data: None)
    assert found == [outcome(model, frame) for frame in frames]


@pytest.mark.parametrize("name", ["tree", "c45", "boosting"])
def test_a_short_dataframe_gets_the_answers_of_a_table(name):
    model, table = MODELS[name]().fit(*mixed(0)), mixed(1)[0][:MOST_ROWS]
    frame = table.to_pandas(types_mapper=NULLABLE.get)
    other = frame.astype({"x": "Float32", "city": "category", "flag": "boolean", "day": "datetime64[s]"})
    other["zoned"] = other["zoned"].dt.tz_convert("Asia/Kathmandu")
    for each in (frame, other.assign(unused=1j).iloc[:, ::-1], frame.astype({"city": "string"})):
        assert route_few(model.model_, each) is not None
        assert_array_equal(model.predict_proba(each), model.predict_proba(table), strict=True)
        assert_array_equal(model.predict(each[5:6]), model.predict(table[5:6]), strict=True)


def test_any_column_of_a_short_dataframe_is_judged_as_in_a_long_one(tree, monkeypatch):
    frame = mixed(0)[0].drop_null()[:2].to_pandas()
    stamps = pd.to_datetime(["2024-01-09 01:00:00.000000001", None])
    columns = [
        *([each, None] for each in (None, 1, True, "Rome", "2024-01-01", 1j, date(1970, 1, 9), timedelta(1))),
        *([0, 1], [True, False], stamps, stamps.floor("s"), stamps.floor("s").tz_localize("UTC")),
        *(pd.Categorical(each) for each in ([2**60 + 1, None], ["Oslo", None], ["Oslo", 1])),
        pd.Categorical(["Oslo", "Oslo"], ["Oslo", 1]),
        *(
            pd.Series(each, dtype=object)
            for each in ([2**60 + 1, 0.5], ["\ud800", ""], ["Oslo", 1], [1, True])
        ),
        pd.Series([date(1970, 1, 9), datetime(2024, 1, 9, 12)], dtype=object),
    ]
    frames = [frame.assign(**{name: column}) for name in frame for column in columns]
    assert_as_the_usual_way(tree, frames, monkeypatch)


def test_a_short_dataframe_is_matched_by_name_or_position_as_a_long_one_is(monkeypatch):
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = disttree.DecisionTreeRegressor().fit(X, X.prod(axis=1))
    layouts = ["x1 x0", "a b", "x1 b", "x0 b", "x0 x1 x1", "x0 x1 a a", "a b c", "__index_level_0__ a b"]
    frames = [pd.DataFrame(np.resize(X, (3, len(each.split()))), columns=each.split()) for each in layouts]
    assert route_few(model.model_, frames[1]) is not None
    assert_as_the_usual_way(model, [*frames, frames[0].set_index("x1"), frames[0][:0]], monkeypatch)


def test_what_is_kept_is_neither_pickled_nor_in_the_way():
    (table, y), model = mixed(0), MODELS["tree"]()
    model.fit(table, y).predict(table), model.predict(table.to_pylist()[0])
    assert model.model_.prepared
    assert not pickle.loads(pickle.dumps(model.model_)).prepared
    earlier = weakref.ref(model.model_)
    gc.disable()
    try:
        model.fit(table, y + 10)
        assert earlier() is None
    finally:
        gc.enable()
    assert model.predict(table.to_pylist()[0]) >= 10
