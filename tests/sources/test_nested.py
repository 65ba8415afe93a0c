"""Structs and lists train the tree of the flat table."""

import json
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import disttree
from disttree import DecisionTreeClassifier, DisttreeError, DisttreeWarning, Files, GradientBoostingClassifier
from disttree._native.tuning import tuned
from tests.helpers.command import output, refusal
from tests.helpers.nested import FLAT, NESTED
from tests.helpers.reading import fingerprint

TREE = DecisionTreeClassifier(max_depth=6).fit(FLAT, "y")


@pytest.fixture
def path(tmp_path):
    pq.write_table(NESTED, tmp_path / "nested.parquet", row_group_size=100)
    return tmp_path / "nested.parquet"


ON_EVERY_STACK = [pytest.param(name, marks=pytest.mark.every_stack) for name in ("parquet", "dask", "spark")]


@pytest.fixture(params=["arrow", "pandas", "polars", *ON_EVERY_STACK])
def data(request, path):
    if request.param == "spark":
        return request.getfixturevalue("spark").read.parquet(str(path))
    if request.param == "dask":
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_pandas(NESTED.to_pandas(), 3)
    if request.param == "polars":
        return pytest.importorskip("polars").from_arrow(NESTED)
    return {"arrow": NESTED, "parquet": path, "pandas": NESTED.to_pandas()}[request.param]


def as_array(answer, prefix):
    if hasattr(answer, "toPandas"):
        kept = [f"`{name}`" for name in answer.columns if name.startswith(prefix)]
        return np.array(answer.select(kept).collect())
    return np.asarray(answer.compute() if hasattr(answer, "compute") else answer)


def test_every_input_fits_predicts_and_explains(data):
    with tuned(batch_rows=128):
        model = DecisionTreeClassifier(max_depth=6).fit(data, "y")
    assert model.fingerprint_ == TREE.fingerprint_
    assert list(model.feature_names_in_) == FLAT.column_names[:-1]
    assert np.array_equal(as_array(model.predict_proba(data), "probability"), TREE.predict_proba(FLAT))
    assert np.array_equal(as_array(model.explain(data), "shap"), TREE.explain(FLAT))
    assert model.score(data, "y") == model.score(FLAT, "y") == TREE.score(NESTED, "y")


@pytest.mark.every_stack
def test_ml_vectors_dense_and_sparse(spark, tmp_path):
    from pyspark.ml.linalg import Vectors

    random = np.random.default_rng(0)
    values = random.integers(0, 3, (80, 4)) * random.random((80, 4))
    vectors = [
        Vectors.dense(row) if n % 2 else Vectors.sparse(4, {i: v for i, v in enumerate(row) if v})
        for n, row in enumerate(values)
    ]
    vectors[5], values[5], y = None, np.nan, (values[:, 1] + values[:, 3] > 1).tolist()
    frame = spark.createDataFrame(list(zip(vectors, y, strict=True)), ["v", "y"])
    frame.coalesce(1).write.parquet(str(tmp_path / "vectors"))
    flat = pa.table({f"v[{index}]": values[:, index] for index in range(4)} | {"y": y})
    model = DecisionTreeClassifier().fit(frame, "y")
    assert model.fingerprint_ == fingerprint(tmp_path / "vectors") == fingerprint(flat)
    assert [row.prediction for row in model.predict(frame).collect()] == model.predict(flat).tolist()
    with pytest.raises(DisttreeError, match="is in an ML vector"):
        model.to_sql("spark")


def test_a_parent_or_a_leaf_can_be_named(path, tmp_path):
    geo, elements = ["address.geo.lat", "address.geo.zone"], ["embedding[0]", "embedding[1]", "embedding[2]"]
    for data in (path, NESTED):
        assert fingerprint(data, features=["address.geo", "embedding[1]"]) == fingerprint(
            FLAT, features=[*geo, elements[1]]
        )
        assert fingerprint(data, categorical=["pair"]) == fingerprint(
            FLAT, categorical=["pair[0]", "pair[1]"]
        )
        expected = fingerprint(FLAT, "pair[1]", features=["pair[0]", "age"])
        assert fingerprint(data, "pair[1]", features=["pair", "age"]) == expected
    model = tmp_path / "model.json"
    output("train", path, "--target", "y", "--out", model, "--ignore", "address.geo,embedding[0],pair")
    assert list(disttree.load(model).feature_names_in_) == ["age", "address.city", *elements[1:]]
    previewed = json.loads(output("check", path, "--ignore", "pair", "--json"))["columns"]
    assert [each["name"] for each in previewed] == [name for name in FLAT.column_names if "pair" not in name]
    drift = json.loads(output("check", path, "--model", model, "--json"))
    assert (drift["extra_columns"], {each["status"] for each in drift["columns"]}) == (["pair"], {"ok"})
    output("predict", model, path, "--out", tmp_path / "out.parquet", "--keep", "address,address.city")
    assert pq.read_table(tmp_path / "out.parquet")["address"].to_pylist() == NESTED["address"].to_pylist()
    assert "'address.city'" in refusal("check", path, "--features", "address.cty")
    assert "the longest list in 'embedding' has 3" in refusal("check", path, "--features", "embedding[3]")


