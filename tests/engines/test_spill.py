"""Shards that pass the memory limit go to disk, and change nothing. benchmarks/ measures the memory."""

import gc
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from disttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from disttree._native.tuning import tuned
from disttree.engines import ThreadEngine
from tests.helpers import tables
from tests.helpers.faults import after_pass
from tests.helpers.servers import until
from tests.helpers.spilled import nameless_files


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=6),
        DecisionTreeRegressor(max_bins=None, max_depth=5),
        DecisionTreeRegressor("mae", max_depth=3),
        ID3Classifier(max_depth=4),
        C45Classifier(max_depth=4),
    ],
    ids=repr,
)
@pytest.mark.parametrize("engine", ["threads", "cluster"])
def test_the_tree_is_the_same(model, engine, request, tmp_path):
    is_regression = isinstance(model, DecisionTreeRegressor)
    table, target = (tables.number_table(), "amount") if is_regression else (tables.class_table(), "label")
    whole = model.set_params(memory_limit=None).fit(table, target, "count")
    expected, n_bytes = whole.fingerprint_, whole.report_["encoded_bytes"]
    assert whole.report_["spilled_bytes"] == 0
    if engine == "cluster":
        request.getfixturevalue("client")
    with tuned(batch_rows=100, hand_off_rows=200):
        model.set_params(memory_limit=n_bytes // 8).fit(
            tables.write_parts(table, tmp_path, 5), target, "count"
        )
    assert model.fingerprint_ == expected
    assert model.report_["spilled_bytes"] > 0.9 * n_bytes


@pytest.mark.skipif(sys.platform != "linux", reason="looks in /proc")
@pytest.mark.parametrize("engine", ["threads", "cluster"])
def test_the_file_is_there_during_the_fit_and_not_after(engine, request, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folders = [str(tmp_path)]
    if engine == "cluster":
        folders = (
            request.getfixturevalue("client").run(lambda dask_worker: dask_worker.local_directory).values()
        )
    during = []
    gc.disable()  # the file must not wait for the collector
    try:
        with after_pass("level 1", lambda: during.extend(nameless_files(folders))):
            DecisionTreeClassifier(max_depth=2, memory_limit=1).fit(tables.class_table(), "label")
        assert during
        until(lambda: not nameless_files(folders), 20)
    finally:
        gc.enable()
    assert [path for folder in folders for path in Path(folder).iterdir() if path.is_file()] == []


def test_without_a_limit_data_spills_if_the_machine_is_too_small(monkeypatch):
    expected = DecisionTreeClassifier(max_depth=3).fit(tables.class_table(), "label").fingerprint_
    monkeypatch.setattr(ThreadEngine, "memory_bytes", 30_000)
    model = DecisionTreeClassifier(max_depth=3).fit(tables.class_table(), "label")
    assert (model.fingerprint_, model.report_["spilled_bytes"] > 0) == (expected, True)


def test_a_full_disk_is_a_clear_error(tmp_path):
    data, out = tables.write_parts(tables.class_table(100_000), tmp_path / "data", 2), tmp_path / "model.json"
    DecisionTreeClassifier(max_depth=1).fit(data, "label").save(out)
    before = out.read_bytes()
    flags = ["--target", "label", "--out", out, "--memory-limit", "1kB", "--report", tmp_path / "run.json"]
    done = subprocess.run(
        [sys.executable, "-m", "disttree", "train", data, *flags],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 18, 1 << 18)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, out.read_bytes()) == (1, before)
    assert done.stderr.splitlines()[-1].startswith("error: Cannot spill the encoded data to")
    assert json.loads((tmp_path / "run.json").read_text())["status"] == "failed"
