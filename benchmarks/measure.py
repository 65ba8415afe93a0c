"""Measure one entrant in a process of its own, so that no entrant pays for another's memory."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int
    accuracy: float | None


def measure(entrant, warm_up, data, held_out):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure_here, entrant, str(warm_up), str(data), str(held_out)).result()


def _measure_here(entrant, warm_up, data, held_out):
    entrant(warm_up)  # imports, compiled code and thread pools
    began = time.perf_counter()
    predict = entrant(data)
    seconds, peak_bytes = time.perf_counter() - began, _peak_bytes()
    if predict is None:
        return Measurement(seconds, peak_bytes, None)
    table = pq.read_table(held_out)
    is_right = predict(table.drop_columns("label")) == table["label"].to_numpy()
    return Measurement(seconds, peak_bytes, float(is_right.mean()))


def _peak_bytes():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux carries ru_maxrss over from the parent process; the high-water mark is this process's own.
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
