"""Globs, and folders that cannot be listed."""

import errno
import glob
import os

import pytest

from disttree import DisttreeError
from disttree._io.storage import clients, folders
from disttree.sources.listing import list_files
from tests.helpers.layouts import everywhere, lay_out
from tests.helpers.stores import on_cue


@pytest.mark.parametrize("path", ["", "/*/*.parquet", "/**/*.parquet", "/k=*"])
@pytest.mark.parametrize("number", [errno.EIO, errno.EACCES])
def test_a_local_subfolder_that_cannot_be_listed(tmp_path, monkeypatch, path, number):
    lay_out(tmp_path, "k=1/a.parquet", "k=2/a.parquet")
    scandir, failures = os.scandir, [number]

    def failing(folder):
        if str(folder).rstrip("/").endswith("k=2") and failures:
            raise OSError(failures.pop(), "", str(folder))
        return scandir(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", failing)
        patch.setattr(folders, "_PAUSES", (0, 0))
        if number == errno.EIO:
            assert len(list_files([f"{tmp_path}{path}"])) == 2
        failures += [number] * 3
        with pytest.raises(DisttreeError, match=f"Cannot read {tmp_path}/k=2: {os.strerror(number)}"):
            list_files([f"{tmp_path}{path}"])


@pytest.mark.parametrize("path", ["", "/*/*/*.parquet", "/**/*.parquet"])
def test_a_subfolder_in_a_store_that_cannot_be_listed(tmp_path, monkeypatch, path):
    lay_out(tmp_path, "y=1/k=1/a.parquet", "y=1/k=2/a.parquet")
    failures = [ConnectionResetError("reset")]

    def cue(operation, folder):
        if operation == "ls" and folder.endswith("k=2") and failures:
            raise failures.pop()

    on_cue(monkeypatch, cue)
    assert len(list_files([f"folders://{tmp_path}{path}"])) == 2
    monkeypatch.setattr(clients, "PATIENCE_SECONDS", 0)
    for error in (ConnectionResetError("reset"), PermissionError("denied"), FileNotFoundError()):
        failures.append(error)
        with pytest.raises(DisttreeError, match="y=1/k=2"):
            list_files([f"folders://{tmp_path}{path}"])


def test_folders_that_a_path_does_not_need_may_be_closed(tmp_path, monkeypatch):
    lay_out(tmp_path, "data/k=1/a.parquet", "data/_temporary/a.parquet", "data/private/a.parquet")

    def cue(operation, path):
        if not path.startswith(f"{tmp_path}/data") or path.endswith(("_temporary", "private")):
            raise PermissionError(path)

    on_cue(monkeypatch, cue)
    assert len(list_files([f"folders://{tmp_path}/data/k=*/*.parquet"])) == 1


@everywhere
@pytest.mark.parametrize(
    "pattern", ["*.parquet", "*/*.parquet", "**/b*.parquet", "*/c/?.parquet", "[ab]/**/*t"]
)
def test_a_glob_matches_what_python_matches(tmp_path, scheme, pattern):
    lay_out(
        tmp_path, "a.parquet", "b.parquet", "a/b.parquet", "a/c/b.parquet", "b/c/d/bb.parquet", "c/a.parquet"
    )
    expected = sorted(glob.glob(f"{tmp_path}/{pattern}", recursive=True))  # noqa: PTH207
    assert sorted(file.location.path for file in list_files([f"{scheme}{tmp_path}/{pattern}"])) == expected
