"""Turn a vector column, or raw columns, into a column for each feature. It all happens in the JVM."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import functions
from pyspark.sql.types import ArrayType, NumericType, StructType

from disttree.columns.nested import MOST_ELEMENTS
from disttree.errors import InputError, InputTypeError, counted, listed, unknown_column

ATTRIBUTES = "ml_attr"  # the key under which MLlib's transformers describe a column
_VECTORS = (VectorUDT, ArrayType)


def column_of(frame: Any, name: str, parameter: str) -> tuple[Any, Any]:
    """The column and its field. An exact name comes first, and then Spark's reading, as in `address.city`."""
    column = functions.col("`" + name.replace("`", "``") + "`" if name in frame.columns else name)
    try:
        return column, frame.select(column).schema[0]
    except AnalysisException as error:
        if frame.columns.count(name) > 1:
            raise InputError(f"The data has two columns {name!r} (`{parameter}`). Rename one.") from error
        raise unknown_column(name, frame.columns, f"`{parameter}`") from error


def with_a_label(frame: Any, settings: Mapping[str, Any]) -> Any:
    """The rows whose label is neither null nor NaN."""
    label, field = column_of(frame, settings["labelCol"], "labelCol")
    frame = frame.where(label.isNotNull())
    return frame.where(~functions.isnan(label)) if isinstance(field.dataType, NumericType) else frame


def unused_name(name: str, taken: Iterable[str]) -> str:
    folded = {each.lower() for each in taken}
    while name.lower() in folded:
        name += "_"
    return name


def nominal_count(field: Any) -> int | None:
    """How many values a nominal column's metadata declares."""
    attribute = field.metadata.get(ATTRIBUTES, {})
    return attribute.get("num_vals", len(attribute.get("vals", ()))) or None


@dataclass(frozen=True)
class FeatureNames:
    names: list[str]
    categorical: list[str]


def describe_features(frame: Any, settings: Mapping[str, Any]) -> FeatureNames:
    """A vector's elements take the names in its metadata, if each has its own, or else `features[0]`."""
    if names := settings["featuresCols"]:
        if len(set(names)) < len(names):
            raise InputError(f"`featuresCols` repeats a column: {listed(names)}. Name each once.")
        fields = {name: column_of(frame, name, "featuresCols")[1] for name in names}
        if vectors := [name for name, field in fields.items() if isinstance(field.dataType, _VECTORS)]:
            raise InputTypeError(f"`featuresCols` holds the vector {listed(vectors)}. Use `featuresCol`.")
        if structs := [name for name, field in fields.items() if isinstance(field.dataType, StructType)]:
            raise InputTypeError(
                f"`featuresCols` holds the struct {listed(structs)}. Name its fields, as `a.b`."
            )
        kinds = {name: field.metadata.get(ATTRIBUTES, {}).get("type") for name, field in fields.items()}
        return FeatureNames(names, [name for name in names if kinds[name] == "nominal"])
    name = settings["featuresCol"]
    array, field = _as_array(frame, name)
    size = field.metadata.get(ATTRIBUTES, {}).get("num_attrs") or _first_size(frame, array, name)
    if size > MOST_ELEMENTS:
        raise InputError(
            f"The vectors in {name!r} have {size:,} elements, and the limit is {MOST_ELEMENTS:,}, since "
            "sparse ones are made dense. Select fewer features, or give categories as they are in "
            "`featuresCols`, with no one-hot encoding."
        )
    by_kind = field.metadata.get(ATTRIBUTES, {}).get("attrs", {})
    given = {each["idx"]: each.get("name") for attributes in by_kind.values() for each in attributes}
    names = [given.get(index) for index in range(size)]
    if not all(names) or len(set(names)) < size:
        names = [f"{name}[{index}]" for index in range(size)]
    return FeatureNames(names, [names[each["idx"]] for each in by_kind.get("nominal", ())])


def with_features(
    frame: Any, settings: Mapping[str, Any], n_features: int, wanted: Sequence[int]
) -> tuple[Any, list[str]]:
    """The dataframe with a copy of each wanted feature after its own columns, and the copies' names."""
    stem = "disttree_feature"
    while any(name.lower().startswith(stem) for name in frame.columns):
        stem += "_"
    copies = {index: f"{stem}{index}" for index in wanted}
    if names := settings["featuresCols"]:
        if len(names) != n_features:
            raise InputError(
                f"`featuresCols` names {counted(len(names), 'column')}, but the model has "
                f"{counted(n_features, 'feature')}. Name one for each, in the order of training."
            )
        columns = [column_of(frame, name, "featuresCols")[0] for name in names]
        added = frame.select("*", *(columns[index].alias(copy) for index, copy in copies.items()))
        return added, list(copies.values())
    name = settings["featuresCol"]
    array, _ = _as_array(frame, name)
    message = (
        f"Column {name!r} has a row that is null, or not a vector of {counted(n_features, 'element')}. "
        "Build all the vectors as in training, and drop the null ones."
    )
    checked = functions.when(functions.size(array) == n_features, array).otherwise(
        functions.raise_error(message)
    )
    elements = [f"{stem}[{index}] as {copy}" for index, copy in copies.items()]
    return frame.withColumn(stem, checked).selectExpr("*", *elements).drop(stem), list(copies.values())


def _as_array(frame: Any, name: str) -> tuple[Any, Any]:
    column, field = column_of(frame, name, "featuresCol")
    if isinstance(field.dataType, VectorUDT):
        return functions.when(column.isNotNull(), vector_to_array(column)), field
    if isinstance(field.dataType, ArrayType) and isinstance(field.dataType.elementType, NumericType):
        return column.cast("array<double>"), field
    raise InputTypeError(
        f"Column {name!r} is {field.dataType.simpleString()}, but `featuresCol` must be a vector or an array "
        "of numbers. Give raw columns as `featuresCols`."
    )


def _first_size(frame: Any, array: Any, name: str) -> int:
    first = frame.select(functions.size(array).alias("size")).where("size > 0").first()
    if first is None:
        raise InputError(f"The data has no row with a vector in {name!r}. Check the step that makes it.")
    return int(first[0])
