"""Cut the range of keys into folds of about equal rows, and describe each fold's training rows."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from numbers import Integral
from typing import NamedTuple

import numpy as np

from disttree._io.progress import stage
from disttree._native import Array, Int64s
from disttree.dataset.binning.summaries import Span
from disttree.dataset.dataset import EncodedData
from disttree.dataset.folds.fold import Fold
from disttree.dataset.folds.keys import MOST_FOLDS, N_KEYS, ROW_KEY, FoldKey, FoldKind
from disttree.dataset.shard import Shard
from disttree.errors import InputError, InputTypeError, counted, warn

USUAL_FOLDS = 5
_MANY_COPIES, _FEW_PATTERNS = 20, 2000


@dataclass(frozen=True)
class FoldScheme:
    key: FoldKey
    n_folds: int | None  # None gives a fold for each value

    @staticmethod
    def of(cv: object, groups: object = None, order_by: object = None) -> "FoldScheme":
        if groups is not None and order_by is not None:
            raise InputError("Folds go by `groups` or by `order_by`, and both are given. Give only one.")
        if isinstance(cv, str):
            if groups is not None or order_by is not None:
                raise InputError(f"Column {cv!r} gives the folds, so leave out `groups` and `order_by`.")
            return FoldScheme(FoldKey.of(FoldKind.GIVEN, cv), None)
        cv = USUAL_FOLDS if cv is None else cv
        if not isinstance(cv, Integral) or isinstance(cv, bool):
            raise InputTypeError(
                f"`cv` is a {type(cv).__name__}, but folds cannot go by the positions of rows. Give a number "
                "of folds, with `groups` or `order_by` if need be, or the name of a column of folds."
            )
        if not 2 <= int(cv) <= MOST_FOLDS:
            raise InputError(f"`cv` is {cv}, but must be from 2 to {MOST_FOLDS:,} folds.")
        if groups is not None:
            return FoldScheme(FoldKey.of(FoldKind.GROUPS, groups), int(cv))
        return FoldScheme(ROW_KEY if order_by is None else FoldKey.of(FoldKind.ORDER, order_by), int(cv))


class Part(NamedTuple):
    """One fold of a dataset."""

    fold: Fold
    training: EncodedData  # the same shards, with the plan of the rows that it trains on
    tested: Int64s  # the rows of each class that it is tested on; one count for a numeric target


class _RowSummary(NamedTuple):
    rows: Int64s  # by class
    target: Span
    weight: Span

    def merge(self, other: "_RowSummary") -> "_RowSummary":
        return _RowSummary(
            self.rows + other.rows, self.target.merge(other.target), self.weight.merge(other.weight)
        )


@stage("folds")
def cut_folds(dataset: EncodedData, scheme: FoldScheme) -> list[Part]:
    """With an order there is one block more than folds, since the first is only trained on."""
    key, is_forward = scheme.key, scheme.key.kind is FoldKind.ORDER
    counts = dataset.shards.reduce(partial(_count_keys, key.name, dataset.fold), operator.add)
    used = np.flatnonzero(counts)
    n_blocks = max(2, len(used)) if scheme.n_folds is None else scheme.n_folds + is_forward
    found = f"the data has {len(used)}"
    if len(used) < n_blocks:
        if key.kind is FoldKind.GROUPS and len(used) > 100:
            found = f"their hashes have {len(used)}, since a few may be equal"
        raise InputError(
            f"{counted(n_blocks - is_forward, 'fold')} need at least {n_blocks} distinct values in "
            f"{key.subject}, and {found}. Ask for fewer folds, or name a column of folds."
        )
    if (
        key == ROW_KEY
        and dataset.fold is None
        and len(used) <= min(_FEW_PATTERNS, counts.sum() // _MANY_COPIES)
    ):
        warn(
            f"The features of the {counts.sum():,} rows take only {len(used):,} distinct values, and equal "
            "rows share a fold. So each fold is tested on values that it never saw, and may score too low. "
            "If the rows are separate cases, name a column of folds, such as their number modulo 5."
        )
    ranges = [(int(own[0]), int(own[-1])) for own in np.split(used, _even_cuts(counts[used], n_blocks))]
    fold = partial(Fold, key=key.name, is_forward=is_forward, outer=dataset.fold)
    folds = [fold(first=first, last=last) for first, last in ranges]
    n_classes = len(dataset.plan.target.classes or ())
    blocks = dataset.shards.reduce(partial(_sum_up, folds, n_classes), _merge_each)
    parts = []
    for at in range(is_forward, n_blocks):
        trained_on = reduce(_RowSummary.merge, blocks[:at] if is_forward else blocks[:at] + blocks[at + 1 :])
        parts.append(Part(folds[at], _training(dataset, folds[at], trained_on), blocks[at].rows))
    return parts


def _even_cuts(counts: Int64s, n_blocks: int) -> list[int]:
    """Each block in turn takes the nearest to an even share of what is left, and at least one key."""
    before, cuts = np.append(0, np.cumsum(counts)), [0]
    for n_left in range(n_blocks, 1, -1):
        places = np.arange(cuts[-1] + 1, len(counts) - n_left + 2)
        excess = (before[places] - before[cuts[-1]]) * n_left - (before[-1] - before[cuts[-1]])
        cuts.append(int(places[np.abs(excess).argmin()]))
    return cuts[1:]


def _training(dataset: EncodedData, fold: Fold, block: _RowSummary) -> EncodedData:
    plan = dataset.plan
    own = replace(
        plan,
        n_rows=int(block.rows.sum()),
        class_rows=None if plan.class_rows is None else block.rows,
        target_span=plan.target_span and block.target,
        # While the shards hold weights, the plan must say that they vary.
        weight_span=block.weight if block.weight.low < block.weight.high else plan.weight_span,
    )
    return replace(dataset, plan=own, fold=fold)


def _count_keys(name: str, within: Fold | None, shards: Iterable[Shard]) -> Int64s:
    counts = np.zeros(N_KEYS, np.int64)
    for shard in shards:
        keys = shard.extras[name]
        counts += np.bincount(keys if within is None else keys[within.trains(shard)], minlength=N_KEYS)
    return counts


def _sum_up(folds: Sequence[Fold], n_classes: int, shards: Iterable[Shard]) -> list[_RowSummary]:
    blocks = [_RowSummary(np.zeros(n_classes or 1, np.int64), Span(), Span())] * len(folds)
    for shard in shards:
        for at, fold in enumerate(folds):
            if len(rows := np.flatnonzero(fold.tests(shard))):
                blocks[at] = blocks[at].merge(_block_of(shard, rows, n_classes))
    return blocks


def _block_of(shard: Shard, rows: Array, n_classes: int) -> _RowSummary:
    target, weight = shard.target[rows], Span() if shard.weight is None else Span().add(shard.weight[rows])
    if n_classes:
        return _RowSummary(np.bincount(target, minlength=n_classes), Span(), weight)
    return _RowSummary(np.array([len(rows)]), Span().add(target), weight)


def _merge_each(first: list[_RowSummary], second: list[_RowSummary]) -> list[_RowSummary]:
    return list(map(_RowSummary.merge, first, second))
