"""What a loss and a change of prediction have in common."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from disttree._native import Floats
from disttree.model import Fitted, Target

UNKNOWN_CLASS, ZERO_PROBABILITY = "unknown_class", "zero_probability"


class RowValues(NamedTuple):
    """Of one batch. Each row's values depend on that row alone, so no partitioning can change them."""

    values: Floats  # what the tree is grown on
    details: dict[str, Floats]  # what each segment also reports the mean of
    unseen: list[Counter[str]]  # for each model, the rows with a category that its training never saw
    odd_rows: Mapping[str, int] = {}  # by UNKNOWN_CLASS or ZERO_PROBABILITY


Measurer = Callable[[pa.RecordBatch, str], RowValues]  # the text says where the rows are, for messages


class RowMeasure(Protocol):
    """A number for each row, which comes from the predictions of one model or two."""

    @property
    def name(self) -> str: ...

    @property
    def models(self) -> Mapping[str, Fitted]:
        """By their roles."""

    @property
    def needs_target(self) -> bool: ...

    @property
    def is_signed(self) -> bool: ...

    @property
    def settings(self) -> dict[str, Any]:
        """What else defines the number, as JSON holds it."""

    def measurer(self, schema: pa.Schema, target: str) -> Measurer:
        """For batches of this schema. Refuses a target that the models cannot be judged by."""


def followed_class(target: Target, index: int | None) -> dict[str, str]:
    """The setting that names the class whose probability a segment's means are of."""
    return {} if index is None else {"of_class": target.probability_names[index].removeprefix("probability_")}
