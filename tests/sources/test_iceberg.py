"""An Iceberg table trains the tree of its current rows."""

import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog import load_catalog
from pyiceberg.manifest import DataFileContent, FileFormat
from pyiceberg.transforms import BucketTransform, IdentityTransform, MonthTransform, TruncateTransform
from pyiceberg.types import DoubleType, LongType, StringType

import disttree
from disttree import DecisionTreeClassifier, DisttreeError, DisttreeWarning, Files, Iceberg
from disttree._native.tuning import tuned
from tests.helpers import lakes
from tests.helpers.command import installed, output, refusal
from tests.helpers.faults import after_pass
from tests.helpers.lakes import assert_same, iceberg_table, in_any_order, rows
from tests.helpers.reading import columns, fingerprint


@pytest.fixture
def table(tmp_path):
    made = iceberg_table(tmp_path, rows().schema)
    for seed in (0, 1):
        made.append(rows(seed=seed))
    return made


def test_snapshots_tags_and_metadata_files(table):
    table.delete("count = 3")
    table.overwrite(rows(seed=2), "colour = 'red'")
    for each in table.snapshots():
        assert_same(Iceberg(table, each.snapshot_id), table.scan(snapshot_id=each.snapshot_id).to_arrow())
    table.manage_snapshots().create_tag(table.snapshots()[0].snapshot_id, "first").commit()
    assert_same(Iceberg(table, "first"), rows())
    for current in (table, table.metadata_location, Iceberg(Path(table.metadata_location))):
        assert fingerprint(current) == fingerprint(table.scan().to_arrow())
    source = DecisionTreeClassifier().fit(table, "y").metadata_["source"]
    assert (source["table"], source["version"]) == ("lake.shop.sales", table.current_snapshot().snapshot_id)
    with pytest.raises(DisttreeError, match="no snapshot, tag or branch 7"):
        fingerprint(Iceberg(table, 7))


def test_a_bare_folder_is_never_loose_files(table):
    folder = Path(table.location())
    for data in (folder, folder.parent, Iceberg(folder)):
        with pytest.raises(DisttreeError, match=r"is an Iceberg table.*\.metadata\.json"):
            fingerprint(data)
    with pytest.warns(DisttreeWarning, match=f"{folder} is an Iceberg table"):
        fingerprint(folder / "data")
    (folder / "metadata/v7.metadata.json").write_bytes(Path(table.metadata_location).read_bytes())
    (folder / "metadata/version-hint.text").write_text("7\n")
    current = table.scan().to_arrow()
    table.append(rows(seed=3))  # which the hint does not know
    assert_same(folder, current)


