"""A first fit has other processes compile the kernels that it will need."""

import json
import subprocess
import sys
from pathlib import Path

import numba
import psutil
import pytest

from disttree._native import compile_ahead, first_fits, kernel_cache
from disttree._native.compile_ahead import compiling_ahead, expect_columns
from tests import ROOT
from tests.helpers.servers import until


def helpers():
    return [each for each in psutil.Process().children() if compile_ahead.__name__ in _command(each)]


def _command(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    (folder := tmp_path / "disttree").mkdir()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for module in (compile_ahead, kernel_cache):
        monkeypatch.setattr(module, "writable_folder", lambda: folder)
        monkeypatch.setattr(module, "read_only_folders", list)
    monkeypatch.setattr(compile_ahead, "_began_empty", lambda: True)
    monkeypatch.setattr(compile_ahead, "_begun", set())
    for kernel, _ in first_fits.expected_versions(["cart gini"]):
        monkeypatch.setattr(kernel, "overloads", {})
    return folder


def test_a_helper_takes_the_longest_kernel_and_ends_with_the_fit(empty_cache):
    longest = next(first_fits.expected_versions(["cart gini"]))
    with compiling_ahead("cart gini", n_helpers=1):
        expect_columns(has_categories=False)
        until(lambda: not compile_ahead._is_unclaimed(longest))
        assert len(helpers()) == 1
        with compiling_ahead("forest gini", n_helpers=1):  # the cache's one place is taken
            expect_columns(has_categories=False)
            assert len(helpers()) == 1
    assert helpers() == []


@pytest.mark.parametrize(("job", "n_helpers"), [("cart gini", 0), ("cart entropy", 1)])
def test_no_helper_starts_on_one_core_or_for_an_unrecorded_job(empty_cache, job, n_helpers):
    with compiling_ahead(job, n_helpers):
        expect_columns(has_categories=True)
        assert helpers() == []


def test_a_program_that_embeds_python_is_not_started_again(empty_cache, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/usr/bin/uwsgi")
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("It was started."))
    with compiling_ahead("cart gini", n_helpers=1):
        expect_columns(has_categories=False)


def test_the_recorded_kernels_are_nearly_those_that_first_fits_call(tmp_path):
    """If this fails, run `make first-fits`."""
    command = [sys.executable, "-m", "tests.helpers.first_fits", tmp_path / "now.json"]
    subprocess.run(command, cwd=ROOT, check=True)
    now, recorded = (
        json.loads(path.read_text())
        for path in (tmp_path / "now.json", Path(first_fits.__file__).with_name(first_fits.FILE))
    )
    for hint in now:
        assert [first_fits.described_type(first_fits.parsed_type(each)) for each in hint["types"]] == hint[
            "types"
        ]
    for job in {job for hint in now for job in hint["jobs"]}:
        called, expected = (
            {(hint["kernel"], str(hint["types"])): hint["size"] for hint in hints if job in hint["jobs"]}
            for hints in (now, recorded)
        )
        either = expected | called
        assert sum(either[each] for each in called.keys() ^ expected.keys()) < 0.3 * sum(either.values()), job
