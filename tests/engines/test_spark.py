"""Spark dataframes train on their executors, and give the tree that threads give."""

import datetime as dt
import os
import signal
import threading
import time
from decimal import Decimal

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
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
from disttree._io import spark_api
from disttree._native.tuning import tuned
from tests.helpers import tables
from tests.helpers.servers import is_anything_persisted, until

TABLE = tables.class_table(1500)
pytestmark = pytest.mark.every_stack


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
    assert not is_anything_persisted()


def test_many_partitions_are_merged_on_the_executors(frame, monkeypatch):
    monkeypatch.setattr("disttree.engines.spark.engine._TO_THE_DRIVER", 1)
    model = DecisionTreeClassifier(max_depth=2)
    with tuned(batch_rows=100):
        scattered = model.fit(frame.repartition(7, "colour"), "label").fingerprint_
    assert scattered == model.fit(TABLE, "label").fingerprint_


def test_sparks_types_and_names(spark, tmp_path):
    rows = np.arange(40)
    table = pa.table(
        {
            "a.b `c`": pa.array([2**53 + int(row) if row % 5 else None for row in rows]),
            "x": pa.array(np.where(rows % 3, rows / 7, np.nan), pa.float32()),
            "money": pa.array([Decimal(int(row) % 7) / 4 for row in rows], pa.decimal128(22, 2)),
            "at": pa.array(rows % 11 * 10**9, pa.timestamp("us", "Asia/Tokyo")),
            "day": [dt.date(2024, 1, 1 + int(row) % 4) for row in rows],
            "tags": [["a"]] * 40,
            "y": rows % 2 == rows % 3,
        }
    )
    pq.write_table(table, tmp_path / "rows.parquet")
    frame, model = spark.read.parquet(str(tmp_path)), DecisionTreeClassifier()
    with pytest.warns(DisttreeWarning, match="'tags' is left out"):
        assert model.fit(frame, "y").fingerprint_ == model.fit(table, "y").fingerprint_
    predicted = spark_api.collect(model.predict(frame))
    assert predicted.column_names == [*table.column_names, "prediction"]
    assert predicted["prediction"].to_pylist() == predicted["y"].to_pylist()


def test_answers_are_lazy_dataframes(frame):
    model = C45Classifier(max_depth=4).fit(TABLE, "label")
    unreadable = frame.where("raise_error('it was computed') is null")
    _, answers = (
        model.explain(model.apply(model.predict_proba(model.predict(each)))) for each in (unreadable, frame)
    )
    found = spark_api.collect(answers)
    assert found["prediction"].to_pylist() == model.predict(found).tolist()
    assert found["leaf"].to_pylist() == model.apply(found).tolist()
    np.testing.assert_array_equal(found["probability_mid"], model.predict_proba(found)[:, 2])
    np.testing.assert_array_equal(found["shap_size"], model.explain(found)["size"])
    assert model.score(frame, frame.label) == model.score(TABLE, "label")


def test_a_large_model_goes_beside_the_plan(frame, monkeypatch):
    shared, share = [], spark_api.share
    monkeypatch.setattr("disttree._io.shipping.INLINE_BYTES", 0)
    monkeypatch.setattr(spark_api, "share", lambda *arguments: shared.append(1) or share(*arguments))
    for depth in (2, 6):  # a worker that holds the first must not answer with it again
        model = DecisionTreeClassifier(max_depth=depth).fit(TABLE, "label")
        found = [row.prediction for row in model.predict(frame).select("prediction").collect()]
        assert sorted(found) == sorted(model.predict(TABLE))
    assert len(shared) == 2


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


