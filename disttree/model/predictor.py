"""Find the leaves of raw rows, whatever types they are stored in."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._native import Array, Floats, Int64s, Ints
from disttree.columns import Kind, describe_type, kind_of, ordering_of, plain_type
from disttree.errors import InputTypeError
from disttree.model.codes import Codes, Encoder, FeatureCoder, ThresholdCoder
from disttree.model.ensemble import Fitted
from disttree.model.ensemble_routing import joined
from disttree.model.float_routing import FloatRouter
from disttree.model.model import Model
from disttree.model.routing import Router
from disttree.model.schema import Feature
from disttree.model.tree import Tree

_ALSO_ACCEPTED = {
    (Kind.DATE, Kind.TIMESTAMP),  # pandas has no date type
    (Kind.TIMESTAMP, Kind.DATE),
    (Kind.BOOLEAN, Kind.STRING),  # Dask turns booleans that have nulls into words
    (Kind.BOOLEAN, Kind.NUMBER),  # 0 and 1; the coder refuses other numbers
    (Kind.NUMBER, Kind.BOOLEAN),  # but see `can_read`
}


class TreePredictions(NamedTuple):
    """One tree's predictions for a batch of rows."""

    nodes: Ints  # where each row stops
    divided: Int64s  # the rows that go on from there down several branches
    blends: Floats  # and the class shares that they gather
    unseen: Counter[str]  # for each feature, the rows whose category training never saw

    @staticmethod
    def of(model: Model, router: Router, codes: Codes, unseen: Counter[str]) -> "TreePredictions":
        tree, nodes = model.tree, router.descend(codes, np.zeros(len(codes.narrow), np.int32))
        divided, blends = np.empty(0, np.int64), tree.value[:0]
        if model.divides_rows:
            divided = np.flatnonzero(~tree.is_leaf.take(nodes))
        if len(divided):
            blends = router.blend(codes, divided, nodes[divided], tree.branch_share, tree.value)
        return TreePredictions(nodes=nodes, divided=divided, blends=blends, unseen=unseen)

    def probabilities(self, model: Fitted) -> Array:
        shares = model.trees[0].value.take(self.nodes, axis=0)
        shares[self.divided] = self.blends
        return shares

    def predictions(self, model: Fitted) -> Array:
        """Indices into the classes, or numbers."""
        assert isinstance(model, Model)
        if not model.is_classifier:
            return model.tree.value[:, 0].take(self.nodes)
        labels = model.node_class.take(self.nodes)
        labels[self.divided] = model.likeliest(self.blends)
        return labels


def tested_features(model: Fitted) -> dict[int, Feature]:
    """The features whose values prediction reads, by number."""
    if (tested := model.prepared.get(tested_features)) is None:
        numbers = np.concatenate([tree.branching.feature[~tree.is_leaf] for tree in model.trees])
        tested = model.prepared[tested_features] = np.unique(numbers).tolist()
    return {number: model.features[number] for number in tested}


class Coding:
    """A model's trees, joined, for one schema. Values are coded by their rank among all the thresholds."""

    def __init__(self, model: Fitted, schema: pa.Schema) -> None:
        branching, self.roots = joined(model.trees)
        threshold = np.concatenate([tree.threshold for tree in model.trees])
        tested = tested_features(model)
        cut = np.zeros(len(threshold), np.int64)
        coders, self._mismatched = [], []
        self.thresholds: dict[str, Array] = {}  # each ordered feature's, distinct and sorted
        for number, feature in tested.items():
            stored_as = plain_type(schema.field(feature.name).type)
            if not can_read(model, feature, stored_as):
                coders.append(FeatureCoder(feature.name, 1, None))
                self._mismatched.append(feature)
            elif feature.is_categorical:
                by_label = feature.category_coder(stored_as)
                coders.append(FeatureCoder(feature.name, feature.unseen_code, by_label))
            else:
                nodes = np.flatnonzero(branching.feature == number)
                thresholds, ranks = _distinct(threshold[nodes])
                cut[nodes], self.thresholds[feature.name] = ranks + 1, thresholds
                coder = ThresholdCoder(stored_as, ordering_of(stored_as).floor(thresholds))
                n_codes = len(thresholds) + 1 + (thresholds[-1] != np.inf)  # nothing is above infinity
                coders.append(FeatureCoder(feature.name, n_codes, coder))
        self.encoder = Encoder(coders)
        self.places = {each.name: int(at) for each, at in zip(coders, self.encoder.place, strict=True)}

        place = np.zeros(len(model.features), np.int64)
        place[list(tested)] = self.encoder.place
        self.router = Router.of(branching, place[branching.feature], cut)

    def routers(self, trees: Sequence[Tree]) -> list[Router]:
        """One for each of the model's trees, in its own numbering."""
        return [self.router.part(tree.branching, root) for tree, root in zip(trees, self.roots, strict=True)]

    def codes(self, batch: pa.RecordBatch) -> Codes:
        for feature in self._mismatched:
            _require_empty(feature, batch.column(feature.name))
        return self.encoder(batch)


