"""Add a model's output columns to a dataframe, lazily, with the types and metadata that MLlib gives them."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions
from pyspark.sql.types import ArrayType, DoubleType, StructField, StructType

from disttree._io import spark_api
from disttree._io.shipping import shipped
from disttree.columns.types import plain_type
from disttree.errors import InputError, counted, listed
from disttree.model.ensemble import Ensemble
from disttree.spark.features import ATTRIBUTES, column_of, unused_name, with_a_label, with_features
from disttree.spark.scoring import OutputColumns, TrainedModel, as_arrow

_OUTPUTS = ("rawPrediction", "probability", "prediction", "variance", "leaf")  # in MLlib's order
_NUMBERS = ArrayType(DoubleType())


def thresholds_of(trained: TrainedModel, settings: Mapping[str, Any]) -> list[float] | None:
    thresholds: list[float] | None = settings.get("thresholds")
    if thresholds is not None and len(thresholds) != trained.n_classes:
        raise InputError(
            f"`thresholds` has {counted(len(thresholds), 'number')}, but the model has {trained.n_classes} "
            "classes. Give one for each."
        )
    return thresholds


def output_names(frame: Any, settings: Mapping[str, Any]) -> dict[str, str]:
    """The column that each output goes to. One whose name is empty is left out."""
    names = {output: name for output in _OUTPUTS if (name := settings.get(f"{output}Col"))}
    taken = {name.lower() for name in frame.columns}
    for output, name in names.items():
        if name.lower() in taken:
            raise InputError(f"There is already a column {name!r}. Drop it, or set another `{output}Col`.")
        taken.add(name.lower())
    return names


def transform(frame: Any, trained: TrainedModel, settings: Mapping[str, Any]) -> Any:
    if not (names := output_names(frame, settings)):
        return frame
    described = {output: _described(trained, output) for output in names}
    struct = StructType([StructField(output, stored_as) for output, (stored_as, _) in described.items()])
    scored, answer = _scored(frame, trained, settings, struct, partial(_answers, list(names)))
    columns = []
    for output, (stored_as, attributes) in described.items():
        column = functions.col(answer)[output]
        if stored_as == _NUMBERS:
            column = array_to_vector(column)
        elif stored_as == DoubleType():
            column = functions.coalesce(column, functions.lit(math.nan))  # so that it is not nullable
        columns.append(column.alias(names[output], metadata={ATTRIBUTES: attributes}))
    return scored.select("*", *columns).drop(answer)


def mean_losses(frame: Any, trained: TrainedModel, settings: Mapping[str, Any], loss: str) -> list[float]:
    """Boosting's loss after each round, over the rows that have a label."""
    label, _ = column_of(frame, settings["labelCol"], "labelCol")
    name = settings["weightCol"]
    weight = column_of(frame, name, "weightCol")[0].cast("double") if name else functions.lit(1.0)
    struct, compute = StructType([StructField("losses", _NUMBERS)]), partial(_losses, loss)
    scored, answer = _scored(with_a_label(frame, settings), trained, settings, struct, compute, label)
    by_round = scored.select(functions.posexplode(f"{answer}.losses"), weight.alias("weight"))
    means = by_round.groupBy("pos").agg(functions.expr("sum(col * weight) / sum(weight)")).collect()
    if not means or any(math.isnan(mean) for _, mean in means):
        raise InputError(
            f"Column {settings['labelCol']!r} has no label, or one that the model cannot predict. "
            "Give rows with labels like those of training."
        )
    return [mean for _, mean in sorted(means)]


def _described(trained: TrainedModel, output: str) -> tuple[Any, dict[str, Any]]:
    """The type in which an output leaves Python, and its attributes."""
    model = trained.model
    if output in ("rawPrediction", "probability"):
        return _NUMBERS, {"num_attrs": trained.n_classes}
    if output == "leaf" and isinstance(model, Ensemble):
        each = [{"idx": index, "num_vals": member.n_leaves} for index, member in enumerate(model.members)]
        return _NUMBERS, {"num_attrs": len(each), "attrs": {"nominal": each}}
    if output == "leaf":
        return DoubleType(), {"type": "nominal", "num_vals": model.n_leaves}
    if not model.is_classifier:
        return DoubleType(), {}
    if (stored_as := spark_api.spark_type(trained.labels.type)) is None:
        labels = listed(trained.labels.to_pylist())
        raise InputError(f"This version of Spark has no type for the labels {labels}. Train on strings.")
    return stored_as, {"type": "nominal", "num_vals": trained.n_indices} if trained.n_indices else {}


def _answers(outputs: list[str], scorer: OutputColumns, *columns: pa.Array) -> list[Any]:
    routed = scorer.route(columns)
    return [getattr(scorer, output)(routed) for output in outputs]


def _losses(loss: str, scorer: OutputColumns, *columns: pa.Array) -> list[Any]:
    return [scorer.losses(scorer.route(columns), columns[-1], loss)]


def _scored(
    frame: Any,
    trained: TrainedModel,
    settings: Mapping[str, Any],
    struct: Any,
    compute: Callable[..., list[Any]],
    label: Any = None,
) -> tuple[Any, str]:
    """The dataframe with one more column, and its name. `compute` gets the tested features, then `label`."""
    frame, inputs = with_features(frame, settings, len(trained.features), list(trained.tested))
    fields, answer = frame.schema, spark_api.arrow_type(struct)
    types = [plain_type(spark_api.arrow_type(fields[each].dataType)) for each in inputs]
    schema = pa.schema(zip(trained.tested.values(), types, strict=True))
    scorer = OutputColumns(trained, schema, thresholds_of(trained, settings))
    if label is not None:
        inputs.append(unused_name("disttree_label", frame.columns))
        frame = frame.withColumn(inputs[-1], label)

    def answers(*columns: pa.Array) -> pa.StructArray:
        values = compute(scorer, *columns)
        stored = [as_arrow(each).cast(field.type) for each, field in zip(values, answer, strict=True)]
        return pa.StructArray.from_arrays(stored, fields=list(answer))

    name = unused_name("disttree_answer", frame.columns)
    scored = spark_api.with_struct(frame, name, struct, shipped(frame.sparkSession, answers), inputs)
    return scored.drop(*inputs), name
