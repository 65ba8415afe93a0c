"""Stand in for the pipeline that fills the Delta table. Each month of flights is one night's delivery.

    python examples/nightly/deliver.py build/nightly/flights 1 2 3 4
    python examples/nightly/deliver.py build/nightly/flights 5 --fault kilometres

A delivery replaces its months in one commit, so delivering them again mends a fault.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
from deltalake import write_deltalake

sys.path.append(str(Path(__file__).parents[2]))  # for the example beside this one

from examples.flights import COLUMNS, read_flights

FAULTS = {
    "kilometres": lambda rows: rows.assign(distance=rows["distance"] * 1609 // 1000),
    "labels": lambda rows: rows.assign(arr_delay=rows["arr_delay"].mask(rows["carrier"] == "AA", 99)),
    "empty": lambda rows: rows[:0],
}


def deliver(flights: pd.DataFrame, table: Path, months: list[int], fault: str | None = None) -> int:
    rows = flights[flights["month"].isin(months)].dropna(subset="arr_delay")  # cancelled or diverted
    rows = rows if fault is None else FAULTS[fault](rows)
    arrival = pa.array(rows["arr_delay"].gt(15).map({True: "late", False: "on time"}), pa.string())
    columns = pa.Table.from_pandas(rows[COLUMNS], preserve_index=False).append_column("arrival", arrival)
    these_months = f"month in ({', '.join(map(str, months))})"
    write_deltalake(table, columns, mode="overwrite", predicate=these_months, partition_by=["month"])
    return len(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write months of flights to a Delta table.")
    parser.add_argument("table", type=Path)
    parser.add_argument("months", type=int, nargs="+")
    parser.add_argument("--fault", choices=FAULTS, help="spoil the delivery in this way")
    given = parser.parse_args()
    print(f"Delivered {deliver(read_flights(), given.table, given.months, given.fault):,} flights")
