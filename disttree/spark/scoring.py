"""What MLlib's output columns hold, for a batch of rows. This runs on the executors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from disttree._native import Array, Floats
from disttree.columns.types import Kind
from disttree.model.ensemble import Ensemble, Fitted
from disttree.model.ensemble_predictor import EnsemblePredictions, Predictions, predictor_of
from disttree.model.predictor import tested_features
from disttree.model.tree import Tree, sum_upward
from disttree.sources.schemas import conform


@dataclass(frozen=True)
class TrainedModel:
    """A model, and what else MLlib's view of it needs."""

    model: Fitted
    features: tuple[str, ...]  # in the order of the vector, or of `featuresCols`
    n_indices: int | None  # if the labels are class indices, how many there are, seen in training or not
    total_weight: float | None  # of one classification tree's rows, if they were weighted

    @property
    def n_classes(self) -> int:
        return self.n_indices or len(self.model.target.classes or ())

    @cached_property
    def places(self) -> Array:
        """Where each of the model's classes stands in a vector of probabilities."""
        classes = self.model.target.classes or ()
        return np.array(classes, np.intp) if self.n_indices else np.arange(len(classes))

    @cached_property
    def labels(self) -> pa.Array:
        """The label at each place. Numbers are doubles, as evaluators demand, unless that changes one."""
        target = self.model.target
        if self.n_indices:
            return pa.array(np.arange(self.n_indices, dtype=np.float64))
        if target.kind is Kind.NUMBER and all(float(each) == each for each in target.classes or ()):
            return pa.array(np.array(target.classes, np.float64))
        return target.class_column

    @cached_property
    def tested(self) -> dict[int, str]:
        """The features that prediction reads, by position."""
        names = {feature.name for feature in tested_features(self.model).values()}
        return {index: name for index, name in enumerate(self.features) if name in names}


def leaf_numbers(tree: Tree) -> Floats:
    """For each node, how many leaves lie to its left. For a leaf, that is MLlib's number."""
    n_below, numbers = sum_upward(tree.is_leaf.astype(np.float64), tree.parent), np.zeros(len(tree))
    for level in tree.branching.levels():
        splits = level[~tree.is_leaf[level]]
        left = tree.branching.first_child[splits]
        numbers[left], numbers[left + 1] = numbers[splits], numbers[splits] + n_below[left]
    return numbers


class OutputColumns:
    """Each output is a method, named as its parameter is without the `Col`."""

    def __init__(self, trained: TrainedModel, schema: pa.Schema, thresholds: Sequence[float] | None) -> None:
        """`schema` holds the tested features."""
        self._trained, self._model, self._thresholds = trained, trained.model, thresholds
        self._schema, self._predictor = schema, predictor_of(trained.model, schema)

    def route(self, columns: Sequence[pa.Array]) -> Predictions:
        """Even if no feature is tested there must be a column, to tell how many rows there are."""
        by_name = dict(zip(self._schema.names, columns, strict=False))
        return self._predictor(conform(by_name, len(columns[0]), self._schema, "the Spark dataframe"))

    def _by_place(self, by_class: Floats, absent: float = 0.0) -> Floats:
        out = np.full((len(by_class), self._trained.n_classes), absent)
        out[:, self._trained.places] = by_class
        return out

    def probability(self, routed: Predictions) -> Floats:
        return self._by_place(routed.probabilities(self._model))

    def rawPrediction(self, routed: Predictions) -> Floats:
        """A tree's class weights, the sum of a forest's class shares, or boosting's margins."""
        if not isinstance(routed, EnsemblePredictions):
            tree, total = self._model.trees[0], self._trained.total_weight
            if total is None:
                return np.rint(self.probability(routed) * tree.rows[routed.nodes, None])
            return np.asarray(self.probability(routed) * total * tree.share[routed.nodes, None])
        if routed.ensemble.has_log_odds:
            return self._by_place(routed.scores * [-0.5, 0.5], -np.inf)
        if routed.ensemble.is_boosted:
            return self._by_place(routed.scores, -np.inf)
        return self._by_place(routed.scores * len(self._model.trees))

    def prediction(self, routed: Predictions) -> pa.Array:
        if not self._model.is_classifier:
            return pa.array(routed.predictions(self._model))
        if self._thresholds is None:
            return self._trained.labels.take(self._trained.places[routed.predictions(self._model)])
        probability = self.probability(routed)
        with np.errstate(divide="ignore", invalid="ignore"):
            scaled = np.where(probability > 0, probability / self._thresholds, 0.0)
        return self._trained.labels.take(scaled.argmax(axis=1))

    def variance(self, routed: Predictions) -> Floats:
        return self._model.trees[0].impurity.take(routed.nodes)

    def leaf(self, routed: Predictions) -> Floats:
        return self._of_leaves(routed, self._leaf_numbers)

    def losses(self, routed: Predictions, label: pa.Array, loss: str) -> Floats:
        """(rows, rounds): boosting's loss after each round, on MLlib's scale. NaN for an unknown label."""
        model = self._model
        assert isinstance(model, Ensemble)
        steps = self._of_leaves(routed, self._values).reshape(len(label), -1, len(model.prior))
        scores = model.prior + steps.cumsum(axis=1)
        if not model.is_classifier:
            errors = scores[:, :, 0] - label.cast(pa.float64()).to_numpy(zero_copy_only=False)[:, None]
            return np.asarray(np.square(errors) if loss == "squared" else abs(errors))
        if model.has_log_odds:
            scores = np.concatenate([np.zeros_like(scores), scores], axis=2)
        classes = np.array(pc.index_in(label, model.target.class_column.cast(label.type)), float)
        own = scores[np.arange(len(label)), :, np.nan_to_num(classes).astype(np.intp)]
        return np.where(np.isnan(classes)[:, None], np.nan, 2 * (np.logaddexp.reduce(scores, axis=2) - own))

    def _of_leaves(self, routed: Predictions, by_node: Floats) -> Floats:
        """`by_node` holds all the trees' nodes, end to end."""
        sizes = np.array([len(tree) for tree in self._model.trees])
        return np.asarray(by_node.take(routed.nodes + (sizes.cumsum() - sizes)))

    @cached_property
    def _leaf_numbers(self) -> Floats:
        return np.concatenate([leaf_numbers(tree) for tree in self._model.trees])

    @cached_property
    def _values(self) -> Floats:
        return np.concatenate([tree.value[:, 0] for tree in self._model.trees])


def as_arrow(values: Array | pa.Array) -> pa.Array:
    """A table of numbers becomes a list a row."""
    if not isinstance(values, np.ndarray):
        return values
    if values.ndim == 1:
        return pa.array(values)
    offsets = np.arange(len(values) + 1, dtype=np.int32) * np.int32(values.shape[1])
    return pa.ListArray.from_arrays(offsets, values.ravel())
