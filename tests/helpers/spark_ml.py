"""Rows with so few distinct values that MLlib, too, tries every split."""

import numpy as np
import pandas as pd
from pyspark.ml import Pipeline, classification, regression
from pyspark.ml.feature import StringIndexer, VectorAssembler

FEATURES = ["age", "bill", "city_index", "debt", "extra"]


def make_table(n_rows=1200):
    random = np.random.default_rng(0)
    age, bill = random.integers(0, 12, (2, n_rows)).astype(float)
    debt, extra = random.integers(0, 3, (2, n_rows)) * (random.random((2, n_rows)) < 0.3) * 1.0
    city = random.integers(0, 5, n_rows)
    amount = age + 0.6 * bill + np.array([0, 7, 1, 9, 3])[city] + 2 * debt + random.normal(0, 1.5, n_rows)
    columns = {"id": np.arange(n_rows), "age": age, "bill": bill, "debt": debt, "extra": extra}
    return pd.DataFrame(columns).assign(
        city=np.array(list("abcde"))[city],
        city_index=city * 1.0,
        amount=amount,
        label=(amount > 14) * 1.0,
        grade=np.array([0, 1, 3])[np.digitize(amount, [10, 17])],  # no row has class 2
        weight=random.integers(1, 9, n_rows) / 4,
        is_held=random.random(n_rows) < 0.3,
    )


TABLE = make_table()


def raw(spark):
    table = TABLE.drop(columns="city_index")
    return spark.createDataFrame(list(table.itertuples(index=False, name=None)), list(table)).coalesce(1)


def preparation():
    indexer = StringIndexer(inputCol="city", outputCol="city_index", stringOrderType="alphabetAsc")
    return [indexer, VectorAssembler(inputCols=FEATURES, outputCol="features")]


def assembled(spark):
    return Pipeline(stages=preparation()).fit(frame := raw(spark)).transform(frame)


def mllib(name):
    return getattr(classification if "Classifi" in name else regression, name)


def columns_of(frame, *names):
    """As arrays, in the order of `id`."""
    found = sorted(frame.select("id", *names).collect())
    return [np.array([np.asarray(getattr(row[name], "array", row[name])) for row in found]) for name in names]
