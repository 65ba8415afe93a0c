"""Train on a Spark dataframe and score it, all on the executors. Each of them needs disttree installed.

    spark-submit examples/spark_job.py build/flights/data arrival build/flights/spark

It writes the model, on the driver, and the scored rows below the last path.
"""

import sys

from pyspark.sql import SparkSession

from disttree import DecisionTreeClassifier


def main(data: str, target: str, out: str) -> None:
    spark = SparkSession.builder.appName("disttree example").getOrCreate()
    rows = spark.read.parquet(data)

    # No indexer and no assembler: strings, nulls and timestamps go in as they are.
    model = DecisionTreeClassifier(max_depth=6, min_samples_leaf=50).fit(rows, target)
    model.save(f"{out}/model.json")
    model.predict(rows).write.mode("overwrite").parquet(f"{out}/scored")
    print(f"Training accuracy {model.score(rows, target):.1%}, fingerprint {model.fingerprint_}")
    spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
