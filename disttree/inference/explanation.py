"""Explain any input's predictions, as a table in the input's order. Lazy input gives a lazy table."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from disttree._native import Array
from disttree.dataset import matching
from disttree.engines import Engine
from disttree.errors import InputError, listed
from disttree.inference.blockwise import blockwise
from disttree.inference.explainer import Explainer, short_batches
from disttree.inference.prediction import classes_array
from disttree.model import Fitted
from disttree.sources import Partition, Source, is_lazy, is_spark


def explain(model: Fitted, data: object, of_class: object, n_jobs: int | None, estimator_name: str) -> Any:
    output = explained_output(model, of_class)
    source = matching.open_for(model, data, estimator_name)
    if is_spark(data):
        return _explain_on_spark(model, source, output)
    if is_lazy(data):
        return _explain_lazily(model, source, output)
    with matching.engine_for(source, n_jobs) as engine:
        return _table(model, _values(model, source, engine, output), data)


def explained_output(model: Fitted, of_class: object) -> int | None:
    """The column of the leaves' values to explain. None is each row's predicted class."""
    if not model.is_classifier:
        if of_class is not None:
            raise InputError(f"`of_class` is {of_class!r}, but this model predicts numbers. Leave it out.")
        return 0
    classes = classes_array(model)
    if of_class is None:
        return len(classes) - 1 if len(classes) <= 2 else None
    for spelled in (classes, model.target.class_column.to_pylist()):
        for index, label in enumerate(spelled):
            if np.ndim(of_class) == 0 and label == of_class:  # type: ignore[arg-type]
                return index
    raise InputError(f"`of_class` is {of_class!r}. Use one of the classes: {listed(classes.tolist())}.")


def explanation_names(model: Fitted) -> list[str]:
    """The features, any offset, and `baseline`, which gains underscores while another has its name."""
    names, baseline = [*model.feature_names, *([] if model.offset is None else [model.offset])], "baseline"
    while baseline in names:
        baseline += "_"
    return [*names, baseline]


def shap_schema(model: Fitted) -> pa.Schema:
    """The same columns, under names that can stand beside the input's own."""
    return pa.schema({f"shap_{name}": pa.float64() for name in explanation_names(model)})


def _explain_partition(explainer: Explainer, partition: Partition) -> list[tuple[Array, Counter[str]]]:
    return [explainer.with_unseen(batch) for batch in partition.batches()]


def _values(model: Fitted, source: Source, engine: Engine, output: int | None) -> Array:
    with short_batches(model):
        rows = matching.select_for(model, source, engine)
    task = partial(_explain_partition, Explainer(model, rows.schema, output))
    batches = [each for result in engine.map(task, rows.partitions) for each in result]
    matching.warn_of_unseen(sum((unseen for _, unseen in batches), Counter()))
    return np.concatenate([_no_values(model), *(values for values, _ in batches)])


def _no_values(model: Fitted) -> Array:
    return np.empty((0, len(explanation_names(model))))


def _table(model: Fitted, values: Array, data: object) -> pd.DataFrame:
    index = data.index if isinstance(data, pd.DataFrame) else None
    return pd.DataFrame(values, index, explanation_names(model), copy=False)


def _explain_on_spark(model: Fitted, source: Any, output: int | None) -> Any:
    request = matching.tested_request(model)
    inputs = source.select(request).schema
    explainer = Explainer(model, inputs, output)
    return source.with_columns(request, shap_schema(model), lambda batch: list(explainer(batch).T.copy()))


def _explain_lazily(model: Fitted, source: Any, output: int | None) -> Any:
    compute = partial(_values, model, output=output)
    values = blockwise(
        source, matching.needed_names(model), compute, partial(_table, model), _no_values(model)
    )
    return values if source.has_names else values.to_dask_dataframe(columns=explanation_names(model))
