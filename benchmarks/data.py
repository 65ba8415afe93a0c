"""Seeded synthetic data, written once as Parquet. The target is always called `label`."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from disttree._io.atomic import replacing_folder
from examples.flights import COLUMNS, read_flights

FOLDER = Path("build/benchmark-data")
N_FILES = 8
_SEEDS = 1024


def _floats(n_rows, seed, n_features=28):
    """Normal, skewed and uniform float32 features, and a noisy number that a dozen of them drive."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((n_features, n_rows), np.float32)
    signal = x[0] * x[1] + np.sin(2 * x[2]) + np.abs(x[3]) - 0.8 + 0.7 * x[4] + 0.25 * x[5:12].sum(axis=0)
    number = signal + 0.8 * random.standard_normal(n_rows)
    x[4::4] = np.exp(x[4::4])
    x[13::4] = random.random(x[13::4].shape, np.float32)
    return {f"f{index:02d}": column for index, column in enumerate(x)}, number


def two_classes(n_rows, seed):
    features, number = _floats(n_rows, seed)
    return pa.table(features | {"label": (number > 0).astype("int8")})


def numbers(n_rows, seed):
    features, number = _floats(n_rows, seed)
    return pa.table(features | {"label": number})


def wide(n_rows, seed):
    features, number = _floats(n_rows, seed, 2000)
    return pa.table(features | {"label": (number > 0).astype("int8")})


def thousand_classes(n_rows, seed):
    features, number = _floats(n_rows, seed)
    return pa.table(features | {"label": (1000 / (1 + np.exp(-number))).astype("int16")})


def mixed(n_rows, seed):
    """Six floats, two integers and four strings, each missing in 5% of the rows."""
    random = np.random.default_rng(seed)
    floats, integers = random.standard_normal((6, n_rows)), random.integers(0, 90, (2, n_rows))
    codes = [random.integers(0, n_values, n_rows) for n_values in (2, 5, 8, 20)]
    signal = floats[0] * floats[1] + np.sin(2 * floats[2]) + integers[0] / 45 - 1 + (codes[1] - 2) / 2
    signal += (codes[2] % 2 - 0.5) * floats[3] + 0.5 * random.standard_normal(n_rows)
    columns = {f"f{index}": (1000 * column).round(2) for index, column in enumerate(floats)}
    columns |= {f"i{index}": column for index, column in enumerate(integers)}
    columns |= {f"s{index}": np.array(list("abcdefghijklmnopqrst"))[each] for index, each in enumerate(codes)}
    features = {name: pa.array(column, mask=random.random(n_rows) < 0.05) for name, column in columns.items()}
    return pa.table(features | {"label": np.where(signal > 0, "yes", "no")})


def flights(n_rows, seed):
    """The demo's flights, drawn with replacement. Cancelled ones stay in, as late and with no delay.

    Each gets a moment of its own within its hour, so that no two rows are alike.
    """
    random, real = np.random.default_rng(seed), read_flights()
    rows = real.iloc[random.integers(0, len(real), n_rows)]
    moments = random.choice(3_600_000_000 // _SEEDS, n_rows, replace=False) * _SEEDS + seed
    table = rows[COLUMNS].assign(
        time_hour=rows["time_hour"] + moments.astype("timedelta64[us]"), label=~(rows["arr_delay"] <= 15)
    )
    return pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()


def written(folder: Path, make_table, n_rows, first_seed=0):
    """The folder of this data set, which is made if it is not there."""
    path = folder / f"{make_table.__name__}-{n_rows}-{first_seed}"
    if not path.exists():
        with replacing_folder(path) as staging:
            for index in range(N_FILES):
                table = make_table(n_rows // N_FILES, first_seed + index)
                coded = [field.name for field in table.schema if field.type != pa.float32()]
                pq.write_table(table, staging / f"part-{index}.parquet", use_dictionary=coded)
    return path
