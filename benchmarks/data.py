"""Seeded synthetic data, written once as Parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from disttree.atomic import replacing_folder

N_FEATURES = 28
N_FILES = 8
HELD_OUT_ROWS = 500_000


def float_table(n_rows, seed):
    """Normal, skewed and uniform float32 features, and a noisy label that a dozen of them drive."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((N_FEATURES, n_rows), np.float32)
    signal = x[0] * x[1] + np.sin(2 * x[2]) + np.abs(x[3]) - 0.8 + 0.7 * x[4] + 0.25 * x[5:12].sum(axis=0)
    label = signal + 0.8 * random.standard_normal(n_rows) > 0
    x[4::4] = np.exp(x[4::4])
    x[13::4] = random.random(x[13::4].shape, np.float32)
    return pa.table(
        {f"f{index:02d}": column for index, column in enumerate(x)} | {"label": label.astype("int8")}
    )


def written(folder: Path, make_table, n_rows, first_seed=0):
    """The folder of this data set, which is made if it is not there."""
    path = folder / f"{make_table.__name__}-{n_rows}-{first_seed}"
    if not path.exists():
        with replacing_folder(path) as staging:
            for index in range(N_FILES):
                table = make_table(n_rows // N_FILES, first_seed + index)
                text = [field.name for field in table.schema if pa.types.is_string(field.type)]
                pq.write_table(table, staging / f"part-{index}.parquet", use_dictionary=text)
    return path


def held_out(folder: Path, make_table):
    return written(folder, make_table, HELD_OUT_ROWS, first_seed=1000)
