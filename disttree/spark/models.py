"""The fitted models, with the methods and properties of MLlib's."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from pyspark.ml.classification import ProbabilisticClassificationModel
from pyspark.ml.linalg import DenseVector, SparseVector, Vector
from pyspark.ml.regression import RegressionModel

from disttree.algorithms.parameters import refusal
from disttree.columns.types import plain_type
from disttree.errors import InputError, counted, listed
from disttree.estimators.base import Estimator, NotFittedError
from disttree.estimators.loading import estimator_of
from disttree.model.ensemble import Ensemble
from disttree.model.model import Model
from disttree.spark import outputs, params
from disttree.spark.debug_string import tree_lines
from disttree.spark.persistence import Persistent
from disttree.spark.scoring import OutputColumns, TrainedModel


class TreeModel(params.TreeParams, Persistent):
    """Of one tree or many. An estimator's `fit` makes one, and so does `load`."""

    _algorithm: ClassVar[str]
    _is_classifier: ClassVar[bool] = False
    _trained: TrainedModel | None = None

    @property
    def _fitted(self) -> TrainedModel:
        if self._trained is None:
            raise NotFittedError(f"This {type(self).__name__} is empty. Get one from `fit`, or from `load`.")
        return self._trained

    def _transform(self, dataset: Any) -> Any:
        return outputs.transform(dataset, self._fitted, self._checked())

    def to_disttree(self) -> Estimator:
        """The same model as a fitted scikit-learn style estimator, to draw, explain or export.

        It takes a column for each feature, and knows nothing of `thresholds`.
        """
        return estimator_of(self._fitted.model, self.uid)

    @property
    def numFeatures(self) -> int:
        """The size of the vector, or the number of `featuresCols`."""
        return len(self._fitted.features)

    @property
    def featureImportances(self) -> Any:
        """A vector of each feature's share of the gain of all splits."""
        shares = [self._fitted.model.importances.get(name, 0.0) for name in self._fitted.features]
        return SparseVector(len(shares), {index: share for index, share in enumerate(shares) if share})

    def predict(self, value: Any) -> Any:
        """The prediction for one row, in this process: a vector, a list of values, or a dict of them."""
        return self._of_one_row(value, "prediction").as_py()

    def predictLeaf(self, value: Any) -> Any:
        """The leaf that one row reaches; for an ensemble, a vector of them."""
        leaves = self._of_one_row(value, "leaf")
        return DenseVector(leaves) if np.ndim(leaves) else float(leaves)

    def _of_one_row(self, value: Any, output: str) -> Any:
        trained = self._fitted
        if isinstance(value, Mapping):
            value = [value[name] for name in trained.features if name in value]
        values = value.toArray() if isinstance(value, Vector) else list(value)
        if len(values) != self.numFeatures:
            raise InputError(
                f"The row has {counted(len(values), 'feature')}, but the model has {self.numFeatures}. "
                f"Give {listed(trained.features)}."
            )
        columns = {name: pa.array([values[index]]) for index, name in trained.tested.items()}
        schema = pa.schema({name: plain_type(column.type) for name, column in columns.items()})
        scorer = OutputColumns(trained, schema, outputs.thresholds_of(trained, self._checked()))
        return getattr(scorer, output)(scorer.route([*columns.values(), pa.nulls(1)]))[0]

    @property
    def toDebugString(self) -> str:
        """Every split and leaf, with features numbered from 0."""
        return "".join(f"{line}\n" for line in (repr(self), *self._lines()))

    def _lines(self) -> Iterator[str]:
        return tree_lines(self._fitted, 2)

    def __repr__(self) -> str:
        sizes = ("depth", "numNodes", "getNumTrees", "numClasses", "numFeatures") if self._trained else ()
        shown = [
            f"{name.replace('getN', 'n')}={getattr(self, name)}" for name in sizes if hasattr(self, name)
        ]
        return ", ".join([f"{type(self).__name__}: uid={self.uid}", *shown])


