"""Cost-complexity pruning: remove the weakest link again and again, as CART and scikit-learn do."""

import heapq
from dataclasses import dataclass

import numpy as np

from disttree.jit import Array, kernel
from disttree.model.tree import Tree, sum_upward

_ROUNDING = 1e-9  # links whose alphas are this close go together


@dataclass(frozen=True)
class WeakestLinks:
    """The nested subtrees that are best for some price of a leaf. Step 0 is the whole tree."""

    tree: Tree
    alphas: Array  # for each step, the least price that makes it the best
    impurities: Array  # and the total over its leaves
    last_step: Array  # for each node, the step at which it stops being a split

    @staticmethod
    def of(tree: Tree) -> "WeakestLinks":
        removed = sum_upward(tree.gain * tree.share, tree.parent)
        n_extra_leaves = sum_upward(np.maximum(tree.branching.n_children - 1.0, 0.0), tree.parent)
        alphas, losses = np.zeros((2, np.count_nonzero(~tree.is_leaf) + 1))
        last_step = np.where(tree.is_leaf, 0, len(tree))
        n_steps = _cut_links(
            *tree.branching[:2], tree.parent, removed, n_extra_leaves, alphas, losses, last_step
        )
        impurities = (tree.share * tree.impurity)[tree.is_leaf].cumsum()[-1] + losses[:n_steps].cumsum()
        return WeakestLinks(tree, np.maximum.accumulate(alphas[:n_steps]), impurities, last_step)

    def steps_for(self, alphas: Array) -> Array:
        """An alpha of 0 prunes nothing, not even splits that gain nothing."""
        return np.where(alphas > 0, np.searchsorted(self.alphas, alphas * (1 + _ROUNDING), "right") - 1, 0)

    def pruned(self, alpha: float) -> Tree:
        return self.tree.pruned(self.last_step > self.steps_for(np.array(float(alpha))))

    def totals(self, as_leaf: Array) -> Array:
        """For each step, the sum over its leaves of a figure that is given for every node."""
        until = np.append(len(self.alphas), self.last_step[self.tree.parent[1:]])
        gained, lost = (np.bincount(step, as_leaf, len(self.alphas) + 1) for step in (self.last_step, until))
        return np.cumsum(gained - lost)[:-1]


@kernel
def _cut_links(
    n_children: Array,
    first_child: Array,
    parent: Array,
    removed: Array,
    n_extra: Array,
    alphas: Array,
    losses: Array,
    last_step: Array,
) -> int:
    """Cutting a link only ever strengthens those above it, so a stale one is put back when it comes up."""
    waiting = [(removed[node] / n_extra[node], node) for node in range(len(parent)) if n_children[node]]
    heapq.heapify(waiting)
    step = 1
    while waiting:
        alpha, node = heapq.heappop(waiting)
        if last_step[node] < step:
            continue
        if removed[node] / n_extra[node] > alpha:
            heapq.heappush(waiting, (removed[node] / n_extra[node], node))
            continue
        alphas[step], losses[step], above = alpha, removed[node], parent[node]
        while above >= 0:
            removed[above] -= removed[node]
            n_extra[above] -= n_extra[node]
            above = parent[above]
        below = [node]
        while below:
            inside = below.pop()
            if last_step[inside] > step:
                last_step[inside] = step
                for child in range(first_child[inside], first_child[inside] + n_children[inside]):
                    below.append(child)
        step += 1
    return step


def pruned(tree: Tree, alpha: float) -> Tree:
    return WeakestLinks.of(tree).pruned(alpha) if alpha else tree
