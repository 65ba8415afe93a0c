"""`disttree compile` runs every job, and fails if the cache is not filled."""

import subprocess
import sys

import numba
import pytest

from disttree._native import compile_ahead, jit
from disttree._native.cache_folders import writable_folder
from disttree.compiling import fill
from disttree.compiling.jobs import usual_jobs
from tests.helpers.command import refusal, run


@pytest.fixture
def instead(monkeypatch):
    """Has each process run this code in place of the slow jobs."""

    def replace(code):
        def start(_, module, *arguments, **variables):
            command = [sys.executable, "-c", code, *arguments]
            return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

        monkeypatch.setattr(compile_ahead, "python_like_this", start)

    return replace


def test_the_shares_hold_each_job_once(monkeypatch, capsys):
    ran = []
    monkeypatch.setattr(fill, "usual_jobs", lambda: [lambda at=at: ran.append(at) for at in range(7)])
    for share in range(3):
        fill.run_jobs(share, 3)
    assert ran == list(range(7))
    assert capsys.readouterr().out == "done\n" * 7


def test_it_names_the_folder_when_every_job_is_done(instead):
    instead(f"print('done\\n' * {len(usual_jobs())})")
    outcome = run("compile", "--n-jobs", 1)
    assert (outcome.code, outcome.out) == (0, f"The kernels are in {writable_folder()}\n")
    assert "compile: done" in outcome.err


def test_a_process_that_fails_gives_its_reason(instead):
    instead("raise MemoryError('no room')")
    outcome = run("compile")
    assert outcome.code == 1
    assert outcome.err.endswith("is incomplete: MemoryError: no room\n")


def test_a_chosen_folder_that_cannot_be_written_is_an_error(monkeypatch, tmp_path):
    writable_folder()
    (tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "file"))
    outcome = run("compile")
    assert outcome.code == 1
    assert f"Cannot write to {tmp_path}/file" in outcome.err


def test_a_bad_number_of_processes_is_refused():
    assert "jobs" in refusal("compile", "--n-jobs", 0)


def test_plain_numba_is_told_the_family(monkeypatch):
    monkeypatch.setattr(jit, "IS_KNOWN_NUMBA", False)
    variables = fill._for_the_family()
    assert variables["NUMBA_CPU_NAME"].startswith(("x86-64", "generic"))
    assert variables["NUMBA_CPU_FEATURES"] == ""
