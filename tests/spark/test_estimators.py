"""MLlib itself is the oracle of the parameters and the outputs, and our own estimators of the models."""

import datetime as dt
import re

import numpy as np
import pytest
from pyspark.ml.evaluation import MulticlassClassificationEvaluator, RegressionEvaluator
from pyspark.ml.linalg import Vectors

import disttree
import disttree.spark as ours
from disttree import DisttreeError, DisttreeWarning
from disttree.spark.translation import n_drawn
from tests.helpers.servers import is_anything_persisted
from tests.helpers.spark_ml import FEATURES, TABLE, columns_of, mllib

pytestmark = pytest.mark.every_stack

NAMES = [name for name in ours.__all__ if not name.endswith("Model")]
SAME = {"max_bins": 32, "features": FEATURES, "categorical": ["city_index"]}


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def fields_of(frame):
    """Spark 3.5 gives a boosted regressor's prediction the attributes of the features."""
    features = frame.schema["features"].metadata
    return [
        (f.name, f.dataType, f.nullable, (f.metadata != features and f.metadata.get("ml_attr")) or None)
        for f in frame.schema
    ]


def assert_alike(model, theirs, rows):
    """The same methods, and the same columns with the same types and metadata."""
    assert type(model).__name__ == type(theirs).__name__
    assert public(theirs) - public(model) <= {"summary", "evaluate"}  # a forest's, as docs/spark.md says
    assert fields_of(model.transform(rows)) == fields_of(theirs.transform(rows))


@pytest.mark.parametrize("name", NAMES)
def test_parameters_are_those_of_mllib(spark, name):
    estimator, theirs = getattr(ours, name)(), mllib(name)()
    assert public(theirs) - public(estimator) == set()
    # Before Spark 4.3, MLlib always prunes.
    assert {p.name for p in estimator.params} - {p.name for p in theirs.params} <= {
        "featuresCols",
        "pruneTree",
    }
    for param in theirs.params:
        assert estimator.hasDefault(param.name) == theirs.hasDefault(param.name)
        assert estimator.getParam(param.name).typeConverter is param.typeConverter
        if theirs.hasDefault(param) and param.name != "seed":  # MLlib's is another in each process
            assert estimator.getOrDefault(param.name) == theirs.getOrDefault(param)
    assert estimator.setMaxDepth(2.0).setParams(maxBins=7).getMaxDepth() == 2
    assert estimator.copy({estimator.maxDepth: 9}).extractParamMap()[estimator.maxBins] == 7


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("DecisionTreeClassifier", {"maxDepth": 4, "weightCol": "weight", "thresholds": [0.7, 0.3]}),
        ("DecisionTreeClassifier", {"labelCol": "grade", "impurity": "Entropy", "minInfoGain": 0.2}),
        (
            "DecisionTreeRegressor",
            {"labelCol": "amount", "varianceCol": "v", "minWeightFractionPerNode": 0.08},
        ),
        ("DecisionTreeClassifier", {"weightCol": "weight", "minWeightFractionPerNode": 0.08}),
        ("DecisionTreeRegressor", {"labelCol": "amount", "maxDepth": 0}),
    ],
)
def test_a_tree_is_the_one_that_mllib_grows(rows, name, params):
    # MLlib reads a feature with no metadata as numeric, which makes the two trees' left and right the same.
    rows = rows.withMetadata("features", {"ml_attr": {"num_attrs": 5}})
    # MLlib's constructor lacks `thresholds`.
    estimators = getattr(ours, name)(leafCol="leaf"), mllib(name)(leafCol="leaf")
    model, theirs = (each.fit(rows, {each.getParam(k): v for k, v in params.items()}) for each in estimators)
    assert_alike(model, theirs, rows)
    names = model.transform(rows).columns[len(rows.columns) :]
    found, expected = (columns_of(each.transform(rows), *names) for each in (model, theirs))
    for column, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(column, wanted, rtol=1e-9)
    np.testing.assert_allclose(model.featureImportances.toArray(), theirs.featureImportances.toArray())

    def rounded(each):
        return re.sub(r"uid=\w+|(?<=\.\d{6})\d+", "", each.toDebugString)

    assert rounded(model) == rounded(theirs)
    assert model.to_disttree().feature_names_in_[0] == "features[0]"
    vector = Vectors.sparse(5, {0: 9.0, 2: 1.0})
    for method in {"predict", "predictLeaf", "predictRaw", "predictProbability"} & public(theirs):
        np.testing.assert_allclose(getattr(model, method)(vector), getattr(theirs, method)(vector))


