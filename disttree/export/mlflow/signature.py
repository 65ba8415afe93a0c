"""A model's inputs and outputs, as MLflow describes them."""

from typing import Any

import pyarrow as pa
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, DataType, ParamSchema, ParamSpec, Schema

from disttree.columns import Kind, describe_type, kind_of
from disttree.model import Feature, Fitted
from disttree.model.schema import outer_columns
from disttree.sources.base import positional_names

_ANY = AnyType()  # type: ignore[no-untyped-call]
_TYPES = {
    Kind.BOOLEAN: DataType.boolean,
    Kind.STRING: DataType.string,
    Kind.DATE: DataType.datetime,
    Kind.TIMESTAMP: DataType.datetime,  # which must have no zone
}


def signature_of(model: Fitted, output: str, is_typed: bool) -> ModelSignature:
    """Unless it `is_typed`, it names the columns and leaves their types for the model to check.

    Each of MLflow's types refuses a usual form of its own data: `string` a pandas category, `long` a
    nullable column in a batch that has no null, and `double` a batch of whole numbers.
    """
    if output == "probabilities":
        outputs = [ColSpec(DataType.double, name) for name in model.target.probability_names]
    else:
        outputs = [ColSpec(_type_of(model.target.type if model.is_classifier else pa.float64()), output)]
    params = ParamSchema([ParamSpec("output", DataType.string, output)]) if model.is_classifier else None
    return ModelSignature(_inputs(model, is_typed), Schema([*outputs]), params)  # type: ignore[arg-type]


def _inputs(model: Fitted, is_typed: bool) -> Schema | None:
    positions, names = _positions(model), input_columns(model)
    if not is_typed and (positions is not None or any(map(str.isdecimal, names))):
        # Only the model can match these. MLflow would cut an array that is too wide down to its first
        # columns, and does not take the label 2 for the name "2".
        return None
    features = {each.name: each for each in model.features if is_typed and not each.nesting}
    if positions is not None:
        return Schema([ColSpec(_input_type(features.get(name))) for name in positions])
    # MLflow has one word for a column that may be absent and for one that may hold nulls.
    nullable = {name for name, each in features.items() if each.missing_share != 0}
    return Schema([ColSpec(_input_type(features.get(name)), name, name not in nullable) for name in names])


def input_columns(model: Fitted) -> list[str]:
    """What prediction needs: the features, or the columns that they lie in, and any offset."""
    nesting = {each.name: each.nesting for each in model.features if each.nesting}
    return outer_columns([*model.feature_names, *filter(None, [model.offset])], nesting)


def feature_types(model: Fitted) -> dict[str, str]:
    return {each.name: describe_type(each.type) for each in model.features}


def _positions(model: Fitted) -> list[str] | None:
    """The columns of a model that was trained on an array, or on a dataframe with numbers for names."""
    names = list(model.all_columns or model.columns)
    is_unnamed = names in (positional_names(len(names)), list(map(str, range(len(names)))))
    return names if is_unnamed and model.offset in (None, *names) else None


def _input_type(feature: Feature | None) -> Any:
    return _ANY if feature is None else _type_of(feature.type)


def _type_of(stored_as: pa.DataType) -> Any:
    if pa.types.is_floating(stored_as):
        return DataType.double
    if pa.types.is_integer(stored_as) and stored_as != pa.uint64():
        return DataType.long
    return _TYPES.get(kind_of(stored_as) or Kind.EMPTY, _ANY)
