"""Spark dataframes train on their executors, and give the tree that threads give."""

import datetime as dt
import json
import os
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import disttree
from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    DisttreeWarning,
    ID3Classifier,
)
from disttree.tuning import tuned
from tests import tables
from tests.servers import ROOT, spark_environment

TABLE = tables.class_table(1500)


@pytest.fixture
def frame(spark, tmp_path):
    return spark.read.parquet(str(tables.write_parts(TABLE, tmp_path, 3)))


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier("entropy", max_depth=2, max_bins=None),
        DecisionTreeClassifier("error", max_leaf_nodes=3),
        DecisionTreeRegressor(max_depth=3),
        DecisionTreeRegressor("mae", max_depth=2),
        ID3Classifier(max_depth=2),
        C45Classifier(max_depth=3),
    ],
    ids=repr,
)
def test_every_algorithm_and_criterion(spark, tmp_path, model):
    table, target = (
        (tables.number_table(1500), "amount")
        if isinstance(model, DecisionTreeRegressor)
        else (TABLE, "label")
    )
    expected = model.fit(table, target, "count").fingerprint_
    frame = spark.read.parquet(str(tables.write_parts(tables.shuffled(table), tmp_path, 3)))
    with tuned(hand_off_rows=400, large_node_bytes=0):
        assert model.fit(frame, target, "count").fingerprint_ == expected
    assert not spark.sparkContext._jsc.getPersistentRDDs()


def test_many_partitions_are_merged_on_the_executors(frame, monkeypatch):
    monkeypatch.setattr("disttree.engines.spark._TO_THE_DRIVER", 1)
    model = DecisionTreeClassifier(max_depth=2)
    with tuned(batch_rows=100):
        scattered = model.fit(frame.repartition(7, "colour"), "label").fingerprint_
    assert scattered == model.fit(TABLE, "label").fingerprint_


def test_sparks_types_and_names(spark):
    rows = np.arange(40)
    table = pa.table(
        {
            "a.b `c`": pa.array([2**53 + int(row) if row % 5 else None for row in rows]),
            "x": pa.array(np.where(rows % 3, rows / 7, np.nan), pa.float32()),
            "money": pa.array([Decimal(int(row) % 7) / 4 for row in rows], pa.decimal128(22, 2)),
            "at": pa.array(rows % 11 * 10**9, pa.timestamp("us", "Asia/Tokyo")),
            "day": [dt.date(2024, 1, 1 + int(row) % 4) for row in rows],
            "tags": [[1]] * 40,
            "y": rows % 2 == rows % 3,
        }
    )
    frame, model = spark.createDataFrame(table), DecisionTreeClassifier()
    with pytest.warns(DisttreeWarning, match="'tags' is left out"):
        assert model.fit(frame, "y").fingerprint_ == model.fit(table, "y").fingerprint_
    predicted = model.predict(frame).toArrow()
    assert predicted.column_names == [*table.column_names, "prediction"]
    assert predicted["prediction"].to_pylist() == predicted["y"].to_pylist()


def test_answers_are_lazy_dataframes(spark, frame):
    model = C45Classifier(max_depth=4).fit(TABLE, "label")
    n_jobs = len(spark.sparkContext.statusTracker().getJobIdsForGroup())
    answers = model.explain(model.apply(model.predict_proba(model.predict(frame))))
    assert len(spark.sparkContext.statusTracker().getJobIdsForGroup()) == n_jobs
    found = answers.toArrow()
    assert found["prediction"].to_pylist() == model.predict(found).tolist()
    assert found["leaf"].to_pylist() == model.apply(found).tolist()
    np.testing.assert_array_equal(found["probability_mid"], model.predict_proba(found)[:, 2])
    np.testing.assert_array_equal(found["shap_size"], model.explain(found)["size"])
    assert model.score(frame, frame.label) == model.score(TABLE, "label")


def test_ranking_and_checkpoints(frame, tmp_path_factory):
    features = ["colour", "count"]
    assert disttree.rank_features(frame, "label", features=features).equals(
        disttree.rank_features(TABLE, "label", features=features)
    )
    model = DecisionTreeClassifier(max_depth=2, checkpoint=tmp_path_factory.mktemp("state")).fit(
        TABLE, "label"
    )
    assert model.fit(frame, "label").report_["resumed_after_level"] == 2


def test_errors_keep_their_types_and_words(frame):
    model = DecisionTreeClassifier(max_depth=1)
    with pytest.raises(ValueError, match=r"^In the Spark dataframe, the weight 'sample_weight' .* negative"):
        model.fit(frame, "label", -frame["count"])
    with pytest.raises(DisttreeError, match="have no order"):
        model.fit(frame, TABLE["label"])
    with pytest.raises(DisttreeError, match="it has no rows"):
        model.fit(frame.limit(0), "label")
    with pytest.raises(DisttreeError, match=r"Spark could not run the job: .*upstream fault"):
        model.fit(frame.selectExpr("*", "cast(raise_error('upstream fault') as int) as bad"), "label")


def job(name, folder):
    command = [sys.executable, "-m", "tests.spark_jobs", name, tables.write_parts(TABLE, folder, 4)]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | spark_environment(), capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def expected():
    return DecisionTreeClassifier(max_depth=4, max_bins=None).fit(TABLE, "label")


def test_spark_connect(tmp_path, expected):
    accuracy = expected.score(TABLE, "label")
    assert job("connect", tmp_path) == [
        "pyspark.sql.connect.dataframe",
        expected.fingerprint_,
        accuracy,
        accuracy,
    ]


def test_an_executor_is_killed(tmp_path, expected):
    assert job("lose_an_executor", tmp_path) == [expected.fingerprint_, [2]]
