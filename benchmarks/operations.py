"""What a job costs beyond its rows: small files, CSV, spilling and the driver's traffic.

python -m benchmarks.operations [files] [csv] [spilling] [driver]
"""

import argparse
import pickle
import time
from functools import partial
from pathlib import Path
from statistics import median

import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks import clusters, data
from benchmarks.entrants import CORES, DEPTH
from benchmarks.measure import apart
from disttree import DecisionTreeClassifier
from disttree._io.atomic import replacing_folder
from disttree.engines.dask.watch import Watch

N_ROWS = 2_000_000


def fit(path, **parameters):
    return DecisionTreeClassifier(max_depth=DEPTH, **parameters).fit(path, "label")


def in_turns(jobs, repeats=3):
    """The median seconds of each job, after one run to warm up."""
    seconds = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            began = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - began)
    return {name: median(own[1:]) for name, own in seconds.items()}


def rewritten(source, name, n_files, write):
    path = source.with_name(f"{source.name}-{name}")
    if not path.exists():
        table = pq.read_table(source)
        with replacing_folder(path) as staging:
            for index in range(n_files):
                write(
                    table[index * len(table) // n_files : (index + 1) * len(table) // n_files],
                    staging / f"{index}.{name}",
                )
    return path


def files(written):
    few = written(N_ROWS)
    many = rewritten(few, "parquet", 5000, partial(pq.write_table, use_dictionary=False))

    def opening():
        for file in many.iterdir():
            pq.ParquetFile(file).schema_arrow  # noqa: B018

    found = in_turns(
        {
            "8 files": partial(fit, few),
            "5,000 files": partial(fit, many),
            "opening them": opening,
            "pyarrow reading them": partial(pq.read_table, many),
        }
    )
    print(", ".join(f"{name} {seconds:.2f} s" for name, seconds in found.items()))
    print(f"The bound, twice 8 files plus opening, is {2 * found['8 files'] + found['opening them']:.2f} s.")


def csv(written):
    text = rewritten(written(N_ROWS), "csv", 1, pyarrow.csv.write_csv) / "0.csv"
    jobs = {"one thread": partial(fit, text, n_jobs=1), f"{CORES} threads": partial(fit, text)}
    found = in_turns(jobs | {"pyarrow reading it": partial(pyarrow.csv.read_csv, text)})
    print(
        f"One file of {text.stat().st_size / 1e6:,.0f} MB:",
        ", ".join(f"{k} {v:.1f} s" for k, v in found.items()),
    )
    print(
        f"The fit takes {found[f'{CORES} threads'] / found['pyarrow reading it']:.1f} times pyarrow's read."
    )


def resident_and_peak(reset=False):
    if reset:
        Path("/proc/self/clear_refs").write_text("5")
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return [1024 * int(fields[name].split()[0]) for name in ("VmRSS", "VmHWM")]


def _limited(warm_up, path, limit, on_dask):
    """Idle is a process that has loaded the kernels, by a fit on a few rows."""

    def everywhere(*arguments):
        workers = clusters.dask_client().run(resident_and_peak, *arguments) if on_dask else {}
        return {"driver": resident_and_peak(*arguments), **workers}

    everywhere()
    fit(warm_up)
    idle, began = everywhere(True), time.perf_counter()
    model = fit(path, memory_limit=limit)
    used = max(peak - idle[name][0] for name, (_, peak) in everywhere().items())
    return model.fingerprint_, model.report_["encoded_bytes"], used, time.perf_counter() - began


def spilling(written):
    print("| Engine | Encoded MB | Limit MB | Above idle MB | Times the limit | Seconds | Unlimited |")
    for on_dask, n_rows in ((False, 10_000_000), (False, 20_000_000), (True, 20_000_000)):
        run = partial(apart, _limited, written(8_000), written(n_rows))
        expected, n_bytes, _, unlimited = run(None, on_dask)
        limit = n_bytes // (4 * (CORES if on_dask else 1))
        fingerprint, _, used, seconds = run(limit, on_dask)
        assert fingerprint == expected
        engine = "Dask" if on_dask else "threads"
        sizes = " | ".join(f"{each / 1e6:,.0f}" for each in (n_bytes, limit, used))
        print(f"| {engine} | {sizes} | {used / limit:.2f} | {seconds:.1f} | {unlimited:.1f} |")


def _fetched_on_dask(path):
    """The bytes of each result that the driver fetched from the workers."""
    clusters.dask_client()
    fetched, results = [], Watch.results

    def counting(*arguments, **options):
        found = results(*arguments, **options)
        fetched.append(len(pickle.dumps(found)))
        return found

    Watch.results = counting
    fit(path)
    return fetched


def driver(written):
    for n_rows in (N_ROWS, 10_000_000, 20_000_000):
        fetched = apart(_fetched_on_dask, written(n_rows))
        print(
            f"{n_rows:,} rows on Dask: {sum(fetched) / 1e6:.1f} MB reach the driver in {len(fetched)} results"
        )


def run_studies(functions, program, description):
    studies = {each.__name__: each for each in functions}
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument("studies", nargs="*", choices=[[], *studies])
    parser.add_argument("--data", type=Path, default=data.FOLDER)
    options = parser.parse_args()
    for name in options.studies or studies:
        print(f"\n### {name}\n", flush=True)
        studies[name](partial(data.written, options.data, data.two_classes))


if __name__ == "__main__":
    run_studies([files, csv, spilling, driver], "python -m benchmarks.operations", __doc__)
