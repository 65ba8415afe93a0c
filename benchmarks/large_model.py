"""A forest of a million nodes predicts on a Spark dataframe, in a JVM with its default 1 GB."""

import argparse
import time
from pathlib import Path

import numpy as np

import disttree
from benchmarks import data
from tests.helpers.servers import connect_server, connect_session, spark_builder


def forest_in(folder, n_trees):
    """Each tree has about 50,000 nodes."""
    if not (path := folder / f"forest-{n_trees}.json").exists():
        forest = disttree.RandomForestRegressor(n_trees, max_features=3, random_state=0)
        forest.fit(data.numbers(40_000, 0), "label").save(path)
    return disttree.load(path)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_model", description=__doc__)
    parser.add_argument("--master", default="local[2]", help="such as local-cluster[2,1,1024]")
    parser.add_argument("--connect", action="store_true", help="use a Connect session")
    parser.add_argument("--trees", type=int, default=20)
    parser.add_argument("--folder", type=Path, default=data.FOLDER)
    options = parser.parse_args()

    path = str(data.written(options.folder, data.numbers, 200_000, first_seed=1).resolve())
    forest = forest_in(options.folder, options.trees)
    expected = np.sort(forest.predict(path))
    print(f"{sum(map(len, forest.model_.trees)):,} nodes, {len(expected):,} rows")
    session = (
        connect_session(connect_server()) if options.connect else spark_builder(options.master).getOrCreate()
    )
    session.conf.set("spark.sql.files.maxPartitionBytes", "4m")  # a task for each file
    try:
        for run in ("first", "second"):
            began = time.perf_counter()
            found = forest.predict(session.read.parquet(path)).select("prediction").toPandas()
            print(f"The {run} run took {time.perf_counter() - began:.1f} s")
            np.testing.assert_array_equal(np.sort(found["prediction"]), expected)
    finally:
        session.stop()


if __name__ == "__main__":
    main()