def test_other_columns_come_back_as_they_were(frame):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import functions

    others = {
        "big": "if(count % 2 = 0, 9007199254740993, null)",
        "at": "timestamp'2024-03-31 01:30:00.000001+09:00'",
        "local": "timestamp_ntz'1500-01-01 00:00:00'",
        "nested": "if(count % 2 = 0, named_struct('a', array(1, null), 'b', map('k', 1.5)), null)",
        "bytes": "x'00ff'",
        "nothing": "null",
    }
    wide = frame.selectExpr("*", *(f"{value} as {name}" for name, value in others.items()))
    wide = wide.withColumn("vector", array_to_vector(functions.array(functions.lit(1.5)))).withMetadata(
        "big", {"a": "b"}
    )
    for least in (2, 10**6):  # a tree of one leaf reads no column
        model = DecisionTreeClassifier(max_depth=3, min_samples_split=least)
        found = model.fit(TABLE, "label").predict(wide).drop("prediction")
        assert found.schema == wide.schema
        as_text = [each.select(functions.to_json(functions.struct("*"))).collect() for each in (found, wide)]
        assert sorted(as_text[0]) == sorted(as_text[1])


@pytest.mark.parametrize(
    ("labels", "spark_type"),
    [
        (pa.array([1, 200], pa.uint8()), "bigint"),
        (pa.array([1, 2**64 - 1], pa.uint64()), "decimal(20,0)"),
        (pa.array([1, 2], pa.int16()), "smallint"),
        (pa.array([dt.date(2024, 1, 1), dt.date(2024, 1, 2)], pa.date64()), "date"),
        (pa.array([1, 2], pa.timestamp("s")), "timestamp_ntz"),
        (pa.array([1, 2], pa.duration("s")), "interval day to second"),
    ],
    ids=lambda each: str(getattr(each, "type", "")),
)
def test_a_prediction_has_sparks_nearest_type(spark, labels, spark_type):
    model = DecisionTreeClassifier().fit(pa.table({"id": [0, 1], "y": labels}), "y")
    found = model.predict(spark.range(2, numPartitions=1))
    assert found.dtypes[-1] == ("prediction", spark_type)
    assert [row.prediction for row in found.collect()] == labels.to_pylist()


def test_a_type_that_this_spark_lacks_is_refused(spark, monkeypatch):
    monkeypatch.delattr("pyspark.sql.types.TimeType", raising=False)
    model = DecisionTreeClassifier().fit(pa.table({"id": [0, 1], "y": [dt.time(1), dt.time(2)]}), "y")
    with pytest.raises(DisttreeError, match=r"'prediction' would be time64\[us\], which this version"):
        model.predict(spark.range(2))


@pytest.mark.parametrize("n_partitions", [1, 2, 7, 64])
def test_a_shuffle_gives_each_task_its_own_number(spark, n_partitions):
    numbers = spark_api.repartition_by_number(spark.range(-1, n_partitions), n_partitions, "id")
    found = dict(numbers.selectExpr("id", "spark_partition_id()").collect())
    assert found == {number: max(0, number) for number in range(-1, n_partitions)}


def test_the_model_does_not_depend_on_where_a_shuffle_sends_its_pieces(frame, monkeypatch):
    monkeypatch.setattr(spark_api, "_hashing_to_each", lambda n_partitions: [0] * n_partitions)
    model = DecisionTreeClassifier(max_depth=2, max_bins=None)
    with tuned(hand_off_rows=1000, large_node_bytes=0):
        assert model.fit(frame, "label").fingerprint_ == model.fit(TABLE, "label").fingerprint_


def test_an_interrupt_cancels_the_job(spark, tmp_path):
    running = tmp_path / "running"

    def forever(batches):
        (tmp_path / "pid").write_text(str(os.getpid()))
        (tmp_path / "pid").rename(running)
        for _ in range(600):  # it keeps writing, since a worker that sleeps can outlive its task
            yield pa.record_batch({"id": np.arange(10_000) % 2, "y": np.arange(10_000) % 2})
            time.sleep(0.1)
        (tmp_path / "finished").touch()

    def interrupt():
        until(running.exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    endless = (
        spark.range(2, numPartitions=1).selectExpr("id", "id as y").mapInArrow(forever, "id long, y long")
    )
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # pyspark's would cancel every job
    try:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            DecisionTreeClassifier().fit(endless, "y")
    finally:
        signal.signal(signal.SIGINT, previous)
    until(lambda: not psutil.pid_exists(int(running.read_text())))
    assert not (tmp_path / "finished").exists()
