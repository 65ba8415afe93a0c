"""Match a `class_weight` dict to the classes, by value."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns.intervals import as_stored
from disttree.columns.labels import Labels, Value
from disttree.columns.types import Kind, describe_type, kind_of
from disttree.columns.words import value_words
from disttree.dataset.binning.labelled import NO_WEIGHT
from disttree.dataset.binning.plan import Plan
from disttree.errors import InputError, listed
from disttree.sources.dataframes.convert import to_column


def weights_by_value(
    class_weight: object, target_type: pa.DataType, pandas_type: Callable[[], str | None]
) -> dict[Value, float]:
    """The dict's keys as a model holds values, so that 1, 1.0 and `np.int8(1)` name one class."""
    if not isinstance(class_weight, Mapping) or not class_weight or pa.types.is_null(target_type):
        return {}
    held_as = pandas_type() if kind_of(target_type) in (Kind.STRING, Kind.TIMESTAMP) else None
    try:
        given = list(class_weight) if held_as is None else as_stored(list(class_weight), held_as)
        keys = to_column(given, "the keys of `class_weight`").combine_chunks()
        if kind_of(keys.type) != kind_of(target_type) or pa.types.is_floating(target_type):
            keys = keys.cast(target_type)  # 0 and 1 for booleans; text from the command line or a model file
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(
            f"`class_weight` names {listed(class_weight)}, but the target is "
            f"{held_as or describe_type(target_type)}. Use the target's own values."
        ) from error
    reader = Labels(keys.type)
    labels, indices = reader.encode(keys)
    values: tuple[Any, ...] = (*reader.values(labels), None)
    return {
        values[index]: float(weight) for index, weight in zip(indices, class_weight.values(), strict=True)
    }


def balanced(rows: Array) -> Array:
    """From the rows of each class. A fold or a bootstrap sample may have none of one."""
    return np.where(rows > 0, rows.sum() / (np.count_nonzero(rows) * np.maximum(rows, 1)), 1.0)


def class_weights(class_weight: object, given: dict[Value, float], plan: Plan) -> Array:
    target, classes = plan.target, plan.target.classes or ()
    if isinstance(class_weight, str) and plan.class_rows is not None:
        return balanced(plan.class_rows)
    # Classes of weight 0 were left out, so only their rows show that they were there.
    is_absent = [
        value not in classes if weight else not plan.left_out[NO_WEIGHT] for value, weight in given.items()
    ]
    # A fold may lack a class that has a weight; a mistyped key also leaves a class without one.
    if any(is_absent) and not given.keys() >= set(classes):
        raise InputError(
            "`class_weight` names a class that the target does not have. "
            f"Use its classes: {listed(value_words(classes, target.type))}."
        )
    return np.array([given.get(value, 1.0) for value in classes])
