"""The six estimators. docs/spark.md lists where they differ from MLlib's."""

import inspect
from typing import Any, ClassVar

from pyspark.ml.classification import ProbabilisticClassifier
from pyspark.ml.regression import Regressor

from disttree.spark import models, params
from disttree.spark.outputs import output_names, thresholds_of
from disttree.spark.persistence import Persistent
from disttree.spark.translation import train


class _TreeLearner(params.TreeParams, Persistent):
    _model_class: ClassVar[type[models.TreeModel]]

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Let `help` and notebooks show the parameters."""
        super().__init_subclass__(**keywords)
        if cls.__module__ == __name__:
            declared, by_keyword = cls._declared(), inspect.Parameter.KEYWORD_ONLY
            cls.__signature__ = inspect.Signature(
                [inspect.Parameter(name, by_keyword, default=p.default) for name, p in declared.items()]
            )
            entries = "".join(each.docstring_entry() for each in declared.values())
            cls.__doc__ = inspect.cleandoc(cls.__doc__ or "").replace(
                "Examples\n", f"Parameters\n----------\n{entries}\nExamples\n"
            )

    def _fit(self, dataset: Any) -> Any:
        settings, model = self._checked(), self._model_class()
        output_names(dataset, settings)  # a clash should show before the training, not after it
        model._trained = train(dataset, settings, model._algorithm, model._is_classifier)
        thresholds_of(model._trained, settings)
        # As in MLlib a model shares its estimator's uid, by which a parameter grid finds them both.
        return self._copyValues(model._resetUid(self.uid))


class DecisionTreeClassifier(_TreeLearner, params.TreeClassifierParams, ProbabilisticClassifier):
    """One CART tree for classification, in place of MLlib's.

    Examples
    --------
    >>> from disttree.spark import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier(featuresCols=["age", "town"], labelCol="buys")
    >>> tree.setMaxDepth(8).getMaxDepth()
    8
    """

    _model_class = models.DecisionTreeClassificationModel


class DecisionTreeRegressor(_TreeLearner, params.TreeRegressorParams, Regressor):
    """One CART tree for regression, in place of MLlib's.

    Examples
    --------
    >>> from disttree.spark import DecisionTreeRegressor
    >>> DecisionTreeRegressor(labelCol="rent", varianceCol="spread").getImpurity()
    'variance'
    """

    _model_class = models.DecisionTreeRegressionModel


class RandomForestClassifier(_TreeLearner, params.ForestClassifierParams, ProbabilisticClassifier):
    """A random forest for classification, in place of MLlib's.

    Examples
    --------
    >>> from disttree.spark import RandomForestClassifier
    >>> RandomForestClassifier(labelCol="buys", maxDepth=10).getNumTrees()
    20
    """

    _model_class = models.RandomForestClassificationModel


class RandomForestRegressor(_TreeLearner, params.ForestRegressorParams, Regressor):
    """A random forest for regression, in place of MLlib's.

    Examples
    --------
    >>> from disttree.spark import RandomForestRegressor
    >>> RandomForestRegressor(labelCol="rent", numTrees=50).getFeatureSubsetStrategy()
    'auto'
    """

    _model_class = models.RandomForestRegressionModel


class GBTClassifier(_TreeLearner, params.BoostingClassifierParams, ProbabilisticClassifier):
    """Boosted trees for two classes or more, in place of MLlib's.

    Examples
    --------
    >>> from disttree.spark import GBTClassifier
    >>> GBTClassifier(labelCol="buys", maxIter=100, validationIndicatorCol="is_recent").getStepSize()
    0.1
    """

    _model_class = models.GBTClassificationModel


class GBTRegressor(_TreeLearner, params.BoostingRegressorParams, Regressor):
    """Boosted trees for regression, in place of MLlib's.

    Examples
    --------
    >>> from disttree.spark import GBTRegressor
    >>> GBTRegressor(labelCol="rent").setLossType("absolute").getLossType()
    'absolute'
    """

    _model_class = models.GBTRegressionModel
