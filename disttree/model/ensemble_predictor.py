"""An ensemble's answers for raw rows, which are coded once for all its trees."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from disttree._native import Array, Floats
from disttree.model.bit_routing import BitRouter
from disttree.model.codes import Codes
from disttree.model.ensemble import Ensemble, Fitted
from disttree.model.ensemble_routing import JoinedTrees
from disttree.model.offsets import read_offsets
from disttree.model.predictor import Coding, TreePredictions, TreePredictor
from disttree.model.threshold_routing import ThresholdTrees

_FEWEST_ROWS = 128  # of a batch that repays making a quicker router, on top of one for each node of a tree


@dataclass
class EnsemblePredictions:
    """An ensemble's predictions for a batch. Each kind is computed on demand, since all are costly."""

    ensemble: Ensemble
    trees: JoinedTrees
    codes: Codes
    unseen: Counter[str]
    offsets: Floats | None = None
    quicker: ThresholdTrees | BitRouter | None = None  # the same trees
    _scores: Array | None = None

    @property
    def nodes(self) -> Array:
        return self.trees.leaves(self.codes)

    @property  # before Python 3.12, a cached_property lets only one thread at a time compute
    def scores(self) -> Array:
        """(rows, outputs): boosting's scores, or the mean of a forest's values."""
        if self._scores is None:
            model = self.ensemble
            sums = model.first_scores(len(self.codes.narrow), self.offsets)
            if isinstance(self.quicker, ThresholdTrees):
                self.quicker.add(self.codes.narrow, self.trees.value, sums)
            else:
                self.trees.add(self.codes, sums, 0, len(model.trees), self.quicker)
            self._scores = sums if model.is_boosted else sums / len(model.trees)
        return self._scores

    def probabilities(self, model: Fitted) -> Array:
        return self.ensemble.probabilities(self.scores)

    def predictions(self, model: Fitted) -> Array:
        return self.ensemble.predictions(self.scores)


class EnsemblePredictor:
    def __init__(self, model: Ensemble, schema: pa.Schema) -> None:
        self._model, self.coding = model, Coding(model, schema)
        router, value = self.coding.router, np.concatenate([tree.value for tree in model.trees])
        self.trees = JoinedTrees(
            router=router, roots=self.coding.roots, value=value, is_split=router.places >= 0
        )

    def __call__(self, batch: pa.RecordBatch) -> EnsemblePredictions:
        return self.route(self.coding.codes(batch), offsets_in(self._model, batch))

    def route(self, codes: Codes, offsets: Floats | None = None) -> EnsemblePredictions:
        assert (offsets is None) == (self._model.offset is None)
        unseen = self.coding.encoder.unseen(codes)
        is_long = len(codes.narrow) >= _FEWEST_ROWS + len(self.trees.value) / len(self.trees.roots)
        return EnsemblePredictions(
            self._model, self.trees, codes, unseen, offsets, self._quicker if is_long else None
        )

    @cached_property
    def _quicker(self) -> ThresholdTrees | BitRouter | None:
        router, n_narrow = self.trees.router, self.coding.encoder.n_narrow
        depths = [tree.depth for tree in self._model.trees]
        return ThresholdTrees.of(router, self.trees.roots, depths, n_narrow) or BitRouter.of(router, n_narrow)

    def of_views(self, columns: Mapping[str, object]) -> None:
        """Coding pays for itself over many trees, so columns always come as a batch."""


Predictor = TreePredictor | EnsemblePredictor
Predictions = TreePredictions | EnsemblePredictions


def offsets_in(model: Fitted, batch: pa.RecordBatch) -> Floats | None:
    return None if model.offset is None else read_offsets(model.offset, batch.column(model.offset))


def predictor_of(model: Fitted, schema: pa.Schema) -> Predictor:
    return EnsemblePredictor(model, schema) if isinstance(model, Ensemble) else TreePredictor(model, schema)
