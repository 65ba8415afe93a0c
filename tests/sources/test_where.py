"""Filters keep the rows that DuckDB keeps, and skip the files and row groups that cannot hold any."""

import datetime as dt
import json
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disttree import DecisionTreeClassifier, DisttreeError, Files
from disttree.sources import open_source
from disttree.sources.base import Request
from tests.helpers import tables
from tests.helpers.command import output, refusal

ROWS = np.arange(60)
TABLE = pa.table(
    {
        "id": ROWS,
        "i": pa.array(ROWS // 4 - 3, pa.int8(), mask=ROWS % 7 == 0),
        "big": ROWS // 10 + 2**53,
        "f": pa.array(np.where(ROWS % 9 == 0, np.nan, ROWS // 6 / 10), pa.float32(), mask=ROWS % 11 == 0),
        "money": pa.array([Decimal(int(row)) / 4 for row in ROWS], pa.decimal128(9, 2)),
        "a b": pa.array(np.array(["it's", "b", "c"])[ROWS // 20], mask=ROWS % 8 == 0).dictionary_encode(),
        "day": [dt.date(2024, 1, 1 + int(row) // 3) for row in ROWS],
        "at": pa.array(ROWS * 3600, pa.timestamp("s", "Asia/Tokyo")),
        "ok": pa.array(ROWS % 2 == 0, mask=ROWS % 5 == 0),
        "part": ROWS % 3,
    }
)
LITERALS = {
    "i": ["-200", "-3", "2", "2.5", "300"],
    "big": [str(2**53 + 1), str(2**53 + 3)],
    "f": ["0", "0.3", "0.55"],
    "money": ["1.25", "1.251", "7"],
    '"a b"': ["'it''s'", "'b'", "'bb'"],
    "day": ["'2024-01-05'", "date '2024-01-11'"],
    '"at"': ["'1970-01-01 20:00:00'", "'1970-01-02 00:00:00.5+00:00'"],
    "ok": ["true", "false"],
    "part": ["0", "1", "1.5"],
}


def _tests(column):
    value = st.sampled_from(LITERALS[column])
    forms = st.sampled_from(
        [f"{{0}} {sign} {{1}}" for sign in ("=", "<>", "<", "<=", ">", ">=")]
        + ["{1} < {0}", "{0} is null", "{0} is not null", "{0} in ({1}, {2})", "{0} not in ({1})"]
        + ["{0} between {1} and {2}", "{0} not between {1} and {2}"]
    )
    return st.builds(str.format, forms, st.just(column), value, value)


TRUTHS = ["({}) is not true", "not ({}) is true", "({}) is false", "({}) is not false"]
TRUTHS = ["({}) is not true", "not (({}) is true)", "({}) is false", "({}) is not false"]
FILTERS = st.recursive(
    st.sampled_from(list(LITERALS)).flatmap(_tests) | st.sampled_from(["ok", "i < part"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{} and {}", "({} or {})", "not ({}) or {}", *TRUTHS]), inner, inner
    ),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("where")
    pq.write_to_dataset(TABLE, path, ["part"], row_group_size=4)
    return path


@pytest.fixture(scope="module")
def oracle():
    with duckdb.connect() as connection:
        connection.register("given", TABLE)
        connection.sql("set timezone = 'Asia/Tokyo'")
        connection.sql("create table t as select * replace (if(isnan(f), null, f) as f) from given")
        yield connection


def kept(path, where):
    rows = open_source(Files(path, where=where)).select(Request(["id"]))
    return sorted(
        value for each in rows.partitions for batch in each.batches() for value in batch["id"].to_pylist()
    )


@settings(max_examples=250)
@given(where=FILTERS)
def test_rows_are_those_that_duckdb_keeps(folder, oracle, where):
    assert kept(folder, where) == [
        row for (row,) in oracle.sql(f"select id from t where {where} order by 1").fetchall()
    ]


@pytest.mark.parametrize(
    ("where", "same"),
    [
        ('(i == 2) & ~(`a b` != "b") | (id in [1])', "i = 2 AND \"a b\" = 'b' OR id = 1"),
        ("1 < i <= 4", "i between 2 and 4"),
        ("day >= 2024-01-19", "id >= 54"),
    ],
)
def test_pythons_spellings_mean_the_same(folder, where, same):
    assert kept(folder, where) == kept(folder, same) != []


def test_what_cannot_match_is_not_read(tmp_path):
    table = tables.class_table().sort_by("count")
    for month in ("01", "02", "12"):
        tables.write_parts(table, tmp_path / f"data/month={month}", 1, row_group_size=250)
    (tmp_path / "data/month=12/part-000.parquet").write_bytes(b"still being written")
    flags = ("--target", "label", "--ignore", "month", "--out", tmp_path / "model.json")
    output(
        "train", tmp_path / "data", *flags, "--where", "month <= 11 and count < 3", "--report", tmp_path / "r"
    )
    report, expected = json.loads((tmp_path / "r").read_text()), table.filter(table["count"].to_numpy() < 3)
    n_groups = -(-len(expected) // 250)
    assert (report["files_read"], report["files_skipped"], report["row_groups_skipped"]) == (
        2,
        1,
        24 - 2 * n_groups,
    )
    assert (report["rows_read"], report["rows"]) == (500 * n_groups, 2 * len(expected))
    assert report["rows_left_out"] == {"where": report["rows_read"] - report["rows"]}
    assert report["fingerprint"] == DecisionTreeClassifier(max_depth=10).fit(expected, "label").fingerprint_


def test_csv_and_workers_filter_alike(tmp_path, client):
    TABLE.to_pandas().to_csv(tmp_path / "data.csv", index=False)
    model = DecisionTreeClassifier(features=["id"]).fit(
        Files(tmp_path / "data.csv", where="money < 5"), "part"
    )
    assert model.fingerprint_ == DecisionTreeClassifier(features=["id"]).fit(TABLE[:20], "part").fingerprint_
    with pytest.raises(DisttreeError, match="Name a column"):
        model.fit(Files(tmp_path / "data.csv", where="money < 5"), ROWS)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("__import__('os').system('touch ran')", "found '(' at character 11"),
        ("i + 1 > 2", "found '+' at character 3"),
        ("i >", "found its end"),
        ("", "expected a value"),
        ("i = null", "write `is null`"),
        ("(" * 500 + "ok" + ")" * 500, "levels of brackets"),
        ("mony > 1", "Did you mean 'money'?"),
        ("`a b` = 5", "single quotes"),
        ("day > 'soon'", "which is date32"),
        ("day > 'now'", "which is date32"),
        ("i < day", "Compare it with a value"),
        ("part = 9", "No row passes the filter"),
        ("id = 7 and id = 8", "No row passes the filter"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_filter_gets_one_line(folder, tmp_path, monkeypatch, where, words):
    monkeypatch.chdir(tmp_path)
    assert words in refusal("train", folder, "--target", "part", "--out", "model.json", "--where", where)
    assert not list(tmp_path.iterdir())


def test_a_vast_literal_lies_beyond_every_value(folder):
    assert kept(folder, "id < 1e999 and money > -1e999") == list(ROWS)
    assert kept(folder, "id = 1e999") == []
