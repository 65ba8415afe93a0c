"""Record the kernels that the usual first fits call. `make first-fits` writes them to the package."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from disttree._native import jit
from disttree._native.first_fits import described_type
from disttree._native.kernel_key import reached_functions
from disttree.algorithms import ENSEMBLES
from disttree.algorithms.parameters import Parameters
from disttree.training.fit import job_name, train

# A fit compiles these itself, before a helper has started, and their types follow the user's columns.
READING = ("disttree.columns.", "disttree.dataset.binning.", "disttree.model.codes", "disttree.sources.")


def table(is_regression, has_categories, n_rows=100_000):
    random = np.random.default_rng(0)
    columns = {f"x{index}": random.normal(size=n_rows) for index in range(12)}
    target = columns["x0"] + random.normal(size=n_rows)
    if has_categories:
        columns |= {f"c{size}": random.integers(size, size=n_rows).astype(str) for size in (3, 100)}
    return pa.table(columns | {"label": target if is_regression else target > 0})


def versions_called(path, parameters):
    for kernel in jit.KERNELS:
        kernel._reset_overloads()
    train(path, "label", None, parameters)
    return {
        (kernel, signature)
        for kernel in jit.KERNELS
        for signature in kernel.signatures
        if not kernel.py_func.__module__.startswith(READING)
    }


def size(kernel):
    """Stands for the time that it takes to compile."""
    return sum(len(function.__code__.co_code) for function in reached_functions(kernel))


def hints(folder):
    jobs = defaultdict(list)
    for is_regression in (False, True):
        paths = [f"{folder}/{each}.parquet" for each in ("numbers", "categories")]
        for has_categories, path in enumerate(paths):
            pq.write_table(table(is_regression, has_categories), path)
        for algorithm in ("cart", *ENSEMBLES):
            trees = {"n_estimators": 2} if algorithm in ENSEMBLES else {}
            depth = {} if "boosting" in algorithm else {"max_depth": 10}
            parameters = Parameters(algorithm, is_regression, n_jobs=2, **trees, **depth)
            numbers, categories = (versions_called(path, parameters) for path in paths)
            for version in numbers:
                jobs[version].append(job_name(parameters))
            for version in categories - numbers:
                jobs[version].append(f"{job_name(parameters)} with categories")
    listed = [
        {
            "kernel": f"{kernel.py_func.__module__}:{kernel.__name__}",
            "size": size(kernel),
            "jobs": names,
            "types": list(map(described_type, signature)),
        }
        for (kernel, signature), names in jobs.items()
    ]
    return sorted(listed, key=lambda hint: (-hint["size"], json.dumps(hint)))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        lines = ",\n".join(map(json.dumps, hints(folder)))
    Path(sys.argv[1]).write_text(f"[\n{lines}\n]\n")
