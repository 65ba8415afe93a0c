"""Ensembles on Spark, and the copies of the shards that its executors keep between passes."""

import logging
import operator
import os
import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import clone

from disttree import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestClassifier, use_engine
from disttree._native.tuning import tuned
from disttree.engines import choose_engine
from tests.helpers import tables
from tests.helpers.claims import claims
from tests.helpers.faults import after_pass
from tests.helpers.servers import is_anything_persisted

TABLE = pa.concat_tables([tables.class_table(600), tables.class_table(600)[:200]])
BOOSTING = GradientBoostingClassifier(3, max_depth=2, subsample=0.8, n_iter_no_change=3)
pytestmark = pytest.mark.every_stack


@pytest.fixture
def frame(spark, tmp_path):
    return spark.read.parquet(str(tables.write_parts(TABLE, tmp_path, 3)))


@pytest.fixture(scope="module")
def copies(spark):
    """Lists the folders of copies. The executor is on this machine."""
    with use_engine(spark), choose_engine() as engine:
        (disk,) = engine.spread([0]).reduce(lambda _: {os.environ["SPARK_LOCAL_DIRS"]}, operator.or_)
    return lambda: list(Path(disk).glob("disttree/*"))


@pytest.mark.parametrize(
    ("model", "sizes"),
    [
        (RandomForestClassifier(31, max_depth=3, oob_score=True), {}),
        (RandomForestClassifier(5, max_depth=3), {"replica_bytes": 0, "large_node_bytes": 0}),
        (BOOSTING, {}),
    ],
    ids=["a forest on replicas", "a forest by levels", "boosting"],
)
def test_the_model_is_that_of_threads(frame, copies, model, sizes, caplog):
    expected = clone(model).fit(TABLE, "label").model_
    with tuned(**sizes), caplog.at_level(logging.INFO, "disttree"):
        found = clone(model).fit(frame, "label").model_
    assert (found.fingerprint, found.history) == (expected.fingerprint, expected.history)
    assert "lacks its copy" not in caplog.text
    assert not is_anything_persisted()
    assert not copies()


def test_an_offset_and_a_warm_start_give_the_model_of_threads(spark, tmp_path):
    model = GradientBoostingRegressor(1, loss="poisson", max_depth=1, warm_start=True)
    model.fit(claims(200, 0), "cost", offset="log_years").set_params(n_estimators=2)
    table = claims(300, 1)
    expected = deepcopy(model).fit(table, "cost", offset="log_years").fingerprint_
    frame = spark.read.parquet(str(tables.write_parts(table, tmp_path, 2)))
    assert model.fit(frame, "cost", offset="log_years").fingerprint_ == expected


def test_copies_may_be_lost_in_the_middle_of_a_fit(frame, copies, caplog, monkeypatch):
    monkeypatch.setattr("disttree.ensembles.scores._ROUNDS_A_SNAPSHOT", 2)
    expected = clone(BOOSTING).fit(TABLE, "label").fingerprint_

    def lose_one():
        (folder,) = copies()
        shutil.rmtree(min(folder.iterdir()))

    with after_pass("round 1", lose_one):
        assert clone(BOOSTING).fit(frame, "label").fingerprint_ == expected
    assert caplog.text.count("lacks its copy") == 1
    assert not copies()


class Remembering:
    def __init__(self, number):
        self.values, self.cache = np.full(1000, number), {}


def count_visits(items):
    found = []
    for item in items:
        item.cache["visits"] = item.cache.get("visits", 0) + 1
        found.append((int(item.values.sum()), item.cache["visits"]))
    return found


@pytest.mark.parametrize(("setting", "n_visits"), [("true", 2), ("FALSE", 1)])
def test_an_items_cache_lasts_unless_copies_are_turned_off(spark, copies, setting, n_visits):
    spark.conf.set("spark.disttree.localCache", setting)
    try:
        with use_engine(spark), choose_engine() as engine:
            kept = engine.spread(range(3)).keep(lambda numbers: map(Remembering, numbers))
            kept.reduce(count_visits, operator.add)
            found = sorted(kept.reduce(count_visits, operator.add))
            assert len(copies()) == n_visits - 1
    finally:
        spark.conf.unset("spark.disttree.localCache")
    assert found == [(0, n_visits), (1000, n_visits), (2000, n_visits)]
