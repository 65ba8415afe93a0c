"""Turn what a scan found into splits: their tests, and the exact totals of their children."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Int32s, Int64s, inner
from disttree.growth.splitting.nodes import BestCuts, OpenNodes
from disttree.growth.splitting.runs import ROW_MASK, VALUE_SHIFT, Runs
from disttree.growth.splitting.splitter import Splitter
from disttree.model.tree import J48_ZERO, NONE, spans

_THRESHOLD, _SUBSET, _EACH_CATEGORY = range(3)


class Splits(NamedTuple):
    """An entry a split, except where marked."""

    node: Array
    feature: Array
    gain: Array
    n_children: Array
    missing_branch: Array
    default_branch: Array
    below: Array  # for a threshold, the last code or key on its left
    above: Array  # and the first on its right; both are the largest key if only missing values go there
    n_categories: Array
    category_code: Array  # an entry a category of each split in turn
    category_branch: Array
    child_totals: Array  # an entry a child of each split in turn; of divided rows, only their count
    child_share: Array  # of the weight that has a branch

    @staticmethod
    def none(totals: Array) -> "Splits":
        empty = Splits._make(np.empty(0, np.int64) for _ in Splits._fields)
        return empty._replace(gain=np.empty(0), child_totals=totals[:0], child_share=np.empty(0))

    @staticmethod
    def concatenate(parts: Sequence["Splits"]) -> "Splits":
        return Splits._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: Array) -> "Splits":
        lengths = {"category": self.n_categories, "child": self.n_children}  # by the prefix of a field
        picks = {prefix: spans((np.cumsum(n) - n)[chosen], n[chosen]) for prefix, n in lengths.items()}
        fields = self._asdict().items()
        return Splits._make(each.take(picks.get(name.split("_")[0], chosen), 0) for name, each in fields)


def make_splits(
    splitter: Splitter, runs: Runs, nodes: OpenNodes, best: BestCuts, chosen: Array
) -> tuple[Splits, Array]:
    """The splits in the chosen runs, with no gain yet, and the branch of each of their entries in turn."""
    statistic, feature, missing_branch = splitter.statistic, runs.feature[chosen], best.missing_branch[chosen]
    of_categories = _EACH_CATEGORY if splitter.is_multiway else _SUBSET
    kind = np.where(splitter.layout.is_categorical[feature], of_categories, _THRESHOLD)
    n_values = splitter.layout.n_codes[feature] - 1
    n_children = np.maximum(np.where(kind == _EACH_CATEGORY, n_values, 2), missing_branch + 1)
    eldest, lengths = np.cumsum(n_children) - n_children, runs.stop[chosen] - runs.start[chosen]
    totals = np.zeros((n_children.sum(), *nodes.totals.shape[1:]), np.int64)
    branch = np.empty(lengths.sum(), np.int32)
    _sum_children(runs, chosen, kind, best, eldest, branch, totals)

    family = np.repeat(np.arange(len(chosen)), n_children)
    weight, share = statistic.weights(totals), np.zeros(len(totals))
    if statistic.divides_rows and len(chosen):
        known = np.add.reduceat(totals, eldest)
        share = weight / statistic.weights(known)[family]
        divided = (nodes.totals[runs.node[chosen]] - known)[family, :, 0]
        totals[:, :, 0] += divided * (share > J48_ZERO)[:, None]

    below, above = np.full((2, len(chosen)), np.iinfo(np.int64).max)
    between = np.flatnonzero((kind == _THRESHOLD) & (best.cut[chosen] < runs.stop[chosen]))
    cut = best.cut[chosen[between]]
    below[between], above[between] = (runs.keys[runs.entries[at] >> VALUE_SHIFT] for at in (cut - 1, cut))
    if splitter.is_multiway:
        n_categories = np.where(kind == _EACH_CATEGORY, n_values, 0)
        category_branch = spans(np.zeros_like(n_categories), n_categories)
        category_code, default_branch = category_branch + 1, np.full(len(chosen), NONE)
    else:
        n_categories, category_code, category_branch = _subsets(runs, chosen, kind, best)
        default_branch = largest_branch(weight, n_children)
    return Splits(
        node=nodes.number[runs.node[chosen]],
        feature=feature,
        gain=np.zeros(len(chosen)),
        n_children=n_children,
        missing_branch=missing_branch,
        default_branch=default_branch,
        below=below,
        above=above,
        n_categories=n_categories,
        category_code=category_code,
        category_branch=category_branch,
        child_totals=totals,
        child_share=share,
    ), branch


def _subsets(runs: Runs, chosen: Array, kind: Array, best: BestCuts) -> tuple[Array, Array, Array]:
    lengths = (runs.stop[chosen] - runs.start[chosen]) * (kind == _SUBSET)
    at, split = spans(runs.start[chosen], lengths), np.repeat(np.arange(len(chosen)), lengths)
    value = runs.entries[at] >> VALUE_SHIFT
    is_new = (value > 0) & ((np.diff(value, prepend=0) != 0) | (np.diff(split, prepend=NONE) != 0))
    n_categories = np.bincount(split[is_new], minlength=len(chosen))
    return n_categories, runs.keys[value[is_new]], best.side[at[is_new]].astype(np.int64)


def largest_branch(sizes: Array, n_children: Array) -> Array:
    """Each family's largest child; the last of those that tie, as in scikit-learn."""
    family = np.repeat(np.arange(len(n_children)), n_children)
    stops = np.cumsum(n_children)
    return np.asarray(np.lexsort((sizes, family))[stops - 1] - (stops - n_children))


@inner
def _sum_children(
    runs: Runs, chosen: Int64s, kind: Int64s, best: BestCuts, eldest: Int64s, sides: Int32s, out: Int64s
) -> None:
    """Add each chosen run's entries to `out` (children, groups, width), and list their branches in `sides`.

    `kind` and `eldest`, the first child's place in `out`, have an entry for each chosen run.
    """
    n_done = 0
    for split, run in enumerate(chosen):
        for at in range(runs.start[run], runs.stop[run]):
            value, row = runs.entries[at] >> VALUE_SHIFT, runs.entries[at] & ROW_MASK
            if value == 0:
                branch = best.missing_branch[run]
            elif kind[split] == _THRESHOLD:
                branch = int(at >= best.cut[run])
            else:
                branch = best.side[at] if kind[split] == _SUBSET else runs.keys[value] - 1
            sides[n_done] = branch
            n_done += 1
            for place in range(out.shape[2] if branch >= 0 else 0):
                out[eldest[split] + branch, runs.groups[row], place] += runs.terms[row, place]
