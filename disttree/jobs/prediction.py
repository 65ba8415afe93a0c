"""Predict for any input. Lazy input gives a lazy result; any other gives an array in the input's order."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from disttree.engines import Engine, ThreadEngine, choose_engine
from disttree.errors import InputError, counted, warn
from disttree.jit import Array
from disttree.jobs.blockwise import blockwise
from disttree.jobs.parameters import check_n_jobs
from disttree.model.ensemble import Ensemble, Fitted
from disttree.model.ensemble_predictor import Answers, AnyPredictor, Summed, predictor_of
from disttree.model.predictor import tested_features
from disttree.sources import is_lazy, is_spark, open_source
from disttree.sources.base import Partition, Request, Rows, Source, positional_names
from disttree.sources.memory import MemoryPartition, MemorySource

Answer = Literal["prediction", "probabilities", "scores", "leaf"]


def open_for(model: Fitted, data: object, estimator_name: str = "the model") -> Source:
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
    return (
        ThreadEngine(n_jobs)
        if isinstance(source, MemorySource)
        else choose_engine(n_jobs, source.spark_session)
    )


def tested_names(model: Fitted) -> list[str]:
    return [feature.name for feature in tested_features(model).values()]


def needed_names(model: Fitted) -> list[str]:
    """Even a lone leaf needs a column, to tell how many rows there are."""
    return tested_names(model) or [model.features[0].name]


def select_for(
    model: Fitted,
    source: Source,
    engine: Engine,
    also: Sequence[str] = (),
    attached: Mapping[str, object] = {},
    target: str | None = None,
) -> Rows:
    """Only the columns that the tree tests, and any others that the job names."""
    kinds = {feature.name: feature.kind for feature in model.features}
    if (target := target or model.target.name) is not None:
        kinds.setdefault(target, model.target.kind)
    names = list(dict.fromkeys([*tested_names(model), *also]))
    return source.select(Request(names, attached, kinds, engine.map))


def warn_of_unseen(unseen: Counter[str]) -> None:
    for name, n_rows in sorted(unseen.items()):
        warn(
            f"Column {name!r} has a category that training never saw in {counted(n_rows, 'row')}. "
            "It is treated as a value that the node never saw."
        )


@dataclass(frozen=True)
class _AnswerTask:
    model: Fitted
    predictor: AnyPredictor
    answer: Answer

    def __call__(self, partition: Partition) -> list[tuple[Array, Counter[str]]]:
        whole = self.predictor.of_views(partition.columns) if isinstance(partition, MemoryPartition) else None
        parts: Iterable[Answers] = (
            (self.predictor(batch) for batch in partition.batches()) if whole is None else [whole]
        )
        return [(self.of(routed), routed.unseen) for routed in parts]

    def columns(self, batch: pa.RecordBatch) -> list[Any]:
        routed = self.predictor(batch)
        if self.answer == "prediction":
            return [prediction_column(self.model, routed)]
        return list(self.of(routed).reshape(len(batch), -1).T.copy())

    def of(self, routed: Answers) -> Array:
        if self.answer == "leaf":
            return routed.nodes
        if self.answer == "scores" and isinstance(routed, Summed):
            return routed.scores if routed.scores.shape[1] > 1 else routed.scores[:, 0]
        return (
            routed.probabilities(self.model)
            if self.answer == "probabilities"
            else routed.predictions(self.model)
        )


def _answers(model: Fitted, source: Source, engine: Engine, answer: Answer) -> Array:
    rows = select_for(model, source, engine)
    task = _AnswerTask(model, predictor_of(model, rows.schema), answer)
    batches = [each for result in engine.map(task, rows.partitions) for each in result]
    warn_of_unseen(sum((unseen for _, unseen in batches), Counter()))
    return _joined(model, [values for values, _ in batches], answer)


def _joined(model: Fitted, parts: list[Array], answer: Answer) -> Array:
    is_class = answer == "prediction" and model.is_classifier
    names = _column_names(model, answer)
    shape = (0,) if names is None else (0, len(names))
    values = np.concatenate(
        [np.empty(shape, np.intp if is_class or answer == "leaf" else np.float64), *parts]
    )
    return classes_array(model).take(values) if is_class else values


def _column_names(model: Fitted, answer: Answer) -> list[str] | None:
    """None for an answer of one dimension."""
    if answer == "probabilities":
        return model.target.probability_names
    if answer == "leaf" and isinstance(model, Ensemble):
        return [f"leaf_{index}" for index in range(len(model.trees))]
    if answer == "scores" and isinstance(model, Ensemble) and len(model.prior) > 1:
        return [name.replace("probability", "score", 1) for name in model.target.probability_names]
    return None


def _single_name(answer: Answer) -> str:
    return "score" if answer == "scores" else answer


def classes_array(model: Fitted) -> Array:
    return np.array(model.target.class_column.to_numpy(zero_copy_only=False))


def prediction_column(model: Fitted, routed: Answers) -> pa.Array:
    predictions = routed.predictions(model)
    return model.target.class_column.take(predictions) if model.is_classifier else pa.array(predictions)


def predict(model: Fitted, data: object, answer: Answer, n_jobs: int | None, estimator_name: str) -> Any:
    source = open_for(model, data, estimator_name)
    if is_spark(data):
        return _predict_on_spark(model, source, answer)
    if is_lazy(data):
        compute, wrap = partial(_answers, model, answer=answer), partial(_as_pandas, model, answer)
        return blockwise(source, needed_names(model), compute, wrap, _joined(model, [], answer))
    with engine_for(source, n_jobs) as engine:
        return _answers(model, source, engine, answer)


def _predict_on_spark(model: Fitted, source: Any, answer: Answer) -> Any:
    """Its rows have no order to match an answer by, so the answer joins their columns."""
    inputs = source.select(Request(tested_names(model))).schema
    output_type = {"prediction": model.target.type, "leaf": pa.int64()}.get(answer, pa.float64())
    outputs = dict.fromkeys(_column_names(model, answer) or [_single_name(answer)], output_type)
    task = _AnswerTask(model, predictor_of(model, inputs), answer)
    return source.with_columns(inputs, pa.schema(outputs), task.columns)


def _as_pandas(model: Fitted, answer: Answer, values: Array, block: Any) -> Any:
    import pandas as pd

    if values.ndim == 2:
        return pd.DataFrame(
            values, block.index, _column_names(model, answer) if answer == "leaf" else classes_array(model)
        )
    is_text = answer == "prediction" and model.target.kind == "string"
    return pd.Series(values, block.index, "string" if is_text else values.dtype, _single_name(answer))
