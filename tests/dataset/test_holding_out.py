"""A filter cuts any input in two, and the fit is the one that two separate inputs give."""

import json
from pkgutil import resolve_name

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import disttree
from disttree import DecisionTreeClassifier, DisttreeError, Files, GradientBoostingClassifier
from disttree.sources import open_split
from tests.helpers import lakes, tables
from tests.helpers.command import output, refusal
from tests.helpers.reading import columns

ROWS = np.arange(900)
TABLE = (
    tables.class_table(len(ROWS))
    .drop_columns("when")
    .append_column("month", pa.array(ROWS % 4 + 1, mask=ROWS % 11 == 0))
    .append_column("w", pa.array(ROWS % 3 + 1.0))
)
IS_HELD = (ROWS % 4 == 3) & (ROWS % 11 != 0)
REST, HELD = TABLE.filter(~IS_HELD), TABLE.filter(IS_HELD)
FEATURES = ["size", "count", "colour"]
TRAIN = ("train", "data", "--target", "label", "--out", "model.json", "--features", ",".join(FEATURES))


def tree():
    return DecisionTreeClassifier(max_depth=10, features=FEATURES)


def by_hand(estimator, rest=REST, held=HELD):
    return estimator.fit(rest, "label", "w", X_val=held, sample_weight_val="w")


@pytest.fixture(scope="module")
def expected():
    return by_hand(tree())


@pytest.fixture
def hive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_to_dataset(TABLE, "data", ["month"])
    return "data"


def _csv(folder):
    pyarrow.csv.write_csv(TABLE, folder / "rows.csv")
    return folder / "rows.csv"


def _delta(folder):
    write_deltalake(folder / "table", TABLE, partition_by=["month"])
    return folder / "table"


def _iceberg(folder):
    table = lakes.iceberg_table(folder, TABLE.schema)
    for part in (REST, HELD):
        table.append(part)
    return table


INPUTS = {
    "hive": lambda folder: folder / "data",
    "csv": _csv,
    "delta": _delta,
    "iceberg": _iceberg,
    "pandas": lambda _: TABLE.to_pandas(),
    "dask": lambda _: dd.from_pandas(TABLE.to_pandas(), 3),
    "stream": lambda _: TABLE.to_reader(100),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_rows_with_no_value_are_trained_on(kind, hive, tmp_path, expected):
    fitted = tree().fit(INPUTS[kind](tmp_path), "label", "w", validate_where="month = 4")
    assert (fitted.metadata_["rows"], fitted.report_["validation"]["rows"]) == (len(REST), len(HELD))
    assert fitted.report_["validation"] == expected.report_["validation"]
    assert fitted.fingerprint_ == expected.fingerprint_


def test_a_spark_dataframe(spark, tmp_path, expected):
    frame = spark.read.parquet(str(tables.write_parts(TABLE, tmp_path, 2)))
    assert tree().fit(frame, "label", "w", validate_where="month = 4").fingerprint_ == expected.fingerprint_


def test_a_dask_cluster(client, hive, tmp_path, expected):
    fitted = tree().fit(tmp_path / hive, "label", "w", validate_where="month = 4")
    assert fitted.fingerprint_ == expected.fingerprint_


def test_boosting_stops_by_the_rows_and_arrays_that_match():
    def booster():
        return GradientBoostingClassifier(n_iter_no_change=2, learning_rate=1.0, features=FEATURES)

    frame, expected = TABLE.to_pandas(), by_hand(booster())
    fitted = booster().fit(
        frame[[*FEATURES, "month"]], frame["label"], frame["w"], validate_where="month > 3"
    )
    assert fitted.fingerprint_ == expected.fingerprint_
    assert fitted.model_.history == expected.model_.history
    assert fitted.n_estimators_ < 20


def test_the_command_holds_out_within_where_and_records_a_filter_for_its_rows(hive):
    flags = ("--where", "count < 3 or count > 5", "--validate-where", "month = 4", "--weight", "w", "--json")
    facts = json.loads(output(*TRAIN, *flags))
    is_kept = ~np.isin(TABLE["count"], [3, 4, 5])
    rest, held = TABLE.filter(is_kept & ~IS_HELD), TABLE.filter(is_kept & IS_HELD)
    assert (facts["rows"], facts["validation"]["rows"]) == (len(rest), len(held))
    assert facts["fingerprint"] == by_hand(tree(), rest, held).fingerprint_
    recorded = disttree.load("model.json").metadata_["source"]["where"]
    assert len(columns(Files(hive, where=recorded))["w"]) == len(rest)


@pytest.mark.parametrize(
    ("kind", "looking"),
    [
        ("hive", "choice.list_files"),
        ("delta", "tables.delta._at_version"),
        ("iceberg", "tables.iceberg._chosen"),
    ],
)
def test_a_write_just_after_the_first_look_reaches_neither_side(kind, looking, hive, tmp_path, monkeypatch):
    data, waiting, look = INPUTS[kind](tmp_path), [HELD], resolve_name(f"disttree.sources.{looking}")
    write = {
        "hive": lambda rows: pq.write_to_dataset(rows, data, ["month"]),
        "delta": lambda rows: write_deltalake(data, rows, mode="append"),
        "iceberg": lambda rows: data.append(rows),
    }[kind]

    def look_and_write(*arguments):
        found = look(*arguments)
        if waiting:
            write(waiting.pop())
        return found

    monkeypatch.setattr(f"disttree.sources.{looking}", look_and_write)
    rest, held = open_split(data, "month = 4")
    assert not waiting
    assert (len(columns(rest)["w"]), len(columns(held)["w"])) == (len(REST), len(HELD))
    assert held.lineage()["files"] == 1  # the others are not even opened


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["month = 9"], "No row matches --validate-where (month = 9)"),
        (["w > 0"], "Every row matches --validate-where (w > 0)"),
        (["month = 4", "--where", "month < 4"], "No row matches --validate-where"),
        (["month = 4", "--where", "w > 9"], "no rows to train or validate on"),
        (["size is null", "--target", "size"], "'size' is missing in every row that matches"),
        (["mnth = 4"], "Did you mean 'month'?"),
        (["month = 4) or (w = 1"], "Cannot read the filter 'month = 4) or (w = 1'"),
        ([""], "Cannot read the filter ''"),
        (["month = 4", "--validate", "data"], "Give only one of them"),
        (["month = 4", "--cv", "3"], "--validate-where and --cv"),
        (["month = 4", "--algorithm", "boosting", "--validation-fraction", "0.2"], "--validation-fraction"),
        (["month = 4", "--algorithm", "forest"], "--validate-where does not apply to --algorithm forest"),
    ],
)
def test_the_command_refuses(hive, flags, words):
    assert words in refusal(*TRAIN, "--validate-where", *flags)


def test_fit_refuses():
    with pytest.raises(DisttreeError, match="Leave out `X_val`"):
        tree().fit(TABLE, "label", X_val=HELD, validate_where="month = 4")
    with pytest.raises(DisttreeError, match="Give a filter as text"):
        tree().fit(TABLE, "label", validate_where=IS_HELD)
    with pytest.raises(DisttreeError, match="No row matches `validate_where`"):
        tree().fit(TABLE, "label", validate_where="month = 9")
    with disttree.Dataset(TABLE, "label") as data, pytest.raises(DisttreeError, match="encoded already"):
        tree().fit(data, validate_where="month = 4")
