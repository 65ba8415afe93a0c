"""Each row's out-of-bag answer and each tree's sample, for data that is in memory and so has an order.

A fit's shards forget the order of the rows. The data is therefore encoded once more with their positions.
"""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from disttree._native import Array, Floats, Int64s, UInt64s
from disttree.algorithms.parameters import Parameters
from disttree.dataset.binning.labelled import Labelling
from disttree.dataset.binning.plan import Plan
from disttree.dataset.class_weights import weights_by_value
from disttree.dataset.encode import EncodeTask
from disttree.dataset.roles import find_outcome
from disttree.dataset.row_ids import with_numbered_copies
from disttree.dataset.sampling import Sampling
from disttree.dataset.shard import IDENTITY, Shard, data_changed
from disttree.engines import Distributed, Engine, ThreadEngine
from disttree.engines.spill import StorageLevel
from disttree.inference.prediction import predict
from disttree.inspection.out_of_bag import Bags, Member, out_of_bag_means
from disttree.model import Ensemble
from disttree.sources import Request, StoredInput, is_lazy, is_spark, open_source
from disttree.sources.dataframes.streams import is_stream

_POSITION = "position"
_SHARD_ROWS = 1 << 15


class OutOfBagRows(NamedTuple):
    means: Floats  # (input rows, outputs)
    positions: Int64s  # of the rows that the fit used, ascending; the next two follow it
    target: Array
    identities: UInt64s
    rates: Floats  # of each tree's draws, like the next
    keys: UInt64s

    def to_bytes(self) -> bytes:
        """For a pickle, which must open under any version of NumPy or of our classes."""
        np.savez(file := BytesIO(), **self._asdict())
        return file.getvalue()

    @staticmethod
    def from_bytes(saved: bytes) -> "OutOfBagRows":
        return OutOfBagRows(**np.load(BytesIO(saved)))


def is_in_memory(data: object) -> bool:
    """Judged without opening it, which could list files or use a stream up."""
    if isinstance(data, list | tuple):
        return not all(isinstance(each, str | os.PathLike) for each in data)
    is_stored = isinstance(data, str | os.PathLike | StoredInput)
    is_table = hasattr(data, "shape") or hasattr(data, "__array__")
    return not (is_stored or is_spark(data) or is_lazy(data) or is_stream(data)) and is_table


def rows_out_of_bag(
    model: Ensemble, bags: Bags, data: object, y: object, sample_weight: object, parameters: Parameters
) -> OutOfBagRows:
    source: Any = open_source(data)
    with ThreadEngine(parameters.n_jobs) as engine:
        shards = _encoded(model, bags.plan, source, (y, sample_weight), parameters.class_weight, engine)
        parts = shards.reduce(partial(_answers, bags.members), list.__add__)
    positions, target, identities, found = map(np.concatenate, zip(*parts, strict=True))
    if len(positions) != bags.plan.n_rows:
        raise data_changed()
    means = np.empty((source.n_rows, found.shape[1]))
    if len(positions) < len(means):  # no tree drew the rows that were left out
        answer: Any = "probabilities" if model.is_classifier else "prediction"
        means[:] = predict(model, data, answer, parameters.n_jobs, "the forest").reshape(means.shape)
    means[positions], order = found, np.argsort(positions)
    return OutOfBagRows(
        means=means,
        positions=positions[order],
        target=target[order].astype(np.intp if model.is_classifier else np.float64),
        identities=identities[order],
        rates=np.array([view.sampling.rate for view, _, _ in bags.members]),
        keys=np.array([view.key for view, _, _ in bags.members], np.uint64),
    )


def drawn_rows(rows: OutOfBagRows) -> list[Int64s]:
    """For each tree, each row's position as often as it was drawn."""
    no_codes: Any = None  # a draw needs only the rows' identities
    shard = Shard(no_codes, rows.target, None, {IDENTITY: rows.identities})
    draws = zip(rows.rates.tolist(), rows.keys.tolist(), strict=True)
    counts = (Sampling(rate, with_replacement=True).counts(shard, key) for rate, key in draws)
    return [np.repeat(rows.positions, each) for each in counts]


def _encoded(
    model: Ensemble,
    plan: Plan,
    source: Any,
    given: tuple[object, object],
    class_weight: object,
    engine: Engine,
) -> Distributed[Shard]:
    """Identical rows take their copies' numbers in the input's order."""
    outcome, features, target = (
        find_outcome(source, *given),
        [bins.feature for bins in plan.bins],
        plan.target,
    )
    columns = list(dict.fromkeys([*(feature.name for feature in features), *outcome.stored]))
    position = max([*columns, *outcome.attached], key=len) + "_"  # which no column is called
    attached = outcome.attached | {position: np.arange(source.n_rows)}
    rows = source.select(Request(columns, attached, target=outcome.target, lengths=model.list_lengths))
    weights = weights_by_value(class_weight, target.type, lambda: target.pandas_type)
    ignored = tuple(label for label, weight in weights.items() if not weight)
    task = EncodeTask(
        labelling=Labelling(outcome.target, outcome.weight, not model.is_classifier, ignored),
        encoder=plan.encoder(rows.schema),
        target=plan.target_span or target.class_coder(rows.schema.field(outcome.target).type),
        weight=plan.varied_weights,
        shard_rows=_SHARD_ROWS,
        features=features,
        with_row_ids=True,
        key_makers={_POSITION: partial(_column, position)},
    )
    storage = StorageLevel(None, True)
    shards = engine.spread(rows.partitions).keep(task)
    return with_numbered_copies(shards, plan.n_rows, plan.row_bytes + 16, storage)


def _column(name: str, batch: pa.RecordBatch) -> Array:
    return np.asarray(batch.column(name))


def _answers(members: Sequence[Member], shards: Iterable[Shard]) -> list[tuple[Array, ...]]:
    return [
        (shard.extras[_POSITION], shard.target, shard.extras[IDENTITY], out_of_bag_means(members, shard))
        for shard in shards
    ]
