"""Made-up tables with every kind of column, since a kernel is compiled for each type that it is given."""

import numpy as np
import pyarrow as pa

from disttree._native import Array

NUMBERS = ["float32", "float64", "gappy32", "gappy64", "int8", "int32", "int64", "crowded"]
TIMES = ["date", "time", "timestamp", "duration"]
CATEGORIES = ["boolean", "few", "many"]
LAYOUTS = {
    "floats": ["float32", "float64", "gappy32", "gappy64"],
    "mixed": [*NUMBERS, *TIMES, *CATEGORIES],
    "wide codes": ["float64", "gappy32", "int64", "crowded", "few", "hundreds"],  # of two bytes
}


def made_up(n_rows: int) -> pa.Table:
    """The columns of all the layouts, four targets (two, three, number, count), and two weights."""
    random = np.random.default_rng(0)

    def whole(stop: int, dtype: type = np.int64) -> Array:
        return random.integers(stop, size=n_rows).astype(dtype)

    def gappy(values: Array) -> pa.Array:
        return pa.array(values, mask=random.random(n_rows) < 0.1)

    first, second, third, fourth, noise = random.normal(size=(5, n_rows))
    few, many, hundreds = whole(4), whole(50), whole(300)
    effect = first + second + np.abs(third) + few % 2 + many % 3 + hundreds % 2 + noise
    columns = {
        "float32": first.astype(np.float32),
        "float64": second,
        "gappy32": gappy(third.astype(np.float32)),
        "gappy64": gappy(fourth),
        "int8": whole(7, np.int8),
        "int32": gappy(whole(2000, np.int32)),
        "int64": whole(1 << 40),
        "crowded": np.where(few == 0, 1e9 * fourth, 1 + 1e-9 * fourth),
        "date": pa.array(whole(400, np.int32), pa.date32()),
        "time": pa.array(whole(86_400, np.int32), pa.time32("s")),
        "timestamp": gappy(whole(1 << 50)).cast(pa.timestamp("us", "UTC")),
        "duration": pa.array(whole(1000), pa.duration("s")),
        "boolean": whole(2) == 1,
        "few": gappy(few.astype(str)),
        "many": many.astype(str),
        "hundreds": hundreds.astype(str),
        "two": (effect > 3).astype(np.int64),
        "three": np.digitize(effect, [2, 4]).astype(str),
        "number": effect,
        "count": np.maximum(effect, 0).astype(np.int64) + 1,
        "weight": random.random(n_rows) + 0.5,
        "copies": whole(3) + 1,
    }
    return pa.table(columns)
