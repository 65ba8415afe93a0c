"""Predict for any input. Lazy input gives a lazy result; any other gives an array in the input's order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from disttree.engines import Engine, ThreadEngine, choose_engine
from disttree.errors import InputError, counted, warn
from disttree.jit import Array
from disttree.jobs.parameters import check_n_jobs
from disttree.model.model import Model
from disttree.model.predictor import Predictor, Routed, tested_features
from disttree.sources import is_lazy, open_source
from disttree.sources.base import Partition, Request, Rows, Source, positional_names
from disttree.sources.memory import MemorySource

Answer = Literal["prediction", "probabilities", "leaf"]


def open_for(model: Model, data: object, estimator_name: str = "the model") -> Source:
    """Open data that must have the model's features: by name, or by position where there are no names."""
    source = open_source(data)
    trained_on_array = list(model.columns) == positional_names(len(model.columns))
    lacks_names = trained_on_array and isinstance(source, MemorySource) and "x0" not in source.columns
    if not source.has_names or lacks_names:
        layouts = {len(names): names for names in (list(model.importances), model.columns)}
        if len(source.columns) not in layouts:
            raise InputError(
                f"X has {len(source.columns)} features, but {estimator_name} is expecting "
                f"{len(model.columns)} features as input. Give the training columns, in their order."
            )
        source.rename(layouts[len(source.columns)])
    source.require(model.importances, "a feature of the model")
    return source


def engine_for(source: Source, n_jobs: int | None) -> Engine:
    """Rows that are in this process are predicted here, since sending them would cost more than the work."""
    check_n_jobs(n_jobs)
    return ThreadEngine(n_jobs) if isinstance(source, MemorySource) else choose_engine(n_jobs)


def tested_names(model: Model) -> list[str]:
    return [feature.name for feature in tested_features(model).values()]


def select_for(
    model: Model,
    source: Source,
    engine: Engine,
    also: Sequence[str] = (),
    attached: Mapping[str, object] = {},
) -> Rows:
    """Only the columns that the tree tests, and any others that the job names."""
    kinds = {feature.name: feature.kind for feature in model.features}
    if model.target.name is not None:
        kinds.setdefault(model.target.name, model.target.kind)
    names = list(dict.fromkeys([*tested_names(model), *also]))
    return source.select(Request(names, attached, kinds, engine.map))


def warn_of_unseen(unseen: Counter[str]) -> None:
    for name, n_rows in sorted(unseen.items()):
        warn(
            f"Column {name!r} has a category that training never saw in {counted(n_rows, 'row')}. "
            "Such rows take the larger branch."
        )


@dataclass(frozen=True)
class _RouteTask:
    predictor: Predictor

    def __call__(self, partition: Partition) -> list[Routed]:
        return [self.predictor(batch) for batch in partition.batches()]


def _leaves(model: Model, source: Source, engine: Engine) -> Array:
    rows = select_for(model, source, engine)
    results: Iterator[list[Routed]] = engine.map(_RouteTask(Predictor(model, rows.schema)), rows.partitions)
    routed = [each for result in results for each in result]
    warn_of_unseen(sum((each.unseen for each in routed), Counter()))
    return np.concatenate([np.empty(0, np.int32), *(each.leaves for each in routed)])


def classes_array(model: Model) -> Array:
    return np.array(model.target.class_column.to_numpy(zero_copy_only=False))


def answers(model: Model, leaves: Array, answer: Answer) -> Array:
    if answer == "leaf":
        return leaves.astype(np.intp)
    if answer == "probabilities":
        return model.tree.value.take(leaves, axis=0)
    by_node = classes_array(model)[model.node_class] if model.is_classifier else model.tree.value[:, 0]
    return by_node.take(leaves)


def prediction_column(model: Model, leaves: Array) -> pa.Array:
    if model.is_classifier:
        return model.target.class_column.take(model.node_class.take(leaves))
    return pa.array(model.tree.value[:, 0].take(leaves))


def predict(model: Model, data: object, answer: Answer, n_jobs: int | None, estimator_name: str) -> Any:
    source = open_for(model, data, estimator_name)
    if is_lazy(data):
        return _predict_lazily(model, source, answer)
    with engine_for(source, n_jobs) as engine:
        return answers(model, _leaves(model, source, engine), answer)


class _BlockPredictor:
    """Predicts one block of a Dask collection, as a block of the same kind."""

    def __init__(self, model: Model, answer: Answer, array_names: list[str] | None) -> None:
        self._model, self._answer, self._array_names = model, answer, array_names

    def __call__(self, block: Any) -> Any:
        source = MemorySource(block)
        if self._array_names is not None:
            source.rename(self._array_names)
        with ThreadEngine(1) as engine:
            return self.wrap(_leaves(self._model, source, engine), block)

    def wrap(self, leaves: Array, block: Any) -> Any:
        values = answers(self._model, leaves, self._answer)
        if self._array_names is not None:
            return values
        import pandas as pd

        if values.ndim == 2:
            return pd.DataFrame(values, block.index, classes_array(self._model))
        is_text = self._answer == "prediction" and self._model.target.kind == "string"
        return pd.Series(values, block.index, "string" if is_text else values.dtype, self._answer)


def _predict_lazily(model: Model, source: Any, answer: Answer) -> Any:
    data = source.project(tested_names(model) or [model.features[0].name])
    task = _BlockPredictor(model, answer, None if source.has_names else source.columns)
    meta = task.wrap(np.empty(0, np.int32), data._meta)
    if source.has_names:
        return data.map_partitions(task, meta=meta, enforce_metadata=False)
    if meta.ndim == 2:
        return data.map_blocks(task, chunks=(data.chunks[0], meta.shape[1:]), meta=meta)
    return data.map_blocks(task, drop_axis=1, meta=meta)
