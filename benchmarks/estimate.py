"""Estimate fits of 10 billion rows on Dask, from counted tasks and measured bytes and seconds."""

import argparse
import pickle
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import disttree
from benchmarks import clusters, data
from benchmarks.entrants import CORES
from benchmarks.measure import apart
from disttree._native.tuning import tuned
from disttree.engines.dask.watch import Watch
from tests.helpers.clusters import in_process, logged
from tests.helpers.tables import write_parts

N_ROWS, WORKERS, THREADS = 10**10, 100, 8
# These are assumed. The rates are one worker's bytes a second.
STORE_RATE, LINK_RATE, TASK_SECONDS = 200e6, 1.25e9, 0.002
TRANSFERS = 8 + 8 + 2  # one after another, as 100 results are merged to 13, to 2, and on the driver
# At that size nothing is handed off or replicated, a forest routes its rows afresh, and counts take 64 bits.
AS_IF_LARGE = {"hand_off_rows": 0, "replica_bytes": 0, "position_bytes": 0, "narrow_count_rows": 0}
AS_IF_LARGE |= {"short_passes": 10**9}  # and every pass is a graph of tasks
FITS = {  # each with the two numbers of rows that it is measured at
    "One tree of depth 10": (disttree.DecisionTreeClassifier(max_depth=10), 2_000_000, 10_000_000),
    "32 trees of depth 10": (disttree.RandomForestClassifier(32, max_depth=10), 250_000, 2_000_000),
    "100 rounds of depth 6": (disttree.GradientBoostingClassifier(100, max_depth=6), 250_000, 2_000_000),
}


def measured(model, warm_up, *paths):
    """Each fit's seconds, and for the last one, the bytes that one worker gave in each pass."""
    clusters.dask_client()
    seconds, results = [], Watch.results

    def counting(*arguments, **options):
        found, buffers = results(*arguments, **options), []
        outline = pickle.dumps(found[0], 5, buffer_callback=buffers.append)
        fetched.append(len(outline) + sum(len(each.raw()) for each in buffers))
        return found

    with tuned(**AS_IF_LARGE), patch.object(Watch, "results", counting):
        for path, fitted in [(warm_up, _shallow(model)), *((path, model) for path in paths)]:
            fetched, began = [], time.perf_counter()
            fitted.fit(path, "label")
            seconds.append(time.perf_counter() - began)
    return seconds[1:], fetched


def _shallow(model):
    few = {"n_estimators": 2} if "n_estimators" in model.get_params() else {}
    return type(model)(max_depth=3, **few)


def counted():
    """The tasks that open, profile and encode the data, and those of each later pass."""
    with TemporaryDirectory() as folder, in_process(WORKERS, THREADS) as client:
        write_parts(data.two_classes(80_000, 0).select(["f00", "f04", "label"]), folder, WORKERS * THREADS)
        with disttree.use_engine(client), tuned(**AS_IF_LARGE, batch_rows=100), logged(client) as log:
            disttree.DecisionTreeClassifier(max_depth=1).fit(folder, "label")
    a_pass = sum(task.step.startswith("histogram_builder") for task in log.tasks)
    return len(log.tasks) - a_pass, a_pass


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.estimate", description=__doc__)
    parser.add_argument("--data", type=Path, default=data.FOLDER)
    written = partial(data.written, parser.parse_args().data, data.two_classes)
    file_bytes = sum(file.stat().st_size for file in written(2_000_000).iterdir()) / 2_000_000
    at_first, a_pass = apart(counted)
    print(f"{at_first} tasks at first, and {a_pass} a pass; {file_bytes:.0f} bytes of Parquet a row")
    for name, (model, *sizes) in FITS.items():
        (short, long), fetched = apart(measured, model, written(40_000), *map(written, sizes))
        a_row, n_tasks = (long - short) / (sizes[1] - sizes[0]), at_first + a_pass * len(fetched)
        terms = {
            "reading": 2 * N_ROWS * file_bytes / (WORKERS * STORE_RATE),
            "computing": N_ROWS * a_row * CORES / (WORKERS * THREADS),
            "scheduling": n_tasks * TASK_SECONDS,
            "merging": sum(fetched) * TRANSFERS / LINK_RATE,
            "the rest": short - a_row * sizes[0],
        }
        print(
            f"\n{name}: {len(fetched)} passes, {n_tasks:,} tasks, {sum(fetched) / 1e6:,.0f} MB of results a "
            f"worker, {a_row * CORES * 1e9:,.0f} ns of one core a row"
        )
        print(*(f"{term} {seconds:.0f} s" for term, seconds in terms.items()), sep=", ")
        print(f"Estimate: {sum(terms.values()):.0f} s", flush=True)


if __name__ == "__main__":
    main()
