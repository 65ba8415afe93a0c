"""Tell classification from regression by looking at the target."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa

from disttree.columns.ordering import ordering_of
from disttree.columns.types import Kind, describe_type, kind_of
from disttree.dataset.binning.summaries import DistinctKeys
from disttree.dataset.roles import find_outcome
from disttree.engines import choose_engine
from disttree.errors import counted
from disttree.sources.base import Partition, Request, Source

MOST_NUMBERED_CLASSES = 20


def _distinct_keys(arrow_type: pa.DataType, partitions: Iterable[Partition]) -> DistinctKeys:
    distinct = DistinctKeys(MOST_NUMBERED_CLASSES, np.empty(0, ordering_of(arrow_type).key_dtype))
    for batch in (batch for partition in partitions for batch in partition.batches()):
        if (distinct := distinct.add(batch.column(0))).keys is None:
            break
    return distinct


def guess_is_regression(source: Source, y: object, n_jobs: int | None) -> tuple[bool, str]:
    """The guess and its reason. Numbers are classes when they are whole and few."""
    outcome = find_outcome(source, y, None)
    target = outcome.target
    with choose_engine(n_jobs, source.spark_session) as engine:
        rows = source.select(Request(outcome.stored, outcome.attached, run=engine.map))
        arrow_type = rows.schema.field(0).type
        if kind_of(arrow_type) is not Kind.NUMBER or target in rows.declared_categorical:
            return False, f"{target!r} is {describe_type(arrow_type)}"
        partitions = engine.spread(rows.partitions)
        keys = partitions.reduce(partial(_distinct_keys, arrow_type), DistinctKeys.merge).keys
    if keys is None:
        return True, f"{target!r} has over {MOST_NUMBERED_CLASSES} distinct numbers"
    if any(number % 1 != 0 for number in ordering_of(arrow_type).exact(keys)):
        return True, f"{target!r} has fractions"
    return False, f"{target!r} has only {counted(len(keys), 'distinct whole number')}"
