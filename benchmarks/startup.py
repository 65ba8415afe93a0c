"""What small jobs cost: a fit on 1,000 rows, the command's start, and the very first fit on a machine."""

import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from benchmarks import data, entrants

LIBRARIES = "numpy, pyarrow.compute, pyarrow.parquet, numba, typer, msgspec"
THEIR_OWN = "pandas, pydantic.type_adapter"  # pyarrow and typer import these on their first call


def medians(jobs, repeats):
    """The jobs take turns, after one to warm up."""
    times = {name: [] for name in jobs}
    for _ in range(1 + repeats):
        for name, job in jobs.items():
            times[name].append(timed(job))
    return {name: median(own[1:]) for name, own in times.items()}


def timed(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def python(*arguments, **variables):
    """With bytecode cached, as it is in an installed package."""
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    return lambda: subprocess.run(
        [sys.executable, *arguments], env=variables, check=True, capture_output=True
    )


def small_fits():
    from sklearn import tree

    import disttree

    for kind, make_table in (
        ("DecisionTreeClassifier", data.two_classes),
        ("DecisionTreeRegressor", data.numbers),
    ):
        table = make_table(1000, 0)
        rows = (entrants.matrix(table.drop_columns("label")), table["label"].to_numpy())
        models = {each: getattr(each, kind)(max_depth=entrants.DEPTH) for each in (disttree, tree)}
        ours, theirs = medians(
            {each: partial(model.fit, *rows) for each, model in models.items()}, 30
        ).values()
        print(f"{kind}, 1,000 rows: {ours:.3f} s, {ours / theirs:.1f} times scikit-learn's {theirs:.3f} s.")


def training(folder, table, **variables):
    pq.write_table(table, path := f"{folder}/{len(table)}-{table.num_columns}.parquet")
    return python(
        "-m", "disttree", "train", path, "--target", "label", "--out", f"{folder}/model.json", **variables
    )


def command(folder):
    jobs = {
        "train": training(folder, data.two_classes(1000, 0)),
        "our dependencies": python("-c", f"import {LIBRARIES}"),
        "those and what they load when used": python("-c", f"import {LIBRARIES}, {THEIR_OWN}"),
        "--help": python("-m", "disttree", "--help"),
    }
    seconds = medians(jobs, 11)
    ours = seconds.pop("train")
    print(f"`disttree --help`: {seconds.pop('--help'):.2f} s. A warm `disttree train`: {ours:.2f} s,")
    for name, own in seconds.items():
        print(f"- {ours / own:.2f} times the {own:.2f} s to import {name}.")


def first_fit(folder, title, table):
    extra = []
    for _ in range(3):
        with TemporaryDirectory() as cache:
            job = training(folder, table, NUMBA_CACHE_DIR=cache)
            extra.append(timed(job) - timed(job))
    print(f"The first fit on {title}: {median(extra):.1f} s more ({min(extra):.1f} to {max(extra):.1f}).")


def after_compile(folder, tables):
    with TemporaryDirectory() as built, TemporaryDirectory() as copied:
        seconds = timed(python("-m", "disttree", "compile", NUMBA_CACHE_DIR=built))
        shutil.copytree(built, copied, dirs_exist_ok=True)
        files = set(Path(copied).rglob("*.kernel"))
        megabytes = sum(each.stat().st_size for each in files) / 1e6
        print(f"`disttree compile`: {seconds:.0f} s, for {len(files)} kernels in {megabytes:.0f} MB.")
        for title, table in tables.items():
            job = training(folder, table, NUMBA_CACHE_DIR=copied)
            extra, n_new = timed(job) - timed(job), len(set(Path(copied).rglob("*.kernel")) - files)
            print(f"With a copy of that cache, on {title}: {extra:.1f} s more, and {n_new} kernels compiled.")


def main():
    small_fits()
    with TemporaryDirectory() as folder:
        command(folder)
        tables = {"floats": data.two_classes(100_000, 0), "the flights": data.flights(100_000, 0)}
        for title, table in tables.items():
            first_fit(folder, title, table)
        after_compile(folder, tables)


if __name__ == "__main__":
    main()
