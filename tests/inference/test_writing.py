"""Predictions written from Python and into hive partitions, as DuckDB, pyarrow and Spark read them back."""

import datetime as dt
from decimal import Decimal
from functools import cache
from itertools import permutations
from pathlib import Path

import dask.dataframe as dd
import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import disttree
from disttree import DisttreeError, DisttreeWarning
from disttree.inference import partitioning, parts
from tests.helpers import tables
from tests.helpers.layouts import contents, everywhere, lay_out, tiny_tree

TEXTS = [
    "a/b",
    "..",
    "x=1",
    "50%",
    "%41",
    "a b+c",
    "é日本",
    "it's",
    'q"\\',
    "*?[x]",
    "a\nb",
    "NULL",
    "_h",
    None,
]
KEYS = {
    "text": pa.array(TEXTS),
    "integer": pa.array([7, -3, None]),
    "float": pa.array([1.5, -2.0, None]),
    "boolean": pa.array([True, False, None]),
    "date": pa.array([dt.date(2024, 2, 29), dt.date(1969, 1, 1), None]),
    "timestamp": pa.array([dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, 6, 30, 0, 500), None]),
    "zoned": pa.array([0, 3_600_000_000, None], pa.timestamp("us", "Asia/Tokyo")),
    "decimal": pa.array([Decimal("1.10"), Decimal("20.00"), None]),
}
tree = cache(tiny_tree)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def keyed(x=1, **keys):
    """The tree predicts "a" where x is 1, and "b" where it is 4."""
    n_rows = len(next(iter(keys.values())))
    return pa.table({"id": range(n_rows), "x": [x] * n_rows, **keys})


def read(folder, columns):
    query = f"SELECT {columns} FROM read_parquet('{folder}/**/*.parquet') ORDER BY ALL"
    return duckdb.sql(query).fetchall()


@pytest.mark.parametrize("kind", KEYS)
def test_values_come_back_from_the_folders_names(kind):
    keys = KEYS[kind]
    written = tree().write_predictions(keyed(k=keys), "out", keep="id", partition_by="k")
    assert sorted(path.name for path in Path("out").iterdir()) == ["_SUCCESS", *written["partitions"]]
    assert len(written["partitions"]) == len(keys)
    read_as = pa.string() if kind == "decimal" else keys.type  # pyarrow parses no decimal in a name
    table = ds.dataset(
        "out", partitioning=ds.partitioning(pa.schema({"k": read_as}), flavor="hive")
    ).to_table()
    assert table.sort_by("id")["k"].cast(keys.type).to_pylist() == keys.to_pylist()
    sql_type = duckdb.from_arrow(pa.table({"k": keys})).types[0]
    found = duckdb.sql(f"FROM read_parquet('out/*/*.parquet', hive_types={{'k': '{sql_type}'}}) ORDER BY id")
    assert pa.table(found)["k"].cast(keys.type).to_pylist() == keys.to_pylist()


def test_what_no_folder_can_stand_for_is_missing():
    with pytest.warns(DisttreeWarning, match="'k' has text that is empty"):
        tree().write_predictions(keyed(k=["", None, "a"]), "text", keep="id", partition_by="k")
    assert read("text", "id, k") == [(0, None), (1, None), (2, "a")]
    floats = keyed(k=[0.0, float("nan"), -0.0, None])
    assert tree().write_predictions(floats, "floats", keep="id", partition_by="k")["rows"] == 4
    assert read("floats", "id, k") == [(0, 0), (1, None), (2, 0), (3, None)]


@everywhere
@pytest.mark.every_stack
def test_only_the_partitions_that_get_rows_are_replaced(tmp_path, scheme, monkeypatch):
    out, by = f"{scheme}{tmp_path}/out", ["year", "the town"]
    first = keyed(year=[1, 1, 2, 2] * 5, **{"the town": ["a", "b"] * 10})
    monkeypatch.setattr(parts, "_HELD_BYTES", 1)
    with tables.tiny_pieces():
        tree().write_predictions(first, out, keep="id", partition_by=by)
    assert pq.read_table("out/year=1/the town=b")["id"].to_pylist() == [1, 5, 9, 13, 17]
    untouched = contents(tmp_path / "out/year=2")
    second = keyed(4, year=[1, 3], **{"the town": ["b", "a"]})
    written = tree().write_predictions(second, out, keep="id", partition_by=by)
    assert written["partitions"] == ["year=1/the town=b", "year=3/the town=a"]
    counts = (
        """SELECT year, "the town", prediction, count(*) FROM 'out/*/*/*.parquet' GROUP BY ALL ORDER BY ALL"""
    )
    assert duckdb.sql(counts).fetchall() == [
        (1, "a", "a", 5),
        (1, "b", "b", 1),
        (2, "a", "a", 5),
        (2, "b", "a", 5),
        (3, "a", "b", 1),
    ]
    assert contents(tmp_path / "out/year=2") == untouched

    before = contents(tmp_path)
    with pytest.raises(DisttreeError, match="20 rows, and `min_rows` is 21"):
        tree().write_predictions(first, out, keep="id", partition_by=by, min_rows=21)
    with pytest.warns(DisttreeWarning, match="no partition of .* was replaced"):
        assert tree().write_predictions(first[:0], out, partition_by=by)["partitions"] == []
    assert contents(tmp_path) == before


