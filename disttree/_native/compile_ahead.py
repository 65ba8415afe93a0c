"""Compile a first fit's kernels on the spare cores, while the fit is still reading its data.

numba compiles one function at a time in a process, so the work goes to helper processes, and comes back
through the cache. They start only if a kernel is missing, and end with the fit.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import numba

from disttree._native import jit
from disttree._native.cache_folders import FileLock, read_only_folders, writable_folder
from disttree._native.first_fits import Version, expected_versions
from disttree._native.kernel_cache import KernelCache
from disttree.errors import log

MOST_HELPERS = 3  # for all the fits that share a cache; a fit has about that many long compilations
_begun: set[str] = set()  # a job's later fits lack too little to repay a helper's start


class _FirstFit:
    def __init__(self, job: str, n_helpers: int) -> None:
        self.jobs, self._n_helpers = [job], min(n_helpers, MOST_HELPERS)
        self._left: Iterator[Version] | None = None
        self._is_compiling, self.helpers = False, ExitStack()

    def start(self) -> None:
        if self.jobs[0] in _begun or (folder := writable_folder()) is None:
            return
        _begun.add(self.jobs[0])
        self._left = expected_versions(self.jobs)
        try:
            missing = [each for each in expected_versions(self.jobs) if _is_unclaimed(each)]
            for slot in range(min(self._n_helpers, len(missing) - 1)):
                if (lock := FileLock(folder / f"helper-{slot}.lock")).try_acquire():
                    self.helpers.callback(lock.release)
                    self.helpers.enter_context(_helper(self.jobs))
        except Exception as error:
            log.debug("Kernels cannot be compiled ahead: %r", error)

    def compile_next(self) -> bool:
        # Plain numba may be waiting in the middle of a kernel that the next one calls too.
        if self._left is None or self._is_compiling or not jit.IS_KNOWN_NUMBA:
            return False
        self._is_compiling = True
        try:
            return any(map(_compile_if_unclaimed, self._left))
        finally:
            self._is_compiling = False


@contextmanager
def compiling_ahead(job: str, n_helpers: int) -> Iterator[None]:
    """`job` is a name in `first_fits.json`. With any other, nothing happens."""
    lookahead = _FirstFit(job, n_helpers)
    with lookahead.helpers:
        KernelCache.lookaheads.append(lookahead)
        try:
            yield
        finally:
            KernelCache.lookaheads.remove(lookahead)


def expect_columns(has_categories: bool) -> None:
    """Tell the running fits what they will read. A cluster's driver calls no kernel until much later."""
    for lookahead in KernelCache.lookaheads[:]:
        if has_categories:
            lookahead.jobs.append(f"{lookahead.jobs[0]} with categories")
        if _began_empty():
            lookahead.start()


@cache
def _began_empty() -> bool:
    folders = filter(None, [writable_folder(), *read_only_folders()])
    return not any(name.endswith(".kernel") for folder in folders for name in _names_in(folder))


def _names_in(folder: Path) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from (entry.name for entry in entries)


def python_like_this(*arguments: str, **variables: str) -> "subprocess.Popen[str]":
    """Start an interpreter that has this one's modules and cache. Its output is piped."""
    if not Path(sys.executable or "").name.lower().startswith("python"):
        raise FileNotFoundError(f"This program, {sys.executable}, is not a Python interpreter.")
    variables["PYTHONPATH"] = os.pathsep.join(each or str(Path.cwd()) for each in map(str, sys.path))
    variables["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR
    variables["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin when they start
    return subprocess.Popen(
        [sys.executable, "-P", *arguments],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@contextmanager
def _helper(jobs: list[str]) -> Iterator[None]:
    with python_like_this("-m", __name__, *jobs) as process:
        try:
            yield
        finally:
            process.kill()


def _is_unclaimed(version: Version) -> bool:
    kernel, signature = version
    return signature not in kernel.overloads and bool(kernel._cache.is_unclaimed(signature))


def _compile_if_unclaimed(version: Version) -> bool:
    kernel, signature = version
    try:
        if _is_unclaimed(version):
            kernel.compile(signature)
            return True
    except Exception as error:
        log.debug("The kernel %s cannot be compiled ahead: %r", kernel.__name__, error)
    return False


if __name__ == "__main__":
    gc.disable()  # it makes many objects, and ends within seconds
    for each in expected_versions(sys.argv[1:]):
        _compile_if_unclaimed(each)
