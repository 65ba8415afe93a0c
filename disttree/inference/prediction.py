"""Predict for any input. Lazy input gives a lazy result; any other gives an array in the input's order."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from disttree._io.progress import stage
from disttree._native import Array
from disttree.dataset import matching
from disttree.engines import Engine
from disttree.inference.blockwise import blockwise
from disttree.inference.few_rows import route_few
from disttree.model import Ensemble, Fitted
from disttree.model.ensemble_predictor import EnsemblePredictions, Predictions, Predictor, predictor_of
from disttree.sources import MemoryPartition, Partition, Source, is_lazy, is_spark

Answer = Literal["prediction", "probabilities", "scores", "leaf"]


@dataclass(frozen=True)
class _PredictTask:
    model: Fitted
    predictor: Predictor
    answer: Answer

    def __call__(self, partition: Partition) -> list[tuple[Array, Counter[str]]]:
        whole = self.predictor.of_views(partition.columns) if isinstance(partition, MemoryPartition) else None
        parts: Iterable[Predictions] = map(self.predictor, partition.batches()) if whole is None else [whole]
        return [(_values(self.model, routed, self.answer), routed.unseen) for routed in parts]

    def columns(self, batch: pa.RecordBatch) -> list[Any]:
        routed = self.predictor(batch)
        if self.answer == "prediction":
            return [prediction_column(self.model, routed)]
        return list(_values(self.model, routed, self.answer).reshape(len(batch), -1).T.copy())


def _values(model: Fitted, routed: Predictions, answer: Answer) -> Array:
    if answer == "leaf":
        return routed.nodes
    if answer == "scores" and isinstance(routed, EnsemblePredictions):
        return routed.scores if routed.scores.shape[1] > 1 else routed.scores[:, 0]
    return (routed.probabilities if answer == "probabilities" else routed.predictions)(model)


def _kept_predictor(model: Fitted, schema: pa.Schema) -> Predictor:
    """The last one is kept, since a service asks again and again with rows of one schema."""
    kept: tuple[pa.Schema, Predictor] | None = model.prepared.get(predictor_of)
    if kept is None or kept[0] != schema:
        kept = model.prepared[predictor_of] = schema, predictor_of(replace(model), schema)
    return kept[1]


@stage("predict")
def _answers(model: Fitted, source: Source, engine: Engine, answer: Answer) -> Array:
    rows = matching.select_for(model, source, engine)
    predictor = (_kept_predictor if source.is_local else predictor_of)(model, rows.schema)
    task = _PredictTask(model, predictor, answer)
    batches = [each for result in engine.map(task, rows.partitions) for each in result]
    matching.warn_of_unseen(sum((unseen for _, unseen in batches), Counter()))
    return joined_answers(model, [values for values, _ in batches], answer)


def joined_answers(model: Fitted, parts: list[Array], answer: Answer) -> Array:
    is_class = answer == "prediction" and model.is_classifier
    names = _column_names(model, answer)
    shape = (0,) if names is None else (0, len(names))
    empty = np.empty(shape, np.intp if is_class or answer == "leaf" else np.float64)
    values = np.concatenate([empty, *parts])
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
    return model.target.labels.copy()


def prediction_column(model: Fitted, routed: Predictions) -> pa.Array:
    predictions = routed.predictions(model)
    return model.target.class_column.take(predictions) if model.is_classifier else pa.array(predictions)


def predict(model: Fitted, data: object, answer: Answer, n_jobs: int | None, estimator_name: str) -> Any:
    if (routed := route_few(model, data)) is not None:
        matching.warn_of_unseen(routed.unseen)
        values = _values(model, routed, answer)
        if answer == "prediction" and model.is_classifier:
            return model.target.labels.take(values)
        return np.ascontiguousarray(values, np.intp if answer == "leaf" else np.float64)
    source = matching.open_for(model, data, estimator_name)
    if is_spark(data):
        return _predict_on_spark(model, source, answer)
    if is_lazy(data):
        compute, wrap = partial(_answers, model, answer=answer), partial(_as_pandas, model, answer)
        return blockwise(
            source, matching.needed_names(model), compute, wrap, joined_answers(model, [], answer)
        )
    with matching.engine_for(source, n_jobs) as engine:
        return _answers(model, source, engine, answer)


def _predict_on_spark(model: Fitted, source: Any, answer: Answer) -> Any:
    """Its rows have no order to match an answer by, so the answer joins their columns."""
    request = matching.tested_request(model)
    inputs = source.select(request).schema
    output_type = {"prediction": model.target.type, "leaf": pa.int64()}.get(answer, pa.float64())
    outputs = dict.fromkeys(_column_names(model, answer) or [_single_name(answer)], output_type)
    task = _PredictTask(model, predictor_of(model, inputs), answer)
    return source.with_columns(request, pa.schema(outputs), task.columns)


def _as_pandas(model: Fitted, answer: Answer, values: Array, block: Any) -> Any:
    import pandas as pd

    if values.ndim == 2:
        names = _column_names(model, answer) if answer == "leaf" else classes_array(model)
        return pd.DataFrame(values, block.index, names)
    is_text = answer == "prediction" and model.target.kind == "string" and not model.target.pandas_type
    return pd.Series(values, block.index, "string" if is_text else values.dtype, _single_name(answer))
