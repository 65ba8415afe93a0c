"""Ensembles on Spark, whose Python workers remember nothing from one pass to the next."""

import pyarrow as pa
import pytest

from disttree import GradientBoostingClassifier, RandomForestClassifier
from tests import tables

TABLE = pa.concat_tables([tables.class_table(600), tables.class_table(600)[:200]])


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(30, max_depth=3, oob_score=True),
        GradientBoostingClassifier(5, max_depth=2, subsample=0.8, n_iter_no_change=3),
    ],
    ids=repr,
)
def test_the_model_is_that_of_threads(spark, tmp_path, model):
    expected = model.fit(TABLE, "label").model_
    found = model.fit(spark.read.parquet(str(tables.write_parts(TABLE, tmp_path, 3))), "label").model_
    assert (found.fingerprint, found.history) == (expected.fingerprint, expected.history)
    assert not spark.sparkContext._jsc.getPersistentRDDs()
