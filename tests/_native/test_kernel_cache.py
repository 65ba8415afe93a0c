"""The kernel cache mends itself and is never stale, with `dispatch.py` and with plain `numba.njit`."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import cloudpickle
import numba
import numpy as np
import pytest

import disttree
from disttree._native import cache_folders, jit, kernel_cache
from disttree._native.cache_folders import FileLock
from disttree._native.processor import Processor

HELPERS = """
from disttree._native import inlined, inner

OFFSET = 100

@inlined
def item(values, at):
    return values[at]

@inner
def shifted(values, at):
    return item(values, at) + OFFSET
"""
KERNELS = """
from disttree._native import kernel
from helpers import shifted

@kernel
def direct(values, at):
    return values[at]

@kernel
def through_helpers(values, at):
    return shifted(values, at)
"""
# The view ends before its array does, so an unchecked read past its end is harmless.
PROGRAM = """
import json, sys, numpy, kernels

def outcome(kernel, dtype):
    try:
        return kernel(numpy.arange(9, dtype=dtype)[:3], 5)
    except IndexError:
        return "IndexError"

both = (kernels.direct, kernels.through_helpers)
results = [outcome(kernel, dtype) for dtype in sys.argv[1:] for kernel in both]
compiled = sum(len(kernel.stats.cache_misses) for kernel in both)
print(json.dumps([results, compiled, "disttree._native.dispatch" in sys.modules]))
"""
VALUES = np.arange(3)


@pytest.fixture(params=["dispatch", "plain"])
def is_plain(request):
    return request.param == "plain"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def load(monkeypatch, folder, is_plain):
    """Makes the kernels anew, as the next process would."""
    monkeypatch.setattr(jit, "IS_KNOWN_NUMBA", not is_plain and numba.version_info.short in jit.KNOWN_NUMBAS)
    monkeypatch.setattr(kernel_cache, "writable_folder", lambda: folder)
    monkeypatch.setattr(kernel_cache.KernelCache, "_has_seen_a_change", False)

    def load(helpers=HELPERS):
        for name, source in (("helpers", helpers), ("kernels", KERNELS)):
            monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
            exec(source, vars(module))
        return module

    return load


def outcome(kernel, values=VALUES):
    return kernel(values, 1), "compiled" if kernel.stats.cache_misses else "loaded"


def test_a_constant_of_an_imported_module_is_never_stale(load):
    changed = HELPERS.replace("100", "200")
    assert outcome(load().through_helpers) == (101, "compiled")
    assert outcome(load(changed).through_helpers) == (201, "compiled")
    assert outcome(load().through_helpers) == (101, "loaded")
    assert outcome(load(changed).through_helpers) == (201, "loaded")


def test_a_constant_that_changes_in_a_process_does_not_reach_the_next(load):
    kernel, floats = load().through_helpers, VALUES / 2
    assert kernel(VALUES, 1) == 101
    sys.modules["helpers"].OFFSET = 200
    assert kernel(floats, 1) == 200.5
    assert outcome(load().through_helpers, floats) == (100.5, "compiled")


def test_a_damaged_file_is_replaced(load, folder):
    assert load().direct(VALUES / 2, 1) == 0.5
    [path] = folder.iterdir()
    of_floats = path.read_bytes()
    path.unlink()
    assert outcome(load().direct) == (1, "compiled")
    [path] = folder.iterdir()
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 4] ^= 1
    for damaged in (b"", whole[:10], whole[:-1], bytes(len(whole)), flipped, of_floats):
        path.write_bytes(damaged)
        assert outcome(load().direct) == (1, "compiled")
        assert outcome(load().direct) == (1, "loaded")
        assert list(folder.iterdir()) == [path]


def test_a_cache_that_cannot_be_written_costs_only_time(load, folder):
    load().direct(VALUES, 1)
    [path] = folder.iterdir()
    path.unlink()
    path.mkdir()
    assert outcome(load().direct) == (1, "compiled")
    assert list(folder.iterdir()) == [path]
    shutil.rmtree(folder)
    assert [outcome(load().direct) for _ in range(2)] == [(1, "compiled"), (1, "loaded")]


def test_a_read_only_cache_is_read(load, folder, monkeypatch):
    load().direct(VALUES, 1)
    image = folder.rename(folder.with_name("image"))
    monkeypatch.setattr(cache_folders, "candidates", lambda: [folder / "absent", image])
    monkeypatch.setattr(cache_folders, "_is_writable", lambda _: False)  # root ignores permissions
    monkeypatch.setattr(kernel_cache, "read_only_folders", cache_folders.read_only_folders.__wrapped__)
    for writable in (None, folder):
        monkeypatch.setattr(kernel_cache, "writable_folder", lambda found=writable: found)
        assert outcome(load().direct) == (1, "loaded")


@pytest.mark.parametrize("is_plain", [False])
def test_another_processor_loads_only_code_that_it_can_run(load, monkeypatch):
    kernel = load().direct
    kernel(VALUES, 1)
    host = Processor(*(codegen := kernel.targetctx.codegen()).magic_tuple())
    assert kernel.overloads[kernel.signatures[0]].library.codegen._tm_features == host.portable().features
    monkeypatch.setattr(codegen, "magic_tuple", lambda: host._replace(name="another model"))
    assert outcome(load().direct) == (1, "loaded")
    older = Processor("x86_64-unknown-linux-gnu", "k8", "+64bit,+cmov,+cx8,+fxsr,+mmx,+sse,+sse2")
    monkeypatch.setattr(codegen, "magic_tuple", lambda: older)
    assert outcome(load().direct) == (1, "compiled")


def test_a_lock_is_waited_for_but_not_for_ever(load, folder, monkeypatch):
    load().direct(VALUES, 1)
    [path] = folder.iterdir()
    content, lock = path.read_bytes(), FileLock(path.with_suffix(".lock"))
    assert lock.try_acquire()
    path.unlink()
    other = SimpleNamespace(start=list, compile_next=lambda: path.write_bytes(content))
    monkeypatch.setattr(kernel_cache.KernelCache, "lookaheads", [other])
    assert outcome(load().direct) == (1, "loaded")
    path.unlink()
    monkeypatch.setattr(kernel_cache, "_PATIENCE_SECONDS", 0)
    assert outcome(load().direct) == (1, "compiled")
    lock.release()


def test_a_kernel_that_fails_to_compile_leaves_no_lock(load, folder):
    folder.mkdir()
    with pytest.raises(numba.TypingError):
        load().through_helpers(1.5, 1)
    assert list(folder.iterdir()) == []


def test_a_kernel_is_pickled_by_name(load):
    kernel = load().direct
    assert cloudpickle.dumps(kernel) == pickle.dumps(kernel, cloudpickle.DEFAULT_PROTOCOL)
    assert pickle.loads(cloudpickle.dumps(kernel)) is kernel


def test_a_numba_whose_cache_has_changed_compiles_each_time(load, folder, monkeypatch):
    monkeypatch.setattr(jit, "IS_KNOWN_NUMBA", False)
    monkeypatch.setattr("numba.core.caching.NullCache.load_overload", lambda self, sig, context, more=0: None)
    assert [outcome(load().through_helpers) for _ in range(2)] == [(101, "compiled")] * 2
    assert not folder.exists()


def test_processes_share_a_cache_and_bounds_checks_stay_apart(tmp_path, folder, is_plain):
    def start(place, *dtypes, checks="0"):
        (tmp_path / place).mkdir()
        for name, source in (("helpers", HELPERS), ("kernels", KERNELS)):
            (tmp_path / place / f"{name}.py").write_text(source)
        variables = {
            "DISTTREE_PLAIN_NUMBA": "",
            "NUMBA_BOUNDSCHECK": checks,
            "NUMBA_CACHE_DIR": str(folder),
            "PYTHONPATH": str(Path(disttree.__file__).parents[1]),
        }
        newer = "import numba; numba.version_info = numba.version_info._replace(short=(0, 99))"
        command = [sys.executable, "-c", (newer if is_plain else "") + PROGRAM, *dtypes]
        return subprocess.Popen(
            command, cwd=tmp_path / place, env=os.environ | variables, stdout=subprocess.PIPE
        )

    def finish(process):
        results, compiled, uses_dispatch = json.loads(process.communicate()[0])
        assert uses_dispatch == (not is_plain and numba.version_info.short in jit.KNOWN_NUMBAS)
        return results, compiled

    racing = [start("first", "int64", "float32"), start("second", "float32", "int64")]
    results, compiled = zip(*map(finish, racing), strict=True)
    assert (results, sum(compiled)) == (([5, 105, 5, 105],) * 2, 4)
    assert finish(start("checked", "int64", checks="1")) == (["IndexError"] * 2, 2)
    assert finish(start("copied", "int64", "float32")) == ([5, 105, 5, 105], 0)
    assert {path.suffix for path in (folder / "disttree").iterdir()} == {".kernel"}
