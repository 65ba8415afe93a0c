"""Turn a rule's choices into splits: their tests, and the exact totals of their children."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disttree.growth.rules import Choice
from disttree.histograms.layout import Layout
from disttree.jit import Array, kernel
from disttree.model.tree import NONE


class Splits(NamedTuple):
    """An entry a split node, except where marked."""

    node: Array
    feature: Array
    gain: Array
    n_children: Array
    missing_branch: Array
    code_below: Array  # for a threshold, the last code on its left
    code_above: Array  # and the first on its right, or NONE if only missing values go there
    n_categories: Array
    category_code: Array  # an entry a category of each node in turn
    category_branch: Array
    child_totals: Array  # an entry a child of each node in turn

    @staticmethod
    def concatenate(parts: Sequence["Splits"]) -> "Splits":
        return Splits(*map(np.concatenate, zip(*parts, strict=True)))


def make_splits(nodes: Array, histograms: Array, choice: Choice, accepted: Array, layout: Layout) -> Splits:
    chosen = np.flatnonzero(accepted)
    feature, n_children, branch = choice.feature[chosen], choice.n_children[chosen], choice.branch[chosen]
    child_totals = np.zeros((n_children.sum(), histograms.shape[1], histograms.shape[3]), np.int64)
    first_child = np.cumsum(n_children) - n_children
    _sum_children(histograms, chosen, layout.start[feature], first_child, branch, child_totals)

    missing_branch = branch[:, 0].astype(np.int64)
    branch[:, 0] = NONE
    is_categorical = layout.is_categorical[feature]
    is_listed = (branch >= 0) & is_categorical[:, None]
    goes_left, goes_right = branch == 0, branch == 1
    has_right = goes_right.any(axis=1)
    last_left = branch.shape[1] - 1 - goes_left[:, ::-1].argmax(axis=1)
    return Splits(
        nodes[chosen],
        feature,
        choice.gain[chosen],
        n_children,
        missing_branch,
        last_left,
        np.where(has_right, goes_right.argmax(axis=1), NONE),
        is_listed.sum(axis=1),
        np.nonzero(is_listed)[1],
        branch[is_listed].astype(np.int64),
        child_totals,
    )


@kernel
def _sum_children(
    histograms: Array, chosen: Array, start: Array, first_child: Array, branch: Array, out: Array
) -> None:
    for split in range(len(chosen)):
        for code in range(branch.shape[1]):
            if branch[split, code] >= 0:
                child = first_child[split] + branch[split, code]
                for group in range(out.shape[1]):
                    for place in range(out.shape[2]):
                        out[child, group, place] += histograms[
                            chosen[split], group, start[split] + code, place
                        ]
