"""Parquet data sets as they lie."""

import datetime as dt
import json
import uuid
import warnings

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from disttree import DecisionTreeClassifier, DisttreeError, DisttreeWarning, Files
from disttree.sources import open_source
from disttree.sources.base import Request
from tests.helpers import tables
from tests.helpers.reading import fingerprint


def write_columns(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def test_files_folders_globs_and_lists_agree(tmp_path):
    table = tables.class_table()
    folder = tables.write_parts(table, tmp_path / "data [v1]", 3)
    files = sorted(folder.iterdir())
    for data in (
        folder,
        str(folder),
        f"{folder}/*.parquet",
        f"{tmp_path}/**/part-*",
        files,
        [*files, folder],
    ):
        assert fingerprint(data, "label") == fingerprint(table, "label")


def test_hive_folders_are_columns(tmp_path):
    table = tables.class_table()
    pq.write_to_dataset(table, tmp_path, partition_cols=["count", "colour", "label"])
    assert fingerprint(tmp_path, "label") == fingerprint(table, "label")


@pytest.mark.parametrize("key", ["zip", "_zip"])
def test_hive_values_that_look_alike_stay_apart(tmp_path, key):
    write_columns(tmp_path / f"{key}=07/a.parquet", y=["padded"])
    write_columns(tmp_path / f"{key}=7/a.parquet", y=["plain"])
    model = DecisionTreeClassifier().fit(tmp_path, "y")
    assert model.predict(pa.table({key: ["07", "7"]})).tolist() == ["padded", "plain"]
    assert model.predict(tmp_path / f"{key}=7").tolist() == ["plain"]


def test_a_column_absent_from_the_first_file_is_missing_there(tmp_path):
    write_columns(tmp_path / "a.parquet", y=["old"])
    write_columns(tmp_path / "b.parquet", y=["new"], x=[1])
    with pytest.warns(DisttreeWarning, match=r"'x' is absent from 1 of 2 files, such as .*a\.parquet"):
        assert fingerprint(tmp_path) == fingerprint(pa.table({"x": [None, 1], "y": ["old", "new"]}))


@pytest.mark.parametrize("second", [pa.array([2**40]), pa.array([2.5]), pa.array([2**63], pa.uint64())])
def test_number_types_are_widened(tmp_path, second):
    write_columns(tmp_path / "a.parquet", x=pa.array([1], pa.int32()), y=["a"])
    write_columns(tmp_path / "b.parquet", x=second, y=["b"])
    assert fingerprint(tmp_path) == fingerprint(
        pa.table({"x": pa.array([1, second[0].as_py()], second.type), "y": ["a", "b"]})
    )


def test_a_clash_of_types_names_both_files(tmp_path):
    write_columns(tmp_path / "a.parquet", x=[1], y=["a"])
    write_columns(tmp_path / "b.parquet", x=["one"], y=["b"])
    with pytest.raises(DisttreeError, match=r"'x' is int64 in .*a\.parquet but string in .*b\.parquet"):
        fingerprint(tmp_path)


def test_the_type_of_an_all_null_column_is_no_clash(tmp_path):
    write_columns(tmp_path / "a.parquet", x=pa.array([None], pa.float64()), y=["a"])
    write_columns(tmp_path / "b.parquet", x=["one"], y=["b"])
    assert fingerprint(tmp_path) == fingerprint(pa.table({"x": [None, "one"], "y": ["a", "b"]}))


def test_markers_and_unfinished_output_are_ignored(tmp_path):
    write_columns(tmp_path / "a.parquet", x=[1, 2], y=["a", "b"])
    expected = fingerprint(tmp_path)
    write_columns(tmp_path / "_temporary/0/b.parquet", x=[3], y=["c"])
    for name in ("_SUCCESS", ".a.parquet.crc", "_metadata"):
        (tmp_path / name).write_bytes(b"junk")
    assert fingerprint(tmp_path) == fingerprint(f"{tmp_path}/*") == fingerprint(f"{tmp_path}/**") == expected


def test_a_pandas_index_is_not_a_feature(tmp_path):
    tables.class_table(50).to_pandas().sample(frac=1, random_state=0).to_parquet(tmp_path / "a.parquet")
    assert DecisionTreeClassifier().fit(tmp_path, "label").n_features_in_ == 4


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "gzip", "data_page_version": "2.0"},
        {
            "use_dictionary": False,
            "column_encoding": {"colour": "DELTA_BYTE_ARRAY", "size": "BYTE_STREAM_SPLIT"},
        },
        {"row_group_size": 70, "store_schema": False},
        {"dictionary_pagesize_limit": 8, "data_page_size": 64, "write_batch_size": 5},
    ],
)
def test_encodings_do_not_matter(tmp_path, options):
    table = tables.class_table()
    assert fingerprint(tables.write_parts(table, tmp_path, 2, **options), "label") == fingerprint(
        table, "label"
    )