@pytest.mark.every_stack
def test_a_filter_on_a_parent_a_field_or_an_element(path):
    filters = {
        "address.geo.lat > 0 and embedding[2] < 0.5": (pc.field("address.geo.lat") > 0)
        & (pc.field("embedding[2]") < 0.5),
        "address is not null": NESTED["address"].is_valid(),
    }
    for where, kept in filters.items():
        assert fingerprint(Files(path, where=where)) == fingerprint(FLAT.filter(kept))


def test_only_the_needed_leaves_are_read(path):
    described, content = pq.read_metadata(path), bytearray(path.read_bytes())
    for group in map(described.row_group, range(described.num_row_groups)):
        chunk = next(
            each
            for each in map(group.column, range(group.num_columns))
            if each.path_in_schema == "address.city"
        )
        content[chunk.dictionary_page_offset : chunk.data_page_offset + 8] = b"\xff" * (
            chunk.data_page_offset + 8 - chunk.dictionary_page_offset
        )
    path.write_bytes(content)
    assert fingerprint(path, features=["address.geo"]) == fingerprint(NESTED, features=["address.geo"])
    with pytest.raises(DisttreeError, match="is damaged"):
        fingerprint(path)


@pytest.mark.every_stack
def test_files_whose_structs_differ(tmp_path):
    pq.write_table(pa.table({"s": [{"a": 1, "b": "x"}], "e": [[1, 2]], "y": [0]}), tmp_path / "0.parquet")
    pq.write_table(
        pa.table({"s": [{"c": True, "a": 2.5}], "e": [[0.5, 3.0]], "y": [1]}), tmp_path / "1.parquet"
    )
    flat = {"s.a": [1, 2.5], "s.b": ["x", None], "s.c": [None, True], "e[0]": [1, 0.5], "e[1]": [2.0, 3.0]}
    with pytest.warns(DisttreeWarning, match=r"'s\.[bc]' is absent from 1 of 2 files"):
        assert fingerprint(tmp_path) == fingerprint(pa.table(flat | {"y": [0, 1]}))


def test_a_dask_block_may_lack_a_key():
    frame = pd.DataFrame({"s": [{"a": 1.0}, {"a": 2.0}, {"b": 1.0}, {"b": 2.0}], "y": list("abcd")})
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(frame, 2)
        model = DecisionTreeClassifier().fit(lazy, "y")
        assert model.fingerprint_ == fingerprint(frame)
        assert model.predict(lazy).compute().tolist() == list("abcd")


@pytest.mark.parametrize(
    ("column", "why"),
    [
        (pa.array([[1], [1, 2]]), "its lists differ in length"),
        (pa.array([[], None], pa.list_(pa.int8())), "its lists have no elements"),
        (pa.array([[0] * 10_001] * 2), "its lists have more than 10,000 elements"),
        (pa.array([["a"], ["b"]]), "a tree cannot test its type, list"),
        (pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())), "a tree cannot test its type, map"),
    ],
)
def test_what_is_left_out(column, why):
    table = pa.table({"s": pa.StructArray.from_arrays([pa.array([1, 2]), column], ["x", "odd"]), "y": [0, 1]})
    with pytest.warns(DisttreeWarning, match=f"Column 's.odd' is left out: {why}"):
        assert fingerprint(table) == fingerprint(pa.table({"s.x": [1, 2], "y": [0, 1]}))


