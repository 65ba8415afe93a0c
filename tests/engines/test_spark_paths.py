"""With `use_engine(spark)`, executors read paths themselves."""

import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from disttree import DecisionTreeClassifier, DisttreeError, GradientBoostingRegressor, use_engine
from disttree._native.tuning import tuned
from disttree.engines import choose_engine
from tests.helpers import tables
from tests.helpers.faults import after_pass
from tests.helpers.servers import is_anything_persisted

TABLE = tables.class_table(1500)
pytestmark = pytest.mark.every_stack


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_files_give_the_model_and_the_answers_of_threads(spark, tmp_path, suffix):
    rows = TABLE.drop_columns("when")
    if suffix == "csv":
        pa.csv.write_csv(rows, tmp_path / "rows.csv")
    else:
        tables.write_parts(rows, tmp_path, 4)
    model = DecisionTreeClassifier(max_depth=3)
    expected = model.fit(tmp_path, "label").fingerprint_, model.predict(tmp_path).tolist()
    persisted = []
    with use_engine(spark), after_pass("encode", lambda: persisted.append(is_anything_persisted())):
        assert (model.fit(tmp_path, "label").fingerprint_, model.predict(tmp_path).tolist()) == expected
    assert [*persisted, is_anything_persisted()] == [True, False]


def test_a_stream_keeps_its_order_and_brings_little_at_a_time(spark, monkeypatch, tmp_path):
    monkeypatch.setattr("disttree.engines.spark.engine._STREAMED_BYTES", 45_000)

    def task(number):
        (tmp_path / str(number)).touch()
        return number, os.getpid(), bytes(10_000)

    with use_engine(spark), choose_engine() as engine:
        assert list(engine.map(task, [])) == []
        found = [(*each[:2], len(list(tmp_path.iterdir()))) for each in engine.map(task, range(9))]
    numbers, processes, n_done = zip(*found, strict=True)
    assert (numbers, set(n_done)) == (tuple(range(9)), {2, 6, 9})
    assert os.getpid() not in processes


def test_a_file_that_goes_missing_is_named(spark, tmp_path):
    folder = tables.write_parts(TABLE, tmp_path / "rows", 1)
    with (
        use_engine(spark),
        after_pass("open", lambda: shutil.rmtree(folder)),
        pytest.raises(DisttreeError, match=r"^(?!Spark).*part-000\.parquet"),
    ):
        DecisionTreeClassifier().fit(folder, "label")


def test_a_result_from_other_libraries_is_explained(spark):
    class FromNewerNumPy:
        def __reduce__(self):
            return __import__, ("numpy._of_the_future",)

    with (
        use_engine(spark),
        choose_engine() as engine,
        pytest.raises(DisttreeError, match=r"numpy._of_the_future.*same versions of NumPy"),
    ):
        engine.spread([0]).reduce(lambda _: FromNewerNumPy(), max)


def test_a_dask_dataframe_is_refused(spark):
    import dask.dataframe as dd

    with use_engine(spark), pytest.raises(DisttreeError, match="Dask collection cannot be read on Spark"):
        DecisionTreeClassifier().fit(dd.from_pandas(TABLE.to_pandas(), npartitions=2), "label")


def test_a_scratch_folder_takes_the_place_of_the_cache(spark, tmp_path):
    """Copies of rows are regrouped, so the first shards are released before the end."""
    table = tables.number_table(300).take(np.arange(400) % 300)
    folder, scratch = tables.write_parts(table, tmp_path / "rows", 2), tmp_path / "scratch"
    scratch.mkdir()
    (scratch / "mine").touch()
    model = GradientBoostingRegressor(n_estimators=1, max_depth=1, subsample=0.5)
    expected, seen = model.fit(table, "amount").fingerprint_, []

    def look():
        filled = {each.parent.name for each in scratch.rglob("*.parquet") if each.stat().st_size > 2000}
        seen.append((min(filled), is_anything_persisted()))

    with use_engine(spark, scratch=scratch), after_pass("round 1", look):
        assert model.fit(folder, "amount").fingerprint_ == expected
    assert seen == [("1", False)]
    assert list(scratch.iterdir()) == [scratch / "mine"]


def test_a_scratch_folder_must_be_writable(spark, tmp_path):
    (tmp_path / "file").touch()
    with (
        use_engine(spark, scratch=tmp_path / "file"),
        choose_engine() as engine,
        pytest.raises(OSError, match=r"cannot write to the scratch folder .*file"),
    ):
        engine.spread([1]).keep(list)


def test_tasks_stay_small_where_spark_does_not_limit_a_batch(spark, monkeypatch):
    monkeypatch.setattr("disttree._io.spark_api.limits_batch_bytes", lambda session: False)
    monkeypatch.setattr("disttree.engines.spark.engine._TASK_BYTES", 3200)
    with use_engine(spark), choose_engine() as engine:
        kept = engine.spread([bytes([each]) * 1000 for each in range(12)]).keep(list)
        counts = kept.reduce(lambda items: [len(list(items))], list.__add__)
    assert (len(counts), sum(counts)) == (4, 12)


def test_jobs_say_what_they_are_for(spark, monkeypatch):
    from disttree._io import spark_api

    context, collect, seen = spark_api.context_of(spark), spark_api.collect, set()

    def labels():
        if context is None:
            return {tag.replace(";", ",") for tag in spark.getTags()}
        return {context.getLocalProperty("spark.job.description")}

    monkeypatch.setattr(spark_api, "collect", lambda frame: seen.update(labels()) or collect(frame))
    before = labels()
    with use_engine(spark), tuned(hand_off_rows=0, large_node_bytes=0):
        GradientBoostingRegressor(n_estimators=1, max_depth=2).fit(tables.number_table(300), "amount")
    assert {"disttree: profile", "disttree: encode", "disttree: round 1, level 2"} <= seen
    assert labels() == before
