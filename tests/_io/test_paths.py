"""URLs that are misspelt or local, and the path rules of Windows."""

import ntpath
import os
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import fsspec
import pytest

import disttree
from disttree import DisttreeError
from disttree._io import uploads
from disttree._io.storage import location, paths
from disttree.sources import listing
from disttree.sources.listing import list_files
from tests.helpers.command import output, refusal
from tests.helpers.layouts import lay_out, tiny_tree


@pytest.mark.parametrize(
    ("path", "fix"),
    [
        ("dbfs:/x", "dbfs:///x.* /dbfs/x"),
        ("hdfs:/x", "hdfs:///x"),
        (Path("hdfs://node:8020/x"), "hdfs://node:8020/x"),
        (Path("s3://b/x"), "s3://b/x"),
        (PureWindowsPath("s3://b/x"), "s3://b/x"),
        ("/work/s3:/b/x", "s3://b/x"),
    ],
)
def test_a_url_with_one_slash_is_no_local_folder(tmp_path, monkeypatch, path, fix):
    monkeypatch.chdir(tmp_path)
    path = f"{tmp_path}{path}" if str(path).startswith("/") else path
    lay_out(tmp_path, "a.parquet")
    (model := tiny_tree()).save("model.json")
    for action in (
        model.save,
        model.predict,
        disttree.load,
        lambda place: tiny_tree(checkpoint=place),
    ):
        with pytest.raises(DisttreeError, match=f"Write {fix}"):
            action(path)
    assert "one slash" in refusal("predict", "model.json", "a.parquet", "--out", path)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.parquet", "model.json"]


@pytest.mark.parametrize("scheme", ["file:", "file://", "file://localhost"])
def test_a_file_url_is_a_local_path(tmp_path, monkeypatch, scheme):
    monkeypatch.chdir(tmp_path)
    lay_out(tmp_path, "a.parquet")
    url = f"{scheme}{tmp_path}"
    output("train", f"{url}/a.parquet", "--target=label", f"--out={url}/m.json", f"--checkpoint={url}/state")
    output("predict", f"{url}/m.json", f"{url}/a.parquet", "--out", f"{url}/out")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.parquet", "m.json", "out", "state"]


def test_urls_with_the_path_rules_of_windows(tmp_path, monkeypatch):
    lay_out(tmp_path, "d/k=1/a.parquet", "d/k=2/a.parquet")
    fsspec.filesystem("memory").put(str(tmp_path / "d"), "/windows", recursive=True)
    for module in (listing, location, paths, uploads):
        monkeypatch.setattr(module, "os", SimpleNamespace(**vars(os) | {"path": ntpath}), raising=False)
        monkeypatch.setattr(module, "Path", PureWindowsPath)
    for patterns in (["memory://windows"], ["memory://windows/k=1/a.parquet", "memory://windows/k=2/*"]):
        assert [file.folder_values for file in list_files(patterns)] == [{"k": "1"}, {"k": "2"}]
    for text in ("file:///C:/data/a.csv", "file:/C:/data/a.csv", "C:/data/a.csv", r"C:\data\a.csv"):
        assert paths.expanded(text) == PureWindowsPath(r"C:\data\a.csv")