def test_the_inputs_own_folders_keep_their_spelling(tmp_path):
    lay_out(tmp_path, "in/x=01/a.parquet", "in/x=04/a.parquet", table=pa.table({"id": [1]}))
    assert tree().write_predictions("in", "out", partition_by="x")["partitions"] == ["x=01", "x=04"]
    one = disttree.Files("in", where="x = 4")
    assert tree().write_predictions(one, "out", partition_by="x")["partitions"] == ["x=04"]
    assert read("out", "prediction") == [("a",), ("b",)]
    with pytest.raises(DisttreeError, match="x=04, which this run would write again as x=4"):
        tree().write_predictions({"x": 4}, "out", partition_by="x")


def test_a_day_is_not_written_again_under_another_type():
    midnight = dt.datetime(2024, 1, 1)
    days = [midnight.date(), midnight, midnight.replace(tzinfo=dt.UTC)]
    for index, (first, second) in enumerate([*permutations(days, 2), (midnight, "2024-01-01")]):
        tree().write_predictions(keyed(k=[first]), f"out{index}", partition_by="k")
        with pytest.raises(DisttreeError, match="would write again as k=2024-01-01"):
            tree().write_predictions(keyed(k=[second]), f"out{index}", partition_by="k")
    tree().write_predictions(keyed(k=[midnight.replace(hour=1)]), "out0", partition_by="k")


def test_a_column_of_the_output_can_partition_it():
    tree().write_predictions(pa.table({"x": [1, 4, 2]}), "out", keep="x", partition_by="prediction")
    assert read("out", "prediction, x") == [("a", 1), ("a", 2), ("b", 4)]


@everywhere
def test_nothing_else_is_replaced_or_mixed_in(tmp_path, scheme):
    def write(name, rows=None, **options):
        return tree().write_predictions(rows or keyed(k=[1], j=[1]), f"{scheme}{tmp_path}/{name}", **options)

    write("by_k", keyed(k=[1, 2]), partition_by="k", keep="id")
    write("plain")
    lay_out(tmp_path, "theirs/k=1/part-0.parquet")
    before = contents(tmp_path)
    for name, options, words in [
        ("by_k", {}, "are partitioned by 'k'"),
        ("by_k", {"partition_by": ["k", "j"]}, "are partitioned by 'k'"),
        ("by_k", {"partition_by": "k"}, "k=2 has other columns .* 'id'"),
        ("plain", {"partition_by": "k"}, "are not partitioned"),
        ("theirs", {"partition_by": "k"}, "not earlier predictions, such as 'k=1/part-0.parquet'"),
    ]:
        with pytest.raises(DisttreeError, match=words):
            write(name, **options)
    assert contents(tmp_path) == before
    with pytest.warns(DisttreeWarning, match="'id' is string in the new partitions, but int64"):
        write("by_k", pa.table({"id": ["a"], "x": [1], "k": [1]}), partition_by="k", keep="id")
    write("by_k", keyed(k=[1, 2]), partition_by="k", proba=True)
    assert read("by_k", "k, probability_a") == [(1, 1), (2, 1)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"partition_by": "kk"}, r"no column 'kk' \(named in `partition_by`\)"),
        ({"partition_by": "nested"}, "Cannot partition by 'nested', which is list"),
        ({"partition_by": "_k"}, "Rename the column"),
        ({"partition_by": "Prediction"}, "would take it for the output's column 'prediction'"),
        ({"partition_by": "long"}, "too long for a folder's name"),
        ({"partition_by": "prediction"}, "and the files none"),
        ({"partition_by": "id"}, "more than 3 folders"),
        ({"partition_by": [1]}, "Give a column's name"),
        ({"partition_by": "x", "out": "out.csv"}, "names a file"),
        ({"of_class": "a"}, "Add `reasons`"),
        ({"reasons": 0}, "`reasons` is 0"),
        ({"delta": "merge"}, "`delta` is 'merge'"),
        ({"out": None}, "Give a path"),
    ],
)
def test_a_wrong_request_leaves_nothing(tmp_path, monkeypatch, options, words):
    monkeypatch.setattr(partitioning, "MOST_PARTITIONS", 3)
    rows = keyed(nested=[[1]] * 4, _k=[1] * 4, Prediction=[1] * 4, long=["/" * 90] * 4)
    with tables.tiny_pieces(1), pytest.raises(DisttreeError, match=words):
        tree().write_predictions(rows, **{"out": "out"} | options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("out", "by"), [("out.parquet", None), ("out", None), ("out", "k")])
