"""Partitions are replaced all together or not at all, whichever step fails and wherever a run is killed."""

import os
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from disttree import DisttreeError, DisttreeWarning
from disttree._io import Location, partitions, run_record
from disttree._io.partitions import replacing_partitions
from tests import ROOT
from tests.helpers.layouts import contents, everywhere

OLD = {"y=1/k=a": ["old a", "old b"], "y=1/k=b": ["stays"]}
NEW = {"y=1/k=a": ["new a"], "y=2/k=a": ["new b", "new c"]}
STEPS = [
    (partitions, "_move"),
    (partitions, "_remove"),
    (partitions, "write_small"),
    (run_record, "write_small"),
]


def write(out, texts, meanwhile=lambda: None):
    with replacing_partitions(Location.of(out), b"done", lambda *_: None) as (staging, staged):
        for partition, own in texts.items():
            staged[partition] = own
            for text in own:
                run_record.write_small(staging / text, text.encode())
        meanwhile()


def seen(folder):
    """What a reader finds."""
    found = {}
    for file in sorted(folder.rglob("*.parquet")):
        if not (partition := file.parent.relative_to(folder).as_posix()).startswith("_"):
            found.setdefault(partition, []).append(file.read_text())
    return found


def litter(folder):
    return [path.name for path in folder.iterdir() if "=" not in path.name and path.name != "_SUCCESS"]


def before_each_step(patch, action):
    patch.setattr(partitions, "_STORE_THREADS", 1)
    for module, name in STEPS:
        step = getattr(module, name)
        patch.setattr(module, name, lambda *arguments, step=step: (action(), step(*arguments)))


def snapshots(scheme, out, texts):
    """Copies of the folder, as a kill before each step of this run would leave it."""
    copies = []

    def copy():
        copies.append(shutil.copytree(out, out.with_name(f"{out.name}-{len(copies)}")))

    with pytest.MonkeyPatch.context() as patch:
        before_each_step(patch, copy)
        write(f"{scheme}{out}", texts)
    return copies


@everywhere
@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failure_at_any_step_leaves_everything_as_it_was(tmp_path, scheme, failure):
    write(url := f"{scheme}{tmp_path}", OLD)
    before = contents(tmp_path)
    for at in count():
        steps = count()

        def fail(at=at, steps=steps):
            if next(steps) == at:
                raise failure

        with pytest.MonkeyPatch.context() as patch:
            before_each_step(patch, fail)
            try:
                write(url, NEW)
                break
            except (DisttreeError, KeyboardInterrupt):
                if failure is KeyboardInterrupt and seen(tmp_path) == OLD | NEW:
                    break  # it came while the run was tidying up
        assert contents(tmp_path) == before
    assert at >= 9
    assert seen(tmp_path) == OLD | NEW
    assert (tmp_path / "_SUCCESS").exists()


def test_a_first_run_that_fails_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError):
        write(tmp_path / "out", NEW, lambda: 1 / 0)
    assert list(tmp_path.iterdir()) == []


@everywhere
def test_the_next_run_repairs_a_kill_at_any_step(tmp_path, scheme, monkeypatch):
    write(f"{scheme}{tmp_path}/out", OLD)
    states = snapshots(scheme, tmp_path / "out", NEW)
    broken = [state for state in states if seen(state) not in (OLD, OLD | NEW)]
    assert broken
    assert not any((state / "_SUCCESS").exists() for state in broken)
    if not scheme:  # on a disk, each partition is whole or absent
        assert all(
            own in (OLD.get(name), NEW.get(name)) for each in states for name, own in seen(each).items()
        )

    write(f"{scheme}{(retried := shutil.copytree(broken[-1], tmp_path / 'retried'))}", NEW)
    assert (seen(retried), litter(retried)) == (OLD | NEW, [])

    monkeypatch.setattr(run_record.RunRecord, "is_running", False)
    other = {"y=3/k=a": ["other"]}
    states += snapshots(scheme, shutil.copytree(broken[-1], tmp_path / "again"), {})  # killed while undoing
    for state in states:
        allowed = [OLD | other] + [OLD | NEW | other] * (seen(state) == OLD | NEW)
        write(f"{scheme}{state}", other)
        assert seen(state) in allowed
        assert (litter(state), (state / "_SUCCESS").exists()) == ([], True)


