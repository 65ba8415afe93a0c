"""A streaming sink is read by its log."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from disttree import DecisionTreeClassifier, DisttreeError, DisttreeWarning, Files
from tests.helpers.reading import columns, fingerprint


def test_only_committed_files_are_read(spark, tmp_path):
    parts = [pa.table({"x": [n, n + 9], "k": ["a b", "c"], "y": ["u", "uv"[n % 2]]}) for n in range(4)]
    (tmp_path / "in").mkdir()
    for index, part in enumerate(parts):
        pq.write_table(part, tmp_path / f"in/{index}.parquet")
    stream = spark.readStream.schema("x long, k string, y string").option("maxFilesPerTrigger", 1)
    writer = stream.parquet(str(tmp_path / "in")).writeStream.option(
        "checkpointLocation", str(tmp_path / "state")
    )
    spark.conf.set(interval := "spark.sql.streaming.fileSink.log.compactInterval", "3")
    writer.partitionBy("k").trigger(availableNow=True).start(str(tmp_path / "the sink")).awaitTermination()
    spark.conf.unset(interval)
    sink = shutil.move(tmp_path / "the sink", tmp_path / "moved")
    pq.write_table(parts[0].drop_columns("k"), sink / "k=c/part-of-a-failed-batch.parquet")
    (sink / "_spark_metadata/1").unlink()  # 2.compact stands for it

    model = DecisionTreeClassifier().fit(sink, "y")
    assert model.fingerprint_ == fingerprint(pa.concat_tables(parts))
    assert (model.metadata_["rows"], model.metadata_["source"]["version"]) == (8, 3)
    assert sorted(columns(Files(sink, where="k = 'a b'"))["x"]) == [0, 1, 2, 3]
    with pytest.warns(DisttreeWarning, match=f"{sink} is a Spark streaming sink"):
        assert len(columns(sink / "k=c")["x"]) == 6
    (sink / "_spark_metadata/3").write_text("v2\n")
    with pytest.raises(DisttreeError, match=r"Cannot read the sink's log.*'v2'"):
        fingerprint(sink)
    (sink / "_spark_metadata/2.compact").unlink()
    with pytest.raises(DisttreeError, match="batches up to 3 are missing"):
        fingerprint(sink)
