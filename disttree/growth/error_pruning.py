"""C4.5's pruning: collapse, then replace subtrees by leaves or raise their largest branches.

J48 works depth first. Subtrees that share no node do not affect each other, so here every node whose
children are finished is judged at once, and their trials share passes over the shards.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from disttree.growth.c45 import errors
from disttree.growth.trials import Trial, Trials
from disttree.impurity import J48_ZERO, log2
from disttree.jit import Array, inner
from disttree.model.tree import Branching, parents, sum_upward
from disttree.progress import Tick

_COLLAPSE_SLACK = 1e-3
_PRUNING_SLACK = 0.1
_LN2 = 0.6931471805599453


@dataclass(frozen=True)
class ErrorPruning:
    confidence: float | None  # None only collapses
    raises: bool


class Pruner:
    """Changes its own copy of the tree in place. A raised node takes over its child's entry in each array."""

    def __init__(self, tree: Branching, cut: Array, trials: Trials, options: ErrorPruning) -> None:
        self._trials, self._options = trials, options
        self.tree, kept = tree.pruned(tree.n_children > 0)  # one numbering, however the tree was grown
        self.cut, self._parent = cut[kept], parents(self.tree.n_children)
        root = np.zeros(1, np.int64)
        _, _, self.totals, self._share = trials.run(
            self.tree, self.cut, np.ones(len(kept)), np.zeros(len(kept), bool), root, root
        )

    def prune(self, tick: Tick) -> None:
        n_children = self.tree.n_children
        own = errors(self._trials.statistic.floats(self.totals))
        n_children[sum_upward(own * (n_children == 0), self._parent) >= own - _COLLAPSE_SLACK] = 0
        if self._options.confidence is not None:
            estimate, is_pending = self._estimates(self.totals), np.zeros(len(n_children), bool)
            reachable = np.concatenate(list(self.tree.levels()))
            is_pending[reachable] = n_children[reachable] > 0
            n_inner = is_pending.sum()
            while len(pending := np.flatnonzero(is_pending)):
                tick(max(0.0, 0.95 * (1 - len(pending) / n_inner)))
                self._judge(np.setdiff1d(pending, self._parent[pending]), estimate, is_pending)
        tick(1.0)

    def _judge(self, ready: Array, estimate: Array, is_pending: Array) -> None:
        """`estimate` holds, for each finished node, the sum over the leaves below it."""
        tree, children = self.tree, self.tree.children(ready)
        as_leaf = self._estimates(self.totals[ready])
        as_it_is = np.bincount(np.repeat(np.arange(len(ready)), tree.n_children[ready]), estimate[children])
        largest = np.empty(len(ready), np.int64)
        _find_largest(self._trials.statistic.weights(self.totals[children]), tree.n_children[ready], largest)
        largest = children[largest]
        # Raising a leaf is the same as making one, and needs no trial.
        tried = np.flatnonzero((tree.n_children[largest] > 0) & self._options.raises)
        as_raised = np.full(len(ready), np.inf)
        if len(tried):
            trial = self._trials.run(
                tree, self.cut, self._share, self._above(ready[tried]), ready[tried], largest[tried]
            )
            trial_estimates = self._estimates(trial.totals)
            at_leaves = trial_estimates * (tree.n_children[trial.nodes] == 0)
            as_raised[tried] = sum_upward(at_leaves, trial.parent)[: len(tried)]

        is_leaf = as_leaf - (np.minimum(as_it_is, as_raised) + _PRUNING_SLACK) < J48_ZERO
        is_raised = ~is_leaf & (as_raised - (as_it_is + _PRUNING_SLACK) < J48_ZERO)
        tree.n_children[ready[is_leaf]] = 0
        estimate[ready], is_pending[ready] = np.where(is_leaf, as_leaf, as_it_is), is_raised
        if is_raised.any():
            below = self._raise(ready[is_raised], largest[is_raised], trial, np.flatnonzero(is_raised[tried]))
            nodes = trial.nodes[below]
            estimate[nodes], is_pending[nodes] = trial_estimates[below], tree.n_children[nodes] > 0

    def _above(self, nodes: Array) -> Array:
        is_above = np.zeros(len(self._parent), bool)
        _mark_ancestors(nodes, self._parent, is_above)
        return is_above

    def _raise(self, nodes: Array, children: Array, trial: Trial, roots: Array) -> Array:
        """Put each child in its parent's place. Returns the trial's nodes that now lie below those."""
        for array in (*self.tree[:-2], self.cut):
            array[nodes] = array[children]
        self._parent[self.tree.children(nodes)] = np.repeat(nodes, self.tree.n_children[nodes])
        is_below = np.zeros(len(trial.nodes), bool)
        is_below[roots] = True
        _mark_descendants(trial.parent, is_below)
        below = np.flatnonzero(is_below & (trial.parent >= 0))
        self.totals[trial.nodes[below]], self._share[trial.nodes[below]] = (
            trial.totals[below],
            trial.share[below],
        )
        return below

    def _estimates(self, totals: Array) -> Array:
        """The errors that each node would be expected to make as a leaf, at the upper confidence limit."""
        confidence = float(np.float32(self._options.confidence or 0.5))  # J48 holds it so
        z = round(NormalDist().inv_cdf(1 - confidence), 13)  # libm's last digit differs between machines
        class_weights, out = self._trials.statistic.floats(totals), np.empty(len(totals))
        _fill_estimates(class_weights.cumsum(axis=1)[:, -1].copy(), errors(class_weights), confidence, z, out)
        return out


