"""Fit on many small files in a slow store. One of them holds a column in another integer width."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import disttree
from benchmarks.slow_store import DELAY_SECONDS

ROWS_A_FILE, WORKERS, THREADS = 50, 2, 4


def write(folder, n_files):
    random = np.random.default_rng(0)
    for index in range(n_files):
        count = random.integers(0, 100, ROWS_A_FILE, np.int32 if index == n_files // 2 else np.int64)
        size = random.normal(size=ROWS_A_FILE)
        table = pa.table({"count": count, "size": size, "label": size + count / 50 > 1})
        pq.write_table(table, Path(folder, f"part-{index:06d}.parquet"))


def timed(name, engine, folder):
    model = disttree.DecisionTreeClassifier(max_depth=4)
    with disttree.use_engine(engine):
        model.fit(sorted(Path(folder).iterdir())[:500], "label")  # loads the kernels
        began = time.perf_counter()
        model.fit(f"slow://{folder}", "label")
    opening = next(each["seconds"] for each in model.report_["passes"] if each["name"] == "open")
    print(
        f"| {name} | {opening:.1f} | {time.perf_counter() - began:.1f} | {model.fingerprint_[:8]} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.many_files", description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    n_files = parser.parse_args().files
    print(f"{n_files:,} files, {1000 * DELAY_SECONDS:g} ms a request\n")
    print("| Engine | Listing and footers, s | Whole fit, s | Fingerprint |\n|---|---:|---:|---|")
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with TemporaryDirectory() as folder:
        write(folder, n_files)
        with (
            LocalCluster(n_workers=WORKERS, threads_per_worker=THREADS, **loopback) as cluster,
            Client(cluster) as client,
        ):
            timed(f"Dask, {WORKERS} workers of {THREADS} threads", client, folder)
        timed("Threads", "threads", folder)


if __name__ == "__main__":
    main()