def test_only_the_needed_columns_are_read(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(tables.class_table(), path)
    chunk = pq.read_metadata(path).row_group(0).column(0)
    with path.open("r+b") as file:
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    model = DecisionTreeClassifier(max_depth=2, features=["count", "colour"]).fit(path, "label")
    assert len(model.predict(path)) == 3000
    with pytest.raises(DisttreeError, match=r"a\.parquet is damaged"):
        fingerprint(path, "label")


def test_a_missing_path_is_a_file_not_found_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="no file or folder") as caught:
        fingerprint(tmp_path / "absent")
    assert isinstance(caught.value, DisttreeError)


def read_with_int96_in_utc(path):
    table = pq.read_table(path)
    for leaf in pq.ParquetFile(path).schema:
        if leaf.physical_type == "INT96" and leaf.path == leaf.name:
            in_utc = table[leaf.name].cast(pa.timestamp("ns", "UTC"))
            table = table.set_column(table.column_names.index(leaf.name), leaf.name, in_utc)
    return table


def test_files_from_other_writers_train_or_say_why_not(reference_data):
    expected = json.loads((reference_data / "parquet/expected.json").read_text())
    refusals = {}
    for name, facts in expected.items():
        path = reference_data / "parquet" / name
        y = [row % 2 for row in range(facts["rows"])]
        is_plain = [
            not text.startswith(("list", "struct", "map", "binary", "fixed", "ext"))
            for text in facts["columns"].values()
        ]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DisttreeWarning)
            model = DecisionTreeClassifier(max_depth=4, features=list(facts["columns"]))
            try:
                from_file = model.fit(path, y).fingerprint_
            except DisttreeError as error:
                refusals[name] = str(error)
                assert not y or not any(is_plain), name
                continue
            n_plain = len(set(model.feature_names_in_).intersection(facts["columns"]))
            assert (n_plain, len(model.predict(path))) == (sum(is_plain), len(y)), name
            if name != "int96_from_spark.parquet":  # pyarrow's default reading wraps its years round
                assert model.fit(read_with_int96_in_utc(path), y).fingerprint_ == from_file, name
    assert 0 < len(refusals) < len(expected)
    assert all("nested or binary" in each or "no rows" in each for each in refusals.values()), refusals


def test_listed_files_keep_their_hive_folders(tmp_path):
    for zone in range(2):
        write_columns(tmp_path / f"zone={zone}/batch/a.parquet", x=[1], y=[zone])
    assert fingerprint(sorted(tmp_path.glob("*/*/*"))) == fingerprint(
        pa.table({"zone": [0, 1], "x": [1, 1], "y": [0, 1]})
    )


def test_a_table_read_from_a_pandas_file_equals_the_file(tmp_path):
    frame = tables.class_table(200).to_pandas().astype({"count": "category"}).sample(frac=0.9, random_state=0)
    frame.to_parquet(path := tmp_path / "a.parquet")
    assert len({fingerprint(data, "label") for data in (frame, path, pq.read_table(path))}) == 1


def test_pairing_by_position_warns_of_numbers_out_of_order(tmp_path):
    for number in (2, 10):
        write_columns(tmp_path / f"part.{number}.parquet", x=[number])
    with pytest.warns(DisttreeWarning, match=r"part\.10\.parquet is read before"):
        fingerprint(tmp_path, [0, 1])


