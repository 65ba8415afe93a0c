"""The folder of a Delta, Hudi or Iceberg table is not taken for loose files."""

import pytest

from disttree import DisttreeError, DisttreeWarning
from disttree.sources.listing import list_files
from tests.helpers.command import run
from tests.helpers.layouts import everywhere, lay_out, tiny_tree

MARKERS = {
    "_delta_log/00000000000000000000.json": "a Delta table",
    ".hoodie/hoodie.properties": "a Hudi table",
    "_spark_metadata/0": "a Spark streaming sink",
    "metadata/00001-9f2c6f0e-51d4-4d0b-8a3e-6d1b7c2a9e55.metadata.json": "an Iceberg table",
    "metadata/v2.gz.metadata.json": "an Iceberg table",
}


@everywhere
@pytest.mark.parametrize(("marker", "words"), MARKERS.items())
def test_a_table_is_not_read_as_loose_files(tmp_path, scheme, marker, words):
    names = ["lake/t/data/k=1/a.parquet", "lake/t/data/k=2/a.parquet", "lake/loose/a.parquet"]
    lay_out(tmp_path, f"lake/t/{marker}", *names)
    top = f"{scheme}{tmp_path}"
    for path in ("", "/t", "/t/", "/**/*.parquet", "/*/data/k=2"):
        with pytest.raises(DisttreeError, match=f"{top}/lake/t is {words}.*list each file's own path"):
            list_files([f"{top}/lake/loose", f"{top}/lake{path}"])
    for path in ("/t/data/k=1", "/t/data/*/*.parquet", "/t/**/*.parquet"):
        with pytest.warns(DisttreeWarning, match=f"{top}/lake/t is {words}"):
            list_files([f"{top}/lake{path}"])
    assert len(list_files([f"{top}/lake/*/a.parquet"])) == 1
    with pytest.warns(DisttreeWarning, match=f"{top}/lake/t is {words}") as caught:
        assert tiny_tree([f"{top}/{name}" for name in names[:2]]).report_["rows"] == 8
    assert len(caught) == 1


def test_a_link_into_a_table_and_a_folder_that_is_only_called_metadata(tmp_path):
    lay_out(
        tmp_path, "t/_delta_log/0.json", "t/k=1/a.parquet", "own/data/a.parquet", "own/metadata/notes.json"
    )
    (tmp_path / "latest").symlink_to(tmp_path / "t/k=1")
    assert "is a Delta table" in run("check", tmp_path / "latest").err
    assert len(list_files([str(tmp_path / "own/data")])) == 1
