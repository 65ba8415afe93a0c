"""Run the usual jobs in new processes, which share the compiling through the cache's locks."""

import logging
import os
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from subprocess import Popen

from numba import config
from numba.core.registry import cpu_target

from disttree._io.progress import silent
from disttree._native import compile_ahead, jit
from disttree._native.cache_folders import candidates, writable_folder
from disttree._native.processor import Processor
from disttree.algorithms.parameters import DECLARED
from disttree.compiling.jobs import usual_jobs
from disttree.engines import use_engine
from disttree.engines.threads import thread_count
from disttree.errors import OutputError

_MOST_PROCESSES = 4  # more would mostly wait for each other's kernels
_DONE = "done\n"


def compile_kernels(n_jobs: int | None = None, progress: Callable[[str, float], None] = silent) -> Path:
    """Compile the kernels of all the usual jobs, so that none of them has to. It takes some minutes.

    Call it when an image is built. The cache may then be read-only, or be copied to another machine that
    has the same packages and the same family of processor.

    Parameters
    ----------
    n_jobs : int or None, default=None
        How many processes compile. None takes one for each core, up to four.
    progress : callable, optional
        Called with a stage's name and the fraction of it that is done.

    Returns
    -------
    pathlib.Path
        The folder of the cache: in ``NUMBA_CACHE_DIR`` if that is set, or else inside the package.

    Examples
    --------
    >>> import disttree
    >>> def build_image():
    ...     print("The kernels are in", disttree.compile_kernels())
    """
    n_processes = min(thread_count(DECLARED["n_jobs"].checked("n_jobs", n_jobs)), _MOST_PROCESSES)
    folder, wanted = writable_folder(), candidates()[0]
    if folder is None or (config.CACHE_DIR and folder != wanted):
        raise OutputError(f"Cannot write to {wanted}. Set NUMBA_CACHE_DIR to a writable folder.")
    n_done, n_all = count(1), len(usual_jobs())

    def follow(process: "Popen[str]") -> None:
        last = ""
        for line in process.stdout or ():
            if line == _DONE:
                progress("compile", next(n_done) / n_all)
            else:
                last = line.strip()
        if code := process.wait():
            raise OutputError(f"The cache in {folder} is incomplete: {last or f'exit code {code}'}")

    with ThreadPoolExecutor(n_processes) as pool, ExitStack() as stack:
        processes = []
        for share in range(n_processes):
            arguments = ("-m", __name__, str(share), str(n_processes))
            started = compile_ahead.python_like_this(*arguments, **_for_the_family())
            processes.append(started)
            stack.callback(started.wait)
            stack.callback(started.kill)
        list(pool.map(follow, processes))
    return folder


def _for_the_family() -> dict[str, str]:
    """Plain numba compiles for the host alone, unless its own settings say otherwise."""
    if jit.IS_KNOWN_NUMBA or {"NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"} & os.environ.keys():
        return {}
    family = Processor(*cpu_target.target_context.codegen().magic_tuple()).family()
    return {"NUMBA_CPU_NAME": family.name, "NUMBA_CPU_FEATURES": family.features}


def run_jobs(share: int, n_shares: int) -> None:
    """A share is a run of jobs, since neighbours call the same kernels and would wait for each other."""
    jobs = usual_jobs()
    with use_engine("threads"), warnings.catch_warnings(action="ignore"):
        for job in jobs[share * len(jobs) // n_shares : (share + 1) * len(jobs) // n_shares]:
            job()
            print(end=_DONE, flush=True)


if __name__ == "__main__":
    logging.basicConfig(level=logging.ERROR)
    compile_ahead.MOST_HELPERS = 0  # every core is taken
    run_jobs(*map(int, sys.argv[1:]))
    if any(each._cache.is_unclaimed(types) for each in jit.KERNELS for types in each.signatures):
        sys.exit("Some kernels could not be saved. Is the disk full?")