@pytest.mark.parametrize(
    ("name", "params", "own"),
    [
        (
            "RandomForestClassifier",
            {"numTrees": 8, "seed": 3, "subsamplingRate": 0.8},
            disttree.RandomForestClassifier(8, max_features=3, max_samples=0.8, random_state=3),
        ),
        ("RandomForestRegressor", {"numTrees": 8}, disttree.RandomForestRegressor(8, max_features=2)),
        ("GBTClassifier", {"maxIter": 2}, disttree.GradientBoostingClassifier(2, learning_rate=0.2)),
        (
            "GBTRegressor",
            {"maxIter": 3, "stepSize": 0.4},
            disttree.GradientBoostingRegressor(3, learning_rate=0.8),
        ),
    ],
)
def test_an_ensemble_is_our_own_and_as_good_as_that_of_mllib(rows, name, params, own):
    is_classifier = "Classifier" in name
    label = "label" if is_classifier else "amount"
    params = params | {"labelCol": label, "maxDepth": 3, "leafCol": "leaf"}
    estimator, theirs = getattr(ours, name)(**params), mllib(name)(**params).fit(rows)
    model = (estimator.setPruneTree(False) if estimator.hasParam("pruneTree") else estimator).fit(rows)
    own.set_params(max_depth=3, **SAME).fit(TABLE, label)
    assert model.to_disttree().fingerprint_ == own.fingerprint_
    assert_alike(model.copy({model.leafCol: ""}), theirs.copy({theirs.leafCol: ""}), rows)
    assert (model.getNumTrees, model.numFeatures) == (theirs.getNumTrees, 5)
    assert re.search(r"If \(feature 2 (not )?in \{\d\.0,\d\.0", model.toDebugString)

    scored = model.transform(rows)
    score = "rawPrediction" if is_classifier else "prediction"
    prediction, scores, leaves = columns_of(scored, "prediction", score, "leaf")
    np.testing.assert_array_equal(prediction, own.predict(TABLE))
    vector, trees = TABLE[FEATURES].iloc[7], model.trees
    assert leaves[7].tolist() == [tree.predictLeaf(vector) for tree in trees]
    if name == "RandomForestClassifier":
        np.testing.assert_allclose(scores[7], sum(tree.predictProbability(vector).array for tree in trees))
    else:
        total = np.dot(model.treeWeights, [tree.predict(vector) for tree in trees])
        expected = [-total, total] if is_classifier else total / (8 if "Forest" in name else 1)
        np.testing.assert_allclose(scores[7], expected)
    if name == "GBTClassifier":  # MLlib's link from a margin to a probability
        np.testing.assert_allclose(1 / (1 + np.exp(-2 * scores)), own.predict_proba(TABLE))
        np.testing.assert_allclose(model.evaluateEachIteration(rows), 2 * own.train_score_)

    if is_classifier:
        accuracy = MulticlassClassificationEvaluator(metricName="accuracy").evaluate
        assert accuracy(scored) > accuracy(theirs.transform(rows)) - 0.03
    else:
        error = RegressionEvaluator(labelCol=label).evaluate
        assert error(scored) < 1.15 * error(theirs.transform(rows))


def test_boosting_stops_by_the_rule_of_mllib(rows):
    params = {"maxDepth": 1, "stepSize": 0.5, "weightCol": "weight", "validationTol": 0.14}
    model = ours.GBTClassifier(validationIndicatorCol="is_held", **params).fit(rows)
    assert not is_anything_persisted()
    assert not [each for each in rows.sparkSession.catalog.listTables() if "disttree" in each.name]
    held, own = TABLE[TABLE.is_held], disttree.GradientBoostingClassifier(9, learning_rate=1.0, max_depth=1)
    own.set_params(n_iter_no_change=9, **SAME)
    losses = own.fit(TABLE[~TABLE.is_held], "label", "weight", X_val=held, sample_weight_val="weight")
    losses = losses.validation_score_
    n_kept = 1 + np.argmax(losses[:-1] - losses[1:] < 0.14 * losses[1:])
    assert 1 < n_kept == model.getNumTrees
    np.testing.assert_allclose(model.evaluateEachIteration(rows.where("is_held")), 2 * losses[:n_kept])


