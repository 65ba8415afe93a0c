"""Refuse a numeric target that a loss or a criterion with a logarithm cannot take."""

import operator
from collections.abc import Iterable
from functools import partial

import numpy as np

from disttree.dataset.dataset import EncodedData
from disttree.dataset.shard import Shard
from disttree.engines import Distributed
from disttree.errors import InputError, counted


def require_target_in(dataset: EncodedData, who: str, allows_zero: bool) -> None:
    """The target must be positive, or else not negative and not all zero. Only a failure takes a pass.

    `who` is what needs that, as in "the poisson loss".
    """
    span, name = dataset.plan.target_span, dataset.target_name
    assert span is not None
    subject = f"The target {name!r}" if name else "The target"
    if span.low < 0 or (span.low == 0 and not allows_zero):
        require_rows_in(dataset.shards, subject, who, allows_zero)
    if span.high == 0:
        rows = counted(dataset.plan.n_rows, "row") + " that a fold trains on" * (dataset.fold is not None)
        raise InputError(
            f"{subject} is 0 in all {rows}, but {who} needs a positive mean. "
            "Check the data, or use squared_error."
        )


def require_rows_in(shards: Distributed[Shard], subject: str, who: str, allows_zero: bool) -> None:
    """For shards that have no plan. The example is the lowest value, so it is the same everywhere."""
    if n_rows := shards.reduce(partial(_count_outside, allows_zero), operator.add):
        found, wanted = ("negative", "0 or more") if allows_zero else ("0 or negative", "above 0")
        raise InputError(
            f"{subject} is {found} in {counted(n_rows, 'row')}, such as {shards.reduce(_lowest, min):g}, but "
            f"{who} needs values that are {wanted}. Leave those rows out, or choose squared_error"
            f"{'' if allows_zero else ' or, for zeros, tweedie with a tweedie_power under 2'}."
        )


def _count_outside(allows_zero: bool, shards: Iterable[Shard]) -> int:
    return sum(int(np.count_nonzero(each.target < 0 if allows_zero else each.target <= 0)) for each in shards)


def _lowest(shards: Iterable[Shard]) -> float:
    return min((float(shard.target.min(initial=np.inf)) + 0.0 for shard in shards), default=np.inf)
