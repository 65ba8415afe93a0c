"""SHAP values of a model for batches of rows."""

from collections import Counter
from contextlib import AbstractContextManager

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree._native.tuning import tuned, tuning
from disttree.inference.shapley import TreeGame
from disttree.model import Codes, Ensemble, Fitted, predictor_of
from disttree.model.ensemble_predictor import offsets_in

_NODE_VISITS_A_BATCH = 1 << 23  # a tenth of a second's work or so
_FEWEST_BATCH_ROWS = 256


def short_batches(model: Fitted) -> AbstractContextManager[None]:
    """Every row visits every node, so even a few thousand rows are worth sharing among the threads."""
    batch_rows = max(_FEWEST_BATCH_ROWS, _NODE_VISITS_A_BATCH // sum(map(len, model.trees)))
    return tuned(batch_rows=min(batch_rows, tuning().rows_per_batch(len(model.features))))


class Explainer:
    """For one schema: gives each feature's column, in the input's order, any offset, and the baseline.

    `output` is the index of the class to explain, or 0 for a number; None is each row's predicted class.
    """

    def __init__(self, model: Fitted, schema: pa.Schema, output: int | None) -> None:
        self._model, self._output = model, output
        self.predictor = predictor_of(model, schema)
        self._coding = self.predictor.coding
        divides_rows = not isinstance(model, Ensemble) and model.divides_rows
        self._games = [TreeGame.of(tree, divides_rows) for tree in model.trees]
        # Values that are closer than this, a few hundred roundings of the largest term, may be equal.
        self.noise = 2.0**-44 * max(float(np.abs(game.value).max()) for game in self._games)
        self._routers = self._coding.routers(model.trees)
        number = {feature.name: index for index, feature in enumerate(model.features)}
        self._order = [*(number[name] for name in model.feature_names), len(number)]

    def __call__(self, batch: pa.RecordBatch) -> Array:
        return self.with_unseen(batch)[0]

    def with_unseen(self, batch: pa.RecordBatch) -> tuple[Array, Counter[str]]:
        """Also counts, for each feature, the rows whose category training never saw."""
        model, codes = self._model, self._coding.codes(batch)
        if self._output is None:
            outputs = self.predictor.route(codes).predictions(model).astype(np.int64)
        else:
            outputs = np.full(len(batch), self._output, np.int64)
        if isinstance(model, Ensemble) and model.is_boosted:
            values = self._of_scores(model, codes, outputs)
        else:
            values = self._sum(slice(None), codes, outputs) / len(model.trees)
        values = values.take(self._order, axis=1)
        if (offsets := offsets_in(model, batch)) is not None:
            is_negated = model.is_classifier and self._output == 0
            values = np.insert(values, -1, -offsets if is_negated else offsets, axis=1)
        return values, self._coding.encoder.unseen(codes)

    def _of_scores(self, model: Ensemble, codes: Codes, outputs: Array) -> Array:
        values = np.empty((len(outputs), len(self._order)))
        for output in np.unique(outputs).tolist():
            rows, score = np.flatnonzero(outputs == output), output % len(model.prior)
            part = self._sum(slice(score, None, len(model.prior)), codes.take(rows), np.zeros_like(rows))
            part[:, -1] += model.prior[score]
            # The first class's log odds are the negative of the second's.
            values[rows] = -part if model.has_log_odds and output == 0 else part
        return values

    def _sum(self, trees: slice, codes: Codes, outputs: Array) -> Array:
        values = np.zeros((len(outputs), len(self._order)))
        for game, router in zip(self._games[trees], self._routers[trees], strict=True):
            game.add_values(router, codes, outputs, values)
            values[:, -1] += game.baseline.take(outputs)
        return values
