"""Tables to train on, and ways to cut them up."""

import datetime as dt
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st

from disttree._native.tuning import tuned

_EPOCH = dt.datetime(2020, 1, 1)
COLUMN_VALUES = {
    pa.float64(): st.one_of(st.floats(), st.integers(-3, 3).map(float)),
    pa.float32(): st.floats(width=32),
    pa.int64(): st.one_of(st.integers(-5, 5), st.integers(2**53 - 2, 2**53 + 3)),
    pa.uint8(): st.integers(0, 255),
    pa.bool_(): st.booleans(),
    pa.string(): st.sampled_from(["", "a", "b", "B", "é", "c d", "e", "f"]),
    pa.timestamp("us"): st.integers(0, 20).map(lambda n: _EPOCH + dt.timedelta(microseconds=n)),
    pa.decimal128(24, 2): st.integers(-300, 300).map(lambda n: Decimal(n) / 100),
}
SMALL_VALUES = {
    pa.float64(): st.integers(-8, 8).map(lambda n: n / 4),
    pa.int64(): st.integers(0, 4),
    pa.string(): st.sampled_from("abcde"),
    pa.bool_(): st.booleans(),
}
CLASSES = st.sampled_from(["no", "yes", "maybe"])
NUMBERS = st.one_of(st.integers(-4, 4).map(float), st.floats(-1e6, 1e6))
WEIGHTS = st.sampled_from([1.0, 2.0, 0.5, 0.1, 7.25])


@st.composite
def labelled_tables(draw, target=CLASSES, columns=COLUMN_VALUES, max_rows=50):
    """Up to four features with nulls and ties, then `y` and a weight `w`."""
    n_rows = draw(st.integers(2, max_rows))

    def column(values):
        return draw(st.lists(values, min_size=n_rows, max_size=n_rows))

    table = {}
    for name in "dbca"[: draw(st.integers(1, 4))]:
        arrow_type = draw(st.sampled_from(list(columns)))
        values = columns[arrow_type]
        table[name] = pa.array(column(st.none() | values if draw(st.booleans()) else values), arrow_type)
    return pa.table(table | {"y": column(target), "w": column(WEIGHTS)})


def mixed_table(n_rows=3000, seed=0):
    """Floats, integers, strings, timestamps and nulls; a class `label` and a number `amount`."""
    random = np.random.default_rng(seed)
    size, count = random.normal(size=n_rows), random.integers(0, 12, n_rows)
    colour = random.choice(["red", "green", "blue", "grey"], n_rows)
    seconds = random.integers(0, 10**8, n_rows)
    amount = size + (colour == "red") + count % 3 / 2 + seconds / 1e8 + random.normal(0, 0.4, n_rows)
    return pa.table(
        {
            "size": pa.array(size, mask=random.random(n_rows) < 0.05),
            "count": count,
            "colour": pa.array(colour, mask=random.random(n_rows) < 0.05),
            "when": pa.array(seconds * 10**6, pa.timestamp("us")),
            "amount": amount,
            "label": np.array(["low", "mid", "high"])[np.digitize(amount, [0.7, 1.8])],
        }
    )


def class_table(n_rows=3000, seed=0):
    return mixed_table(n_rows, seed).drop_columns("amount")


def number_table(n_rows=3000, seed=0):
    return mixed_table(n_rows, seed).drop_columns("label")


def write_parts(table, folder, cuts, **options):
    """Write `table` as files cut at these rows, or as this many files."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(cuts, int):
        cuts = [len(table) * index // cuts for index in range(1, cuts)]
    for index, (start, stop) in enumerate(pairwise([0, *cuts, len(table)])):
        pq.write_table(table[start:stop], folder / f"part-{index:03d}.parquet", **options)
    return folder


def shuffled(table, seed=0):
    """Rows and columns in another order."""
    random = np.random.default_rng(seed)
    return table.take(random.permutation(len(table))).select(random.permutation(table.num_columns).tolist())


def tiny_pieces(rows=3):
    """Drive small data down the paths of large data: many batches, shards, blocks, passes and ranges."""
    reading = {"batch_rows": rows, "partition_rows": 2 * rows, "shard_bytes": 1, "narrow_count_rows": 20}
    counting = {"histogram_bytes": 1, "block_bytes": 40 * rows, "parent_bytes": 20_000}
    sorting = {"guide_bins": 2 + rows % 4, "exchange_values": 4 * rows, "hand_off_rows": rows - 1}
    sorting["large_node_bytes"] = 100 * rows
    return tuned(**reading | counting | sorting, target_bins=2 + rows % 5, cached_bytes=0, in_memory_bytes=0)


def from_json(columns):
    """Rows of `mixed_table`, with `when` in microseconds."""
    return pa.table(columns | {"when": pa.array(columns["when"], pa.timestamp("us"))})