class _Classifying(TreeModel):
    _is_classifier = True

    @property
    def numClasses(self) -> int:
        """The size of a vector of probabilities."""
        return self._fitted.n_classes

    @property
    def labels(self) -> list[Any]:
        """The label at each place of a vector of probabilities."""
        return list(self._fitted.labels.to_pylist())

    def predictRaw(self, value: Any) -> Any:
        """What `rawPredictionCol` holds for one row."""
        return DenseVector(self._of_one_row(value, "rawPrediction"))

    def predictProbability(self, value: Any) -> Any:
        """Each class's probability for one row."""
        return DenseVector(self._of_one_row(value, "probability"))


class _OneTree(TreeModel):
    _algorithm = "cart"

    @property
    def depth(self) -> int:
        """The depth of the deepest leaf."""
        return self._fitted.model.depth

    @property
    def numNodes(self) -> int:
        """The number of splits and leaves."""
        return len(self._fitted.model.trees[0])


class _ManyTrees(TreeModel):
    @property
    def getNumTrees(self) -> int:
        """The number of trees. It is a property, as it is in MLlib."""
        return len(self._fitted.model.trees)

    @property
    def totalNumNodes(self) -> int:
        """The number of splits and leaves in all the trees."""
        return sum(map(len, self._fitted.model.trees))

    @property
    def treeWeights(self) -> list[float]:
        """All 1, since a boosted tree's values already hold its step."""
        return [1.0] * self.getNumTrees

    @property
    def trees(self) -> list[TreeModel]:
        """Each tree as a model. A forest averages them, and boosted ones add up to the raw prediction."""
        trained, trees = self._fitted, []
        assert isinstance(trained.model, Ensemble)
        for member in _members(trained.model):
            kind = DecisionTreeClassificationModel if member.is_classifier else DecisionTreeRegressionModel
            trees.append(tree := self._copyValues(kind()))
            n_indices = trained.n_indices if member.is_classifier else None
            tree._trained = TrainedModel(member, trained.features, n_indices, None)
        return trees

    def _lines(self) -> Iterator[str]:
        for index, tree in enumerate(self.trees):
            yield f"  Tree {index} (weight 1.0):"
            yield from tree_lines(tree._fitted, 4)


def _members(model: Ensemble) -> Iterator[Model]:
    """MLlib has no first score, so it goes into the first round. Its margin is half the log odds."""
    for index, member in enumerate(model.members):
        if model.is_boosted:
            value = member.tree.value + (model.prior[index] if index < len(model.prior) else 0.0)
            member = replace(member, tree=replace(member.tree, value=value / (1 + model.has_log_odds)))
        yield member


class DecisionTreeClassificationModel(
    _OneTree, _Classifying, params.TreeClassifierParams, ProbabilisticClassificationModel
):
    """What `DecisionTreeClassifier` fits."""


class DecisionTreeRegressionModel(_OneTree, params.TreeRegressorParams, RegressionModel):
    """What `DecisionTreeRegressor` fits."""


class RandomForestClassificationModel(
    _ManyTrees, _Classifying, params.ForestClassifierParams, ProbabilisticClassificationModel
):
    """What `RandomForestClassifier` fits."""

    _algorithm = "forest"
    hasSummary = False


class RandomForestRegressionModel(_ManyTrees, params.ForestRegressorParams, RegressionModel):
    """What `RandomForestRegressor` fits."""

    _algorithm = "forest"


class GBTClassificationModel(
    _ManyTrees, _Classifying, params.BoostingClassifierParams, ProbabilisticClassificationModel
):
    """What `GBTClassifier` fits."""

    _algorithm = "boosting"

    def evaluateEachIteration(self, dataset: Any) -> list[float]:
        """The mean loss after each round. As in MLlib, it is twice the log loss."""
        return outputs.mean_losses(dataset, self._fitted, self._checked(), "logistic")


class GBTRegressionModel(_ManyTrees, params.BoostingRegressorParams, RegressionModel):
    """What `GBTRegressor` fits."""

    _algorithm = "boosting"

    def evaluateEachIteration(self, dataset: Any, loss: str) -> list[float]:
        """The mean "squared" or "absolute" error after each round."""
        if loss.lower() not in self.supportedLossTypes:
            raise refusal("loss", loss, f"one of {listed(self.supportedLossTypes)}")
        return outputs.mean_losses(dataset, self._fitted, self._checked(), loss.lower())