def test_raw_columns_and_labels_of_any_type(spark):
    day, large = dt.date(2024, 1, 1), 2**60
    values = [
        (["x", "y", None][i % 3], day + dt.timedelta(i % 4), None if i % 5 == 0 else large + i % 2)
        for i in range(60)
    ]
    values = [(*row, "yes" if row[0] == "x" or row[2] == large else "no") for row in values]
    frame = spark.createDataFrame([*values, ("x", day, 1, None)], "`a.b` string, day date, n long, y string")
    estimator = ours.DecisionTreeClassifier(featuresCols=["a.b", "day", "n"], labelCol="y", pruneTree=False)
    with pytest.warns(DisttreeWarning, match="Left out 1 row"):
        model = estimator.fit(frame.coalesce(1))
    scored = model.transform(frame.where("y is not null")).collect()
    assert model.labels == ["no", "yes"]
    assert sorted(map(repr, (row[:4] for row in scored))) == sorted(map(repr, values))
    assert all(row.prediction == row.y and row.probability[int(row.y == "yes")] == 1 for row in scored)
    assert model.predict({"n": None, "day": day, "a.b": "x"}) == "yes"
    assert model.setThresholds([0.0, 1.0]).predict(["y", day, large]) == "yes"
    assert "feature 0 in {x}" in model.toDebugString


@pytest.mark.parametrize(
    ("strategy", "count"),
    [("all", 10), ("auto", 4), ("OneThird", 4), ("log2", 4), ("1", 1), ("1.0", 10), ("0.25", 3), ("99", 10)],
)
def test_the_features_that_a_node_draws(strategy, count):
    assert n_drawn(strategy, "sqrt", 10) == count


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("GBTRegressor", {"minInfoGain": 0.1}, "`minInfoGain` cannot be used in boosting"),
        ("GBTRegressor", {"lossType": "logistic"}, "`lossType` is 'logistic', but must be 'squared'"),
        ("GBTRegressor", {"validationIndicatorCol": "age"}, "must be boolean"),
        ("GBTRegressor", {"minWeightFractionPerNode": 0.1, "weightCol": "weight"}, "with `weightCol`"),
        ("RandomForestRegressor", {"bootstrap": False, "subsamplingRate": 0.5}, "without `bootstrap`"),
        ("RandomForestRegressor", {"featureSubsetStrategy": "1.5"}, "`featureSubsetStrategy` is '1.5'"),
        ("DecisionTreeClassifier", {"thresholds": [0, 0]}, "of which one may be 0"),
        ("DecisionTreeClassifier", {"maxDeth": 1}, "Did you mean `maxDepth`"),
        ("DecisionTreeClassifier", {"labelCol": "lable"}, "no column 'lable' .*Did you mean 'label'"),
        ("DecisionTreeClassifier", {"featuresCol": "age"}, "Give raw columns as `featuresCols`"),
        ("DecisionTreeClassifier", {"featuresCols": ["features"]}, "Use `featuresCol`"),
        ("DecisionTreeClassifier", {"featuresCols": ["age"], "featuresCol": "features"}, "left unset"),
        ("DecisionTreeClassifier", {"predictionCol": "AGE"}, "already a column 'AGE'"),
    ],
)
def test_what_cannot_be_honoured_is_refused(rows, name, params, message):
    with pytest.raises(DisttreeError, match=message):
        getattr(ours, name)(**params).fit(rows)


def test_vectors_of_another_size_are_refused(spark):
    vectors = [(Vectors.dense([1, 2]), 0), (Vectors.sparse(3, {}), 1)]
    with pytest.raises(DisttreeError, match="not a vector of 2 elements"):
        ours.DecisionTreeClassifier().fit(spark.createDataFrame(vectors, ["features", "label"]).coalesce(1))