def test_a_catalog_in_the_configuration(tmp_path):
    settings = {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": str(tmp_path)}
    (catalog := load_catalog("work", **settings)).create_namespace("shop")
    catalog.create_table("shop.sales", rows().schema).append(rows())
    variables = installed(
        **{f"PYICEBERG_CATALOG__WORK__{key.upper()}": value for key, value in settings.items()}
    )
    command = ["disttree", "check", "work.shop.sales", "--iceberg", "--json"]
    assert json.loads(subprocess.check_output(command, env=variables))["rows"] == 600
    assert "Cannot read the Iceberg table absent.shop.sales" in refusal(
        "check", "absent.shop.sales", "--iceberg"
    )


def test_columns_are_matched_by_id(tmp_path):
    first = {
        "a": pa.array([1, 2], "int32"),
        "b": pa.array([0.1, 0.7], "float32"),
        "c": [5, 6],
        "y": ["u", "v"],
    }
    first = pa.table(first | {"s": [{"p": 1, "q": "k"}, None]})
    (table := iceberg_table(tmp_path, first.schema)).append(first)
    with table.update_schema() as update:
        update.update_column("a", LongType()).update_column("b", DoubleType()).delete_column("c")
    with table.update_schema() as update:
        update.rename_column("a", "z").rename_column("s.p", "r").add_column("c", StringType())
    with table.update_schema() as update:
        update.rename_column("b", "a").add_column(("s", "p"), LongType())
    expected = {
        "z": [1, 2],
        "a": np.float32([0.1, 0.7]).astype(float),
        "y": ["u", "v"],
        "c": pa.nulls(2, "string"),
    }
    inner = pa.struct({"r": pa.int64(), "q": pa.string(), "p": pa.int64()})
    expected = pa.table(expected | {"s": pa.array([{"r": 1, "q": "k"}, None], inner)})
    assert_same(table, expected)
    assert columns(Iceberg(table, where="z > 1 and a > 0.1"))["z"] == [2]
    earlier = table.current_snapshot().snapshot_id
    assert_same(Iceberg(table, earlier), first)
    assert columns(Iceberg(table, earlier, "a = 2 and c = 6 and s.p is null"))["a"] == [2]


def test_hidden_partitions_skip_files_but_no_rows(tmp_path):
    flat = rows(60).append_column("price", pa.array([Decimal(n) / 4 for n in range(60)], pa.decimal128(9, 2)))
    flat = flat.set_column(
        0, "size", pa.array(np.where(np.arange(60) % 9, np.arange(60) / 10, np.nan), "float32")
    )
    table = iceberg_table(tmp_path, flat.schema)
    with table.transaction() as change:
        change.set_properties({"write.metadata.metrics.column.when": "none"})
    with table.update_spec() as spec:
        spec.add_field("when", MonthTransform()).add_field("count", BucketTransform(3))
    table.append(flat[:30])
    with table.update_spec() as spec:
        spec.add_field("colour", TruncateTransform(2)).add_field("y", IdentityTransform())
    table.append(flat[30:])
    pq.write_table(flat, tmp_path / "flat.parquet")
    skipping = [
        "when < '1971-01-01'",
        "count in (1, 2.5)",
        "price >= 10.1",
        "colour = 'green' and size <= 3.1",
    ]
    for where in [
        *skipping,
        "size is null",
        "colour is null",
        "count != 3",
        "count > size",
        "count = 1.5 or size = 0.1",
    ]:
        assert in_any_order(Iceberg(table, where=where)) == in_any_order(
            Files(tmp_path / "flat.parquet", where=where)
        )
    n_files = len(list(table.scan().plan_files()))
    for where in skipping:
        model = DecisionTreeClassifier().fit(Iceberg(table, where=where), "y")
        assert model.metadata_["source"]["files"] < 0.7 * n_files, where


def test_files_without_ids_that_were_added(tmp_path):
    pq.write_table(rows(), tmp_path / "old.parquet")
    (table := iceberg_table(tmp_path, rows().schema)).add_files([str(tmp_path / "old.parquet")])
    with table.update_schema() as update:
        update.rename_column("size", "length")
    assert_same(table, rows().rename_columns({"size": "length"}))


def test_a_default_fills_older_files(table):
    described = json.loads(Path(table.metadata_location).read_text())
    added = {"id": 50, "name": "since", "type": "date", "required": False, "initial-default": "2024-02-29"}
    described["schemas"][0]["fields"].append(added)
    (path := Path(table.location(), "metadata/v9.metadata.json")).write_text(json.dumps(described))
    assert set(map(str, columns(path)["since"])) == {"2024-02-29"}


def with_deletes(table):
    """Gives the rows that are left."""
    first, second = (task.file.file_path for task in table.scan().plan_files())
    lakes.add_delete_file(table, lakes.positional_deletes({first: [0, 5, 599], second: np.arange(100, 350)}))
    lakes.add_delete_file(table, lakes.puffin({first: [5, 7], second: [1]}), FileFormat.PUFFIN)
    left = table.scan().to_arrow()
    assert len(left) == 1200 - 4 - 251
    return left


def test_positional_deletes_and_vectors_on_every_engine(table, client, spark):
    left = with_deletes(table)
    with tuned(batch_rows=64), disttree.use_engine("threads"):
        assert_same(table, left)
    for engine in (client, spark):
        with disttree.use_engine(engine):
            found = fingerprint(table, max_depth=3)
        assert found == fingerprint(left, max_depth=3)


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"kind": DataFileContent.EQUALITY_DELETES}, "has equality deletes"),
        ({"file_format": FileFormat.ORC}, "is ORC"),
    ],
)
def test_what_cannot_be_applied_is_refused_by_name(table, how, words):
    lakes.add_delete_file(table, b"rows", **how)
    with pytest.raises(DisttreeError, match=words):
        fingerprint(table)


@tuned(reread_bytes=0)  # so that the second pass reads again
def test_a_commit_in_mid_fit_changes_nothing(table):
    before = fingerprint(table)
    with after_pass("profile", lambda: table.overwrite(rows(seed=5))):
        assert fingerprint(table) == before
    assert fingerprint(table) == fingerprint(rows(seed=5))


def test_commands_empty_tables_and_a_missing_extra(table, tmp_path, monkeypatch):
    path, first = table.metadata_location, table.snapshots()[0].snapshot_id
    assert json.loads(output("check", path, "--json"))["rows"] == 1200
    assert json.loads(output("check", path, "--snapshot", first, "--json"))["rows"] == 600
    assert "Give only those" in refusal("check", path, "--snapshot", first, "--table-version", 1)
    assert "Cannot read the Iceberg table" in refusal("check", tmp_path / "absent.metadata.json")
    with pytest.raises(DisttreeError, match="The data is empty"):
        fingerprint(table.catalog.create_table("shop.empty", rows().schema))
    monkeypatch.delitem(sys.modules, "disttree.sources.tables.iceberg")
    monkeypatch.setitem(sys.modules, "pyiceberg.catalog", None)
    assert "pip install 'disttree[iceberg]'" in refusal("check", path)


def test_in_an_object_store(object_store, client):
    store = {"s3.endpoint": object_store.endpoint, "s3.region": "us-east-1"}
    store |= {"s3.access-key-id": object_store.KEY, "s3.secret-access-key": object_store.SECRET}
    table = iceberg_table(
        "s3://bucket/lake", rows().schema, **store, **{"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}
    )
    for seed in (0, 1):
        table.append(rows(seed=seed))
    expected = fingerprint(with_deletes(table), max_depth=3)
    for data in (table, Iceberg(table.metadata_location, storage_options=object_store.options)):
        model = DecisionTreeClassifier(max_depth=3).fit(data, "y")
        assert model.fingerprint_ == expected
        assert object_store.SECRET not in json.dumps(model.metadata_)


def test_a_required_field_is_missing_where_its_parent_is(tmp_path):
    inner = pa.struct([pa.field("a", pa.int64(), nullable=False)])
    flat = pa.table({"s": pa.array([{"a": 1}, None], inner), "y": [0, 1]})
    (table := iceberg_table(tmp_path, flat.schema)).append(flat)
    assert columns(Iceberg(table, where="s.a is null"))["y"] == [1]
