"""The pass of a drift check: count new rows by each feature's training bins, and by their predictions."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from disttree._native import Floats, Int64s, rows_where
from disttree.columns import Labels
from disttree.dataset.binning.summaries import LabelCounts
from disttree.dataset.matching import tested_names
from disttree.dataset.sampling import Sampling, keys_for
from disttree.dataset.shard import IDENTITY, Shard
from disttree.errors import InputError, InputTypeError
from disttree.inspection.stability import RangeCounter, trained_predictions
from disttree.model import Fitted, Predictor, predictor_of
from disttree.model.distributions import Distribution, tracked
from disttree.model.ensemble_predictor import EnsemblePredictions
from disttree.model.offsets import can_be_offset, offset_floats
from disttree.model.predictor import accepts
from disttree.sources import Partition

_COUNTED_LABELS = 1024
_OUT_OF_BAG = "out of bag"


def distributions_by_name(model: Fitted) -> dict[str, Distribution]:
    """Empty for a model that holds none."""
    if model.distributions is None:
        return {}
    return dict(zip((each.name for each in model.features), model.distributions.features, strict=True))


def trained_answers(model: Fitted) -> dict[str, Distribution]:
    """The distributions of its predictions: none, one, or for a forest also that out of bag."""
    kept = model.distributions
    found = {"whole": trained_predictions(model), _OUT_OF_BAG: kept.out_of_bag if kept else None}
    return {name: own for name, own in found.items() if own is not None}


@dataclass
class DriftCounts:
    unseen: dict[str, LabelCounts]
    by_bin: dict[str, Int64s]  # by a category's code, or as a `RangeCounter` gives them
    predictions: dict[str, Int64s]  # for each of `trained_answers`
    n_rows: int = 0
    n_predicted: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    refused: frozenset[str] = frozenset()  # boolean features that now hold numbers other than 0 and 1
    n_without_offset: int = 0  # rows whose offset is missing or infinite

    def merge(self, other: "DriftCounts") -> "DriftCounts":
        return DriftCounts(
            unseen={name: counts.merge(other.unseen[name]) for name, counts in self.unseen.items()},
            by_bin={name: counts + other.by_bin[name] for name, counts in self.by_bin.items()},
            predictions={name: counts + other.predictions[name] for name, counts in self.predictions.items()},
            n_rows=self.n_rows + other.n_rows,
            n_predicted=self.n_predicted + other.n_predicted,
            missing=self.missing + other.missing,
            refused=self.refused | other.refused,
            n_without_offset=self.n_without_offset + other.n_without_offset,
        )


class DriftTask:
    def __init__(self, model: Fitted, schema: pa.Schema) -> None:
        types, trained = dict(zip(schema.names, schema.types, strict=True)), distributions_by_name(model)
        read = [
            each for each in model.features if each.name in types and accepts(each.kind, types[each.name])
        ]
        self._model, self._names = model, schema.names
        self._has_offsets = model.offset in types and can_be_offset(types[model.offset])
        self._categorical = {
            each.name: (Labels(types[each.name]), each.category_coder(types[each.name]), each.unseen_code)
            for each in read
            if each.is_categorical
        }
        self._ordered = {
            each.name: RangeCounter(trained[each.name], each.type, types[each.name])
            for each in read
            if each.name in trained and trained[each.name].edges
        }
        self._answers = {
            name: RangeCounter(own, pa.float64(), pa.float64())
            for name, own in trained_answers(model).items()
        }
        can_predict = self._answers and types.keys() >= set(tested_names(model))
        self._predictor = predictor_of(model, schema) if can_predict else None

    def __call__(self, partitions: Iterable[Partition]) -> DriftCounts:
        n_codes = {name: unseen_code + 1 for name, (_, _, unseen_code) in self._categorical.items()}
        n_codes |= {name: counter.n_codes for name, counter in self._ordered.items()}
        counts = DriftCounts(
            unseen={
                name: LabelCounts.empty(_COUNTED_LABELS, own[0]) for name, own in self._categorical.items()
            },
            by_bin={name: np.zeros(size, np.int64) for name, size in n_codes.items()},
            predictions={name: np.zeros(own.n_codes, np.int64) for name, own in self._answers.items()},
        )
        for batch in (batch for partition in partitions for batch in partition.batches()):
            self._add_columns(batch, counts)
            if self._predictor is not None:
                with suppress(InputError):  # a column or the offset is unusable, and its status will say so
                    self._add_predictions(self._predictor, batch, counts)
        return counts

    def _add_columns(self, batch: pa.RecordBatch, counts: DriftCounts) -> None:
        counts.n_rows += len(batch)
        counts.missing.update(
            {name: batch[name].is_null(nan_is_null=True).true_count for name in self._names}
        )
        if self._has_offsets:
            offsets = offset_floats(batch[self._model.offset])
            counts.n_without_offset += int(np.count_nonzero(~np.isfinite(offsets)))
        for name, counter in self._ordered.items():
            counts.by_bin[name] += counter(batch[name])
        for name, (labels, coder, unseen_code) in self._categorical.items():
            try:
                codes = coder(batch[name])
            except InputTypeError:
                counts.refused |= {name}
            else:
                counts.by_bin[name] += np.bincount(codes, minlength=unseen_code + 1)
                unseen = labels.encode(batch[name].filter(codes == unseen_code))
                counts.unseen[name] = counts.unseen[name].add(*unseen)

    def _add_predictions(self, predictor: Predictor, batch: pa.RecordBatch, counts: DriftCounts) -> None:
        routed = predictor(batch)
        for name, counter in self._answers.items():
            if not isinstance(routed, EnsemblePredictions):
                outputs = routed.probabilities(self._model)  # or a regression tree's one value
            else:
                outputs = _as_if_out_of_bag(routed) if name == _OUT_OF_BAG else routed.scores
            counts.predictions[name] += counter(pa.array(np.ascontiguousarray(tracked(outputs))))
        counts.n_predicted += len(batch)


def _as_if_out_of_bag(routed: EnsemblePredictions) -> Floats:
    """Each row's mean over as many trees as left out a training row, since fewer trees vary more."""
    trees, kept = routed.trees, routed.ensemble.distributions
    assert kept is not None
    shard = Shard(routed.codes, np.zeros(len(routed.scores)), None)
    shard.extras[IDENTITY], sampling = shard.row_hashes(), Sampling(rate=kept.out_of_bag_share)
    sums, n_trees = np.zeros_like(routed.scores), np.zeros((len(shard), 1))
    for root, key in zip(trees.roots.tolist(), keys_for(0, 0, trees.roots).tolist(), strict=True):
        rows = rows_where(sampling.counts(shard, key) > 0)
        leaves = trees.router.descend(routed.codes, np.full(len(rows), root, np.int32), rows)
        sums[rows] += trees.value.take(leaves, axis=0)
        n_trees[rows] += 1
    is_scored = n_trees[:, 0] > 0
    return np.asarray(sums[is_scored] / n_trees[is_scored])