def test_large_integers_survive_a_file_that_guessed_floats(tmp_path):
    write_columns(tmp_path / "a.parquet", x=pa.array([None], pa.float64()), y=["a"])
    write_columns(tmp_path / "b.parquet", x=[2**53, 2**53 + 1], y=["b", "c"])
    assert DecisionTreeClassifier().fit(tmp_path, "y").score(tmp_path, "y") == 1


@pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")
def test_damage_anywhere_in_a_footer_is_survived(tmp_path):
    write_columns(path := tmp_path / "a.parquet", x=["a", None, "b"], y=[0, 1, 1])
    whole, n_refused = path.read_bytes(), 0
    for at in range(len(whole) - 8 - pq.read_metadata(path).serialized_size, len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        try:
            DecisionTreeClassifier(max_depth=1, n_jobs=1).fit(path, "y")
        except DisttreeError:
            n_refused += 1
    assert n_refused > 50


def test_wide_files_equal_the_table(tmp_path):
    narrow = tables.class_table(300)
    table = pa.table(
        {f"{name} {copy}": narrow[name] for copy in range(70) for name in narrow.column_names[:4]}
    )
    table = table.append_column("y", narrow["label"])
    assert fingerprint(tables.write_parts(table, tmp_path, 2, row_group_size=100)) == fingerprint(table)


def test_many_small_files_are_read_together(tmp_path):
    table = tables.class_table(1000).sort_by("count")
    for index in range(200):
        part = table[5 * index : 5 * index + 5]
        part = part.append_column("tags", [[[1]] * 5]) if index == 50 else part
        part = part.set_column(1, "count", part["count"].cast("int8")) if index % 70 == 3 else part
        write_columns(
            tmp_path / f"half={index // 100}/{index:03d}.parquet",
            **dict(zip(part.column_names, part.columns, strict=True)),
        )
    whole = table.append_column("half", [[0] * 500 + [1] * 500])
    model = DecisionTreeClassifier(features=["size", "count", "colour", "when", "half"])
    assert model.fit(tmp_path, "label").fingerprint_ == model.fit(whole, "label").fingerprint_
    assert model.apply(tmp_path).tolist() == model.apply(whole).tolist()
    with (tmp_path / "half=1/150.parquet").open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 60)
    with pytest.raises(DisttreeError, match=r"150\.parquet is damaged"):
        model.fit(tmp_path, "label")


def hours(zone):
    times = [dt.datetime(2024, 1, 1, hour, tzinfo=dt.UTC) for hour in range(4)]
    return pa.table({"x": pa.array(times).cast(pa.timestamp("us", zone)), "y": [0, 0, 1, 1]})


def write_int96(path, table, **options):
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, **options)
    return path


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
def test_int96_from_arrow_has_the_zone_that_was_written(tmp_path, zone):
    from_file = DecisionTreeClassifier().fit(write_int96(tmp_path / "a.parquet", hours(zone)), "y")
    from_table = DecisionTreeClassifier().fit(hours(zone), "y")
    assert (from_file.fingerprint_, from_file.to_text()) == (from_table.fingerprint_, from_table.to_text())


@pytest.mark.parametrize("zone", [None, "UTC"])
@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_suits_a_model_or_a_neighbour_with_or_without_a_zone(tmp_path, zone, store_schema):
    """Version 0.2.0 read it without one, and its models must still take the same files."""
    path = write_int96(tmp_path / "a.parquet", hours(None if zone else "UTC"), store_schema=store_schema)
    assert DecisionTreeClassifier().fit(hours(zone), "y").predict(path).tolist() == [0, 0, 1, 1]
    pq.write_table(hours(zone), tmp_path / "b.parquet")
    assert fingerprint(tmp_path) == fingerprint(pa.concat_tables([hours(zone)] * 2))


def test_int96_from_other_writers_is_in_utc(tmp_path):
    path = write_int96(tmp_path / "a.parquet", hours(None), store_schema=False)
    assert fingerprint(path) == fingerprint(hours("UTC")) != fingerprint(hours(None))
    assert fingerprint(Files(path, where="x >= '2024-01-01 01:00:00'")) == fingerprint(hours("UTC")[1:])


