"""Which candidates can be read off a larger one's model, and how."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from disttree._native import Bools
from disttree.algorithms import ENSEMBLES
from disttree.algorithms.cost_complexity import WeakestLinks
from disttree.algorithms.parameters import Parameters, family_of, row_count
from disttree.growth.best_first import replay_best_first
from disttree.growth.stopping import StoppingRule
from disttree.training.fold_trees import FoldTree

_TREE_LIMITS = ("max_depth", "min_samples_split", "min_impurity_decrease", "max_leaf_nodes", "ccp_alpha")


class Family(NamedTuple):
    largest: Parameters  # the only one that is grown
    members: dict[int, Parameters]  # by their places among the candidates


def is_plain_tree(parameters: Parameters) -> bool:
    """Whether a limit only takes splits away. Pruning that looks at the data may also move them."""
    return family_of(parameters.algorithm)[-1] in ("cart", "id3") and not isinstance(
        parameters.ccp_alpha, str
    )


def families(candidates: dict[int, Parameters], fold_rows: Collection[int]) -> list[Family]:
    """Only candidates are grown, so a search never grows a larger model than it was asked for."""
    alike: dict[str, list[int]] = defaultdict(list)
    for at, each in candidates.items():
        nested = ("n_estimators",) if each.algorithm in ENSEMBLES else _TREE_LIMITS * is_plain_tree(each)
        alike[repr({name: value for name, value in each.as_json().items() if name not in nested})].append(at)
    found: list[Family] = []
    for places in alike.values():
        limits = {at: _limits(candidates[at], fold_rows) for at in places}
        heads: dict[int, Family] = {}
        for at in sorted(places, key=limits.__getitem__, reverse=True):
            head = next((head for head in heads if _holds(limits[head], limits[at])), at)
            heads.setdefault(head, Family(candidates[at], {})).members[at] = candidates[at]
        found += heads.values()
    return found


def _limits(parameters: Parameters, fold_rows: Collection[int]) -> tuple[float, ...]:
    """The most leaves, and then the others. In each, more means a larger model."""
    if parameters.algorithm in ENSEMBLES:
        return np.inf, parameters.n_estimators
    split_rows = (-row_count(parameters.min_samples_split, n_rows) for n_rows in fold_rows)
    others = (parameters.max_depth or np.inf, -parameters.min_impurity_decrease, *split_rows)
    return parameters.max_leaf_nodes or np.inf, *others


def _holds(larger: Sequence[float], smaller: Sequence[float]) -> bool:
    """A best-first tree under other limits spends its leaves elsewhere, so it is not nested in this one."""
    if larger[0] < np.inf and larger[1:] != smaller[1:]:
        return False
    return all(own >= other for own, other in zip(larger, smaller, strict=True))


class SplitReader:
    """Finds the splits of a grown tree that a fit with stricter limits would have kept."""

    def __init__(self, grown: FoldTree) -> None:
        self._tree, self._gain, self._weight = grown
        self._links: dict[StoppingRule, tuple[WeakestLinks, Bools]] = {}

    def splits(self, stopping: StoppingRule, ccp_alpha: float) -> Bools:
        """For each node. What it says below a node that is not split means nothing."""
        tree, rule = self._tree, replace(stopping, total_weight=self._weight)
        is_split = ~tree.is_leaf & rule.may_split(tree.depth, tree.rows) & rule.accepts(self._gain)
        if rule.max_leaves:
            n_children, first_child = tree.branching.n_children * is_split, tree.branching.first_child
            is_split = replay_best_first(n_children, first_child, self._gain, rule.max_leaves, 1)[0]
        if ccp_alpha:
            if rule not in self._links:
                self._links = {
                    rule: (WeakestLinks.of(tree.pruned(is_split)), tree.branching.pruned(is_split)[1])
                }
            links, kept = self._links[rule]
            is_split[kept] &= links.last_step > links.steps_for(np.array(float(ccp_alpha)))
        return np.asarray(is_split)