@inner
def _mark_ancestors(nodes: Array, parent: Array, out: Array) -> None:
    for node in nodes:
        above = parent[node]
        while above >= 0 and not out[above]:
            out[above] = True
            above = parent[above]


@inner
def _mark_descendants(parent: Array, marks: Array) -> None:
    for node in range(len(parent)):
        marks[node] |= parent[node] >= 0 and marks[parent[node]]


@inner
def _find_largest(weight: Array, n_children: Array, out: Array) -> None:
    """In each family, the last child that weighs about as much as the last one taken."""
    first = 0
    for family in range(len(n_children)):
        out[family] = first
        for child in range(first, first + n_children[family]):
            if weight[out[family]] - weight[child] < J48_ZERO:
                out[family] = child
        first += n_children[family]


@inner
def _expm1(x: float) -> float:
    """exp(x) - 1 for x <= 0, by IEEE operations alone."""
    n_halvings, total = 0, 0.0
    while x < -0.125:
        x, n_halvings = x / 2, n_halvings + 1
    for power in range(12, 0, -1):
        total = x / power * (1.0 + total)
    for _ in range(n_halvings):
        total *= total + 2.0
    return total


@inner
def _wilson_excess(weight: float, wrong: float, z: float) -> float:
    if wrong + 0.5 >= weight:
        return max(weight - wrong, 0.0)
    rate, pull = (wrong + 0.5) / weight, z * z / weight
    root = np.sqrt(rate * (1 - rate) / weight + pull / (4 * weight))
    return float(weight * (rate + pull / 2 + z * root) / (1 + pull) - wrong)


@inner
def _fill_estimates(weights: Array, wrongs: Array, confidence: float, z: float, out: Array) -> None:
    for node in range(len(out)):
        weight, wrong = weights[node], wrongs[node]
        if weight < J48_ZERO:
            out[node] = 0.0
        elif wrong < 1:  # the exact limit for no error, then a line to the limit for one
            clean = -weight * _expm1(log2(confidence) * _LN2 / weight)
            out[node] = wrong + clean + wrong * (_wilson_excess(weight, 1.0, z) - clean)
        else:
            out[node] = wrong + _wilson_excess(weight, wrong, z)
