"""The estimators inside pyspark's own pipelines, searches, files and streams."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator, RegressionEvaluator
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder, TrainValidationSplit

import disttree
import disttree.spark as ours
from disttree import DisttreeError
from disttree.spark.persistence import as_lines
from tests import ROOT
from tests.helpers.spark_ml import TABLE, columns_of, mllib, preparation, raw

pytestmark = pytest.mark.every_stack

SAVED = ROOT / "tests/saved/spark-v1"


def test_a_cross_validation_scores_as_with_mllib_and_is_saved(rows, tmp_path):
    def search(tree):
        grid = ParamGridBuilder().addGrid(tree.maxDepth, [1, 2]).build()
        settings = {"evaluator": BinaryClassificationEvaluator(), "parallelism": 2, "seed": 1, "numFolds": 2}
        return CrossValidator(estimator=tree, estimatorParamMaps=grid, **settings).fit(rows)

    found, expected = search(ours.DecisionTreeClassifier()), search(mllib("DecisionTreeClassifier")())
    np.testing.assert_allclose(found.avgMetrics, expected.avgMetrics)
    assert found.bestModel.getMaxDepth() == expected.bestModel.getMaxDepth()
    found.save(str(tmp_path / "search"))
    loaded = CrossValidatorModel.load(str(tmp_path / "search"))
    assert loaded.bestModel.toDebugString == found.bestModel.toDebugString
    assert loaded.getEstimatorParamMaps() == found.getEstimatorParamMaps()
    assert isinstance(loaded.getEstimator(), ours.DecisionTreeClassifier)


def test_a_pipeline_is_tuned_saved_and_run_on_a_stream(spark, tmp_path):
    tree, frame = ours.DecisionTreeRegressor(labelCol="amount"), raw(spark)
    search = TrainValidationSplit(
        estimator=Pipeline(stages=[*preparation(), tree]),
        estimatorParamMaps=[{tree.maxDepth: 2, tree.varianceCol: "spread"}],
        evaluator=RegressionEvaluator(labelCol="amount"),
    )
    search.fit(frame).bestModel.save(path := str(tmp_path / "pipeline"))
    own = disttree.DecisionTreeRegressor(max_depth=2, features=["age", "bill", "city", "debt", "extra"])
    expected = own.fit(TABLE, "amount").predict(TABLE)

    frame.write.parquet(arrivals := str(tmp_path / "arrivals"))
    stream = PipelineModel.load(path).transform(spark.readStream.schema(frame.schema).parquet(arrivals))
    writer = stream.writeStream.format("memory").queryName("scored").trigger(availableNow=True)
    writer.option("checkpointLocation", str(tmp_path / "progress")).start().awaitTermination()
    np.testing.assert_allclose(columns_of(spark.table("scored"), "prediction", "spread")[0], expected)
    with pytest.raises(DisttreeError, match="streaming dataframe has no end"):
        tree.fit(stream.drop("prediction"))

    (file,) = (tmp_path / "pipeline").glob("stages/2_*/model/part-*")
    assert disttree.load(file).get_depth() == 2


def test_a_model_of_format_1_loads(spark, tmp_path):
    """It was saved by another process, and has the labels 0, 1 and 3."""
    model, case = ours.GBTClassificationModel.load(str(SAVED)), json.loads((SAVED / "case.json").read_text())
    assert (model.numClasses, model.getMaxIter(), model.getThresholds()) == (4, 2, [1.0, 2.0, 1.0, 1.0])
    vectors = [(index, Vectors.dense(row)) for index, row in enumerate(case["features"])]
    scored = model.transform(spark.createDataFrame(vectors, ["id", "features"]).coalesce(1))
    for name, found in zip(case["outputs"], columns_of(scored, *case["outputs"]), strict=True):
        np.testing.assert_array_equal(found, case["outputs"][name])

    model.save(path := str(tmp_path / "again"))
    with pytest.raises(DisttreeError, match=r"overwrite\(\)"):
        model.save(path)
    model.setLeafCol("where").write().overwrite().save(path)
    again = ours.GBTClassificationModel.load(path)
    assert (again.uid, again.extractParamMap()) == (model.uid, model.extractParamMap())
    assert again.toDebugString == model.toDebugString
    with pytest.raises(DisttreeError, match=r"has 1 number, but the model has 4 classes"):
        again.setThresholds([1.0]).transform(scored.select("features"))


@pytest.mark.parametrize(
    ("part", "old", "new", "message"),
    [
        ("metadata", '"version": 1', '"version": 2', "format version 2.*Upgrade"),
        ("metadata", "GBTClassificationModel", "GBTRegressionModel", "holds a disttree.spark.GBTRegr"),
        ("metadata", '"n_indices": 4', '"n_indices": 2', "does not match its metadata"),
        ("model", '"prior":[-', '"prior":[', "does not match its fingerprint"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(spark, tmp_path, part, old, new, message):
    (file,) = shutil.copytree(SAVED, tmp_path / "copy").glob(f"{part}/part-*")
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(DisttreeError, match=message):
        ours.GBTClassificationModel.load(str(tmp_path / "copy"))


@given(st.lists(st.text(',"\\é\n'), min_size=2))
def test_json_is_broken_into_lines_only_between_values(texts):
    lines = as_lines(json.dumps(texts, ensure_ascii=False).encode(), 1)
    assert len(lines) == len(texts)
    assert json.loads("\n".join(lines)) == texts
