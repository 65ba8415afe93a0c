"""Fit from tables beside their own Parquet files, and from streams that are larger than the memory limit.

python -m benchmarks.inputs [tables] [streams]
"""

import os
import shutil
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import convert_to_deltalake
from pyiceberg.catalog import load_catalog

from benchmarks.measure import apart
from benchmarks.operations import fit, in_turns, resident_and_peak, rewritten, run_studies

STREAMED_ROWS, GROUP_ROWS = 10_000_000, 122_880


def tables(written):
    print("| Rows | Parquet, s | Delta, s | Times | Iceberg, s | Times |")
    for n_rows in (2_000_000, 10_000_000):
        loose = written(n_rows)
        with TemporaryDirectory(dir=loose.parent.resolve()) as folder:
            delta = shutil.copytree(loose, Path(folder, "delta"), copy_function=os.link)
            convert_to_deltalake(delta)
            (catalog := load_catalog("lake", type="in-memory", warehouse=folder)).create_namespace("races")
            files = sorted(str(file.resolve()) for file in loose.iterdir())
            (iceberg := catalog.create_table("races.rows", pq.read_schema(files[0]))).add_files(files)
            inputs = {"parquet": loose, "delta": delta, "iceberg": iceberg}
            assert len({fit(each).fingerprint_ for each in inputs.values()}) == 1
            plain, *others = in_turns({name: partial(fit, each) for name, each in inputs.items()}, 7).values()
        print(f"| {n_rows:,} | {plain:.2f} |", *(f"{each:.2f} | {each / plain:.2f} |" for each in others))


def _reader(path):
    files = [pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16) for file in sorted(path.iterdir())]
    batches = (batch for file in files for batch in file.iter_batches(use_threads=False))
    return pa.RecordBatchReader.from_batches(files[0].schema_arrow, batches)


def _relation(path):
    duckdb.execute("SET enable_progress_bar = false")
    return duckdb.read_parquet(f"{path}/*.parquet")


STREAMS = {
    "The files themselves": str,
    "pyarrow.dataset": ds.dataset,
    "Arrow stream": _reader,
    "DuckDB relation": _relation,
    "Polars LazyFrame": pl.scan_parquet,
}


def _streamed(name, warm_up, path, limit):
    fit(STREAMS[name](warm_up))
    (idle, _), began = resident_and_peak(reset=True), time.perf_counter()
    model = fit(STREAMS[name](path), memory_limit=limit)
    return model.fingerprint_, resident_and_peak()[1] - idle, time.perf_counter() - began


def streams(written):
    """Arrow, DuckDB and Polars each hold some whole row groups, so these have the size that DuckDB writes."""
    write = partial(pq.write_table, use_dictionary=False, row_group_size=GROUP_ROWS)
    path, fingerprints = rewritten(written(STREAMED_ROWS), "groups.parquet", 8, write), set()
    n_bytes = STREAMED_ROWS * sum(each.byte_width for each in ds.dataset(path).schema.types)
    print(f"{n_bytes / 1e6:,.0f} MB of rows, and a limit of a quarter of that\n")
    print("| Input | Peak above idle, times the limit | Seconds |")
    for name in STREAMS:
        fingerprint, used, seconds = apart(_streamed, name, written(8_000), path, n_bytes // 4)
        fingerprints.add(fingerprint)
        print(f"| {name} | {used / (n_bytes // 4):.2f} | {seconds:.1f} |", flush=True)
    assert len(fingerprints) == 1


if __name__ == "__main__":
    run_studies([tables, streams], "python -m benchmarks.inputs", __doc__)
