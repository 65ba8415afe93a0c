"""Measure one entrant in a process of its own, so that no entrant pays for another's memory."""

import multiprocessing
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from benchmarks import clusters
from tests.helpers import weka

WEKA_PATIENCE = 300  # seconds


class Paths(NamedTuple):
    warm_up: str
    data: str
    held_out: str


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int
    score: float | None  # accuracy, or the mean absolute error of a number
    idle_bytes: int = 0  # the peak before the fit
    auc: float | None = None  # of our own boosting


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_tidily, function, *arguments).result()


def _tidily(function, *arguments):
    try:
        return function(*arguments)
    finally:
        clusters.started.close()


def measure(entrant, paths):
    entrant(paths.warm_up)  # imports, compiled code and thread pools
    _fill_page_cache(paths.data)
    idle_bytes, began = _peak_bytes(), time.perf_counter()
    predict = entrant(paths.data)
    seconds, peak_bytes = time.perf_counter() - began, _peak_bytes()
    if not callable(predict):  # then it is a score of the entrant's own, or None
        return Measurement(seconds, peak_bytes, predict, idle_bytes)
    table = pq.read_table(paths.held_out)
    predicted, truth = predict(table.drop_columns("label")), table["label"].to_numpy()
    score = np.abs(predicted - truth) if truth.dtype.kind == "f" else predicted == truth
    return Measurement(seconds, peak_bytes, float(score.mean()), idle_bytes, _auc(predict, paths.held_out))


def _auc(predict, held_out):
    model = getattr(predict, "__self__", None)
    return model.evaluate(held_out, "label").metrics["auc"] if hasattr(model, "decision_function") else None


def _fill_page_cache(folder):
    """So that no entrant pays for the disk and spares the next."""
    for path in Path(folder).iterdir():
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def measure_j48(paths):
    """Weka's own figure for building the tree, which leaves out starting Java and reading the file."""
    with TemporaryDirectory() as folder:
        for name, path in (("data", paths.data), ("held-out", paths.held_out)):
            weka.write_arff(pq.read_table(path), "label", f"{folder}/{name}.arff")
        try:
            test = ("-T", f"{folder}/held-out.arff")
            printed = weka.j48(f"{folder}/data.arff", *test, memory="10g", timeout=WEKA_PATIENCE)
        except subprocess.TimeoutExpired:
            print(f"Weka was stopped after {WEKA_PATIENCE} s, so its time is a lower bound.\n", flush=True)
            return Measurement(WEKA_PATIENCE, _usage_bytes(resource.RUSAGE_CHILDREN), None)
    accuracy = weka.figure(printed, "Correctly Classified Instances") / weka.figure(
        printed, "Total Number of Instances"
    )
    return Measurement(
        weka.figure(printed, "Time taken to build model"), _usage_bytes(resource.RUSAGE_CHILDREN), accuracy
    )


def _usage_bytes(who):
    return resource.getrusage(who).ru_maxrss * (1024 if sys.platform == "linux" else 1)


def _peak_bytes():
    if sys.platform != "linux":
        return _usage_bytes(resource.RUSAGE_SELF)
    # Linux carries ru_maxrss over from the parent process; the high-water mark is this process's own.
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
