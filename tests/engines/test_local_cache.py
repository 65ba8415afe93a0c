"""An executor's copies of kept items, on a disk that may be full or absent."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from disttree.engines.spark.local_cache import CacheMissError, LocalCache

CACHE = LocalCache("fit")


@pytest.fixture(autouse=True)
def disks(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
    monkeypatch.setenv("SPARK_LOCAL_DIRS", f"{tmp_path / 'a'},{tmp_path / 'b'}")


def test_arrays_come_back_aligned_and_private(tmp_path):
    arrays = [np.arange(5, dtype=np.uint8), np.empty((3, 0)), np.arange(12.0).reshape(3, 4).T]
    CACHE.put(7, arrays)
    CACHE.get(7)[0][:] = 9
    for found, expected in zip(CACHE.get(7), arrays, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
        assert not found.size or found.ctypes.data % 64 == 0
    assert (tmp_path / "b/disttree").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("fault", ["full", "unnamed", "gone"])
def test_without_a_disk_there_is_no_copy(tmp_path, monkeypatch, fault):
    if fault == "full":
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10_000, free=2500))
    elif fault == "unnamed":
        monkeypatch.delenv("SPARK_LOCAL_DIRS")
    else:
        (tmp_path / "a").rmdir()
    CACHE.put(2, np.zeros(100))
    with CACHE.remembering(2, item := SimpleNamespace(cache={})):
        item.cache["scores"] = np.zeros(100)
    with pytest.raises(CacheMissError):
        CACHE.require([2])
    assert not [each for each in tmp_path.rglob("*") if each.is_file()]


def test_clearing_spares_other_fits_unless_they_are_abandoned(tmp_path):
    for name in ("fit", "running", "abandoned"):
        LocalCache(name).put(2, name)
    os.utime(tmp_path / "a/disttree/abandoned", (0, 0))
    CACHE.clear()
    assert [each.name for each in tmp_path.glob("*/disttree/*")] == ["running"]
