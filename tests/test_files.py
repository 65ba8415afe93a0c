"""Parquet data sets as they lie."""

import json
import warnings

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from disttree import DecisionTreeClassifier, DisttreeError, DisttreeWarning
from tests import tables


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def fingerprint(data, target="y"):
    return DecisionTreeClassifier(max_depth=5).fit(data, target).fingerprint_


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
    write(tmp_path / f"{key}=07/a.parquet", y=["padded"])
    write(tmp_path / f"{key}=7/a.parquet", y=["plain"])
    model = DecisionTreeClassifier().fit(tmp_path, "y")
    assert model.predict(pa.table({key: ["07", "7"]})).tolist() == ["padded", "plain"]
    assert model.predict(tmp_path / f"{key}=7").tolist() == ["plain"]


def test_a_column_absent_from_the_first_file_is_missing_there(tmp_path):
    write(tmp_path / "a.parquet", y=["old"])
    write(tmp_path / "b.parquet", y=["new"], x=[1])
    with pytest.warns(DisttreeWarning, match=r"'x' is absent from 1 of 2 files, such as .*a\.parquet"):
        assert fingerprint(tmp_path) == fingerprint(pa.table({"x": [None, 1], "y": ["old", "new"]}))


@pytest.mark.parametrize("second", [pa.array([2**40]), pa.array([2.5]), pa.array([2**63], pa.uint64())])
def test_number_types_are_widened(tmp_path, second):
    write(tmp_path / "a.parquet", x=pa.array([1], pa.int32()), y=["a"])
    write(tmp_path / "b.parquet", x=second, y=["b"])
    assert fingerprint(tmp_path) == fingerprint(
        pa.table({"x": pa.array([1, second[0].as_py()], second.type), "y": ["a", "b"]})
    )


def test_a_clash_of_types_names_both_files(tmp_path):
    write(tmp_path / "a.parquet", x=[1], y=["a"])
    write(tmp_path / "b.parquet", x=["one"], y=["b"])
    with pytest.raises(DisttreeError, match=r"'x' is int64 in .*a\.parquet but string in .*b\.parquet"):
        fingerprint(tmp_path)


def test_the_type_of_an_all_null_column_is_no_clash(tmp_path):
    write(tmp_path / "a.parquet", x=pa.array([None], pa.float64()), y=["a"])
    write(tmp_path / "b.parquet", x=["one"], y=["b"])
    assert fingerprint(tmp_path) == fingerprint(pa.table({"x": [None, "one"], "y": ["a", "b"]}))


def test_markers_and_unfinished_output_are_ignored(tmp_path):
    write(tmp_path / "a.parquet", x=[1, 2], y=["a", "b"])
    expected = fingerprint(tmp_path)
    write(tmp_path / "_temporary/0/b.parquet", x=[3], y=["c"])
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


def test_files_from_other_writers_train_or_say_why_not(reference_data):
    expected = json.loads((reference_data / "parquet/expected.json").read_text())
    assert expected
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
            if not y or not any(is_plain):
                with pytest.raises(DisttreeError, match=r"nested or binary|no rows"):
                    model.fit(path, y)
                continue
            from_file = model.fit(path, y).fingerprint_
            assert (model.n_features_in_, len(model.predict(path))) == (sum(is_plain), len(y)), name
            if name != "int96_from_spark.parquet":  # pyarrow's default reading wraps its years round
                assert model.fit(pq.read_table(path), y).fingerprint_ == from_file, name


def test_listed_files_keep_their_hive_folders(tmp_path):
    for zone in range(2):
        write(tmp_path / f"zone={zone}/batch/a.parquet", x=[1], y=[zone])
    assert fingerprint(sorted(tmp_path.glob("*/*/*"))) == fingerprint(
        pa.table({"zone": [0, 1], "x": [1, 1], "y": [0, 1]})
    )


def test_a_table_read_from_a_pandas_file_equals_the_file(tmp_path):
    frame = tables.class_table(200).to_pandas().astype({"count": "category"}).sample(frac=0.9, random_state=0)
    frame.to_parquet(path := tmp_path / "a.parquet")
    assert len({fingerprint(data, "label") for data in (frame, path, pq.read_table(path))}) == 1


def test_pairing_by_position_warns_of_numbers_out_of_order(tmp_path):
    for number in (2, 10):
        write(tmp_path / f"part.{number}.parquet", x=[number])
    with pytest.warns(DisttreeWarning, match=r"part\.10\.parquet is read before"):
        fingerprint(tmp_path, [0, 1])


def test_large_integers_survive_a_file_that_guessed_floats(tmp_path):
    write(tmp_path / "a.parquet", x=pa.array([None], pa.float64()), y=["a"])
    write(tmp_path / "b.parquet", x=[2**53, 2**53 + 1], y=["b", "c"])
    assert DecisionTreeClassifier().fit(tmp_path, "y").score(tmp_path, "y") == 1


@pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")
def test_damage_anywhere_in_a_footer_is_survived(tmp_path):
    write(path := tmp_path / "a.parquet", x=["a", None, "b"], y=[0, 1, 1])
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
        write(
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