def write_enum(path, table):
    """Arrow writes no ENUM, so a string's annotations in the footer's Thrift are changed to an ENUM's."""
    pq.write_table(table, path, store_schema=False)
    path.write_bytes(path.read_bytes().replace(b"\x25\x00\x4c\x1c\x00\x00", b"\x25\x08\x4c\x4c\x00\x00"))
    assert pq.ParquetFile(path).schema.column(0).logical_type.type == "ENUM"


@pytest.mark.parametrize("n_files", [1, 70])
def test_an_enum_is_categories(tmp_path, n_files):
    table = pa.table({"x": ["red", "grün", None, "blue"], "y": [0, 1, 2, 3]})
    for number in range(n_files):
        write_enum(tmp_path / f"{number:02d}.parquet", table)
    pq.write_table(table, tmp_path / "strings.parquet")
    whole = pa.concat_tables([table] * (n_files + 1))
    assert fingerprint(tmp_path) == fingerprint(whole)
    kept = whole.filter(pa.array([False, True, False, True] * (n_files + 1)))
    assert fingerprint(Files(tmp_path, where="x != 'red'")) == fingerprint(kept)


@pytest.mark.skipif(not hasattr(pa, "json_"), reason="this pyarrow cannot write them")
def test_json_and_uuid_annotations(tmp_path):
    ids = pa.array([uuid.UUID(int=n).bytes for n in range(2)], pa.uuid())
    table = pa.table({"doc": pa.array(["1", "[]"], pa.json_()), "id": ids, "y": [0, 1]})
    pq.write_table(table, tmp_path / "a.parquet", store_schema=False)
    with pytest.warns(DisttreeWarning, match="'id' is left out"):
        assert fingerprint(tmp_path) == fingerprint(pa.table({"doc": ["1", "[]"], "y": [0, 1]}))


@pytest.mark.parametrize("n_files", [1, 70])
def test_columns_of_one_name_matter_only_if_they_are_used(tmp_path, n_files):
    table = pa.table([[1, 2, 3], [4, 5, 6], list("abc"), [0, 1, 1]], ["n", "x", "n", "y"])
    for number in range(n_files):
        pq.write_table(table, tmp_path / f"{number:02d}.parquet")
    model = DecisionTreeClassifier(features=["x"]).fit(Files(tmp_path, where="x < 6"), "y")
    assert model.predict(tmp_path).tolist() == [0, 1, 1] * n_files
    for features, where in [(None, None), (["n"], None), (["x"], "n > 1")]:
        with pytest.raises(DisttreeError, match=r"00\.parquet, more than one column is called 'n'"):
            DecisionTreeClassifier(features=features).fit(Files(tmp_path, where=where), "y")


def test_a_named_pandas_index_is_a_feature_with_a_warning(tmp_path):
    frame = pa.table({"day": [5, 1, 2], "x": [0, 0, 1], "y": [1, 0, 0]}).to_pandas()
    frame.set_index("day").to_parquet(tmp_path / "a.parquet")
    with pytest.warns(
        DisttreeWarning, match="'day' is a feature here, but it was a pandas index.*`features`"
    ):
        assert fingerprint(tmp_path) == fingerprint(frame)
    for features in (["x"], ["day", "x"]):
        model = DecisionTreeClassifier(features=features).fit(tmp_path, "y")
        assert model.predict(tmp_path).tolist() == model.predict(frame).tolist()


@pytest.mark.quick
def test_pages_that_straddle_the_read_buffer_keep_their_values(tmp_path):
    """pyarrow 17, asked to buffer, changes a few of these values in most readings."""
    table = tables.class_table(60_000).select(["count", "size", "when"])
    source = open_source(tables.write_parts(table, tmp_path, 4))
    for _ in range(10):
        partitions = source.select(Request(table.column_names)).partitions
        assert pa.Table.from_batches([batch for each in partitions for batch in each.batches()]).equals(table)
