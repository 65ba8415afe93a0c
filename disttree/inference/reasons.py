"""Each row's largest SHAP effects, with their features' names and values."""

from collections import Counter
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from disttree._native import Array
from disttree.dataset import matching
from disttree.engines import Engine
from disttree.errors import InputError
from disttree.inference.blockwise import framewise
from disttree.inference.explainer import Explainer, short_batches
from disttree.inference.explanation import explained_output
from disttree.inference.value_text import feature_text
from disttree.model import Fitted
from disttree.model.predictor import tested_features
from disttree.sources import Partition, Source, is_lazy, is_spark

_MOST_REASONS = 1000  # unless the model has more features than that
_COLUMNS = {"reason": pa.string(), "value": pa.string(), "effect": pa.float64()}


def checked_top(model: Fitted, top: object, keyword: str) -> int:
    most = max(_MOST_REASONS, len(model.features))
    if isinstance(top, bool) or not isinstance(top, Integral) or not 1 <= int(top) <= most:
        raise InputError(f"`{keyword}` is {top!r}. Give a whole number of reasons, from 1 to {most:,}.")
    return int(top)


def reason_schema(top: int) -> pa.Schema:
    return pa.schema({f"{name}_{n + 1}": each for n in range(top) for name, each in _COLUMNS.items()})


class ReasonRanker:
    """Gives a batch the columns of `reason_schema`. Only the values that are shown become text."""

    def __init__(self, model: Fitted, explainer: Explainer, top: int) -> None:
        self._explainer, self._top = explainer, top
        self._features = list(tested_features(model).values())  # by name, which is how ties break
        place = {name: index for index, name in enumerate(model.feature_names)}
        self._places = np.array([place[each.name] for each in self._features], np.intp)

    def __call__(self, batch: pa.RecordBatch) -> list[pa.Array]:
        return self.with_unseen(batch)[0]

    def with_unseen(self, batch: pa.RecordBatch) -> tuple[list[pa.Array], Counter[str]]:
        values, unseen = self._explainer.with_unseen(batch)
        effects = values.take(self._places, axis=1)
        effects = np.pad(effects, [(0, 0), (0, max(0, self._top - effects.shape[1]))])
        chosen, sizes = (each[:, : self._top] for each in _ranked(np.abs(effects), self._explainer.noise))
        effects = np.copysign(sizes, np.take_along_axis(effects, chosen, axis=1)).T + 0.0  # and no -0.0
        chosen = np.where(effects == 0, -1, chosen.T)  # what changes nothing is no reason
        names = pa.array([each.name for each in self._features], pa.string())
        texts, columns = self._texts(batch, chosen), []
        for rank, (features, own) in enumerate(zip(chosen, effects, strict=True)):
            reason = names.take(pa.array(features, mask=features < 0))
            columns += [reason, texts.slice(rank * len(batch), len(batch)), pa.array(own)]
        return columns, unseen

    def _texts(self, batch: pa.RecordBatch, chosen: Array) -> pa.Array:
        """`chosen` (top, rows) has each cell's feature, or -1. Gives the cells' values, rank after rank."""
        by_feature = np.argsort(chosen, axis=None)
        n_empty, *counts = np.bincount(chosen.ravel() + 1, minlength=len(self._features) + 1).tolist()
        texts, start = [pa.nulls(n_empty, pa.string())], n_empty
        for feature, count in zip(self._features, counts, strict=True):
            if count:
                rows = by_feature[start : start + count] % len(batch)
                texts.append(feature_text(batch.column(feature.name).take(rows), feature))
                start += count
        places = np.empty_like(by_feature)
        places[by_feature] = np.arange(len(places))
        return pa.concat_arrays(texts).take(places)


def _ranked(sizes: Array, noise: float) -> tuple[Array, Array]:
    """Each row's columns from the largest size down, and those sizes. Equal ones keep their order.

    Sizes that differ only by rounding are made equal, to each other or to 0.
    """
    sizes = np.where(sizes > noise, sizes, 0.0)
    order = np.argsort(-sizes, axis=1, kind="stable")
    ranked = np.take_along_axis(sizes, order, axis=1)
    gaps = -np.diff(ranked, axis=1, prepend=np.inf)
    rows = np.flatnonzero(((gaps > 0) & (gaps <= noise)).any(axis=1))
    ranked[rows] = np.minimum.accumulate(np.where(gaps[rows] > noise, ranked[rows], np.inf), axis=1)
    order[rows] = np.take_along_axis(order[rows], np.lexsort((order[rows], -ranked[rows])), axis=1)
    return order, ranked


def reasons(
    model: Fitted, data: object, top: object, of_class: object, n_jobs: int | None, estimator_name: str
) -> Any:
    count, output = checked_top(model, top, "top"), explained_output(model, of_class)
    source: Any = matching.open_for(model, data, estimator_name)
    if is_spark(data):
        request = matching.tested_request(model)
        explainer = Explainer(model, source.select(request).schema, output)
        return source.with_columns(request, reason_schema(count), ReasonRanker(model, explainer, count))
    compute = partial(_reasons_table, model, output, count)
    if is_lazy(data):
        empty = reason_schema(count).empty_table()
        return framewise(source, matching.needed_names(model), compute, _as_frame, empty)
    with matching.engine_for(source, n_jobs) as engine:
        return _as_frame(compute(source, engine), data)


def _rank_partition(ranker: ReasonRanker, partition: Partition) -> list[tuple[list[pa.Array], Counter[str]]]:
    return [ranker.with_unseen(batch) for batch in partition.batches()]


def _reasons_table(model: Fitted, output: int | None, top: int, source: Source, engine: Engine) -> pa.Table:
    with short_batches(model):
        rows = matching.select_for(model, source, engine)
    task = partial(_rank_partition, ReasonRanker(model, Explainer(model, rows.schema, output), top))
    batches = [each for result in engine.map(task, rows.partitions) for each in result]
    matching.warn_of_unseen(sum((unseen for _, unseen in batches), Counter()))
    schema = reason_schema(top)
    return pa.Table.from_batches([pa.record_batch(columns, schema=schema) for columns, _ in batches], schema)


def _as_frame(table: pa.Table, data: object) -> pd.DataFrame:
    frame = table.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)
    return frame.set_axis(data.index) if isinstance(data, pd.DataFrame) else frame