def test_a_dask_dataframe_is_written_in_order(out, by):
    frame = pd.DataFrame({"id": range(12), "x": [1, 4, 4] * 4, "k": 1})
    tree().write_predictions(dd.from_pandas(frame, 5), out, keep="id", reasons=1, partition_by=by)
    found = pq.read_table(out).to_pydict()
    assert (found["id"], found["prediction"]) == (list(range(12)), list("abb" * 4))
    assert (found["value_1"], found["effect_1"]) == (list("144" * 4), [-0.5, 0.5, 0.5] * 4)


def test_on_spark(spark, tmp_path):
    rows, out = keyed(k=TEXTS), str(tmp_path / "out")
    pq.write_table(rows, "in.parquet")
    frame = spark.read.parquet(str(tmp_path / "in.parquet")).repartition(2)
    assert set(tree().reasons(frame, 2).drop("id", "k").collect()) == {(1, "x", "1", -0.5, None, None, 0.0)}
    tree().write_explanations(frame, out, keep="id", partition_by="k")
    pq.write_table(keyed(4, k=TEXTS[:1]), "new.parquet")
    with disttree.use_engine(spark):
        tree().write_explanations("new.parquet", out, keep="id", partition_by="k")
    found = spark.read.parquet(out).orderBy("id").select("k", "shap_x").collect()
    assert found == [(TEXTS[0], 0.5), *((text, -0.5) for text in TEXTS[1:])]
    with pytest.raises(DisttreeError, match="would gather a Spark dataframe's rows"):
        tree().write_predictions(frame, "one.parquet")


@pytest.mark.parametrize("kind", KEYS)
def test_a_delta_table_has_only_those_partitions_replaced(kind):
    deltalake, keys = pytest.importorskip("deltalake"), KEYS[kind]
    options = {"keep": "id", "partition_by": "The key", "delta": "overwrite"}
    tree().write_predictions(keyed(**{"The key": keys}), "out", **options)
    tree().write_predictions(keyed(4, **{"The key": keys})[1:], "out", **options)
    found = sorted(pa.table(deltalake.DeltaTable("out").scan()).to_pylist(), key=lambda row: row["id"])
    assert [row["The key"] for row in found] == keys.to_pylist()
    assert [row["prediction"] for row in found] == ["a"] + ["b"] * (len(keys) - 1)


def test_a_value_that_delta_cannot_hold_is_named():
    pytest.importorskip("deltalake")
    rows = keyed(**{"the.time": pa.array([1], pa.timestamp("ns"))})
    with pytest.raises(DisttreeError, match=r"^Delta cannot hold the values of 'the\.time'"):
        tree().write_predictions(rows, "out", keep="the.time", delta="append")


def test_a_delta_table_with_two_partition_columns():
    deltalake = pytest.importorskip("deltalake")

    def write(rows, delta, by=("j", "k")):
        tree().write_predictions(rows, "out", partition_by=by, delta=delta)
        table = pa.table(deltalake.DeltaTable("out").scan()).select(["j", "k", "prediction"])
        return sorted("".join(map(str, row.values())) for row in table.to_pylist())

    write(keyed(j=[1, 1, 2, 2], k=list("pqpq")), "append")
    assert write(keyed(4, j=[1, 2], k=list("pq")), "overwrite") == ["1pb", "1qa", "2pa", "2qb"]
    expected = ["1pa", "1pb", "1qa", "2pa", "2qb"]
    assert write(keyed(j=[1], k=["p"]), "append") == expected
    with pytest.warns(DisttreeWarning, match="no partition"):
        assert write(keyed(j=[1], k=["p"])[:0], "overwrite") == expected
    with pytest.raises(DisttreeError, match="are partitioned by 'j', 'k'"):
        write(keyed(j=[1], k=["p"]), "overwrite", "k")
