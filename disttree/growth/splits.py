"""Turn what a scan found into splits: their tests, and the exact totals of their children."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disttree.growth.rules import Found, OpenNodes, SplitRule
from disttree.growth.runs import ROW_MASK, VALUE_SHIFT, Runs
from disttree.impurity import J48_ZERO
from disttree.jit import Array, inner
from disttree.model.tree import NONE, runs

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
        whole, real = np.empty(0, np.int64), np.empty(0)
        return Splits._make([whole, whole, real, *[whole] * 8, totals[:0], real])

    @staticmethod
    def concatenate(parts: Sequence["Splits"]) -> "Splits":
        return Splits(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: Array) -> "Splits":
        categories, children = (
            runs((np.cumsum(lengths) - lengths)[chosen], lengths[chosen])
            for lengths in (self.n_categories, self.n_children)
        )
        picks = [chosen] * 9 + [categories] * 2 + [children] * 2
        return Splits._make(each.take(pick, axis=0) for each, pick in zip(self, picks, strict=True))


def make_splits(
    rule: SplitRule, data: Runs, nodes: OpenNodes, found: Found, chosen: Array
) -> tuple[Splits, Array]:
    """The splits in the chosen runs, with no gain yet, and the branch of each of their entries in turn."""
    statistic, feature, missing_branch = rule.statistic, data.feature[chosen], found.missing_branch[chosen]
    kind = np.where(
        rule.layout.is_categorical[feature], _EACH_CATEGORY if rule.is_multiway else _SUBSET, _THRESHOLD
    )
    n_values = rule.layout.n_codes[feature] - 1
    n_children = np.maximum(np.where(kind == _EACH_CATEGORY, n_values, 2), missing_branch + 1)
    first_child, lengths = np.cumsum(n_children) - n_children, data.stop[chosen] - data.start[chosen]
    totals = np.zeros((n_children.sum(), *nodes.totals.shape[1:]), np.int64)
    branch = np.empty(lengths.sum(), np.int32)
    _sum_children(data, chosen, kind, found, first_child, branch, totals)

    family = np.repeat(np.arange(len(chosen)), n_children)
    weight, share = statistic.weights(totals), np.zeros(len(totals))
    if statistic.has_fractions and len(chosen):
        known = np.add.reduceat(totals, first_child)
        share = weight / statistic.weights(known)[family]
        divided = (nodes.totals[data.node[chosen]] - known)[family, :, 0]
        totals[:, :, 0] += divided * (share > J48_ZERO)[:, None]

    below, above = np.full((2, len(chosen)), np.iinfo(np.int64).max)
    between = np.flatnonzero((kind == _THRESHOLD) & (found.cut[chosen] < data.stop[chosen]))
    cut = found.cut[chosen[between]]
    below[between], above[between] = (data.keys[data.entries[at] >> VALUE_SHIFT] for at in (cut - 1, cut))
    if rule.is_multiway:
        n_categories = np.where(kind == _EACH_CATEGORY, n_values, 0)
        listed = runs(np.zeros_like(n_categories), n_categories)
        default_branch, categories = np.full(len(chosen), NONE), (n_categories, listed + 1, listed)
    else:
        default_branch, categories = largest_branch(weight, n_children), _subsets(data, chosen, kind, found)
    tests = (missing_branch, default_branch, below, above, *categories)
    return Splits(
        nodes.number[data.node[chosen]], feature, np.zeros(len(chosen)), n_children, *tests, totals, share
    ), branch


def _subsets(data: Runs, chosen: Array, kind: Array, found: Found) -> tuple[Array, Array, Array]:
    lengths = (data.stop[chosen] - data.start[chosen]) * (kind == _SUBSET)
    at, split = runs(data.start[chosen], lengths), np.repeat(np.arange(len(chosen)), lengths)
    value = data.entries[at] >> VALUE_SHIFT
    is_new = (value > 0) & ((np.diff(value, prepend=0) != 0) | (np.diff(split, prepend=NONE) != 0))
    n_categories = np.bincount(split[is_new], minlength=len(chosen))
    return n_categories, data.keys[value[is_new]], found.side[at[is_new]].astype(np.int64)


def largest_branch(sizes: Array, n_children: Array) -> Array:
    """Each family's largest child; the last of those that tie, as in scikit-learn."""
    family = np.repeat(np.arange(len(n_children)), n_children)
    stops = np.cumsum(n_children)
    return np.asarray(np.lexsort((sizes, family))[stops - 1] - (stops - n_children))


@inner
def _sum_children(
    data: Runs, chosen: Array, kind: Array, found: Found, first_child: Array, branches: Array, out: Array
) -> None:
    n_done = 0
    for split, run in enumerate(chosen):
        for at in range(data.start[run], data.stop[run]):
            value, row = data.entries[at] >> VALUE_SHIFT, data.entries[at] & ROW_MASK
            if value == 0:
                branch = found.missing_branch[run]
            elif kind[split] == _THRESHOLD:
                branch = int(at >= found.cut[run])
            else:
                branch = found.side[at] if kind[split] == _SUBSET else data.keys[value] - 1
            branches[n_done] = branch
            n_done += 1
            for place in range(out.shape[2] if branch >= 0 else 0):
                out[first_child[split] + branch, data.groups[row], place] += data.terms[row, place]
