"""Share out each row's prediction among the features."""

from collections import Counter

import numpy as np
import pyarrow as pa

from disttree.jit import Array
from disttree.model.model import Model
from disttree.model.predictor import CodedTree
from disttree.model.shapley import TreeGame


class Explainer:
    """A model bound to one schema. Gives a column for each feature, in the input's order, then the baseline.

    `output` is the index of the class to explain, or 0 for a number; None is each row's predicted class.
    """

    def __init__(self, model: Model, schema: pa.Schema, output: int | None) -> None:
        self._output = output
        self._coded = CodedTree(model, schema)
        self._game = TreeGame.of(model.tree, model.divides_rows)
        self._model = model
        number = {feature.name: index for index, feature in enumerate(model.features)}
        self._order = [*(number[name] for name in model.importances), len(number)]

    def __call__(self, batch: pa.RecordBatch) -> Array:
        return self.with_unseen(batch)[0]

    def with_unseen(self, batch: pa.RecordBatch) -> tuple[Array, Counter[str]]:
        """Also counts, for each feature, the rows whose category training never saw."""
        codes = self._coded.codes(batch)
        if self._output is None:
            outputs = self._coded.route(codes).predictions(self._model).astype(np.int64)
        else:
            outputs = np.full(len(batch), self._output, np.int64)
        values = np.zeros((len(batch), len(self._order)))
        self._game.add_values(self._coded.router, codes, outputs, values)
        values[:, -1] = self._game.baseline.take(outputs)
        return values.take(self._order, axis=1), self._coded.encoder.unseen(codes)
