"""C4.5's pruning: collapse, then replace subtrees by leaves or raise their largest branches.

J48 works depth first. Subtrees that share no node do not affect each other, so here every node whose
children are finished is judged at once, and trying to raise their branches shares passes over the shards.
"""

from statistics import NormalDist

import numpy as np

from disttree._io.progress import Tick
from disttree._native import Array, Bools, Floats, Int64s, inner, kernel
from disttree._native.elementary import LN2, log2
from disttree.algorithms.c45.rerouting import Rerouted, Rerouter
from disttree.algorithms.c45.splitter import errors
from disttree.model.tree import J48_ZERO, Branching, parents, sum_upward

_COLLAPSE_SLACK = 1e-3
_PRUNING_SLACK = 0.1


class Pruner:
    """Changes its own copy of the tree in place. A raised node takes over its child's entry in each array."""

    def __init__(
        self, tree: Branching, cut: Array, rerouter: Rerouter, confidence: float | None, raises: bool
    ) -> None:
        """Without a `confidence` it only collapses."""
        self._rerouter, self._confidence, self._raises = rerouter, confidence, raises
        self.tree, kept = tree.pruned(tree.n_children > 0)
        self.cut, self._parent = cut[kept], parents(self.tree.n_children)
        root = np.zeros(1, np.int64)
        whole = rerouter.run(self.tree, self.cut, np.ones(len(kept)), np.zeros(len(kept), bool), root, root)
        self.totals, self._share = whole.totals, whole.share

    def prune(self, tick: Tick) -> None:
        n_children = self.tree.n_children
        own = errors(self._rerouter.statistic.floats(self.totals))
        n_children[sum_upward(own * (n_children == 0), self._parent) >= own - _COLLAPSE_SLACK] = 0
        if self._confidence is not None:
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
        weights = self._rerouter.statistic.weights(self.totals[children])
        largest = children[_largest_children(weights, tree.n_children[ready])]
        # Raising a leaf is the same as making one, and needs no pass.
        tried = np.flatnonzero((tree.n_children[largest] > 0) & self._raises)
        as_raised = np.full(len(ready), np.inf)
        if len(tried):
            at, down = ready[tried], largest[tried]
            raised = self._rerouter.run(tree, self.cut, self._share, self._above(at), at, down)
            raised_estimates = self._estimates(raised.totals)
            at_leaves = raised_estimates * (tree.n_children[raised.nodes] == 0)
            as_raised[tried] = sum_upward(at_leaves, raised.parent)[: len(tried)]

        is_leaf = as_leaf - (np.minimum(as_it_is, as_raised) + _PRUNING_SLACK) < J48_ZERO
        is_raised = ~is_leaf & (as_raised - (as_it_is + _PRUNING_SLACK) < J48_ZERO)
        tree.n_children[ready[is_leaf]] = 0
        estimate[ready], is_pending[ready] = np.where(is_leaf, as_leaf, as_it_is), is_raised
        if is_raised.any():
            below = self._raise(
                ready[is_raised], largest[is_raised], raised, np.flatnonzero(is_raised[tried])
            )
            nodes = raised.nodes[below]
            estimate[nodes], is_pending[nodes] = raised_estimates[below], tree.n_children[nodes] > 0

    def _above(self, nodes: Array) -> Array:
        """Marks the ancestors of these nodes."""
        marks = np.bincount(nodes, minlength=len(self._parent))
        return sum_upward(marks, self._parent) > marks

    def _raise(self, nodes: Array, children: Array, raised: Rerouted, roots: Array) -> Array:
        """Put each child in its parent's place. Returns the rerouted nodes that now lie below those."""
        for array in (*self.tree[:-2], self.cut):
            array[nodes] = array[children]
        self._parent[self.tree.children(nodes)] = np.repeat(nodes, self.tree.n_children[nodes])
        is_below = np.zeros(len(raised.nodes), bool)
        is_below[roots] = True
        _mark_descendants(raised.parent, is_below)
        below = np.flatnonzero(is_below & (raised.parent >= 0))
        self.totals[raised.nodes[below]] = raised.totals[below]
        self._share[raised.nodes[below]] = raised.share[below]
        return below

    def _estimates(self, totals: Array) -> Array:
        """The errors that each node would be expected to make as a leaf, at the upper confidence limit."""
        confidence = float(np.float32(self._confidence or 0.5))  # J48 holds it so
        z = round(NormalDist().inv_cdf(1 - confidence), 13)  # libm's last digit differs between machines
        class_weights, out = self._rerouter.statistic.floats(totals), np.empty(len(totals))
        _fill_estimates(class_weights.cumsum(axis=1)[:, -1].copy(), errors(class_weights), confidence, z, out)
        return out


@inner
def _mark_descendants(parent: Int64s, marks: Bools) -> None:
    """Both have one entry for each node, and parents come before their children."""
    for node in range(len(parent)):
        marks[node] |= parent[node] >= 0 and marks[parent[node]]


@kernel
def _largest_children(weight: Floats, n_children: Int64s) -> Int64s:
    """In each family, the last child that weighs about as much as the last one taken."""
    first, out = 0, np.empty(len(n_children), np.int64)
    for family in range(len(n_children)):
        out[family] = first
        for child in range(first, first + n_children[family]):
            if weight[out[family]] - weight[child] < J48_ZERO:
                out[family] = child
        first += n_children[family]
    return out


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
def _fill_estimates(weights: Floats, wrongs: Floats, confidence: float, z: float, out: Floats) -> None:
    """Each node's pessimistic count of errors. All arrays have one entry for each node."""
    for node in range(len(out)):
        weight, wrong = weights[node], wrongs[node]
        if weight < J48_ZERO:
            out[node] = 0.0
        elif wrong < 1:  # the exact limit for no error, then a line to the limit for one
            clean = -weight * _expm1(log2(confidence) * LN2 / weight)
            out[node] = wrong + clean + wrong * (_wilson_excess(weight, 1.0, z) - clean)
        else:
            out[node] = wrong + _wilson_excess(weight, wrong, z)