def test_an_element_of_ragged_lists_can_be_named():
    ragged, flat = (
        pa.table({"e": [[1], [1, 2], None], "y": [0, 1, 0]}),
        pa.table({"e[1]": [None, 2, None], "y": [0, 1, 0]}),
    )
    model = DecisionTreeClassifier(features=["e[1]"]).fit(ragged, "y")
    assert (model.fingerprint_, model.predict(ragged).tolist()) == (fingerprint(flat), [0, 1, 0])


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [{"b": 1}], "a.b": [2]},
        {"a": [[1]], "a[0]": [2]},
        {"a": [{"b": {"c": 1}, "b.c": 2}]},
        {"a": [{"b.c": 1}], "a.b": [{"c": 2}]},
    ],
)
@pytest.mark.parametrize("features", [None, ["a"]])
def test_names_that_would_collide(columns, features):
    with pytest.raises(DisttreeError, match="Two things would be called 'a"):
        fingerprint(pa.table(columns | {"y": [0]}), features=features)


def test_an_array_may_hold_the_lists_or_their_elements():
    frame, y = NESTED.select(["age", "pair"]).to_pandas(), NESTED["y"]
    flat = FLAT.select(["age", "pair[0]", "pair[1]"]).to_pandas().to_numpy()
    for trained_on in (frame, frame.to_numpy()):
        model = GradientBoostingClassifier(3, n_iter_no_change=1).fit(
            trained_on, y, X_val=frame.to_numpy(), y_val=y
        )
        assert model.n_features_in_ == 3
        assert np.array_equal(model.predict_proba(frame.to_numpy()), model.predict_proba(frame))
        assert np.array_equal(model.predict_proba(flat), model.predict_proba(frame))


def test_the_model_remembers_its_lists(tmp_path):
    model = GradientBoostingClassifier(n_estimators=3).fit(NESTED.drop_columns("y"), NESTED["y"])
    model.save(path := tmp_path / "model.json")
    longer = NESTED.set_column(2, "embedding", pa.array([[0.5] * 4] * len(NESTED)))
    for each in (disttree.load(path), pickle.loads(pickle.dumps(model))):
        assert each.to_sql() == model.to_sql()
        with pytest.raises(DisttreeError, match="has a list of 4 elements, but the model's lists have 3"):
            each.predict(longer)
    with pytest.raises(DisttreeError, match="has a list of 4 elements"):
        GradientBoostingClassifier(n_iter_no_change=2).fit(NESTED, "y", X_val=longer, y_val="y")
    path.write_text(path.read_text().replace('["embedding",1]', '["embedding",2]'))
    with pytest.raises(DisttreeError, match=r"`nesting` of 'embedding\[1\]'"):
        disttree.load(path)


def test_a_column_cannot_stand_in_for_a_field_beside_it():
    table = pa.table({"s": [{"a": 0}, {"a": 1}], "y": [0, 1]})
    both = table.append_column("s.a", [[1, 0]])
    with pytest.raises(DisttreeError, match="Two things would be called"):
        DecisionTreeClassifier().fit(table, "y").predict(both)
    with pytest.raises(DisttreeError, match="Two things would be called"):
        fingerprint(both, "s.a")
    assert fingerprint(both, features=["s.a"]) == fingerprint(both.drop_columns("s"))
    with pytest.warns(DisttreeWarning, match="The target 's.a' is also a feature"):
        fingerprint(table, pd.Series([0, 1], name="s.a"))


def test_a_row_of_dicts_is_predicted_as_among_others():
    frame = pd.DataFrame({"c": [{"a": 1}, {"a": 2}, {"b": 1}, {}, None], "y": list("uvwxx")})
    model = DecisionTreeClassifier().fit(frame, "y")
    with pytest.warns(DisttreeWarning, match="No row has 'c.[ab]'"):
        assert [model.predict(frame[row : row + 1])[0] for row in range(5)] == list("uvwxx")
    assert model.predict(pd.DataFrame({"c": [np.nan]})).tolist() == ["x"]
    with pytest.raises(DisttreeError, match="not dicts or lists of one type"):
        model.predict(pd.DataFrame({"c": [{"a": 1, "b": "s"}, {"a": 1, "b": 1}]}))
    with pytest.raises(DisttreeError, match=r"no column 'c\.b'"):
        model.predict(pa.table({"c": [{"a": 1}]}))


def test_sets_have_no_order_to_learn_from():
    frame = pd.DataFrame({"c": [None, {0, 8}, {8, 0}], "x": 1, "y": [0, 0, 1]})
    with pytest.warns(DisttreeWarning, match="'c' is left out"):
        assert fingerprint(frame) == fingerprint(frame[["x", "y"]])
