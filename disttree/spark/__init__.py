"""`pyspark.ml` estimators and models, with MLlib's parameter names, defaults and output columns.

An estimator's `fit` takes a Spark dataframe and gives a model, whose `transform` lazily adds the predictions
to a dataframe. A model has its estimator's parameters. Each parameter has a getter and a setter, such as
`getMaxDepth` and `setMaxDepth`.

Examples
--------
With a `SparkSession` called `spark`:

>>> from disttree.spark import DecisionTreeClassifier
>>> data = spark.createDataFrame([(20, "no"), (30, "no"), (50, "yes")], ["age", "buys"])
>>> model = DecisionTreeClassifier(featuresCols=["age"], labelCol="buys").fit(data)
>>> [row.prediction for row in model.transform(data).collect()]
['no', 'no', 'yes']
"""

from disttree.spark.estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GBTClassifier,
    GBTRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from disttree.spark.models import (
    DecisionTreeClassificationModel,
    DecisionTreeRegressionModel,
    GBTClassificationModel,
    GBTRegressionModel,
    RandomForestClassificationModel,
    RandomForestRegressionModel,
)

__all__ = [
    "DecisionTreeClassificationModel",
    "DecisionTreeClassifier",
    "DecisionTreeRegressionModel",
    "DecisionTreeRegressor",
    "GBTClassificationModel",
    "GBTClassifier",
    "GBTRegressionModel",
    "GBTRegressor",
    "RandomForestClassificationModel",
    "RandomForestClassifier",
    "RandomForestRegressionModel",
    "RandomForestRegressor",
]