class TreePredictor:
    """Routes batches of one schema: by their values if the tree only cuts numbers, or else by codes."""

    def __init__(self, model: Model, schema: pa.Schema) -> None:
        self._model, self.coding = model, Coding(model, schema)
        self._by_value = FloatRouter.of(model, tested_features(model), schema)

    def route(self, codes: Codes, offsets: Floats | None = None) -> TreePredictions:
        """Like an ensemble's, but one tree never has offsets."""
        return TreePredictions.of(self._model, self.coding.router, codes, self.coding.encoder.unseen(codes))

    def __call__(self, batch: pa.RecordBatch) -> TreePredictions:
        if self._by_value is not None and (routed := self.of_views(self._by_value.views(batch))):
            return routed
        return self.route(self.coding.codes(batch))

    def of_views(self, columns: Mapping[str, object]) -> TreePredictions | None:
        """Route NumPy columns of floats where they lie. None if these columns have to come as a batch."""
        nodes = None if self._by_value is None else self._by_value(columns)
        tree = self._model.tree
        if nodes is None or (self._model.divides_rows and not tree.is_leaf.take(nodes).all()):
            return None
        return TreePredictions(
            nodes=nodes, divided=np.empty(0, np.int64), blends=tree.value[:0], unseen=Counter()
        )


def accepts(trained_on: Kind, stored_as: pa.DataType) -> bool:
    """Whether values of this type can be compared with those that the model was trained on."""
    found = kind_of(stored_as)
    return found == trained_on or (trained_on, found) in _ALSO_ACCEPTED


def can_read(model: Fitted, feature: Feature, stored_as: pa.DataType) -> bool:
    """Like `accepts`, but booleans do not stand in for a feature that the model knows other numbers of."""
    if feature.kind is not Kind.NUMBER or kind_of(stored_as) is not Kind.BOOLEAN:
        return accepts(feature.kind, stored_as)
    if feature.categories is not None:
        return {*feature.categories, *feature.rare} <= {0, 1}
    number = model.features.index(feature)
    thresholds = np.concatenate([tree.threshold[tree.branching.feature == number] for tree in model.trees])
    # An infinite threshold only parts missing values from the rest.
    return all(0 <= each < 1 or each == np.inf for each in set(thresholds))


def _require_empty(feature: Feature, column: pa.Array) -> None:
    """A column without values has whatever type its writer guessed, and that is no fault."""
    if column.is_null(nan_is_null=True).false_count:
        raise InputTypeError(
            f"Column {feature.name!r} is {describe_type(column.type)} here, but the model was trained on "
            f"{describe_type(feature.type)}. Convert the column, or train again on the new type."
        )


def _distinct(numbers: Array) -> tuple[Array, Array]:
    floats = numbers.astype(np.float64)
    sortable = floats if np.all(floats.astype(object) == numbers) else numbers  # floats sort far faster
    _, first, ranks = np.unique(sortable, return_index=True, return_inverse=True)
    return numbers[first], ranks