def test_a_process_that_was_killed_is_known_to_be_gone(tmp_path):
    write(tmp_path, OLD)
    script = f"""
import os, signal
from disttree._io import Location, partitions
move = partitions._move
partitions._move = lambda *both: (move(*both), os.kill(os.getpid(), signal.SIGKILL))
with partitions.replacing_partitions(Location({str(tmp_path)!r}), b"", lambda *_: 0) as (staging, staged):
    open(staging.path + "/a", "w").close()
    staged["y=1/k=a"] = ["a"]
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert "y=1/k=a" not in seen(tmp_path)
    write(tmp_path, {})
    assert (seen(tmp_path), litter(tmp_path)) == (OLD, [])


@everywhere
def test_two_runs_at_once_write_different_partitions(tmp_path, scheme, monkeypatch):
    url, move, waiting = f"{scheme}{tmp_path}", partitions._move, [{"y=4/k=a": ["while moving"]}]

    def move_and_let_another_run(*both):
        move(*both)
        if waiting:
            with pytest.warns(DisttreeWarning, match="Another run is replacing 'y=1/k=a'"):
                write(url, waiting.pop())
            assert not (tmp_path / "_SUCCESS").exists()

    def meanwhile():
        write(url, {"y=3/k=a": ["while predicting"]})
        monkeypatch.setattr(partitions, "_move", move_and_let_another_run)

    write(url, {"y=1/k=a": ["first"]}, meanwhile)
    assert list(seen(tmp_path).values()) == [["first"], ["while predicting"], ["while moving"]]
    assert (litter(tmp_path), (tmp_path / "_SUCCESS").exists()) == ([], True)


@pytest.mark.parametrize("look", [(Path, "is_dir"), (os, "scandir")])
def test_another_run_may_move_a_partition_while_the_folder_is_listed(tmp_path, monkeypatch, look):
    write(tmp_path, OLD)
    moving, original = tmp_path / "y=1/k=a", getattr(*look)

    def move_and_look(path):
        if path == moving and moving.exists():
            moving.rename(tmp_path / "_aside")
        return original(path)

    monkeypatch.setattr(*look, move_and_look)
    (found,) = partitions.visible_files(Location.of(tmp_path))
    assert found.startswith("y=1/k=b/part-")


def test_a_record_that_its_run_is_writing_is_read_again(tmp_path, monkeypatch):
    folder, record = Location.of(f"folders://{tmp_path}"), run_record.RunRecord.now("0123456789ab", {})
    (tmp_path / record.name).write_text('{"tok')
    monkeypatch.setattr(run_record.time, "sleep", lambda _: record.save(folder))
    assert run_record.records_in(folder, "") == [record]


def test_a_saved_record_is_undone_and_a_strange_one_is_refused(tmp_path):
    staging, saved = "_temporary-0123456789ab", (ROOT / "tests/saved/run-record-v1.json").read_text()
    for name, text in {
        f"{staging}/old-0/a.parquet": "old",
        "k=1/part-00000-0123456789ab.parquet": "new",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    for text in (
        saved[:50],
        saved.replace('"version":1', '"version":2'),
        saved.replace('["k=1"', '["../k=1"'),
    ):
        Path(tmp_path, f"{staging}.json").write_text(text)
        with pytest.raises(DisttreeError, match="damaged or from a newer"):
            write(tmp_path, {})
    Path(tmp_path, f"{staging}.json").write_text(saved)
    write(tmp_path, {})
    assert (seen(tmp_path), litter(tmp_path)) == ({"k=1": ["old"]}, [])
