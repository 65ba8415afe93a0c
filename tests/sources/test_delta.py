"""A Delta table trains the tree of its current rows."""

import datetime as dt
import json
import os
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, WriterProperties, write_deltalake

import disttree
from disttree import DecisionTreeClassifier, Delta, DisttreeError, Files
from disttree._native.tuning import tuned
from tests.helpers import lakes
from tests.helpers.command import output, refusal, run
from tests.helpers.faults import after_pass
from tests.helpers.lakes import assert_same, delta_rows, in_any_order, rows
from tests.helpers.reading import columns, fingerprint

MAPPED = {"delta.columnMapping.mode": "name"}


@pytest.fixture
def table(tmp_path):
    """Version 0 and version 1 each add a file."""
    for seed in (0, 1):
        write_deltalake(tmp_path / "t", rows(seed=seed), mode="append")
    return tmp_path / "t"


def test_every_kind_of_commit_and_every_version(table):
    DeltaTable(table).delete("count = 3")
    DeltaTable(table).update({"size": "size + 1"}, predicate="colour = 'red'")
    DeltaTable(table).create_checkpoint()
    write_deltalake(
        table, rows(seed=2).append_column("late", [np.arange(600.0)]), mode="append", schema_mode="merge"
    )
    DeltaTable(table).optimize.compact()
    for version in range(6):
        assert_same(Delta(table, version), delta_rows(table, version))
    assert len(delta_rows(table)) < 1800
    for early in range(3):  # as when the log is cleaned up
        (table / f"_delta_log/{early:020d}.json").unlink()
    for latest in (table, f"{table}/", table.as_uri(), Files(table), DeltaTable(table)):
        assert fingerprint(latest) == fingerprint(delta_rows(table))
    assert fingerprint(DeltaTable(table, 3)) == fingerprint(delta_rows(table, 3))
    with pytest.raises(DisttreeError, match="Cannot read the Delta table"):
        fingerprint(Delta(table, 1))


@pytest.mark.parametrize("configuration", [{}, MAPPED])
def test_partition_values_keep_their_types(tmp_path, configuration):
    values = {
        "text": pa.array(["a b/c=d%20", "07", None, "é"]),
        "number": pa.array([-1, 10, 2, None], pa.int16()),
        "day": pa.array([dt.date(2024, 2, 29), None, dt.date(1969, 1, 1), dt.date(2024, 3, 1)]),
        "flag": pa.array([True, False, None, True]),
        "price": pa.array([Decimal("1.50"), None, Decimal("12.25"), Decimal("0.10")], pa.decimal128(6, 2)),
        "moment": pa.array([1, 10**15, None, 5 * 10**6], pa.timestamp("us", "UTC")),
    }
    flat = pa.table(values | {"y": list("abab")})
    write_deltalake(tmp_path, flat, partition_by=list(values), configuration=configuration)
    assert_same(tmp_path, flat)
    for where in ("text = '07'", "number >= 2", "day is null", "price < 1.5 or not flag = true"):
        assert in_any_order(Delta(tmp_path, where=where)) == in_any_order(in_file(tmp_path, flat, where))
    assert (
        DecisionTreeClassifier().fit(Delta(tmp_path, where="number >= 2"), "y").report_["files_skipped"] == 2
    )


def in_file(folder, flat, where):
    pq.write_table(flat, path := folder.parent / f"{folder.name}.parquet")
    return Files(path, where=where)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_columns_follow_their_renames(tmp_path, mode):
    flat = pa.table({"a": [1, 2, 3], "b": [7, 8, 9], "c": [0, 0, 1], "p": list("xyx"), "y": list("aab")})
    inner = pa.array([{"u": 1.5, "v": "k"}, None, {"u": 2.5, "v": None}])
    write_deltalake(tmp_path, flat.append_column("s", inner), partition_by=["p"], configuration=MAPPED)

    def change(fields):
        a, b, c, _, _, s = fields
        a["name"], b["name"], s["name"], s["type"]["fields"][0]["name"] = "b", "a", "t", "w"
        c["metadata"] = {
            "delta.columnMapping.id": 99,
            "delta.columnMapping.physicalName": "col-new",
        }  # made anew

    lakes.change_schema(
        tmp_path, change, **{"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "99"}
    )
    expected = {"b": [1, 2, 3], "a": [7, 8, 9], "c": pa.nulls(3, pa.int64()), "p": flat["p"], "y": flat["y"]}
    expected = pa.table(expected | {"t": [{"w": 1.5, "v": "k"}, None, {"w": 2.5, "v": None}]})
    assert_same(tmp_path, expected)
    assert columns(Delta(tmp_path, where="b = 2 or t.w > 2"))["a"] in ([8, 9], [9, 8])
    assert sorted(columns(Delta(tmp_path, 0, where="b = 8"))["a"]) == [2]


@pytest.fixture
def with_vectors(tmp_path):
    """Three files of several row groups, with one kind of deletion vector each; and the rows left."""
    random, left, folder = np.random.default_rng(0), [], tmp_path / "t"
    options = {"configuration": {"delta.enableDeletionVectors": "true"}, "mode": "append"}
    for seed, kind in enumerate("iup"):
        write_deltalake(
            folder, rows(seed=seed), writer_properties=WriterProperties(max_row_group_size=100), **options
        )
        add, deleted = (
            lakes.actions(folder, "add")[-1],
            [*random.choice(400, 90, replace=False), *range(500, 600)],
        )
        lakes.delete_by_vector(folder, add, deleted, kind)
        left.append(pq.read_table(folder / add["path"]).take(np.setdiff1d(range(600), deleted)))
    return folder, pa.concat_tables(left)


def test_deletion_vectors(with_vectors):
    folder, left = with_vectors
    assert in_any_order(delta_rows(folder)) == in_any_order(left)
    with tuned(partition_rows=250, batch_rows=64):
        assert_same(folder, left)
        assert_same(
            Delta(folder, where="size > 2 or size < -2.5"), in_file(folder, left, "size > 2 or size < -2.5")
        )
    model = DecisionTreeClassifier(max_depth=1).fit(folder, "y")
    assert (model.report_["rows_read"], model.report_["rows_left_out"]) == (len(left), {})
    lone_leaf = DecisionTreeClassifier(min_samples_split=10**6).fit(folder, "y")
    assert len(lone_leaf.predict(folder)) == len(left)


def test_a_damaged_deletion_vector_is_an_error(with_vectors):
    path = next(with_vectors[0].glob("ab/*.bin"))
    path.write_bytes(path.read_bytes()[:-9] + b"\xff" + path.read_bytes()[-8:])
    with pytest.raises(DisttreeError, match=f"deletion vector in {path} is damaged"):
        fingerprint(with_vectors[0])


def test_on_dask_and_spark(with_vectors, client, spark):
    for engine in (client, spark):
        with disttree.use_engine(engine):
            found = fingerprint(with_vectors[0], max_depth=3)
        assert found == fingerprint(with_vectors[1], max_depth=3)


def test_statistics_skip_files_but_no_rows(tmp_path):
    flat = pa.table(
        {
            "n": [1, 2, 3, None],
            "t": pa.array([1500, 2999, 10**9, None], pa.timestamp("us", "UTC")),
            "s": ["a" * 80 + "b", "a" * 80 + "z", "c", None],
            "f": pa.array([0.1, np.nan, 0.3, None], pa.float32()),
            "d": pa.array([Decimal(10**20 + n) for n in range(4)], pa.decimal128(30, 0)),
            "in": [{"x": n} for n in range(4)],
            "y": list("abab"),
        }
    )
    for index in range(4):
        write_deltalake(tmp_path, flat.slice(index, 1), mode="append")
    filters = ["n = 2", "n in (1, 3)", "n != 1", "n is null", "t > '1970-01-01 00:00:00.0029'", "f = 0.1"]
    filters += [f"s = '{'a' * 80}z'", "f is null", f"d = {10**20 + 1}", '"in.x" >= 2', "n < 1.5 or s > 'b'"]
    for where in filters:
        assert in_any_order(Delta(tmp_path, where=where)) == in_any_order(in_file(tmp_path, flat, where)), (
            where
        )
    (tmp_path / lakes.actions(tmp_path, "add")[0]["path"]).unlink()  # so it cannot have been opened
    for where in ("n > 1", '"in.x" in (1, 2)', "s >= 'c' or n = 2"):
        assert (
            DecisionTreeClassifier().fit(Delta(tmp_path, where=where), "y").metadata_["source"]["files"] <= 3
        )
    with pytest.raises(DisttreeError, match="No row passes the filter"):
        fingerprint(Delta(tmp_path, where='"in.x" > 7'))


@tuned(reread_bytes=0)  # so that the second pass reads again
def test_a_commit_in_mid_fit_changes_nothing(table):
    before = fingerprint(table)
    with after_pass("profile", lambda: write_deltalake(table, rows(seed=5), mode="overwrite")):
        assert fingerprint(table) == before
    assert fingerprint(table) == fingerprint(rows(seed=5)) != before


def test_going_back_by_time(table):
    for version, day in enumerate((1, 3)):
        moment = dt.datetime(2024, 1, day, tzinfo=dt.UTC).timestamp()
        os.utime(table / f"_delta_log/{version:020d}.json", (moment, moment))
    times = {"2024-01-01": 0, "2024-01-03T00:30+01:00": 0, dt.datetime(2024, 1, 3): 1, "2030-01-01 12:00": 1}
    for timestamp, version in times.items():
        assert len(columns(Delta(table, timestamp=timestamp))["y"]) == 600 * (version + 1)
    with pytest.raises(DisttreeError, match="no version as old as 2023-12-31"):
        fingerprint(Delta(table, timestamp="2023-12-31"))


def test_times_that_the_commits_record_come_first(table):
    for version, path in enumerate(sorted(table.glob("_delta_log/*.json"))):
        lines = list(map(json.loads, path.read_text().splitlines()))
        for line in lines:
            line.get("commitInfo", {})["inCommitTimestamp"] = (version + 1) * 86_400_000
            line.get("metaData", {})["configuration"] = {"delta.enableInCommitTimestamps": "true"}
        path.write_text("\n".join(map(json.dumps, lines)))
    assert len(columns(Delta(table, timestamp="1970-01-02T12:00"))["y"]) == 600
    with pytest.raises(DisttreeError, match="no version as old"):
        columns(Delta(table, timestamp="1970-01-01T12:00"))


def test_widened_types(tmp_path):
    write_deltalake(
        tmp_path,
        pa.table({"n": pa.array([1, 2], "int32"), "f": pa.array([0.1, 0.7], "float32"), "y": [0, 1]}),
    )
    lakes.require_features(tmp_path, "typeWidening")

    def widen(fields):
        fields[0]["type"], fields[1]["type"] = "long", "double"

    lakes.change_schema(tmp_path, widen)
    assert columns(Delta(tmp_path, where="f > 0.1"))["f"] == np.float32([0.1, 0.7]).tolist()


def test_what_cannot_be_read_is_refused_by_name(table, tmp_path, monkeypatch):
    cases = {
        "Give only one": Delta(table, 0, "2024-01-01"),
        "version is '1'": Delta(table, "1"),
        "Cannot read the Delta table": Delta(table, 9),
        "no ISO 8601 time": Delta(table, timestamp="01/02/2024"),
        "no Delta table at": Delta(tmp_path),
        "no column 'siz'": Delta(table, where="siz > 1"),
    }
    for words, data in cases.items():
        with pytest.raises(DisttreeError, match=words):
            fingerprint(data)
    with pytest.raises(DisttreeError, match="A table's rows have no order"):
        fingerprint(table, np.zeros(1200))
    for feature in ("variantShredding-preview", "futureFeature"):
        lakes.require_features(table, "timestampNtz", "variantType", feature)
        with pytest.raises(DisttreeError, match=feature):
            fingerprint(table)
    for module in ("disttree.sources.tables.delta", "disttree._io.delta_tables"):
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "pip install 'disttree[delta]'" in refusal("check", table)


def test_an_empty_table(tmp_path):
    DeltaTable.create(tmp_path, rows().schema)
    with pytest.raises(DisttreeError, match="The data is empty"):
        fingerprint(tmp_path)
    assert len(DecisionTreeClassifier().fit(rows(), "y").predict(tmp_path)) == 0


def test_every_command(table, tmp_path):
    model = tmp_path / "model.json"
    output(
        "train",
        table,
        "--target",
        "y",
        "--out",
        model,
        "--table-version",
        0,
        "--where",
        "count > 0",
        "--validate",
        table,
    )
    first = rows().filter(pc.field("count") > 0)
    source = disttree.load(model).metadata_["source"]
    assert source == {
        "format": "delta",
        "table": str(table),
        "version": 0,
        "files": 1,
        "where": "count > 0",
    } | {"bytes": lakes.actions(table, "add")[0]["size"]}
    assert disttree.load(model).metadata_["rows"] == len(first)
    for command in (
        ["evaluate", model, table, "--target", "y"],
        ["check", table],
        ["check", table, "--model", model],
    ):
        assert json.loads(output(*command, "--json"))["rows"] == 1200
        assert json.loads(output(*command, "--json", "--table-version", 0))["rows"] == 600
    assert output("rank", table, "--target", "y") != output(
        "rank", table, "--target", "y", "--table-version", 0
    )
    assert "no version as old" in refusal("check", table, "--timestamp", "2001-01-01")
    assert "Give only one" in refusal("check", table, table, "--table-version", 0)


def test_predictions_go_to_a_table_in_one_commit(table, tmp_path):
    (tree := DecisionTreeClassifier(max_depth=3).fit(table, "y")).save(tmp_path / "model.json")
    out = tmp_path / "scores"
    predict = ("predict", tmp_path / "model.json", table, "--out", out)
    with tuned(partition_rows=100):
        for _ in range(2):
            output(*predict, "--delta", "append", "--keep", "when")
    assert (DeltaTable(out).version(), len(delta_rows(out))) == (1, 2400)
    expected = pa.table({"when": columns(table)["when"], "prediction": tree.predict(table)})
    assert in_any_order(Delta(out, 0)) == in_any_order(expected)
    assert "It is as it was" in run(*predict, "--delta", "append", "--proba").err
    assert run(*predict, "--delta", "overwrite", "--require", "rows>=5000").code == 3
    assert "Add --delta append" in refusal(*predict)
    assert DeltaTable(out).version() == 1
    output(*predict, "--delta", "overwrite", "--proba")
    assert (DeltaTable(out).version(), delta_rows(out).shape) == (2, (1200, 4))
    assert "would replace the input" in refusal(*predict[:-1], table, "--delta", "append")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/notes.txt").touch()
    assert "is not a Delta table" in refusal(*predict[:-1], tmp_path / "other", "--delta", "append")


def test_kept_values_reach_the_table_unchanged_or_not_at_all(tmp_path):
    times = {name: pa.array([step, 2 * step], "timestamp[ns]") for name, step in (("us", 1000), ("ns", 1001))}
    pq.write_table(
        flat := pa.table(times | {"u": pa.array([1, 200], "uint8"), "y": [0, 1]}), tmp_path / "in.parquet"
    )
    DecisionTreeClassifier().fit(flat, "y").save(tmp_path / "model.json")
    predict = (
        "predict",
        tmp_path / "model.json",
        tmp_path / "in.parquet",
        "--out",
        tmp_path / "t",
        "--delta=overwrite",
    )
    output(*predict, "--keep", "us,u")
    assert "Delta cannot hold the values of 'ns'" in run(*predict, "--keep", "ns").err
    pq.write_table(flat.append_column("s", flat.select(["ns"]).to_struct_array()), tmp_path / "in.parquet")
    assert "Delta cannot hold the values of 's'" in run(*predict, "--keep", "s").err
    assert delta_rows(tmp_path / "t")["u"].to_pylist() == [1, 200]


def test_in_an_object_store(with_vectors, object_store, client, tmp_path):
    import s3fs

    (folder, left), options = with_vectors, object_store.options
    s3fs.S3FileSystem(**options).put(str(folder), "bucket/a table", recursive=True)
    model = DecisionTreeClassifier().fit("s3://bucket/a table", "y", storage_options=options)
    assert model.fingerprint_ == fingerprint(left)
    model.save(tmp_path / "model.json")
    assert object_store.SECRET not in (tmp_path / "model.json").read_text()
    assert len(
        columns(Delta("s3://bucket/a table", timestamp="2999-01-01", storage_options=options))["y"]
    ) == len(left)
    flags = [f"--storage-option={key}={value}" for key, value in options.items()]
    output(
        "predict", tmp_path / "model.json", folder, "--out", "s3://bucket/out", "--delta", "append", *flags
    )
    assert len(columns(Delta("s3://bucket/out", storage_options=options))["prediction"]) == len(left)


def test_a_pandas_index_and_an_awkward_path(tmp_path):
    frame, folder = rows().to_pandas().sample(frac=0.5, random_state=0), tmp_path / "my lake é"
    write_deltalake(folder, frame)
    assert "__index_level_0__" in delta_rows(folder).column_names
    assert fingerprint(DeltaTable(folder)) == fingerprint(frame)


def test_an_arrow_dataset_of_a_table_s_files_gets_a_warning(table):
    with pytest.warns(disttree.DisttreeWarning, match=f"{table} is a Delta table"):
        assert DecisionTreeClassifier().fit(ds.dataset(table), "y").metadata_["source"]["files"] == 2
    assert fingerprint(DeltaTable(table).to_pyarrow_dataset()) == fingerprint(table)


def test_outputs_that_would_harm_a_table_or_its_library(table, tmp_path):
    log = table / f"_delta_log/{0:020d}.json"
    assert "would replace the input" in refusal("train", table, "--target", "y", "--out", log)
    output("train", table, "--target", "y", "--out", model := tmp_path / "model.json")
    outcome = run("predict", model, table, "--out", tmp_path / "o[1]", "--delta", "append")
    assert outcome.code == 0 or "Cannot write to the Delta table" in outcome.err
